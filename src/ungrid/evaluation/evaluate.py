"""`ungrid.evaluate`: from data and models to a leaderboard."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from ungrid.errors import UngridError, UngridWarning
from ungrid.evaluation.backdrop import LiveBackdrop
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.failures import all_failed, describe_failure, list_failures
from ungrid.evaluation.jobs import QUANTILE_LEVELS, Job, JobRun, perform
from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.evaluation.naming import name_of_source, title_of
from ungrid.evaluation.result import Result
from ungrid.evaluation.specs import make_metrics, make_models
from ungrid.io.options import several
from ungrid.metrics.aggregation import check_aggregation
from ungrid.models.protocol import Model
from ungrid.progress import working_on
from ungrid.sources import read
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task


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
    out: str | os.PathLike[str] | None = None,
    name: str | None = None,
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
        aggregation: Average by "window", "channel" or "hierarchy", or all at once ("pooled").
        seed: For the split, and for models that draw random numbers.
        batch_size: The most windows that a model gets at once. It changes no score.
        out: A folder to keep the predictions in, for `Result.load` and `ungrid report`. A model
            that is given by name, and is there already with the same data and settings, is not
            run again.
        name: What reports call the data; by default the name of their file.

    A model that raises is listed in `result.failures`, with a warning, and the others' results are
    kept. If every model fails, their errors are raised as one `UngridError`.
    """
    made, measures = make_models(models, task.name), make_metrics(metrics)
    check_aggregation(aggregation)
    if batch_size is not None and batch_size < 1:
        raise UngridError(f"The batch size must be at least 1, not {batch_size}.")
    split = Split(split) if isinstance(split, str) else split
    name = name or name_of_source(data)
    title, keeper = f"{name} {title_of(task)}", None
    if out is not None:
        from ungrid.evaluation.store.keeper import Keeper

        keeper = Keeper(out, title, name, measures, aggregation)
    observations = read(data)
    with working_on("Cutting windows"):
        experiment = Experiment(observations, task, split, scale, seed)
    for metric in measures.values():
        metric.check(experiment.targets)
    # Stored predictions must serve any metric that is asked for later.
    quantiles = keeper is not None or any(metric.needs_quantiles for metric in measures.values())
    levels, written = QUANTILE_LEVELS if quantiles else (), _written(models, made)
    jobs = {label: Job(label, written.get(label), seed, levels) for label in made}
    if keeper:
        keeper.begin(experiment, task, split, scale, jobs.values())
    runs: dict[str, JobRun] = {}
    failures: dict[str, str] = {}
    for label, job in jobs.items():
        work = partial(perform, experiment, job, made[label], batch_size)
        try:
            runs[label] = keeper.run(job, work) if keeper else work()
        except Exception as error:
            failures[label] = describe_failure(error)
            if len(failures) == len(made):
                raise all_failed(failures) from error
    for sentence in list_failures(failures):
        warnings.warn(sentence, UngridWarning, stacklevel=2)
    if unsaved := keeper.unsaved if keeper else None:
        warnings.warn(f"The result is not saved. {unsaved}", UngridWarning, stacklevel=2)
    predictions = {label: run.prediction for label, run in runs.items()}
    leaderboard = Leaderboard(experiment.targets, predictions, measures, aggregation)
    with working_on("Scoring"):
        _ = leaderboard.scores
    return Result(
        leaderboard=leaderboard,
        repeats={label: [run] for label, run in runs.items()},
        failures=failures,
        windows=experiment.windows,
        counts=experiment.counts,
        setup={**experiment.setup, "aggregation": aggregation},
        notes=experiment.notes,
        backdrop=LiveBackdrop(experiment.test, experiment.targets),
        name=title,
        unsaved=unsaved,
    )


def _written(models: Any, made: Mapping[str, Model]) -> dict[str, str]:
    """The models that were given as text, by the name that results have for them."""
    if isinstance(models, Mapping):
        return {str(label): spec for label, spec in models.items() if isinstance(spec, str)}
    specs = made if models is None else several(models)
    return {spec: spec for spec in specs if isinstance(spec, str)}
