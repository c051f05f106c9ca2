"""Metrics. Each is a loss, a time weighting and an aggregation, over flat columns."""

from ungrid.metrics.metric import Metric, SeriesMetric, Sums
from ungrid.metrics.targets import Targets

__all__ = ["Metric", "SeriesMetric", "Sums", "Targets"]
