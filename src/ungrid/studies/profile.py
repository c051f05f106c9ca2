"""`ungrid.profile`."""

from typing import Any

from ungrid.observations.profile import Profile
from ungrid.sources import read


def profile(data: Any, /, **reading: Any) -> Profile:
    """How irregular the data are, overall, by sample and by channel.

    Args:
        data: An `ObservationSet`, or anything that `ungrid.read` takes.
        **reading: The options of `ungrid.read`.
    """
    return Profile.of(read(data, **reading))
