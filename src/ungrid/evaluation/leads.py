"""Scores by lead time: each stretch of the horizon is scored as a horizon of its own."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from ungrid.errors import UngridError
from ungrid.metrics import Metric, Targets
from ungrid.metrics.metric import take
from ungrid.ragged import spread
from ungrid.tasks.batch import Prediction

MOST_BINS = 1_000


def scores_by_lead(
    targets: Targets,
    predictions: Mapping[str, Prediction],
    metric: Metric,
    aggregation: str,
    bins: int,
) -> pd.DataFrame:
    """See `Leaderboard.by_lead`."""
    if not (isinstance(bins, Integral) and 1 <= bins <= MOST_BINS):
        raise UngridError(f"Choose from 1 to {MOST_BINS:,} bins of lead time, not {bins!r}.")
    clock, longest = targets.clock, targets.horizon.max()
    edges = (np.arange(bins + 1) * longest / bins).astype(targets.time.dtype)
    lead = targets.time - spread(targets.cutoff, targets.window_rows)
    slack = clock.tolerance(np.abs(targets.cutoff).max() + longest)
    bin_of_row = np.searchsorted(edges[1:-1] + slack, lead).astype(np.int16)
    order = np.argsort(bin_of_row, kind="stable")
    bounds = np.cumsum(np.bincount(bin_of_row, minlength=bins))[:-1]
    table = np.full((bins, len(predictions)), np.nan)
    for i, rows in enumerate(np.split(order, bounds)):
        if len(rows):
            part, start = targets.take(rows), edges[i]
            lengths = np.minimum(part.horizon, edges[i + 1]) - start
            part = replace(part, cutoff=part.cutoff + start, horizon=lengths)
            table[i] = [
                metric.score(part, take(p, rows), aggregation) for p in predictions.values()
            ]
    ends = pd.Index([clock.duration(end / clock.ticks_per_unit) for end in edges[1:]], name="lead")
    return pd.DataFrame(table, ends, list(predictions))
