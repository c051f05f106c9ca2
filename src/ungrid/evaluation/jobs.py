"""A job: one model and one seed on one experiment, with its parameters chosen on validation."""

from __future__ import annotations

import hashlib
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from ungrid.errors import UngridError, UngridWarning, counted
from ungrid.evaluation.experiment import Experiment, Run, fill_declined, predict_windows
from ungrid.evaluation.failures import describe_failure
from ungrid.evaluation.meter import MemoryMeter, environment, version_of
from ungrid.evaluation.specs import make_metrics, make_model, parse_spec
from ungrid.evaluation.store.keys import key_of
from ungrid.metrics import Targets
from ungrid.models.protocol import Model, Training
from ungrid.progress import working_on
from ungrid.registry import find

QUANTILE_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True, eq=False)
class JobRun(Run):
    """A `Run`, with what it cost and where it ran. With a grid, `fit_seconds` covers all of it.

    Attributes:
        peak_memory: The most bytes that the process held during the job.
        added_memory: How many of them it did not hold before.
        trials: For each point of the grid, its `parameters`, its validation `score` or its
            `error`, and whether it was `chosen`.
        warnings: What the model warned of.
    """

    seed: int = 0
    peak_memory: int = 0
    added_memory: int = 0
    trials: Sequence[Mapping[str, Any]] = ()
    warnings: Sequence[str] = ()
    environment: Mapping[str, Any] = field(default_factory=dict)

    def account(self) -> list[str]:
        """Sentences on what was chosen, what could not be tried, and what was warned of."""
        sentences = []
        for trial in self.trials:
            point = ", ".join(f"{name}={value}" for name, value in trial["parameters"].items())
            if trial["chosen"]:
                sentences.append(f"{point} was chosen on validation.")
            elif "error" in trial:
                sentences.append(f"{point} could not be tried: {trial['error']}")
        if self.without_quantiles:
            targets = counted(self.without_quantiles, "target")
            sentences.append(f"no quantiles for {targets}, where its point forecast stands in.")
        return [*sentences, *self.warnings]


@dataclass(frozen=True, eq=False)
class Job:
    """What to run.

    Attributes:
        name: What results call the model.
        spec: The model as users write it, such as "ewma(halflife=2h)"; None for an object.
        levels: The quantiles to ask for.
        grid: Values to try for some parameters. The best on the validation windows is tested.
        select_by: The metric and the aggregation that judge them.
        own: A user's class, object or function, in place of `spec`. Each job gets a copy.
    """

    name: str
    spec: str | None
    seed: int
    levels: tuple[float, ...] = QUANTILE_LEVELS
    parameters: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    select_by: tuple[str, str] = ("ise", "window")
    own: Any = None

    def settings(self) -> dict[str, Any]:
        """Everything but the task and the seed that decides the predictions."""
        if self.spec is None:
            return {"model": None, "levels": self.levels}
        name, written = parse_spec(self.spec)
        parameters = {**written, **self.parameters}
        files = _files_of(parameters.get("weights"), *self.grid.get("weights", ()))
        return {
            "model": name if ":" in name else find("models", name).name,
            "code": _code_of(name),
            "parameters": parameters,
            **({"files": files} if files else {}),
            "levels": self.levels,
            **({"grid": self.grid, "select_by": self.select_by} if self.grid else {}),
        }

    def key(self, task_key: str) -> str:
        """Its key in a store. Nothing tells whether an object has changed, so each gets its own."""
        return key_of(task_key, self.settings(), self.seed, self.spec is None and uuid4().hex)

    def candidates(self) -> list[dict[str, Any]]:
        """The points of the grid; one empty point if there is no grid."""
        return [dict(zip(self.grid, point, strict=True)) for point in product(*self.grid.values())]

    def make(self, point: Mapping[str, Any] = {}) -> Model:
        """A new model at one point of the grid."""
        return make_model(self.spec or deepcopy(self.own), **{**self.parameters, **point})


def perform(
    experiment: Experiment, job: Job, model: Model | None = None, batch_size: int | None = None
) -> JobRun:
    """Fit and predict. `model` is the job's model, if it is made already."""
    trials: list[dict[str, Any]] = []
    if model is None and not job.grid:
        model = job.make()
    with MemoryMeter() as memory:
        if model is None:
            started, training = time.perf_counter(), replace(experiment.training, seed=job.seed)
            model, trials = _select(training, experiment.targets, job)
            seconds = time.perf_counter() - started
            run = experiment.run_fitted(model, seconds, job.name, job.levels, batch_size)
        else:
            run = experiment.run(model, job.name, job.levels, batch_size, job.seed)
    return JobRun(
        **vars(run),
        seed=job.seed,
        peak_memory=memory.peak,
        added_memory=memory.peak - memory.start,
        trials=trials,
        environment=environment(),
    )


def with_warnings(run: JobRun, caught: Iterable[warnings.WarningMessage]) -> JobRun:
    """The run with each of ungrid's own warnings among those that it gave."""
    said = (str(one.message) for one in caught if issubclass(one.category, UngridWarning))
    return replace(run, warnings=list(dict.fromkeys(said)))


def _select(training: Training, test: Targets, job: Job) -> tuple[Model, list[dict[str, Any]]]:
    """The fitted model that is best on the validation windows, and how each candidate did.

    It takes only the channels' scales from `test`, and those come from the training part.
    """
    windows = training.validation
    if not len(windows):
        raise UngridError(
            "There is no validation window to choose parameters on. Give the validation part a "
            "larger share, or fix the parameters."
        )
    targets = Targets.of(windows, test.scale, test.std)
    (metric,) = make_metrics(job.select_by[0]).values()
    levels = job.levels if metric.needs_quantiles else ()
    trials = [{"parameters": point, "chosen": False} for point in job.candidates()]
    best: tuple[float, Model, dict[str, Any]] | None = None
    for trial, point in zip(trials, job.candidates(), strict=True):
        try:
            model = job.make(point)
            with working_on(f"Fitting {job.name} with {point}"):
                model.fit(training)
            answer = predict_windows(
                model, windows, lambda chosen: windows.locate(chosen).batch(levels), job.name
            )
        except MemoryError:
            raise  # A choice that depends on the machine's load must not be stored as final.
        except Exception as error:
            trial["error"] = describe_failure(error)
            continue
        prediction, _ = fill_declined(answer, targets, training.statistics.mean)
        trial["score"] = score = metric.score(targets, prediction, job.select_by[1])
        badness = float(metric.badness(np.array([score]))[0])
        if badness < (np.inf if best is None else best[0]):
            best = badness, model, trial
    if best is None:
        cause = trials[0].get("error", f"{job.select_by[0]} is undefined on validation.")
        raise UngridError(f"No point of the grid could be scored. The first: {cause}")
    best[2]["chosen"] = True
    return best[1], trials


def _files_of(*weights: object) -> list[tuple[str, int, int]]:
    """What changes when weights in a local folder are written again."""
    folders = (Path(name).expanduser() for name in weights if isinstance(name, str))
    files = sorted(file for folder in folders if folder.is_dir() for file in folder.iterdir())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


@cache
def _code_of(name: str) -> str | None:
    """What changes when a model's code does: its library's version, or its module's hash."""
    if ":" in name:
        return version_of(find("ecosystems", name.partition(":")[0]).name)
    target = find("models", name).target
    module = target.partition(":")[0] if isinstance(target, str) else target.__module__
    if module.partition(".")[0] == "ungrid":  # Its version is in every task's key.
        return None
    found = find_spec(module)
    if found is None or not found.has_location:
        return None
    return hashlib.sha256(Path(str(found.origin)).read_bytes()).hexdigest()
