"""Folds for rolling cross-validation, where another library refits a model at each cutoff."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ungrid.observations.set import ObservationSet
from ungrid.tasks.strides import strided_windows
from ungrid.tasks.task import Cut
from ungrid.tasks.windows import Windows


def rolling_windows(data: ObservationSet, cut: Cut, *, expanding: bool, shared: bool) -> Windows:
    """A window at every stride from one lookback after each sample's start, empty ones included.

    Cutoffs count back from the end, as in a test part, so that the last horizon is whole.

    Args:
        expanding: Whether a context goes back to its sample's start, and not just one lookback.
        shared: Whether all samples count back from the latest end, and not each from its own.
    """
    anchor = (np.full_like(data.ends, data.ends.max()) if shared else data.ends) - cut.horizon
    earliest = data.starts + cut.lookback
    latest = np.minimum(data.ends - (2 * data.tolerance or 1), anchor)
    if expanding:
        cut = replace(cut, lookback=max(cut.lookback, (data.ends - data.starts).max().item()))
    return strided_windows(data, cut, anchor, earliest, latest)


def folds_of(windows: Windows) -> Iterator[Windows]:
    """The windows of each turn, in order of time. A fold has at most one window of a sample."""
    return (windows.take(chosen) for chosen in windows.by_turn() if len(chosen))
