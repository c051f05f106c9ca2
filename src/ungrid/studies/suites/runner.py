"""Running a suite: each dataset is read once, each task cut once, each finished job saved."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ungrid import sources
from ungrid.errors import UngridError
from ungrid.evaluation.backdrop import profile_of
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.failures import describe_failure
from ungrid.evaluation.jobs import Job
from ungrid.evaluation.specs import make_metrics
from ungrid.evaluation.store.entries import JOBS, TASKS, model_entry, save_task
from ungrid.evaluation.store.folder import Store, StoreError
from ungrid.evaluation.store.index import Index, TaskEntry
from ungrid.evaluation.store.keys import data_hash, task_key
from ungrid.evaluation.store.reading import Saved
from ungrid.io.options import ReadOptions, several
from ungrid.models.protocol import check_task
from ungrid.observations.set import ObservationSet
from ungrid.progress import working_on
from ungrid.ragged import reduce_segments, spread
from ungrid.studies.suites.choices import Choice, choose_models
from ungrid.studies.suites.dispatch import Dispatcher, Pending
from ungrid.studies.suites.results import SuiteResult
from ungrid.studies.suites.suite import DatasetTable, Suite, SuiteTask, load_suite
from ungrid.studies.suites.workers import start_workers

STANDARDIZED_NOTE = (
    "Each sample's channels were z-scored over their whole span. That uses test values, so these "
    "scores are for comparison with papers that do the same, and flatter any forecaster."
)


def run_suite(
    suite: Suite | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    models: Any = None,
    datasets: Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
    standardize_samples: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> SuiteResult:
    """Run the jobs of a suite that the folder `out` lacks.

    A dataset that cannot be had, a task that cannot be cut or is past a metric's limits, and a job
    that fails are listed in the result, and the rest run.

    Args:
        suite: The name of a shipped suite, or a TOML file.
        data: The folder of the named datasets; by default UNGRID_DATA, or else they are downloaded.
        models: Replaces the suite's list. It takes what `evaluate` takes, but only the jobs of
            models that are given by name can be resumed.
        datasets: Replaces the suite's list.
        metrics: Replaces the suite's list.
        standardize_samples: Z-score each sample over its whole span, test values included.
        jobs: How many local processes to use.
        scheduler: The address of a Dask scheduler, to use its cluster instead.
        say: Gets a line as each job ends.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    if standardize_samples:
        suite = suite.standardized()
    chosen, choices = suite.choose_datasets(several(datasets)), choose_models(suite.models, models)
    names = list(make_metrics(metrics or suite.metrics))
    for choice in choices:
        choice.check(make=scheduler is None)  # A cluster may have extras that this machine lacks.
    tasks = [
        TaskEntry(task.name, one.name, domain=one.domain)
        for one in chosen
        for task in suite.tasks_of(one)
    ]
    described = (suite.summary, suite.reference, suite.defined())
    index = Index(suite.name, names, suite.aggregation, tasks, *described)
    root = None if data is None else Path(data).expanduser()
    if root is not None and not root.is_dir():
        raise UngridError(f"There is no folder {root} to find datasets in.")
    with (
        closing(start_workers(jobs, scheduler)) as workers,
        working_on(f"Running {suite.name}", len(tasks)) as advance,
    ):
        store = Store(out, create=True)
        index.save(store)
        with closing(Dispatcher(store, index, workers, say)) as dispatcher:
            planner = _Planner(suite, choices, store, index, root)
            for dataset in chosen:
                for pending in planner.plan(dataset):
                    dispatcher.run(pending)
                    advance(1)
            dispatcher.finish()
    tally = {**dispatcher.tally, "reused": dispatcher.tally["reused"] + planner.reused}
    return SuiteResult(Saved(store, index), jobs=tally)


def standardize_by_sample(data: ObservationSet) -> ObservationSet:
    """Each series minus its mean, over its standard deviation. Static facts stay as they are."""
    offsets, sizes = data.offsets, np.diff(data.offsets)
    centred = data.value - spread(reduce_segments(np.add, data.value, offsets) / sizes, offsets)
    std = np.sqrt(reduce_segments(np.add, centred**2, offsets) / sizes)
    low, high = (reduce_segments(end, data.value, offsets) for end in (np.minimum, np.maximum))
    scaled = centred / spread(np.where(high > low, std, np.inf), offsets)
    value = np.where(spread(data.static[data.series_channel], offsets), data.value, scaled)
    return replace(data, value=value, notes=(*data.notes, STANDARDIZED_NOTE))


class _Planner:
    """Finds the jobs that a store lacks, and notes all of them in the run's index."""

    def __init__(
        self, suite: Suite, models: list[Choice], store: Store, index: Index, root: Path | None
    ) -> None:
        self._suite, self._models, self._store, self._index = suite, models, store, index
        self._root, self._entries = root, {entry.name: entry for entry in index.tasks}
        self._metrics = make_metrics(index.metrics).values()
        self.reused = 0

    def plan(self, dataset: DatasetTable) -> Iterator[list[Pending]]:
        """The missing jobs of each task. A task is cut only when its turn comes."""
        tasks = self._suite.tasks_of(dataset)
        try:
            data = self._read(dataset)
        except Exception as error:
            for task in tasks:
                self._entries[task.name].skipped = describe_failure(error)
            self._index.save(self._store)
            yield from ([] for _ in tasks)
            return
        hashed, profile = data_hash(data), cache(profile_of)
        for task in tasks:
            entry, pending = self._entries[task.name], []
            try:
                pending = self._plan_task(entry, task, data, hashed, profile)
            except StoreError:
                raise
            except Exception as error:
                entry.skipped = describe_failure(error)
            self._index.save(self._store)
            yield pending

    def _read(self, dataset: DatasetTable) -> ObservationSet:
        with working_on(f"Reading {dataset.name}"):
            if dataset.path is None:
                data = sources.load_dataset(dataset.name, self._root, ReadOptions(**dataset.read))
            else:
                data = sources.read(dataset.path, **dataset.read)
        if self._suite.setting(dataset, "standardize_samples"):
            return standardize_by_sample(data)
        return data

    def _plan_task(
        self,
        entry: TaskEntry,
        task: SuiteTask,
        data: ObservationSet,
        hashed: str,
        profile: Callable[[ObservationSet], dict[str, object]],
    ) -> list[Pending]:
        store, settings = self._store, (task.task, task.split, task.scale, task.split_seed)
        key = task_key(data, hashed, *settings)
        listed, missing = {}, []
        for model in self._models:
            jobs = self._jobs(model, entry.dataset)
            if reason := _why_refused(jobs[0], task.task.name):
                entry.refused[model.title] = reason
                continue
            listed[model.title] = own = model_entry(jobs, key, self._jobs(model, None)[0])
            pairs = zip(jobs, own.jobs, strict=True)
            missing += [(job, job_key) for job, job_key in pairs if not store.has(JOBS, job_key)]
        pending = []
        if missing or not store.has(TASKS, key):
            with working_on(f"Cutting {task.name}"):
                experiment = Experiment(data, *settings)
                for metric in self._metrics:
                    metric.check(experiment.targets)
                save_task(store, key, experiment, task.task, task.split, hashed, profile)
            pending = [Pending(entry, hashed, experiment, *pair) for pair in missing]
        entry.start(key, data.notes, data.counts)
        entry.models = listed
        self.reused += sum(len(model.jobs) for model in listed.values()) - len(missing)
        return pending

    def _jobs(self, model: Choice, dataset: str | None) -> list[Job]:
        suite = self._suite
        return model.jobs(
            dataset, suite.seeds, suite.quantiles, (suite.select_by, suite.aggregation)
        )


def _why_refused(job: Job, task: str) -> str | None:
    """Why the model cannot do this kind of task; None if it can, or only a worker can tell."""
    try:
        model = job.make(job.candidates()[0])
    except UngridError:  # A cluster may have extras that this machine lacks.
        return None
    try:
        check_task(model, task)
    except UngridError as error:
        return str(error)
    return None
