import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import ungrid
from generated import dated, irregular_frame

if find_spec("gluonts") is None:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def _declined_predictions_are_expected():
    warnings.filterwarnings("ignore", "The model declined", ungrid.UngridWarning)


@pytest.fixture(scope="session")
def task():
    return ungrid.Forecast("12h", "6h")


@pytest.fixture(scope="session")
def asynchronous():
    """Two channels, each at its own times, off any grid, and at times absent from a context."""
    frame = irregular_frame(samples=3, span=200, keep=0.25)
    frame = dated(frame[(frame["channel"] == "c0") | ~frame["time"].between(160, 180)])
    jitter = np.random.default_rng(0).integers(3600, size=len(frame))
    return ungrid.read(frame.assign(time=frame["time"] + pd.to_timedelta(jitter, "s")))


@pytest.fixture(scope="session")
def line():
    """y = t in hours, with gaps: a value tells when it was observed."""
    hours = np.flatnonzero(np.random.default_rng(1).random(400) < 0.7)
    frame = pd.DataFrame({"time": hours, "value": hours.astype(float)})
    return ungrid.read(dated(frame, "2024-01-01"))


@pytest.fixture(scope="session")
def hour_of():
    """The value that `line` has at the start of a period."""
    return lambda period: (period.start_time - pd.Timestamp("2024-01-01")) / pd.Timedelta("1h")
