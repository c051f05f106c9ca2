"""What `evaluate` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ungrid.errors import counted
from ungrid.evaluation.backdrop import Backdrop
from ungrid.evaluation.failures import list_failures
from ungrid.evaluation.jobs import JobRun
from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.evaluation.ranking import as_json
from ungrid.evaluation.seeds import SeedLeaderboard
from ungrid.evaluation.specs import make_metrics
from ungrid.metrics.aggregation import check_aggregation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COUNTED = {
    "missing_values": ("missing value", "left out"),
    "repeated_times": ("repeated time", "averaged"),
    "windows_without_context": ("window", "with no context skipped"),
    "windows_without_target": ("window", "with no target skipped"),
    "test_observations_not_scored": ("test observation", "in no scored window"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Scores, predictions, and an account of how they came about.

    Attributes:
        leaderboard: The scores, with their diagnostics and findings.
        repeats: For each model that finished, a run for each seed. `evaluate` has one seed.
        failures: The error of each model that did not.
        windows: How many windows the train, validation and test parts have.
        counts: What was merged or left out, such as `repeated_times`.
        setup: The task, split, scale and seed.
        notes: How the data were read and cut, in sentences.
        backdrop: The data's profile, and the history of a few windows.
        name: The dataset and the task, such as "vitals 24h/6h".
        unsaved: Why the result is not in the folder that was asked for, if it is not.
    """

    leaderboard: Leaderboard
    repeats: Mapping[str, Sequence[JobRun]]
    failures: Mapping[str, str]
    windows: Mapping[str, int]
    counts: Mapping[str, int]
    setup: Mapping[str, Any]
    notes: Sequence[str]
    backdrop: Backdrop
    name: str
    unsaved: str | None = None

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        task: str | None = None,
        *,
        metrics: Any = None,
        aggregation: str | None = None,
        suite: str | None = None,
    ) -> Result:
        """Read a folder that `evaluate(out=...)` or `ungrid run` wrote. No model runs.

        Args:
            task: The name of a task or of its dataset, where the folder holds several.
            metrics: Any metrics; by default those of the latest run.
            suite: Where the folder holds several suites; by default the one that ran last.
        """
        from ungrid.evaluation.store.reading import Saved

        saved = Saved.open(path, suite)
        return saved.result(saved.find(task), metrics, aggregation)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model and a column for each metric, best first; the mean over seeds."""
        return self.leaderboard.scores

    @property
    def spread(self) -> pd.DataFrame:
        """The standard deviation of `scores` over seeds; NaN for a model that ran once."""
        if isinstance(self.leaderboard, SeedLeaderboard):
            return self.leaderboard.spread
        return self.scores * float("nan")

    @property
    def runs(self) -> dict[str, JobRun]:
        """The predictions, times and settings of each model, at its first seed."""
        return {name: runs[0] for name, runs in self.repeats.items()}

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A long table: sample, cutoff, channel, time, y and a column for each model.

        Values are in the data's units. A declined prediction shows the training mean that was
        scored in its place. With several seeds, these are the first one's.
        """
        points = {name: run.prediction.point for name, run in self.runs.items()}
        return pd.concat([self.leaderboard.targets.to_frame(), pd.DataFrame(points)], axis=1)

    @property
    def declined(self) -> dict[str, int]:
        """How many predictions each model declined, at its worst seed."""
        return {name: max(run.declined for run in runs) for name, runs in self.repeats.items()}

    @property
    def costs(self) -> pd.DataFrame:
        """A row for each model: its mean seconds, and its most bytes, over seeds."""
        rows = {
            name: {
                "fit_seconds": sum(run.fit_seconds for run in runs) / len(runs),
                "predict_seconds": sum(run.predict_seconds for run in runs) / len(runs),
                "peak_memory": max(run.peak_memory for run in runs),
                "added_memory": max(run.added_memory for run in runs),
            }
            for name, runs in self.repeats.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").reindex(self.scores.index)

    def rescore(self, metrics: Any = None, aggregation: str | None = None) -> Result:
        """The same predictions under other metrics, or another aggregation. No model runs."""
        board = self.leaderboard
        aggregation = aggregation or board.aggregation
        check_aggregation(aggregation)
        measures = board.metrics if metrics is None else make_metrics(metrics)
        return replace(
            self,
            leaderboard=replace(board, metrics=measures, aggregation=aggregation),
            setup={**self.setup, "aggregation": aggregation},
        )

    def intervals(
        self, metric: str | None = None, *, against: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each score, and its distance from the best or from `against`, with intervals."""
        return self.leaderboard.intervals(metric, against=against, level=level)

    def by_channel(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each scored channel and a column for each model."""
        return self.leaderboard.by_channel(metric)

    def by_lead(self, metric: str | None = None, bins: int = 6) -> pd.DataFrame:
        """A row for each of `bins` equal stretches of the horizon, and a column for each model."""
        return self.leaderboard.by_lead(metric, bins)

    def plot_scores(self, metric: str | None = None) -> Figure:
        """The leaderboard, with 95% intervals."""
        from ungrid.report.plots import plot_scores

        return plot_scores(self, metric)

    def plot_weightings(self) -> Figure:
        """Each model's MSE, GSE, CSE and ISE. Lines that cross are inversions."""
        from ungrid.report.plots import plot_weightings

        return plot_weightings(self)

    def plot_lead(self, metric: str | None = None, bins: int = 6) -> Figure:
        """Error by lead time."""
        from ungrid.report.plots import plot_lead

        return plot_lead(self, metric, bins)

    def plot_cost(self) -> Figure:
        """Accuracy against time and against memory."""
        from ungrid.report.plots import plot_cost

        return plot_cost(self)

    def plot_forecasts(self, models: Sequence[str] | None = None) -> Figure:
        """A few windows' real observations, with the forecasts of the three best models."""
        from ungrid.report.plots import plot_forecasts

        return plot_forecasts(self, models)

    def report(self, path: str | os.PathLike[str], *, examples: bool | None = None) -> list[Path]:
        """Write the HTML page and its tables. With `examples=False`, it shows no observation."""
        from ungrid.report.page import write_report

        return write_report(self, path, examples)

    def account(self) -> list[str]:
        """Sentences on everything that was merged, left out, declined or warned of."""
        sentences = describe_counts(self.counts)
        by_count: dict[int, list[str]] = {}
        for name, count in self.declined.items():
            by_count.setdefault(count, []).append(name)
        targets = counted(len(self.leaderboard.targets), "target")
        sentences += [
            f"{', '.join(names)} declined {count:,} of {targets}, scored at the training mean."
            for count, names in by_count.items()
            if count
        ]
        said = [
            f"{name}: {sentence}"
            for name, runs in self.repeats.items()
            for run in runs
            for sentence in run.account()
        ]
        return [*sentences, *dict.fromkeys(said)]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the predictions, as JSON values."""
        costs = self.costs.to_dict("index")
        return {
            **self.leaderboard.to_dict(),
            "spread": as_json(self.spread.dropna(how="all")),
            "windows": dict(self.windows),
            "counts": dict(self.counts),
            "declined": self.declined,
            "failures": dict(self.failures),
            "setup": dict(self.setup),
            "models": {
                name: {
                    "settings": runs[0].settings,
                    "seeds": [run.seed for run in runs],
                    "chosen": [t["parameters"] for run in runs for t in run.trials if t["chosen"]],
                    **costs[name],
                }
                for name, runs in self.repeats.items()
            },
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        failed = list_failures(self.failures)
        lines = [*self.leaderboard.findings, *failed, *self.notes, *self.account()]
        return "\n".join([self.scores.to_string(float_format="{:.4g}".format), "", *lines])

    def _repr_html_(self) -> str:
        from ungrid.report.page import notebook_view

        return notebook_view(self)


def describe_counts(counts: Mapping[str, int]) -> list[str]:
    """One sentence on what was merged or left out, or none if nothing was."""
    parts = [
        f"{counted(counts[key], noun)} {fate}"
        for key, (noun, fate) in _COUNTED.items()
        if counts.get(key)
    ]
    return [f"{'; '.join(parts)}."] if parts else []
