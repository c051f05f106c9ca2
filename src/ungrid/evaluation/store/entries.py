"""Tasks and jobs as entries of a store, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ungrid.evaluation.backdrop import LiveBackdrop
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.jobs import Job, JobRun
from ungrid.evaluation.store.folder import Store
from ungrid.evaluation.store.index import ModelEntry
from ungrid.evaluation.store.keys import key_of
from ungrid.metrics import Targets
from ungrid.observations.clock import Clock
from ungrid.observations.set import ObservationSet
from ungrid.ragged import offsets_of, spread
from ungrid.tasks.batch import Prediction
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task

TASKS, JOBS = "tasks", "jobs"
_RUN_FIELDS = [field.name for field in fields(JobRun) if field.name != "prediction"]


def save_task(
    store: Store,
    key: str,
    experiment: Experiment,
    task: Task,
    split: Split,
    hashed: str,
    profile: Callable[[ObservationSet], Mapping[str, Any]],
) -> None:
    """Keep the truth and the description of an experiment. `hashed` is its data's hash."""
    if store.has(TASKS, key):
        return
    data, targets = experiment.test.data, experiment.targets
    record = {
        "data_hash": hashed,
        "task": {"kind": task.name, **(asdict(task) if is_dataclass(task) else {})},
        "split": asdict(split),
        "setup": experiment.setup,
        "windows": experiment.windows,
        "counts": {name: n for name, n in experiment.counts.items() if name not in data.counts},
        "notes": experiment.notes[len(data.notes) :],
        "profile": profile(data),
        "time_unit": getattr(targets.clock.stamps(targets.time[:1]), "unit", None),
    }
    examples = LiveBackdrop(experiment.test, targets).examples
    with store.claim(TASKS, key):
        store.put(TASKS, key, record, {**_target_tables(targets), "examples": _table(examples)})


@dataclass(frozen=True, eq=False)
class StoredTask:
    """A task's entry, whose tables are read when they are first asked for. It is a `Backdrop`."""

    store: Store
    key: str

    @cached_property
    def record(self) -> dict[str, Any]:
        return self.store.record(TASKS, self.key)

    @property
    def profile(self) -> dict[str, Any]:
        return self.record["profile"]

    @cached_property
    def examples(self) -> pd.DataFrame:
        return self._frame("examples")

    def targets(self) -> Targets:
        """The truth, exactly as it was when the models ran."""
        rows = self.store.table(TASKS, self.key, "targets", ["time", "y"]).to_pandas()
        windows, series, channels = map(self._frame, ("windows", "series", "channels"))
        time = pd.Index(rows["time"])
        if unit := self.record["time_unit"]:  # Parquet has no timestamps in seconds.
            time = time.as_unit(unit)
        clock = Clock.of(time)
        return Targets(
            clock=clock,
            samples=pd.Index(self._frame("samples")["name"]).rename(None),
            channels=pd.Index(channels["name"]).rename(None),
            scale=_column(channels["scale"]),
            sample=_column(windows["sample"]),
            cutoff=_column(windows["cutoff"]),
            horizon=_column(windows["horizon"]),
            window_offsets=offsets_of(windows["series"].to_numpy()),
            channel=_column(series["channel"]),
            offsets=offsets_of(series["targets"].to_numpy()),
            time=_column(clock.ticks(time)),
            y=_column(rows["y"]),
            std=_column(channels["std"]),
        )

    def _frame(self, name: str) -> pd.DataFrame:
        return self.store.table(TASKS, self.key, name).to_pandas()


def model_entry(jobs: Sequence[Job], task_key: str, overall: Job | None = None) -> ModelEntry:
    """A model's jobs on one task. `overall` has its settings before any dataset's own."""
    settings = (overall or jobs[0]).settings()
    meaning = {name: settings.get(name) for name in ("model", "code", "parameters", "grid")}
    return ModelEntry(key_of(meaning), [job.key(task_key) for job in jobs])


def save_job(store: Store, key: str, task_key: str, hashed: str, job: Job, run: JobRun) -> None:
    """Keep a finished job. Call it within the job's `claim`."""
    prediction = run.prediction
    columns = {"point": prediction.point}
    if prediction.quantiles is not None:
        columns |= dict(zip(map(_quantile, prediction.levels), prediction.quantiles.T, strict=True))
    record = {
        "name": job.name,
        "task": task_key,
        "data_hash": hashed,
        "job": job.settings(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "levels": prediction.levels,
        **{name: getattr(run, name) for name in _RUN_FIELDS},
    }
    store.put(JOBS, key, record, {"predictions": pa.table(columns)})


def load_job(store: Store, key: str) -> JobRun:
    """A finished job."""
    record, table = store.record(JOBS, key), store.table(JOBS, key, "predictions")
    levels = tuple(record["levels"])
    quantiles = np.column_stack([table[_quantile(q)] for q in levels]) if levels else None
    prediction = Prediction(_column(table["point"]), quantiles, levels)
    return JobRun(prediction, **{name: record[name] for name in _RUN_FIELDS})


def _target_tables(targets: Targets) -> dict[str, pa.Table]:
    """The long table that people read, and the layout that gives the same `Targets` back."""
    samples, channels = _names(targets.samples), _names(targets.channels)
    long = {
        "sample": _repeated(samples, spread(targets.sample, targets.window_rows)),
        "cutoff": targets.clock.stamps(spread(targets.cutoff, targets.window_rows)),
        "channel": _repeated(channels, spread(targets.channel, targets.offsets)),
        "time": targets.clock.stamps(targets.time),
        "y": targets.y,
    }
    windows = {
        "sample": targets.sample,
        "cutoff": targets.cutoff,
        "horizon": targets.horizon,
        "series": np.diff(targets.window_offsets),
    }
    return {
        "targets": pa.table(long),
        "windows": pa.table(windows),
        "series": pa.table({"channel": targets.channel, "targets": np.diff(targets.offsets)}),
        "samples": pa.table({"name": samples}),
        "channels": pa.table({"name": channels, "scale": targets.scale, "std": targets.std}),
    }


def _names(names: pd.Index) -> pa.Array:
    """Names in their own type, or as text if they are of several."""
    return pa.array(names.map(str) if "mixed" in names.inferred_type else names)


def _repeated(names: pa.Array, codes: Any) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), names)


def _table(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False)


def _column(values: Any) -> Any:
    # Kernels are compiled anew for read-only arrays, which Arrow's are.
    return np.require(np.asarray(values), requirements=["C", "W"])


def _quantile(level: float) -> str:
    return f"q{level!r}"
