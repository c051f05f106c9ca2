"""Folders that earlier releases wrote must open, whole. Never write those under stored/ again."""

import shutil
from pathlib import Path

import pytest

from ungrid import Result


def test_format_1_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("stored") / "format-1", tmp_path / "old")
    result = Result.load(folder)
    assert result.scores["ise"].to_dict() == pytest.approx(
        {"locf": 0.8029549399603052, "kalman": 1.4463986502618436}
    )
    assert len(result.predictions) == 28
    assert str(result.predictions["time"].dt.tz) == "Europe/Prague"
    assert result.runs["kalman"].prediction.quantiles.shape == (28, 9)
