import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2024-01-01")


@pytest.fixture
def trend():
    """Make y = hours since the start, at random times: a series, channels or a ragged panel."""

    def make(kind="series", series=3, points=150, seed=0):
        rng = np.random.default_rng(seed)

        def one(offset=0, points=points):
            seconds = offset + np.sort(rng.choice(8 * 86_400, points, replace=False))
            return pd.Series(seconds / 3600, START + pd.to_timedelta(seconds, "s"), name="a")

        if kind == "series":
            return one()
        if kind == "channels":
            return pd.DataFrame({"b": one(), "a": one(points=points // 2)})
        parts = {f"s{i}": one(i % 3 * 40_000, points - i % 3 * 20) for i in range(series)}
        if kind == "hierarchy":
            parts = {("even" if i % 2 else "odd", k): v for i, (k, v) in enumerate(parts.items())}
        return pd.concat(parts).to_frame().sort_index()

    return make
