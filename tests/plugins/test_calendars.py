"""Months and wall-clock days are steps, in every ecosystem and in both directions."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ungrid

pytest.importorskip("sktime")
pytest.importorskip("darts")
pytest.importorskip("gluonts")

from darts.models import NaiveSeasonal
from gluonts.model.evaluation import evaluate_model
from gluonts.model.seasonal_naive import SeasonalNaivePredictor

from ungrid_darts import UngridModel, ise, observations, to_timeseries
from ungrid_gluonts import ISE, UngridPredictor, to_test_data

YEARLY, WEEKLY = ungrid.Forecast("1100d", "365d"), ungrid.Forecast("21d", "7d")
MONTHS = pd.date_range("2001", periods=121, freq="MS")
CASES = {
    "month starts": (MONTHS, 12, YEARLY),
    "mid-month noons": (MONTHS + pd.Timedelta("14.5d"), 12, YEARLY),
    "quarter ends": (pd.date_range("2001", periods=61, freq="QE"), 4, YEARLY),
    "summer time": (pd.date_range("2024-01-03", "2024-04-08", tz="Europe/Paris"), 7, WEEKLY),
}


@pytest.fixture(params=CASES)
def case(request):
    """A series that repeats exactly, its season's length, and a task."""
    times, season, task = CASES[request.param]
    return pd.Series(1.0 + (np.arange(len(times)) % season) ** 2, times), season, task


def test_stock_models_repeat_the_season_exactly(case):
    y, season, task = case
    models = [
        f"sktime:NaiveForecaster(sp={season})",
        f"darts:NaiveSeasonal(K={season})",
        f"gluonts:SeasonalNaive(season_length={season})",
        f"darts:LinearRegression(lags={season})",
    ]
    if task is YEARLY:  # These find the season from the dates.
        models += ["gluonts:SeasonalNaive"]
    result = ungrid.evaluate(y, task, models)
    assert len(result.scores) == len(models)
    assert result.scores.to_numpy().max() < 1e-12


def test_darts_series_have_a_cell_for_each_observation(case):
    y, season, _ = case
    (series,) = pickle.loads(pickle.dumps(to_timeseries(y)))
    assert series.values().ravel().tolist() == y.tolist()
    assert (series.time_index >= y.index.tz_localize(None)).all()
    assert observations(series[5:9]).value.tolist() == y[5:9].tolist()
    windows = {"forecast_horizon": season, "stride": 5, "start": 0.5, "metric": ise}
    assert NaiveSeasonal(season).backtest(series, **windows) < 1e-12
    assert UngridModel(NaiveSeasonal(season)).backtest(series, **windows) < 1e-12


def test_gluonts_entries_have_a_cell_for_each_observation(case):
    y, season, task = case
    test = to_test_data(y, task)
    by_period = y.tz_localize(None).to_period(test.freq)
    for entry in (*test.input, *test.label, *test.training_data):
        periods = pd.period_range(entry["start"], periods=len(entry["target"]))
        known = ~np.isnan(entry["target"])
        assert entry["target"][known].tolist() == by_period[periods[known]].tolist()
    stock = SeasonalNaivePredictor(test.prediction_length, season)
    for model in (stock, UngridPredictor(stock, task)):
        assert evaluate_model(model, test_data=test, metrics=[ISE(test)]).iloc[0, 0] < 1e-12
