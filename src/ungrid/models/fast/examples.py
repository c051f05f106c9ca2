"""Training windows as one batch with its answers, for models that fit in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ungrid.errors import UngridError, counted
from ungrid.kernels import Floats
from ungrid.metrics.weights import quadrature_weights
from ungrid.ragged import spread
from ungrid.tasks.batch import Batch
from ungrid.tasks.windows import Windows

FEWEST_WINDOWS = 2


class Examples(NamedTuple):
    """A standardised batch, its standardised answers, and each answer's weight in ISE."""

    batch: Batch
    y: Floats
    weight: Floats


def standardised(batch: Batch, mean: Floats, std: Floats) -> Batch:
    """The batch with its context in units of each channel's `std` from its `mean`."""
    if len(batch.channels) != len(mean):
        raise UngridError(
            f"The model was fitted on {len(mean)} channels, not {len(batch.channels)}."
        )
    channel = spread(batch.channel, batch.context_offsets)
    return replace(batch, context_value=(batch.context_value - mean[channel]) / std[channel])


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
    batch = standardised(found.batch(), mean, std)
    channel, window = batch.per_query(batch.channel), batch.per_query(batch.window)
    scored_channels = np.bincount(batch.window, batch.query_sizes > 0)
    weight = quadrature_weights(
        batch.query_offsets, np.minimum(batch.query_time / batch.horizon, 1)
    )
    y = (found.target_values() - mean[channel]) / std[channel]
    return Examples(batch, y, weight / scored_channels[window])
