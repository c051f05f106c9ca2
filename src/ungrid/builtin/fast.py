"""Models for irregular data that train in seconds, without torch."""

from ungrid.hookspecs import Entry, hookimpl


@hookimpl
def ungrid_models() -> list[Entry]:
    return [
        Entry("kalman", "ungrid.models.fast.kalman:Kalman", "A continuous-time state-space model"),
        Entry(
            "boosted",
            "ungrid.models.fast.boosted:Boosted",
            "Gradient-boosted trees on features of real time",
            extra="boosted",
        ),
    ]
