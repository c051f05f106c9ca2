"""From a result folder back to `Result` objects."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from ungrid.errors import UngridError, listed, unknown_name
from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.evaluation.result import Result
from ungrid.evaluation.seeds import SeedLeaderboard
from ungrid.evaluation.specs import make_metrics
from ungrid.evaluation.store.entries import JOBS, TASKS, StoredTask, load_job
from ungrid.evaluation.store.folder import Store
from ungrid.evaluation.store.index import Index, TaskEntry, merge, read_indexes
from ungrid.metrics.aggregation import check_aggregation


@dataclass(frozen=True, eq=False)
class Saved:
    """The tasks and models that `index` names, as `store` holds them.

    Attributes:
        others: The other suites in the same folder.
    """

    store: Store
    index: Index
    others: tuple[str, ...] = ()

    @classmethod
    def open(cls, path: str | os.PathLike[str], suite: str | None = None) -> Saved:
        """All the runs of one suite in a folder; by default, of the one that ran last."""
        store = Store(path)
        indexes = read_indexes(store)
        index = merge(indexes, suite)
        others = dict.fromkeys(one.suite for one in indexes if one.suite != index.suite)
        return cls(store, index, tuple(others))

    def find(self, name: str | None) -> TaskEntry:
        """The task of this name, or the only one of this dataset, or the only one of all."""
        tasks = self.index.tasks
        found = [task for task in tasks if task.name == name] or [
            task for task in tasks if task.dataset == name or (name is None and task.key)
        ]
        if not found and name is not None:
            raise unknown_name("task", name, [task.name for task in tasks])
        if len(found) > 1:
            names = listed([repr(task.name) for task in found], 12)
            raise UngridError(f"{self.store.path} holds several tasks. Choose task= from {names}.")
        return (found or tasks)[0]

    def why_skipped(self, task: TaskEntry) -> str | None:
        """Why the task has no entry in the store, or None if it has one."""
        if task.key is None or self.store.has(TASKS, task.key):
            return task.skipped
        return "Its entry is missing or damaged. Run it again."

    def failures(self, task: TaskEntry) -> dict[str, str]:
        """The models that lack a job. One seed is enough: leaving a bad one out would flatter."""
        return {
            name: model.error or "It has not finished. Run it again."
            for name, model in task.models.items()
            if not all(self.store.has(JOBS, key) for key in model.jobs)
        }

    def result(
        self, task: TaskEntry, metrics: Any = None, aggregation: str | None = None
    ) -> Result:
        """One task's result. Its scores are computed when they are first asked for."""
        measures = make_metrics(self.index.metrics if metrics is None else metrics)
        aggregation = aggregation or self.index.aggregation
        check_aggregation(aggregation)
        if reason := self.why_skipped(task):
            raise UngridError(f"{task.name} did not run. {reason}")
        failures = self.failures(task)
        repeats = {
            name: [load_job(self.store, key) for key in model.jobs]
            for name, model in task.models.items()
            if name not in failures
        }
        if not repeats:
            causes = "".join(f" {name}: {error}" for name, error in failures.items())
            raise UngridError(f"No model has finished {task.name}.{causes}")
        stored = StoredTask(self.store, str(task.key))
        every = {name: [run.prediction for run in runs] for name, runs in repeats.items()}
        given = (stored.targets(), {name: one[0] for name, one in every.items()}, measures)
        seeded = any(len(one) > 1 for one in every.values())
        return Result(
            leaderboard=(
                SeedLeaderboard(*given, aggregation, repeats=every)
                if seeded
                else Leaderboard(*given, aggregation)
            ),
            repeats=repeats,
            failures=failures,
            windows=stored.record["windows"],
            counts=task.counts | stored.record["counts"],
            setup=stored.record["setup"] | {"aggregation": aggregation},
            notes=task.notes + stored.record["notes"],
            backdrop=stored,
            name=task.name,
        )
