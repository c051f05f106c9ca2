"""Whole samples as matrices, for libraries and models that train on regular steps."""

import numpy as np

from ungrid.kernels import Floats, Ints
from ungrid.observations.clock import Ticks
from ungrid.observations.grid import Grid, check_cells
from ungrid.observations.set import ObservationSet
from ungrid.ragged import spread


def dense_samples(
    data: ObservationSet,
    step: float,
    channels: Ints,
    fill: str = "previous",
    last: Ticks | None = None,
) -> dict[int, Floats]:
    """An array of (cells, channels) for each sample that has observations, by sample index.

    A cell holds the mean of the times in (node - step, node], so none holds a later value. The
    first cell holds the sample's first observation. A channel is NaN before its own first one.

    Args:
        step: In seconds, or in the units of a numeric clock.
        channels: The set's channel index of each column, in ascending order.
        fill: "previous" repeats the cell before an empty one; "none" leaves it NaN.
        last: Each sample's last node, in ticks; by default its last time.
    """
    last = data.ends if last is None else last
    per_unit, sample = data.clock.ticks_per_unit, data.series_sample
    time = (data.time - spread(last[sample], data.offsets)) / per_unit
    first = (data.starts - last)[sample] / per_unit
    grid = Grid.covering(first, np.zeros(len(sample)), np.full(len(sample), step))
    present, first_series = np.unique(sample, return_index=True)
    cells = grid.cells[first_series]
    check_cells(cells.sum(dtype=np.float64) * len(channels))
    values = grid.bin(data.offsets, time, data.value, fill)
    arrays = {
        index: np.full((size, len(channels)), np.nan)
        for index, size in zip(present.tolist(), cells.tolist(), strict=True)
    }
    columns = np.searchsorted(channels, data.series_channel)
    for series in np.flatnonzero(np.isin(data.series_channel, channels)):
        start, stop = grid.offsets[series : series + 2]
        arrays[sample[series]][:, columns[series]] = values[start:stop]
    return arrays
