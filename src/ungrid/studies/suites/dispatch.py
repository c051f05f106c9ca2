"""Handing jobs to workers, and saving each as it ends, while other runs may share the folder."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from typing import NamedTuple

from ungrid.errors import counted
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.jobs import Job
from ungrid.evaluation.store.entries import JOBS, save_job
from ungrid.evaluation.store.folder import Store
from ungrid.evaluation.store.index import Index, TaskEntry
from ungrid.progress import working_on
from ungrid.studies.suites.workers import Outcome, Workers

_POLL_SECONDS = 0.2


class Pending(NamedTuple):
    """A job that the store lacks. `hashed` is the hash of its data."""

    task: TaskEntry
    hashed: str
    experiment: Experiment
    job: Job
    key: str


class Dispatcher:
    """Runs each job that no other run has claimed. It comes back to those, in case that run dies.

    Attributes:
        tally: How many jobs `ran`, `failed`, or were `reused` from another run.
    """

    def __init__(
        self, store: Store, index: Index, workers: Workers, say: Callable[[str], None]
    ) -> None:
        self._store, self._index, self._workers, self._say = store, index, workers, say
        self._running: dict[Future[Outcome], tuple[Pending, ExitStack]] = {}
        self._elsewhere: list[Pending] = []
        self.tally = {"ran": 0, "reused": 0, "failed": 0}

    def run(self, jobs: Iterable[Pending]) -> None:
        """Start these jobs, as workers come free."""
        waiting, self._elsewhere = self._elsewhere, []
        for pending in [*waiting, *jobs]:
            while len(self._running) >= self._workers.capacity:
                self._collect(_POLL_SECONDS)
            self._start(pending)
            self._collect(0)

    def finish(self) -> None:
        """Wait until every job has ended, here or in another run."""
        while self._running or self._elsewhere:
            with working_on(
                f"Waiting for {counted(len(self._running) + len(self._elsewhere), 'job')}"
            ):
                if self._running:
                    self._collect(_POLL_SECONDS)
                else:
                    time.sleep(_POLL_SECONDS)
            self.run([])

    def close(self) -> None:
        """Give up the claims of jobs that are still under way."""
        for _, claim in self._running.values():
            claim.close()

    def _start(self, pending: Pending) -> None:
        with ExitStack() as claim:
            if not claim.enter_context(self._store.claim(JOBS, pending.key, wait=False)):
                self._elsewhere.append(pending)
            elif self._store.has(JOBS, pending.key):
                self.tally["reused"] += 1
            else:
                future = self._workers.submit(pending.experiment, pending.job)
                self._running[future] = pending, claim.pop_all()

    def _collect(self, seconds: float) -> None:
        wait(self._running, seconds, FIRST_COMPLETED)
        for future in [future for future in self._running if future.done()]:
            pending, claim = self._running.pop(future)
            with claim:
                self._keep(pending, self._workers.outcome(future))

    def _keep(self, pending: Pending, outcome: Outcome) -> None:
        task, job = pending.task, pending.job
        which = f"{task.name}: {job.name}, seed {job.seed},"
        if isinstance(outcome, str):
            self.tally["failed"] += 1
            task.models[job.name].error = outcome
            self._index.save(self._store)
            self._say(f"{which} failed: {outcome}")
        else:
            save_job(self._store, pending.key, str(task.key), pending.hashed, job, outcome)
            self.tally["ran"] += 1
            self._say(f"{which} took {outcome.fit_seconds + outcome.predict_seconds:.2f} s")
