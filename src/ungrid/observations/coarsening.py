"""Series as a grid would leave them, still as observations."""

import numpy as np

from ungrid.kernels import Floats, Ints
from ungrid.observations.grid import _EDGE
from ungrid.ragged import group_rows, spread


def coarsen(offsets: Ints, time: Floats, value: Floats, step: float) -> tuple[Ints, Floats, Floats]:
    """Each cell's mean, at the cell's end, on a grid with a node at time 0.

    Empty cells stay absent, so the cost follows the observations however fine the step is.
    """
    series = spread(np.arange(len(offsets) - 1), offsets)
    rows = group_rows(series, np.ceil(time / step - _EDGE) * step, [value])
    return (
        rows.offsets[np.searchsorted(rows.keys, np.arange(len(offsets)))],
        rows.time,
        rows.columns[0],
    )
