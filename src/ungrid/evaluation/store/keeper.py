"""`evaluate(out=...)`: one task's jobs, kept as a suite keeps them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from ungrid.errors import UngridWarning
from ungrid.evaluation.backdrop import profile_of
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.failures import describe_failure
from ungrid.evaluation.jobs import Job, JobRun, with_warnings
from ungrid.evaluation.specs import DEFAULT_METRICS
from ungrid.evaluation.store.entries import JOBS, load_job, model_entry, save_job, save_task
from ungrid.evaluation.store.folder import Store, StoreError
from ungrid.evaluation.store.index import Index, TaskEntry
from ungrid.evaluation.store.keys import data_hash, task_key
from ungrid.metrics import Metric
from ungrid.registry import entries
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task

SUITE = "evaluate"


class Keeper:
    """Saves each job as it ends, and serves those that are saved already.

    A folder that cannot be opened is refused at once. If the disk fills later, the work goes on,
    since its result can still be returned.

    Attributes:
        unsaved: Why something could not be saved, or None.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        title: str,
        dataset: str,
        metrics: Mapping[str, Metric],
        aggregation: str,
    ) -> None:
        self._store, self._entry = Store(out, create=True), TaskEntry(title, dataset)
        # A user's own metric is code, which a store does not keep.
        known = entries("metrics")
        names = [name for name in metrics if name in known and known[name].load() is metrics[name]]
        self._index = Index(SUITE, names or list(DEFAULT_METRICS), aggregation, [self._entry])
        self.unsaved: str | None = None

    def begin(
        self, experiment: Experiment, task: Task, split: Split, scale: str, jobs: Iterable[Job]
    ) -> None:
        """Save the task, and the list of jobs to come."""
        data, seed = experiment.test.data, experiment.training.seed
        self._hashed = data_hash(data)
        self._key = task_key(data, self._hashed, task, split, scale, seed)
        self._entry.start(self._key, data.notes, data.counts)
        self._entry.models = {job.name: model_entry([job], self._key) for job in jobs}
        with self._saving():
            save_task(self._store, self._key, experiment, task, split, self._hashed, profile_of)
            self._index.save(self._store)

    def run(self, job: Job, work: Callable[[], JobRun]) -> JobRun:
        """The job's stored run, or else the one that `work` gives."""
        listed = self._entry.models[job.name]
        (key,) = listed.jobs
        with ExitStack() as held:
            with self._saving():
                held.enter_context(self._store.claim(JOBS, key))
            if self._store.has(JOBS, key):
                return load_job(self._store, key)
            try:
                with _overheard() as caught:
                    run = work()
            except Exception as error:
                listed.error = describe_failure(error)
                with self._saving():
                    self._index.save(self._store)
                raise
            with self._saving():
                save_job(self._store, key, self._key, self._hashed, job, with_warnings(run, caught))
        return run

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.unsaved = str(error)


@contextmanager
def _overheard() -> Iterator[list[warnings.WarningMessage]]:
    """Note a block's warnings, and pass them on. A job that is reused can then repeat them."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UngridWarning)
            yield caught
    finally:
        for one in {str(one.message): one for one in caught}.values():
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
