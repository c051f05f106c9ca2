"""Windows a stride apart."""

import numpy as np

from ungrid.errors import UngridError
from ungrid.observations.clock import Ticks
from ungrid.observations.set import ObservationSet
from ungrid.ragged import rows_of
from ungrid.tasks.task import Cut
from ungrid.tasks.windows import Windows

MAX_WINDOWS = 20_000_000


def strided_windows(
    data: ObservationSet, cut: Cut, anchor: Ticks, earliest: Ticks, latest: Ticks
) -> Windows:
    """Each sample's windows at whole strides from its anchor, within two bounds; empty ones too."""
    slack = data.tolerance
    first_turn = -((anchor - earliest + slack) // cut.stride)
    counts = np.maximum((latest - anchor + slack) // cut.stride - first_turn + 1, 0)
    if (count := counts.sum(dtype=np.float64)) > MAX_WINDOWS:
        raise UngridError(
            f"A stride of {data.clock.describe(cut.stride)} gives {count:,.0f} windows in one "
            f"part, and the limit is {MAX_WINDOWS:,}. Choose a longer stride (--stride), at least "
            f"{data.clock.describe(2 * cut.stride * count / MAX_WINDOWS)}."
        )
    counts = counts.astype(np.int64)
    sample = np.repeat(np.arange(len(counts)), counts)
    turn = rows_of(np.where(counts > 0, first_turn, 0).astype(np.int64), counts)
    return Windows.at(data, cut, sample, anchor[sample] + turn * cut.stride, turn)
