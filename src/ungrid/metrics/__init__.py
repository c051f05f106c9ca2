"""Metrics. Each is a loss, a time weighting and an aggregation, over flat columns."""

from ungrid.metrics.aggregation import Sums
from ungrid.metrics.metric import Metric, SeriesMetric
from ungrid.metrics.targets import Targets

__all__ = ["Metric", "SeriesMetric", "Sums", "Targets"]
