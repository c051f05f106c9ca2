"""What a metric is, and how its parts are averaged."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ungrid.errors import unknown_name
from ungrid.kernels import Floats
from ungrid.metrics.targets import Targets
from ungrid.tasks.batch import Prediction

AGGREGATIONS = ("window", "pooled", "channel")


class Metric(ABC):
    """A number for one model's predictions.

    Attributes:
        best: The ideal score: -inf if lower is better, inf if higher is, or a value to be near.
        needs_horizon: Whether the score depends on where the targets lie in their horizon.
        needs_quantiles: Whether models should be asked for quantiles.
    """

    best: float = -np.inf
    needs_horizon: bool = False
    needs_quantiles: bool = False

    @abstractmethod
    def score(self, targets: Targets, prediction: Prediction, aggregation: str) -> float:
        """The score of a finite prediction for each target."""

    def badness(self, scores: Floats) -> Floats:
        """Scores turned so that lower is better."""
        return (
            np.abs(scores - self.best) if np.isfinite(self.best) else -np.sign(self.best) * scores
        )


class Sums(NamedTuple):
    """A weighted total and its weight, for each series. A series with no weight is left out."""

    total: Floats
    weight: Floats


class SeriesMetric(Metric):
    """A metric that is a ratio of sums over series. It gets every aggregation for free."""

    @abstractmethod
    def sums(self, targets: Targets, prediction: Prediction) -> Sums:
        """Each series' share of the numerator and the denominator."""

    def score(self, targets: Targets, prediction: Prediction, aggregation: str) -> float:
        total, weight = group_sums(self.sums(targets, prediction), targets, aggregation)
        defined = weight > 0
        return float(np.mean(total[defined] / weight[defined])) if defined.any() else np.nan


def check_aggregation(aggregation: str) -> None:
    """Refuse a name that is no aggregation."""
    if aggregation not in AGGREGATIONS:
        raise unknown_name("aggregation", aggregation, AGGREGATIONS)


def group_sums(sums: Sums, targets: Targets, aggregation: str) -> Sums:
    """Add up series into the groups that an aggregation averages: windows, channels or one pool."""
    check_aggregation(aggregation)
    if aggregation == "window":
        return Sums(*(np.add.reduceat(part, targets.window_offsets[:-1]) for part in sums))
    if aggregation == "channel":
        size = len(targets.channels)
        return Sums(*(np.bincount(targets.channel, part, size).astype(float) for part in sums))
    return Sums(*(part.sum(keepdims=True) for part in sums))
