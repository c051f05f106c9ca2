"""Training windows as one batch with its answers, for models that fit in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ungrid.errors import UngridError, counted
from ungrid.kernels import Floats
from ungrid.models.learning import ise_weights
from ungrid.ragged import reduce_segments, spread
from ungrid.tasks.batch import Batch
from ungrid.tasks.windows import Windows

FEWEST_WINDOWS = 2


class Examples(NamedTuple):
    """A standardised batch, its standardised answers, and each answer's weight in ISE."""

    batch: Batch
    y: Floats
    weight: Floats


def standardised(batch: Batch, mean: Floats, std: Floats) -> tuple[Batch, Floats]:
    """The batch in units of each channel's `std` from its `mean`, and each query's origin.

    A channel with no `mean` is measured from that of its context, or from NaN if it has none.
    """
    origin, offsets = mean[batch.channel], batch.context_offsets
    if np.isnan(origin).any():
        own = reduce_segments(np.add, batch.context_value, offsets, np.nan) / batch.context_sizes
        origin = np.where(np.isnan(origin), own, origin)
    value = (batch.context_value - spread(origin, offsets)) / spread(std[batch.channel], offsets)
    return replace(batch, context_value=value), batch.per_query(origin)


def draw_examples(windows: Windows, mean: Floats, std: Floats, rows: int, seed: int) -> Examples:
    """Windows drawn at random, until they hold about `rows` observations."""
    if len(windows) < FEWEST_WINDOWS:
        raise UngridError(
            f"Cannot learn from {counted(len(windows), 'window')}; at least {FEWEST_WINDOWS} are "
            "needed. Choose a shorter lookback, horizon or stride, or another split."
        )
    order = np.random.default_rng(seed).permutation(len(windows))
    held = np.cumsum((windows.context_sizes + windows.target_sizes)[order])
    found = windows.locate(np.sort(order[: max(np.searchsorted(held, rows), FEWEST_WINDOWS)]))
    batch, origin = standardised(found.batch(), mean, std)
    channel = batch.per_query(batch.channel)
    y = (found.target_values() - origin) / std[channel]
    # A channel that training never showed has no scale, so its errors could swamp the rest.
    known = ~np.isnan(mean[channel])
    return Examples(batch, np.where(known, y, 0), ise_weights(batch) * known)
