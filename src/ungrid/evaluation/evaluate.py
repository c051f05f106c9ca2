"""`ungrid.evaluate`: from data and models to a leaderboard."""

import warnings
from typing import Any

from ungrid.errors import UngridError, UngridWarning
from ungrid.evaluation.experiment import Experiment, Run
from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.evaluation.result import Result
from ungrid.evaluation.specs import make_metrics, make_models
from ungrid.metrics.metric import check_aggregation
from ungrid.progress import working_on
from ungrid.sources import read
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task

QUANTILE_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def evaluate(
    data: Any,
    task: Task,
    models: Any = None,
    *,
    split: Split | str = "auto",
    metrics: Any = None,
    scale: str = "standard",
    aggregation: str = "window",
    seed: int = 0,
    batch_size: int | None = None,
) -> Result:
    """Split the data, fit each model, predict the test windows and score the real observations.

    Args:
        data: An `ObservationSet`, or anything that `ungrid.read` takes.
        task: Such as `Forecast(lookback="24h", horizon="6h")`.
        models: A list of models, or a mapping from name to model; by default the baselines. A model
            is a name such as "locf" or "ewma(halflife=2h)", an object with `predict(batch)`, or a
            function `(context_time, context_value, query_time)`.
        split: "auto", "time", "calendar", "sample" or a `Split`.
        metrics: Names or `Metric` objects; by default ISE, CSE and MSE. The first one ranks.
        scale: Divide errors by each channel's training standard deviation ("standard") or range
            ("minmax"), or leave them in the data's units ("none").
        aggregation: Average by "window", by "channel", or over all targets at once ("pooled").
        seed: For the split, and for models that draw random numbers.
        batch_size: The most windows that a model gets at once. It changes no score.

    A model that raises is listed in `result.failures`, with a warning, and the others' results are
    kept. If every model fails, the first error is raised as an `UngridError`.
    """
    made, measures = make_models(models), make_metrics(metrics)
    check_aggregation(aggregation)
    if batch_size is not None and batch_size < 1:
        raise UngridError(f"The batch size must be at least 1, not {batch_size}.")
    observations = read(data)
    with working_on("Cutting windows"):
        experiment = Experiment(observations, task, split, scale, seed)
    levels = QUANTILE_LEVELS if any(metric.needs_quantiles for metric in measures.values()) else ()
    runs: dict[str, Run] = {}
    failures: dict[str, str] = {}
    for name, model in made.items():
        try:
            runs[name] = experiment.run(model, name, levels, batch_size)
        except Exception as error:
            failures[name] = describe_failure(error)
            if len(failures) == len(made):
                raise UngridError(
                    " ".join(f"{n} failed: {e}" for n, e in failures.items())
                ) from error
    for name, failure in failures.items():
        warnings.warn(f"{name} failed: {failure}", UngridWarning, stacklevel=2)
    predictions = {name: run.prediction for name, run in runs.items()}
    leaderboard = Leaderboard(experiment.targets, predictions, measures, aggregation)
    with working_on("Scoring"):
        _ = leaderboard.scores
    return Result(
        leaderboard=leaderboard,
        runs=runs,
        failures=failures,
        windows=experiment.windows,
        counts=experiment.counts,
        setup={**experiment.setup, "aggregation": aggregation},
        notes=experiment.notes,
    )


def describe_failure(error: Exception) -> str:
    """A model's error as one message, with its type unless it was written for users."""
    return str(error) if isinstance(error, UngridError) else f"{type(error).__name__}: {error}"
