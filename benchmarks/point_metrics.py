"""`ungrid.score` beside utilsforecast, DTW beside dtaidistance, and the cost of intervals.

pip install utilsforecast dtaidistance polars
python benchmarks/point_metrics.py [errors] [dtw] [intervals]
"""

import sys
import tracemalloc

import numpy as np
import polars as pl
from dtaidistance import dtw
from timing import best_of, show
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import ungrid
from ungrid.evaluation.score import score_table

# Each metric's peer, and what turns the peer's number into ours.
PEERS = {
    "mse": (losses.mse, 1),
    "mae": (losses.mae, 1),
    "rmse": (losses.rmse, 1),
    "mape": (losses.mape, 100),
    "smape": (losses.smape, 200),
}


def forecasts(windows, points, text_ids=False):
    rng = np.random.default_rng(0)
    ids = pl.Series(np.repeat(np.arange(windows), points))
    y = rng.normal(10, 1, len(ids))
    return pl.DataFrame(
        {
            "unique_id": "series-" + ids.cast(pl.String) if text_ids else ids,
            "ds": np.sort(rng.random((windows, points))).ravel(),
            "y": y,
            "a": y + rng.normal(size=len(y)),
            "b": y + rng.normal(0, 2, size=len(y)),
        }
    )


def against_utilsforecast():
    show("Five metrics, two models, a polars frame", "ungrid", "utilsforecast", "ratio")
    functions, factors = zip(*PEERS.values(), strict=True)
    for windows, points in [(1_000, 128), (39_063, 128), (500_000, 10)]:
        for text_ids in (False, True):
            frame = forecasts(windows, points, text_ids)
            repeats = 30 if len(frame) < 1e6 else 2
            ours, scores = best_of(repeats, lambda f=frame: ungrid.score(f, list(PEERS)))
            peer, table = best_of(repeats, lambda f=frame: evaluate(f, functions, agg_fn="mean"))
            expected = dict(zip(table["metric"], table["a"], strict=True))
            assert np.allclose(scores.loc["a"] / factors, [expected[name] for name in PEERS])
            label = f"  {windows:,} windows of {points}, {'text' if text_ids else 'integer'} ids"
            show(label, f"{ours * 1e3:.1f} ms", f"{peer * 1e3:.1f} ms", f"{peer / ours:.1f}x")


def against_dtaidistance():
    show("DTW", "ungrid", "dtaidistance", "ratio")
    for windows, points in [(20_000, 16), (2_000, 128), (50, 1_000), (1, 10_000)]:
        frame = forecasts(windows, points).drop("b")
        pairs = list(
            zip(*(frame[c].to_numpy().reshape(-1, points).copy() for c in "ya"), strict=True)
        )

        def distances(pairs=pairs):
            return [
                dtw.distance_fast(*pair, use_pruning=False, inner_dist="euclidean")
                for pair in pairs
            ]

        ours, scores = best_of(3, lambda f=frame: ungrid.score(f, ["dtw"]))
        peer, expected = best_of(2, distances)
        assert np.isclose(scores.iat[0, 0], np.mean(expected))
        label = f"  {windows:,} windows of {points:,} points"
        show(label, f"{ours * 1e3:.1f} ms", f"{peer * 1e3:.1f} ms", f"{peer / ours:.1f}x")


def dtw_memory():
    show("DTW of one window", "time", "peak memory")
    for points in (500, 5_000, 50_000):
        frame = forecasts(1, points).drop("b")
        seconds, _ = best_of(1, lambda f=frame: ungrid.score(f, ["dtw"]))
        tracemalloc.start()  # It sees what the kernels allocate too.
        ungrid.score(frame, ["dtw"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        show(f"  {points:,} points", f"{seconds:.3f} s", f"{peak / 1e6:.2f} MB")


def intervals():
    show("ISE of two models", "scores", "with intervals")
    frame = forecasts(1_000_000, 5)

    def leaderboard():
        return score_table(frame, ["ise"], (0, 1)).leaderboard

    times = [
        best_of(2, work)[0]
        for work in (lambda: leaderboard().scores, lambda: leaderboard().intervals())
    ]
    show("  1,000,000 windows of 5 rows", *(f"{seconds:.2f} s" for seconds in times))


if __name__ == "__main__":
    parts = {
        "errors": [against_utilsforecast],
        "dtw": [against_dtaidistance, dtw_memory],
        "intervals": [intervals],
    }
    for name in sys.argv[1:] or parts:
        for part in parts[name]:
            part()
