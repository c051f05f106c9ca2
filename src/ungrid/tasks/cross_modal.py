"""Predicting some channels from the others alone."""

from dataclasses import replace

import numpy as np

from ungrid.errors import UngridError
from ungrid.observations.set import ObservationSet
from ungrid.tasks.task import Cut, WindowTask


class CrossModal(WindowTask):
    """Predict the target channels in (cutoff, cutoff + horizon], without ever seeing them.

    Attributes:
        lookback: The other channels are in view from this long before the cutoff to the
            horizon's end.
        horizon: The length of the interval to predict.
        stride: The distance between cutoffs. By default the horizon.
        targets: The channels to predict. Required.
    """

    name = "cross-modal"

    def cut(self, data: ObservationSet) -> Cut:
        """This task on the clock and channels of `data`."""
        cut = super().cut(data)
        if not (~cut.is_target & ~data.static).any():
            raise UngridError(
                "Cross-modal prediction needs some channels to predict and others to predict them "
                "from. Name the first with targets= (--target)."
            )
        reach = np.where(cut.is_target, -2 * cut.lookback, cut.horizon)
        return replace(cut, reach=reach.astype(cut.reach.dtype), needs_past=False)
