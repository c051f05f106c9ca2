"""The forecasting task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ungrid.errors import UngridError
from ungrid.observations.durations import Duration, parse_duration
from ungrid.observations.set import ObservationSet
from ungrid.tasks.task import Cut


@dataclass(frozen=True)
class Forecast:
    """From what was observed in [cutoff - lookback, cutoff], predict (cutoff, cutoff + horizon].

    Lengths are durations, such as "24h", or plain numbers on a numeric clock; never row counts.

    Attributes:
        lookback: How much history a model gets.
        horizon: How far ahead it predicts.
        stride: The distance between cutoffs. By default the horizon, so that no observation is a
            target twice.
        targets: The channels to predict. By default all; the others are context only.
    """

    name: ClassVar[str] = "forecast"

    lookback: Duration
    horizon: Duration
    stride: Duration | None = None
    targets: Sequence[str] | None = None

    def __post_init__(self) -> None:
        parse_duration(self.lookback, "lookback")
        parse_duration(self.horizon, "horizon")
        if self.stride is not None:
            parse_duration(self.stride, "stride")
        if self.targets is not None:
            names = [self.targets] if isinstance(self.targets, str) else self.targets
            object.__setattr__(self, "targets", tuple(names))

    def cut(self, data: ObservationSet) -> Cut:
        """This task on the clock and channels of `data`."""
        is_target = ~data.static
        if self.targets is not None:
            is_target = data.channel_flags(self.targets)
        if not is_target.any() or (is_target & data.static).any():
            raise UngridError("Name at least one target channel, and none that is static.")
        lookback = data.clock.span(self.lookback, "lookback")
        horizon = data.clock.span(self.horizon, "horizon")
        return Cut(
            task=self.name,
            lookback=lookback,
            horizon=horizon,
            stride=horizon if self.stride is None else data.clock.span(self.stride, "stride"),
            is_target=is_target,
            reach=np.zeros(len(data.channels), data.time.dtype),
        )
