"""Filling in a masked interval, with or without what follows it."""

from dataclasses import replace

import numpy as np

from ungrid.errors import UngridError
from ungrid.observations.set import ObservationSet
from ungrid.observations.variables import variable_of
from ungrid.tasks.task import Cut, WindowTask


class CausalImputation(WindowTask):
    """`Imputation`'s very windows and masks, with nothing after a mask's start in view.

    The difference between the two tasks' scores is what the future is worth.
    """

    name = "causal-imputation"

    def cut(self, data: ObservationSet) -> Cut:
        """This task on the clock and channels of `data`."""
        cut = super().cut(data)
        _check_mask(data, cut)
        extent = cut.horizon + cut.lookback
        return replace(cut, extent=extent, stride=extent if self.stride is None else cut.stride)


class Imputation(CausalImputation):
    """Predict the masked interval (cutoff, cutoff + horizon] from what lies on both sides of it.

    Attributes:
        lookback: How much a model sees before the mask, and again after it.
        horizon: The length of the mask.
        stride: The distance between masks' starts. By default the mask and one lookback, so that
            no window's context shows a later window's mask.
        targets: The channels to mask. By default all; the others stay in view throughout.
    """

    name = "imputation"

    def cut(self, data: ObservationSet) -> Cut:
        """This task on the clock and channels of `data`."""
        cut = super().cut(data)
        return replace(cut, reach=np.full_like(cut.reach, cut.extent))


def _check_mask(data: ObservationSet, cut: Cut) -> None:
    masked = np.flatnonzero(cut.is_target[data.series_channel])
    spans = (data.ends - data.starts)[data.series_sample[masked]]
    longest = np.zeros(len(data.channels), spans.dtype)
    np.maximum.at(longest, data.series_channel[masked], spans)
    too_short = np.flatnonzero(cut.is_target & (longest + data.tolerance < cut.horizon))
    if len(too_short) == cut.is_target.sum():
        channel = too_short[longest[too_short].argmax()]
        raise UngridError(
            f"The mask ({data.clock.describe(cut.horizon)}) is longer than any sample of "
            f"{variable_of(data.channels[channel])!r}, which spans at most "
            f"{data.clock.describe(longest[channel])}. Choose a shorter horizon (--horizon)."
        )
