"""Where the cutoffs of each part fall."""

from dataclasses import dataclass, replace

import numpy as np

from ungrid.errors import UngridError
from ungrid.observations.set import ObservationSet
from ungrid.tasks.splits import PARTS, Partition
from ungrid.tasks.strides import strided_windows
from ungrid.tasks.task import Cut
from ungrid.tasks.windows import Windows


@dataclass(frozen=True)
class Placed:
    """One part's windows, and how many were left out for having no context or no target."""

    windows: Windows
    no_context: int
    no_target: int


def place_windows(data: ObservationSet, cut: Cut, partition: Partition, part: str) -> Placed:
    """The windows of one part: "train", "validation" or "test".

    In a whole sample the first cutoff is one lookback after its start, and the last window may run
    past its end. In a part that was cut in time, cutoffs count back from the part's end, so that
    every horizon lies whole within the part.
    """
    index, slack = PARTS.index(part), data.tolerance
    low, high = partition.edges[:, index], partition.edges[:, index + 1]
    earliest = np.maximum(low, data.starts + cut.lookback)
    latest = np.minimum(high, data.ends) - (2 * slack or 1)
    if partition.kind == "sample":
        anchor = earliest
    else:
        anchor = high - cut.extent
        if part == "test":  # No later part exists that a long horizon could run into.
            anchor = np.maximum(anchor, low)
        latest = np.minimum(latest, anchor)
    windows = strided_windows(data, cut, anchor, earliest, latest)
    no_target = windows.target_sizes == 0
    context_sizes = windows.context_sizes
    if cut.needs_past and cut.reach.any():
        past = replace(cut, reach=np.zeros_like(cut.reach))
        context_sizes = Windows.at(
            data, past, windows.sample, windows.cutoff, windows.turn
        ).context_sizes
    no_context = (context_sizes == 0) & ~no_target
    usable = windows.take(~(no_target | no_context))
    return Placed(usable, int(no_context.sum()), int(no_target.sum()))


def check_lengths(data: ObservationSet, cut: Cut) -> None:
    """Refuse a horizon or lookback that no sample is long enough for."""
    longest = (data.ends - data.starts).max()
    for name, length in (("horizon", cut.horizon), ("lookback", cut.lookback)):
        if length > longest + data.tolerance:
            raise UngridError(
                f"The {name} ({data.clock.describe(length)}) is longer than the data: the longest "
                f"sample spans {data.clock.describe(longest)}. Choose a shorter {name}."
            )
