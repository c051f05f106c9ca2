"""A first lookback and horizon for data that the user does not know yet."""

import numpy as np

from ungrid.observations.set import ObservationSet
from ungrid.ragged import median_gaps
from ungrid.tasks.forecast import Forecast

_HOUR, _DAY = 3_600, 86_400
_ROUND_SECONDS = (
    *(digit * 10.0**power for power in range(-6, 1) for digit in (1, 2, 5)),
    *(10, 30, 60, 300, 600, 1_800),
    *(hours * _HOUR for hours in (1, 3, 6, 12)),
    *(days * _DAY for days in (1, 3, 7, 14, 30, 90, 180, 365)),
)
_TARGETS_WANTED = 24


def span_and_pace(data: ObservationSet) -> tuple[float, float]:
    """The median sample's span and the median series' gap, in ticks. The gap may be NaN."""
    gaps = median_gaps(data.offsets, data.time)
    gaps = gaps[~np.isnan(gaps)]
    return float(np.median(data.ends - data.starts)), float(np.median(gaps)) if len(
        gaps
    ) else np.nan


def suggest_forecast(data: ObservationSet) -> Forecast | None:
    """Round lengths that give a window a few dozen targets and leave room for several windows.

    None if samples are single instants.
    """
    span, pace = span_and_pace(data)
    if not (span > 0 and pace > 0):
        return None
    # Many samples can be split whole, so a window may take up most of one.
    room = span / (3.5 if len(data.samples) >= 30 else 10)
    wanted = min(_TARGETS_WANTED * pace, room) / data.clock.ticks_per_unit
    if data.clock.kind == "numeric":
        power = 10 ** np.floor(np.log10(wanted))
        horizon = power * max(digit for digit in (1, 2, 5) if digit * power <= wanted * (1 + 1e-9))
    else:
        horizon = max((s for s in _ROUND_SECONDS if s <= wanted), default=_ROUND_SECONDS[0])
    ticks = horizon * data.clock.ticks_per_unit
    return Forecast(lookback=data.clock.describe(2 * ticks), horizon=data.clock.describe(ticks))
