"""What `evaluate` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ungrid.errors import counted
from ungrid.evaluation.experiment import Run
from ungrid.evaluation.leaderboard import Leaderboard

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
        runs: The predictions, times and settings of each model that finished.
        failures: The error of each model that did not.
        windows: How many windows the train, validation and test parts have.
        counts: What was merged or left out, such as `repeated_times`.
        setup: The task, split, scale and seed.
        notes: How the data were read and cut, in sentences.
    """

    leaderboard: Leaderboard
    runs: Mapping[str, Run]
    failures: Mapping[str, str]
    windows: Mapping[str, int]
    counts: Mapping[str, int]
    setup: Mapping[str, Any]
    notes: Sequence[str]

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model and a column for each metric, best first."""
        return self.leaderboard.scores

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A long table: sample, cutoff, channel, time, y and a column for each model.

        Values are in the data's units. A declined prediction shows the training mean that was
        scored in its place.
        """
        points = {name: run.prediction.point for name, run in self.runs.items()}
        return pd.concat([self.leaderboard.targets.to_frame(), pd.DataFrame(points)], axis=1)

    @property
    def declined(self) -> dict[str, int]:
        """How many predictions each model declined."""
        return {name: run.declined for name, run in self.runs.items()}

    def account(self) -> list[str]:
        """Sentences on everything that was merged, left out or declined."""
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
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """Everything but the predictions, as JSON values."""
        return {
            **self.leaderboard.to_dict(),
            "windows": dict(self.windows),
            "counts": dict(self.counts),
            "declined": self.declined,
            "failures": dict(self.failures),
            "setup": dict(self.setup),
            "models": {
                name: {
                    "settings": run.settings,
                    "fit_seconds": run.fit_seconds,
                    "predict_seconds": run.predict_seconds,
                }
                for name, run in self.runs.items()
            },
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        failed = [f"{name} failed: {error}" for name, error in self.failures.items()]
        lines = [*self.leaderboard.findings, *failed, *self.notes, *self.account()]
        return "\n".join([self.scores.to_string(float_format="{:.4g}".format), "", *lines])


def describe_counts(counts: Mapping[str, int]) -> list[str]:
    """One sentence on what was merged or left out, or none if nothing was."""
    parts = [
        f"{counted(counts[key], noun)} {fate}"
        for key, (noun, fate) in _COUNTED.items()
        if counts.get(key)
    ]
    return [f"{'; '.join(parts)}."] if parts else []
