"""Where jobs run: in this process, in local processes, or on a Dask cluster.

Workers only compute. The caller reads the data and writes the results, so a cluster needs no
shared disk.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from typing import Any

import psutil

from ungrid.errors import UngridError, UngridWarning
from ungrid.evaluation.experiment import Experiment
from ungrid.evaluation.failures import describe_failure
from ungrid.evaluation.jobs import Job, JobRun, perform, with_warnings
from ungrid.evaluation.meter import version_of
from ungrid.lazy import needs_extra

# A finished job, or why it failed.
Outcome = JobRun | str

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.25

# Random generators, warning filters and the memory meter are the whole process'.
_one_job_at_a_time = threading.Lock()
_held: Experiment | None = None


def attempt(experiment: Experiment, job: Job) -> Outcome:
    """Run a job. What its model prints goes to standard error, away from results."""
    with (
        _one_job_at_a_time,
        redirect_stdout(sys.stderr),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UngridWarning)
        try:
            run = perform(experiment, job)
        except (Exception, SystemExit) as error:
            return describe_failure(error)
    return with_warnings(run, caught)


class Workers:
    """Runs each job in this process, as it is submitted."""

    @property
    def capacity(self) -> int:
        """How many jobs may be under way."""
        return 1

    def submit(self, experiment: Experiment, job: Job) -> Future[Outcome]:
        """Start a job."""
        future: Future[Outcome] = Future()
        future.set_result(attempt(experiment, job))
        return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        """What came of a job that has ended."""
        return future.result()

    def close(self) -> None:
        """Stop at once, whatever is under way."""


class Processes(Workers):
    """Local processes. Each has its own pool, so that one that dies takes no other job along."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[tuple[Any, Experiment | None]] = []
        self._busy: dict[Future[Outcome], tuple[Any, Experiment]] = {}

    @property
    def capacity(self) -> int:
        return self._count

    def submit(self, experiment: Experiment, job: Job) -> Future[Outcome]:
        from joblib.externals.loky import BrokenProcessPool

        pool, held = self._idle.pop() if self._idle else (self._start(), None)
        try:
            future = pool.submit(_attempt_held, None if held is experiment else experiment, job)
        except BrokenProcessPool:  # It died while it was idle.
            return self.submit(experiment, job)
        self._busy[future] = pool, experiment
        return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        from joblib.externals.loky import BrokenProcessPool

        pool, experiment = self._busy.pop(future)
        if (error := future.exception()) is None:
            self._idle.append((pool, experiment))
            return future.result()
        pool.shutdown(kill_workers=True)
        if isinstance(error, BrokenProcessPool):
            return "Its process died, perhaps for lack of memory. Try fewer --jobs."
        return describe_failure(error)

    def close(self) -> None:
        for pool, _ in [*self._busy.values(), *self._idle]:
            pool.shutdown(kill_workers=True)

    def _start(self) -> Any:
        from joblib import cpu_count
        from joblib.externals.loky import ProcessPoolExecutor

        threads = str(max(cpu_count() // self._count, 1))
        limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
        return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=limits)


class Cluster(Workers):
    """A Dask cluster. Its scheduler gives a lost worker's jobs to another."""

    def __init__(self, address: str) -> None:
        with needs_extra("dask"):
            from distributed import Client
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UngridError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`."
            ) from error
        self._executor = self._client.get_executor(pure=False)
        self._sent: tuple[Experiment | None, Any] = None, None

    @property
    def capacity(self) -> int:
        return len(self._client.nthreads()) + 1

    def submit(self, experiment: Experiment, job: Job) -> Future[Outcome]:
        if self._sent[0] is not experiment:
            # As a task, and not scattered: the scheduler can make it again if its worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                sent = self._client.submit(pickle.loads, pickle.dumps(experiment), pure=False)
            self._sent = experiment, sent
        return self._executor.submit(attempt, self._sent[1], job)

    def outcome(self, future: Future[Outcome]) -> Outcome:
        if future.cancelled():
            raise UngridError("The Dask scheduler went away. Finished jobs are saved; run again.")
        if (error := future.exception()) is not None:
            return describe_failure(error)
        outcome, ours = future.result(), version_of("ungrid")
        if not isinstance(outcome, str) and outcome.environment["packages"]["ungrid"] != ours:
            return f"Its worker has another version of ungrid. Install {ours} there."
        return outcome

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def start_workers(jobs: int = 1, scheduler: str | None = None) -> Workers:
    """The workers that `--jobs` and `--scheduler` ask for."""
    if jobs < 1:
        raise UngridError(f"The number of jobs must be at least 1, not {jobs}.")
    if scheduler is None:
        return Workers() if jobs == 1 else Processes(jobs)
    if jobs > 1:
        raise UngridError("Give --jobs or --scheduler, not both: a cluster has its own workers.")
    return Cluster(scheduler)


def _attempt_held(experiment: Experiment | None, job: Job) -> Outcome:
    """`attempt` in a worker, which keeps its experiment until it is sent another."""
    global _held
    _held = experiment or _held
    assert _held is not None
    return attempt(_held, job)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it, even if it is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
