"""One run: its forecasts, from the result folder or else from training, and their scores."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import numpy as np
import pyarrow as pa

from ungrid.evaluation.experiment import fill_declined
from ungrid.evaluation.jobs import Job
from ungrid.evaluation.meter import environment
from ungrid.evaluation.store.folder import Store, StoreError
from ungrid.evaluation.store.keys import data_hash, key_of
from ungrid.kernels import Floats
from ungrid.metrics import Metric
from ungrid.observations.set import ObservationSet
from ungrid.ragged import offsets_of
from ungrid.studies.continual.learning import forecasts_of
from ungrid.studies.continual.methods import Method
from ungrid.studies.continual.result import ContinualRun
from ungrid.studies.continual.tasks import Tasks
from ungrid.tasks.batch import Prediction

KIND = "continual"


@dataclass
class Runner:
    """Runs one model under any cut and strategy. Forecasts are kept, so other metrics are free.

    Attributes:
        unsaved: Why a run could not be saved. The work goes on, since it can still be returned.
    """

    data: ObservationSet
    job: Job
    budget: int
    metrics: Mapping[str, Metric]
    aggregation: str
    store: Store | None
    unsaved: str | None = None

    def run(self, tasks: Tasks, name: str, method: Method) -> ContinualRun:
        """Take the model through `tasks`, unless the store holds that run."""
        forecasts, seconds, resumed = self._forecasts(tasks, name, method)
        matrices = {metric: np.empty((len(tasks), len(tasks))) for metric in self.metrics}
        starts, declined = offsets_of(np.array([len(t) for t in tasks.targets])), 0
        for stage, task in np.ndindex(len(tasks), len(tasks)):
            point, *quantiles = forecasts[:, stage, starts[task] : starts[task + 1]]
            answer = Prediction(point)
            if quantiles:
                answer = Prediction(point, np.column_stack(quantiles), self.job.levels)
            answer, count = fill_declined(answer, tasks.targets[task], tasks.statistics.mean)
            declined += count
            for metric, measure in self.metrics.items():
                score = measure.score(tasks.targets[task], answer, self.aggregation)
                matrices[metric][stage, task] = score
        return ContinualRun(
            tasks.cut.name, name, self.metrics, matrices, declined, seconds, resumed
        )

    @cached_property
    def _hashed(self) -> str:
        return data_hash(self.data)

    def _forecasts(self, tasks: Tasks, name: str, method: Method) -> tuple[Floats, float, bool]:
        store, job = self.store, self.job
        # Nothing tells whether an object has changed since, so its runs are not kept.
        if store is None or job.spec is None or method.kind is None:
            return *self._timed(tasks, method), False
        settings = {"strategy": method.kind, **method.settings, "budget": self.budget}
        made_by = [version("ungrid"), self._hashed, tasks.cut.edges, tasks.tests[0].cut, settings]
        key = job.key(key_of(*made_by))
        with ExitStack() as held:
            try:
                held.enter_context(store.claim(KIND, key))
            except StoreError as error:
                self.unsaved = str(error)
            if store.has(KIND, key):
                columns = np.array(store.table(KIND, key, "forecasts").columns)
                seconds = store.record(KIND, key)["seconds"]
                return columns.reshape(len(columns), len(tasks), -1), seconds, True
            forecasts, seconds = self._timed(tasks, method)
            record = {
                "name": f"{tasks.cut.name} {name}",
                "data_hash": self._hashed,
                "boundaries": [tasks.stream.moment(edge) for edge in tasks.cut.edges],
                "job": job.settings(),
                "seed": job.seed,
                **settings,
                "seconds": seconds,
                "environment": environment(),
            }
            names = ["point", *(f"q{level!r}" for level in job.levels)]
            table = pa.table([column.ravel() for column in forecasts], names[: len(forecasts)])
            try:
                store.put(KIND, key, record, {"forecasts": table})
            except StoreError as error:
                self.unsaved = str(error)
        return forecasts, seconds, False

    def _timed(self, tasks: Tasks, method: Method) -> tuple[Floats, float]:
        started = time.perf_counter()
        return forecasts_of(tasks, self.job, method, self.budget), time.perf_counter() - started
