"""The results of a suite: each task's scores, and the standings over all of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ungrid.errors import UngridError, counted, listed, unknown_name
from ungrid.evaluation import ranking
from ungrid.evaluation.bootstrap import margins
from ungrid.evaluation.result import Result
from ungrid.evaluation.specs import make_metrics
from ungrid.evaluation.store.entries import StoredTask
from ungrid.evaluation.store.reading import Saved
from ungrid.kernels import Floats
from ungrid.metrics.aggregation import check_aggregation
from ungrid.metrics.metric import Metric
from ungrid.progress import working_on
from ungrid.studies.suites.suite import STANDARDIZED

# The notes on a task that bear on the whole leaderboard.
_PARTIAL_OR_OLD = ("This is part of", "The results of")


@dataclass(frozen=True, eq=False)
class TaskScores:
    """What is kept of a `Result` once its predictions are let go. `summary` is its `to_dict`."""

    scores: pd.DataFrame
    spread: pd.DataFrame
    costs: pd.DataFrame
    summary: dict[str, Any]


class SuiteResult:
    """Scores from a result folder. One task's predictions are in memory at a time.

    Attributes:
        metrics: The metrics, by name. The first one ranks.
        skipped: Why each task that did not run did not.
        failures: For each task that ran, the error of each model that did not finish it.
        models: Every model that was asked for.
        reference: The model that relative errors are measured against, if any.
        jobs: How many jobs `ran`, `failed` or were `reused`, if this comes from `run_suite`.
    """

    def __init__(
        self,
        saved: Saved,
        metrics: Any = None,
        aggregation: str | None = None,
        reference: str | None = None,
        jobs: Mapping[str, int] | None = None,
    ) -> None:
        index, self.saved, self.jobs = saved.index, saved, jobs
        self.name, self.metrics = index.suite, make_metrics(metrics or index.metrics)
        self.aggregation = aggregation or index.aggregation
        check_aggregation(self.aggregation)
        self.skipped = {t.name: why for t in index.tasks if (why := saved.why_skipped(t))}
        self._ran = {task.name: task for task in index.tasks if task.name not in self.skipped}
        self.failures = {name: saved.failures(task) for name, task in self._ran.items()}
        asked = (m for task in self._ran.values() for m in (*task.models, *task.refused))
        self.models = list(dict.fromkeys(asked))
        if reference is not None and reference not in self.models:
            raise unknown_name("reference model", reference, self.models)
        wanted = (reference, index.reference, "locf")
        self.reference = next((model for model in wanted if model in self.models), None)
        self._scored: dict[str, TaskScores] = {}
        self._standings: dict[str, pd.DataFrame] = {}

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        suite: str | None = None,
        metrics: Any = None,
        aggregation: str | None = None,
        reference: str | None = None,
    ) -> SuiteResult:
        """Everything that the folder holds of one suite; by default, of the one that ran last."""
        return cls(Saved.open(path, suite), metrics, aggregation, reference)

    @cached_property
    def tasks(self) -> list[str]:
        """The tasks that at least one model has finished."""
        return [n for n, task in self._ran.items() if len(task.models) > len(self.failures[n])]

    def dataset_of(self, task: str) -> str:
        """The name of a task's dataset."""
        return self.saved.find(task).dataset

    def result(self, task: str) -> Result:
        """One task's result, by its name or its dataset's."""
        return self.saved.result(self.saved.find(task), self.metrics, self.aggregation)

    def results(self) -> Iterator[Result]:
        """Each task's result in turn."""
        with working_on("Scoring", len(self.tasks)) as advance:
            for task in self.tasks:
                one = self.result(task)
                self._scored[task] = TaskScores(one.scores, one.spread, one.costs, one.to_dict())
                yield one
                advance(1)

    @property
    def scored(self) -> dict[str, TaskScores]:
        """Each task's scores, spread and costs."""
        if len(self._scored) < len(self.tasks):
            for _ in self.results():
                pass
        return self._scored

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each task and model, and a column for each metric; the mean over seeds."""
        self.require_results()
        return pd.concat({name: one.scores for name, one in self.scored.items()}, names=["task"])

    def table(self, metric: str | None = None, *, spread: bool = False) -> pd.DataFrame:
        """One metric's scores, or their `spread` over seeds, with a row for each task."""
        self.require_results()
        name = self._metric_name(metric)
        rows = {task: (t.spread if spread else t.scores)[name] for task, t in self.scored.items()}
        return pd.DataFrame(rows).T.reindex(columns=self.models).rename_axis("task")

    def standings(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each model, best first. A model ranks last on a task that it lacks.

        The interval of `relative_error` resamples datasets, since one's tasks share their data.
        """
        name = self._metric_name(metric)
        if name not in self._standings:
            table, measure = self.table(name), self.metrics[name]
            found = ranking.standings(table, measure, self.reference)
            if self.reference is not None:
                errors = found["relative_error"]
                moves = self._moves(table[found.index], measure, errors)
                found[["relative_low", "relative_high"]] = (
                    errors.to_numpy() * np.exp(margins(moves))
                ).T
            self._standings[name] = found
        return self._standings[name].copy()

    @property
    def has_domains(self) -> bool:
        """Whether the suite puts its datasets in domains."""
        return any(self._ran[task].domain for task in self.tasks)

    def hierarchy(self, metric: str | None = None) -> pd.DataFrame:
        """The mean over each domain's tasks, and the "benchmark": the mean over domains.

        A dataset with no domain is its own. A model that lacks a task takes the worst score on it.
        """
        name = self._metric_name(metric)
        table = self.table(name)
        badness = np.nan_to_num(self.metrics[name].badness(table.to_numpy()), nan=-np.inf)
        worst = table.to_numpy()[np.arange(len(table)), badness.argmax(axis=1)]
        table = table.mask(table.isna(), pd.Series(worst, table.index), axis=0)
        domain = {task: entry.domain or entry.dataset for task, entry in self._ran.items()}
        domains = table.groupby(domain).mean()
        return pd.concat([domains, domains.mean().to_frame("benchmark").T]).rename_axis("domain")

    @property
    def costs(self) -> pd.DataFrame:
        """A row for each model: its seconds summed over its tasks, and its most bytes."""
        by_model = pd.concat([task.costs for task in self.scored.values()]).groupby(level=0)
        seconds = by_model[["fit_seconds", "predict_seconds"]].sum()
        return seconds.join(by_model[["peak_memory", "added_memory"]].max()).reindex(self.models)

    def account(self) -> list[str]:
        """Sentences on everything that is missing from the standings, or unusual in them."""
        sentences = []
        if marked := [task for task in self.tasks if STANDARDIZED in task]:
            sentences.append(
                f"In {counted(len(marked), 'task')}, each sample is z-scored over its whole span, "
                "which uses test values."
            )
        notes = (note for task in self._ran.values() for note in task.notes)
        sentences += dict.fromkeys(note for note in notes if note.startswith(_PARTIAL_OR_OLD))
        skipped: dict[str, list[str]] = {}
        for task, reason in self.skipped.items():
            skipped.setdefault(reason, []).append(task)
        sentences += [f"Skipped {listed(tasks, 3)}: {why}" for why, tasks in skipped.items()]
        lacking: dict[tuple[str, str], list[str]] = {}
        refusals = {model: self._why_refused(model) for model in self.models}
        for name, entry in self._ran.items():
            absent = {
                model: refusals[model] if model in entry.refused else "It was not run there."
                for model in self.models
                if model not in entry.models
            }
            for model, why in (self.failures[name] | absent).items():
                lacking.setdefault((model, why), []).append(name)
        sentences += [
            f"{model} has no result for {listed(tasks, 3)}, and ranks last there. {why}"
            for (model, why), tasks in lacking.items()
        ]
        if self.tasks and (left_out := self.standings().attrs.get("tasks_left_out")):
            sentences.append(
                f"Relative errors leave out {counted(left_out, 'task')} with no ratio to "
                f"{self.reference}."
            )
        if self.saved.others:
            others = listed(self.saved.others)
            sentences.append(f"This folder also holds {others}; choose one with --suite.")
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """Everything but the predictions, as JSON values."""
        tasks = [
            {"dataset": entry.dataset, "task": name, **self._summary(name)}
            for name, entry in self._ran.items()
        ]
        names = self.metrics if self.tasks else ()
        return {
            "suite": self.name,
            "tasks": tasks,
            "skipped": [
                {"dataset": self.dataset_of(task), "task": task, "reason": reason}
                for task, reason in self.skipped.items()
            ],
            "standings": {name: ranking.as_json(self.standings(name)) for name in names},
            "hierarchy": {
                name: ranking.as_json(self.hierarchy(name)) for name in names if self.has_domains
            },
            "reference": self.reference,
            "notes": self.account(),
            **({} if self.jobs is None else {"jobs": dict(self.jobs)}),
        }

    def __repr__(self) -> str:
        table = self.standings().to_string(float_format="{:.4g}".format) if self.tasks else ""
        return "\n".join([table, "", *self.account()]).strip()

    def _why_refused(self, model: str) -> str:
        """The reasons for all the kinds of task that it was refused, with each sentence once."""
        reasons = " ".join(task.refused.get(model, "") for task in self._ran.values())
        sentences = re.split(r"(?<=\.)\s+", reasons.strip())
        return " ".join(sorted(dict.fromkeys(sentences), key=lambda s: s == sentences[-1]))

    def _moves(self, table: pd.DataFrame, metric: Metric, overall: pd.Series) -> Floats:
        """How far each dataset (a row) moves the log of each model's relative error."""
        rows, tasks = [], 0
        for _, part in table.groupby(self.dataset_of):
            errors = ranking.relative_error(part, str(self.reference), metric)
            if count := len(part.dropna(how="all")) - errors.attrs["tasks_left_out"]:
                rows.append(count * np.log(errors / overall))
                tasks += count
        return np.array(rows).reshape(-1, len(overall)) / max(tasks, 1)

    def _summary(self, task: str) -> dict[str, Any]:
        if task in self.scored:
            return self.scored[task].summary
        windows = StoredTask(self.saved.store, str(self._ran[task].key)).record["windows"]
        return {"scores": {}, "windows": windows, "failures": self.failures[task]}

    def _metric_name(self, metric: str | None) -> str:
        name = next(iter(self.metrics)) if metric is None else metric
        if name not in self.metrics:
            raise UngridError(f"{name!r} was not scored, only {listed(self.metrics)}.")
        return name

    def require_results(self) -> None:
        """Refuse, with the causes, a suite in which no model has finished any task."""
        if not self.tasks:
            raise UngridError(" ".join(["No task has a result.", *self.account()[:3]]))
