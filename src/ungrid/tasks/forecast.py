"""The forecasting task."""

from ungrid.tasks.task import WindowTask


class Forecast(WindowTask):
    """From what was observed in [cutoff - lookback, cutoff], predict (cutoff, cutoff + horizon].

    Lengths are durations, such as "24h", or plain numbers on a numeric clock; never row counts.

    Attributes:
        lookback: How much history a model gets.
        horizon: How far ahead it predicts.
        stride: The distance between cutoffs. By default the horizon, so that no observation is a
            target twice.
        targets: The channels to predict. By default all; the others are context only.
    """

    name = "forecast"
