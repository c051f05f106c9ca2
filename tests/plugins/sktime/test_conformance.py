"""sktime's own checks. `python benchmarks/sktime_plugin.py checks` runs the slow ones too."""

import pytest
from sktime.forecasting.trend import TrendForecaster
from sktime.utils.estimator_checks import check_estimator

from ungrid_sktime import (
    CAE,
    CSE,
    GSE,
    IAE,
    ISE,
    DurationSplitter,
    OnGrid,
    UngridForecaster,
    UngridMetric,
)

pytestmark = pytest.mark.filterwarnings("ignore")

MANY_FITS = [
    "test_predict_time_index",
    "test_predict_time_index_with_X",
    "test_update_predict_predicted_index",
]


def check(thing, excluded):
    results = check_estimator(thing, True, tests_to_exclude=excluded, verbose=False)
    assert set(results.values()) == {"PASSED"}


@pytest.mark.parametrize("kind", [CSE, CAE, ISE, IAE, GSE, UngridMetric])
def test_metrics(kind):
    # This check demands the same score with the times dropped, which no time weighting can give.
    check(kind, ["test_uniform_average_time"])


def test_splitter():
    check(DurationSplitter, None)


def test_ungrid_forecaster():
    check(UngridForecaster("locf"), MANY_FITS)


def test_on_grid():
    check(OnGrid(TrendForecaster()), [*MANY_FITS, "test_predict_time_index_in_sample_full"])
