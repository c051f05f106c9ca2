"""`ungrid.continual`: from a stream and some strategies to forgetting, transfer and BPS."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

from ungrid.errors import MissingExtraError, UngridError, UngridWarning
from ungrid.evaluation.failures import describe_failure, list_failures
from ungrid.evaluation.jobs import QUANTILE_LEVELS, Job
from ungrid.evaluation.result import describe_counts
from ungrid.evaluation.specs import make_metrics, make_models
from ungrid.evaluation.store.folder import Store
from ungrid.io.options import several
from ungrid.metrics.aggregation import check_aggregation
from ungrid.models.protocol import Model, check_task
from ungrid.observations.durations import Duration
from ungrid.progress import working_on
from ungrid.sources import read
from ungrid.studies.continual.learning import BUDGET, LEAST_EPOCHS
from ungrid.studies.continual.methods import Method, is_network, make_methods
from ungrid.studies.continual.profiles import Sensitivity, sensitivity_of, with_targets
from ungrid.studies.continual.result import ContinualStudy
from ungrid.studies.continual.runner import Runner
from ungrid.studies.continual.stream import Stream, Taskification
from ungrid.studies.continual.tasks import Tasks
from ungrid.tasks.forecast import Forecast
from ungrid.tasks.task import Task

DEFAULT_MODEL = "recency-mlp"
MAX_FORECASTS = 100_000_000

Lengths = Duration | Sequence[Duration] | None


def continual(
    data: Any,
    task: Task,
    task_lengths: Lengths = None,
    *,
    boundaries: Any = None,
    strategies: Any = None,
    model: Any = None,
    metrics: Any = None,
    budget: int = BUDGET,
    shift: Duration | None = None,
    scale: str = "standard",
    aggregation: str = "window",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
) -> ContinualStudy:
    """Cut a stream into tasks, learn them in order, and test on all of them after each one.

    Args:
        data: An `ObservationSet`, or anything that `ungrid.read` takes.
        task: What to predict, such as `Forecast("2d", "10min", targets=["avg_duration"])`.
        task_lengths: One or more durations. Each is a cut of the stream.
        boundaries: The times at which the second and later tasks start, as one more cut.
        strategies: "finetune", "replay", "ewc", "lwf", "joint" or "refit", with settings as in
            "replay(memory=500)", or `FineTuning` objects. Only ungrid's torch models follow the
            first four. By default finetune, replay and joint for those, and else refit and joint.
        model: Any model that `evaluate` takes; by default "recency-mlp". An object is copied.
        metrics: Names or `Metric` objects; by default MSE. The first one ranks.
        budget: The most windows that a network trains on in each task, counting repeats.
        shift: How far BPS moves a boundary: by default a day or, where a task is shorter than
            four days or times are plain numbers, a tenth of the shortest task.
        scale: Divide errors by each channel's standard deviation ("standard") or range ("minmax")
            in the first task's training part, or leave them in the data's units ("none").
        aggregation: Average by "window", "channel" or "hierarchy", or all at once ("pooled").
        out: A folder to keep each run in. One that is there already, with the same data and
            settings, is not run again.

    A run that raises is listed in `failures`, with a warning. If all do, the first error is raised.
    """
    name, made, methods = learners(model, strategies)
    check_task(made, task.name)
    asked = make_metrics("mse" if metrics is None else metrics)
    check_aggregation(aggregation)
    if not isinstance(budget, Integral) or budget < LEAST_EPOCHS:
        raise UngridError(f"The budget must be a whole number from {LEAST_EPOCHS}, not {budget!r}.")
    store = None if out is None else Store(out, create=True)
    observations = read(data)
    window = task.cut(observations)
    stream = Stream(observations, window.is_target)
    with working_on("Cutting windows"):
        cut_up = partial(Tasks, stream, window=window, scale=scale)
        mend = ", a shorter lookback or horizon, or denser channels"
        cuts = [stream.checked(c, cut_up, mend) for c in _cuts(stream, task_lengths, boundaries)]
    quantiles = any(metric.needs_quantiles for metric in asked.values()) and not is_network(made)
    spec = name if model is None or isinstance(model, str) else None
    job = Job(name, spec, seed, QUANTILE_LEVELS if quantiles else (), own=model)
    for tasks in cuts:
        _check_size(tasks, 1 + len(job.levels))
        for metric in asked.values():
            for targets in tasks.targets:
                metric.check(targets)
    sensitivity = sensitivity_of(stream, [tasks.cut for tasks in cuts], shift, seed)

    measures = asked if "mse" in asked else asked | make_metrics("mse")
    runner = Runner(observations, job, int(budget), measures, aggregation, store)
    runs, failures = [], {}
    with working_on("Runs", len(cuts) * len(methods)) as advance:
        for tasks in cuts:
            for label, method in methods.items():
                try:
                    runs.append(runner.run(tasks, label, method))
                except Exception as error:
                    failures[f"{tasks.cut.name}, {label}"] = describe_failure(error)
                    if len(failures) == len(cuts) * len(methods):
                        first, cause = next(iter(failures.items()))
                        raise UngridError(f"{name} failed ({first}): {cause}") from error
                advance(1)
    for sentence in list_failures(failures):
        warnings.warn(sentence, UngridWarning, stacklevel=2)
    if runner.unsaved:
        warnings.warn(f"The result is not saved. {runner.unsaved}", UngridWarning, stacklevel=2)
    lengths = ("lookback", "horizon", "stride")
    return ContinualStudy(
        runs=runs,
        sensitivity=sensitivity,
        metrics=list(asked),
        failures=failures,
        windows={tasks.cut.name: tasks.sizes for tasks in cuts},
        counts={tasks.cut.name: dict(tasks.counts) for tasks in cuts},
        setup={
            "data": observations.summary(),
            "task": task.name,
            **{key: observations.clock.describe(getattr(window, key)) for key in lengths},
            "model": name,
            "strategies": {label: dict(method.settings) for label, method in methods.items()},
            "budget": budget if is_network(made) else None,
            "scale": scale,
            "aggregation": aggregation,
            "seed": seed,
        },
        notes=[
            *sensitivity.notes,
            *describe_counts(observations.counts),
            *dict.fromkeys(note for tasks in cuts for note in tasks.notes),
        ],
        unsaved=runner.unsaved,
    )


def boundary_sensitivity(
    data: Any,
    task_lengths: Lengths = None,
    *,
    boundaries: Any = None,
    targets: str | Sequence[str] | None = None,
    shift: Duration | None = None,
    seed: int = 0,
) -> Sensitivity:
    """Each cut's profiles and BPS, and the distances between cuts. Nothing is trained.

    `targets` names the channels to look at; by default all. The rest is as in `continual`.
    """
    observations = read(data)
    any_length = observations.clock.duration(1)  # Only the choice of channels is wanted.
    window = Forecast(any_length, any_length, targets=targets).cut(observations)
    stream = Stream(observations, window.is_target)
    cuts = _cuts(stream, task_lengths, boundaries)
    checked = [stream.checked(cut, partial(with_targets, stream)) for cut in cuts]
    return sensitivity_of(stream, checked, shift, seed)


def learners(model: Any, strategies: Any) -> tuple[str, Model, dict[str, Method]]:
    """The model with its name, and the strategies; refused if they do not go together."""
    try:
        named = make_models(DEFAULT_MODEL if model is None else [model])
    except MissingExtraError as error:
        if model is not None:
            raise
        raise MissingExtraError(
            f"{error}\nThe default model needs it; --model kalman and --bps-only do not."
        ) from error
    ((name, made),) = named.items()
    return name, made, make_methods(strategies, made, name)


def _cuts(stream: Stream, task_lengths: Lengths, boundaries: Any) -> list[Taskification]:
    cuts = [stream.every(length) for length in several(task_lengths)]
    if given := several(boundaries):
        cuts.append(stream.at(given))
    if not cuts:
        describe = stream.data.clock.describe
        raise UngridError(
            f"Say how to cut the stream, which spans {describe(stream.span)}: give a task length, "
            f"such as --task-length {stream.rounded(stream.span / 5)}, or boundaries (--boundary)."
        )
    return list({cut.name: cut for cut in cuts}.values())


def _check_size(tasks: Tasks, columns: int) -> None:
    if (count := len(tasks) * tasks.counts["test_targets"] * columns) > MAX_FORECASTS:
        raise UngridError(
            f"With {tasks.cut.title}, a run makes {count:,} forecasts, and the limit is "
            f"{MAX_FORECASTS:,}. Choose longer tasks, a longer stride (--stride), or fewer target "
            "channels (--target)."
        )
