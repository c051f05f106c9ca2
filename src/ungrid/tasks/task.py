"""What every task has in common: it is a way to cut context and targets around a cutoff."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from ungrid.kernels import Flags
from ungrid.observations.clock import Tick, Ticks
from ungrid.observations.set import ObservationSet


@dataclass(frozen=True, eq=False)
class Cut:
    """A task in the ticks and channels of one set.

    For a cutoff c, the targets are the target channels' observations in (c, c + horizon]. The
    context is every other observation in [c - lookback, c + reach], where each channel has its
    own reach: 0 in a forecast, and less than -lookback for a channel that is hidden altogether.
    """

    task: str
    lookback: Tick
    horizon: Tick
    stride: Tick
    is_target: Flags
    reach: Ticks

    @property
    def extent(self) -> Tick:
        """How far past its cutoff a window goes."""
        return max(self.horizon, self.reach.max().item())


class Task(Protocol):
    """A way to cut windows, such as `Forecast`."""

    name: ClassVar[str]

    def cut(self, data: ObservationSet) -> Cut:
        """This task on the clock and channels of `data`."""
