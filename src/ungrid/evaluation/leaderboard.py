"""Several models' predictions for the same targets, scored and ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ungrid.errors import counted
from ungrid.metrics import Metric, Targets
from ungrid.metrics.diagnostics import COVERAGE, EFFECTIVE_SIZE
from ungrid.metrics.point import CSE, WeightedError
from ungrid.tasks.batch import Prediction

LOW_COVERAGE = 0.5
_FEW_EFFECTIVE_TIMES = 0.25


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Scores of named predictions. The first metric ranks them."""

    targets: Targets
    predictions: Mapping[str, Prediction]
    metrics: Mapping[str, Metric]
    aggregation: str = "window"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model and a column for each metric, best first."""
        table = np.array(
            [
                [
                    metric.score(self.targets, one, self.aggregation)
                    for metric in self.metrics.values()
                ]
                for one in self.predictions.values()
            ]
        )
        order = np.argsort(next(iter(self.metrics.values())).badness(table[:, 0]), kind="stable")
        models = pd.Index(list(self.predictions), name="model")
        return pd.DataFrame(table[order], index=models[order], columns=list(self.metrics))

    @cached_property
    def diagnostics(self) -> dict[str, float]:
        """The mean `coverage`, and the median window's `effective_size` under CSE's weights."""
        unused = Prediction(self.targets.y)
        return {
            "coverage": COVERAGE.score(self.targets, unused, "window"),
            "effective_size": EFFECTIVE_SIZE.score(self.targets, unused, "window"),
        }

    @cached_property
    def findings(self) -> list[str]:
        """Reasons for care, in sentences: metrics that disagree, or too little to go on."""
        return [*self._disagreements(), *self._thin_evidence()]

    def to_dict(self) -> dict[str, Any]:
        """The scores, diagnostics and findings as JSON values. An undefined score is None."""
        scores = self.scores.astype(object).where(np.isfinite(self.scores), None)
        return {
            "scores": scores.to_dict("index"),
            "diagnostics": self.diagnostics,
            "findings": self.findings,
        }

    def _disagreements(self) -> list[str]:
        """Where the same loss under another time weighting orders the models differently."""
        (first, ranking), *others = self.metrics.items()
        sentences, models = [], self.scores.index
        for name, metric in others:
            both = isinstance(ranking, WeightedError) and isinstance(metric, WeightedError)
            if not both or ranking.power != metric.power:  # type: ignore[attr-defined]
                continue
            flipped = _beats(self.scores[first].to_numpy()) & _beats(self.scores[name].to_numpy()).T
            if flipped[0].any():
                sentences.append(
                    f"{name.upper()} disagrees with {first.upper()} about the winner: it picks "
                    f"{self.scores[name].idxmin()}, where {first.upper()} picks {models[0]}."
                )
            elif flipped.any():
                sentences.append(
                    f"{name.upper()} picks the same winner as {first.upper()}, but disagrees on "
                    f"the order of {counted(flipped.sum(), 'pair')} of models."
                )
        return sentences

    def _thin_evidence(self) -> list[str]:
        sentences = []
        if not any(metric.needs_horizon for metric in self.metrics.values()):
            return []
        if (coverage := self.diagnostics["coverage"]) < LOW_COVERAGE:
            sentences.append(
                f"Coverage is too low to trust ({coverage:.2f}): on average, {1 - coverage:.0%} of "
                "the horizon is one stretch with no target, which no score can speak for."
            )
        size = self.diagnostics["effective_size"]
        typical = np.median(np.diff(self.targets.offsets))
        if CSE in self.metrics.values() and size < _FEW_EFFECTIVE_TIMES * typical:
            sentences.append(
                f"CSE rests on few points: its effective size is {size:.1f} in the median window."
            )
        return sentences


def _beats(scores: np.ndarray) -> np.ndarray:
    """Whether model i's error is lower than model j's by more than rounding."""
    return scores[:, None] < scores[None, :] * (1 - 1e-9)
