"""One set of predictions gets one score, through whichever interface it goes."""

import numpy as np
import pandas as pd
import pytest

import ungrid

pytest.importorskip("sktime")
pytest.importorskip("darts")
pytest.importorskip("gluonts")

from gluonts.model.evaluation import evaluate_model

import ungrid_darts
import ungrid_gluonts
import ungrid_sktime

START, HOUR = pd.Timestamp("2024-01-01"), pd.Timedelta("1h")
TASK = ungrid.Forecast("24h", "12h")
NAMES = ["cse", "ise"]


def asynchronous():
    """Three samples of two channels, each at its own bunched times. All span the same ten days."""
    rng, parts = np.random.default_rng(0), []
    for sample in ("s0", "s1", "s2"):
        for channel, size, scale in (("fast", 500, 1), ("slow", 150, 30)):
            hours = rng.integers(0, 40, size) * 6 + 6 * rng.beta(0.5, 2, size)
            seconds = np.unique([0, *np.round(3600 * hours), 240 * 3600])
            value = scale * rng.normal(size=len(seconds)).cumsum()
            time = START + pd.to_timedelta(seconds, "s")
            names = {"sample": sample, "channel": channel}
            parts.append(pd.DataFrame({**names, "time": time, "value": value}))
    return pd.concat(parts)


def test_all_four_interfaces_give_the_scores_of_evaluate():
    # A drift forecast is a line, so Darts' cells carry it to the real times without loss.
    data = asynchronous()
    result = ungrid.evaluate(data, TASK, ["drift"], metrics=NAMES, scale="none")
    rows, expected = result.predictions, result.scores.loc["drift", NAMES].to_numpy()
    assert result.declined == {"drift": 0}
    assert abs(expected[0] / expected[1] - 1) > 0.01

    found = {"score": ungrid.score(rows, NAMES, horizon="12h").loc["drift", NAMES]}

    wide = rows.pivot(index=["sample", "cutoff", "time"], columns="channel")
    windows = wide.index.droplevel("time").unique()
    cutoffs = pd.Series(windows.get_level_values("cutoff"), windows)
    found["sktime"] = [
        metric(horizon="12h")(wide["y"], wide["drift"], cutoff=cutoffs)
        for metric in (ungrid_sktime.CSE, ungrid_sktime.ISE)
    ]

    by_window = ungrid_darts.UngridModel("drift", lookback="24h").backtest(
        ungrid_darts.to_timeseries(data, step="1h"),
        start=cutoffs.min() + HOUR,
        forecast_horizon=12,
        stride=12,
        metric=[ungrid_darts.cse, ungrid_darts.ise],
        reduction=None,
    )
    assert sum(map(len, by_window)) == len(windows) == 12
    found["darts"] = np.concatenate(by_window).mean(axis=0)

    test = ungrid_gluonts.to_test_data(data, TASK)
    found["gluonts"] = evaluate_model(
        ungrid_gluonts.UngridPredictor("drift", task=TASK),
        test_data=test,
        metrics=[ungrid_gluonts.CSE(test), ungrid_gluonts.ISE(test)],
    ).iloc[0]

    for interface, scores in found.items():
        np.testing.assert_allclose(scores, expected, rtol=1e-9, err_msg=interface)
