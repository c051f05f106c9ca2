"""Stock forecasters, made right on irregular data."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.forecasting.naive import NaiveForecaster

from ungrid.errors import UngridError, UngridWarning
from ungrid.kernels import Ints
from ungrid.models.protocol import Model
from ungrid.observations.clock import Ticks
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Prediction
from ungrid_sktime.forecaster import ModelForecaster
from ungrid_sktime.frames import is_even
from ungrid_sktime.local import LocalModel, NothingFittedError

# Failing on so short a history says nothing against a forecaster.
_TOO_FEW_CELLS = 3


class OnGrid(ModelForecaster):
    """Put the history on a regular grid, forecast the grid, and read off at the times asked for.

    The forecaster is fitted to each series when a forecast is asked for. Its own lengths, such as
    `sp`, count the grid's steps, so fix the `step` when you set one.

    Args:
        forecaster: Any sktime forecaster.
        step: A duration, or one for each column. By default each series' own pace.
        shared: Whether a series' columns go on one grid and into one fit. By default they do for a
            multivariate forecaster.
        fill: Empty cells are "linear" between observations, "previous", or NaN ("none").
        max_context: Fit to at most this many of the latest cells.

    Examples:
        >>> import pandas as pd
        >>> from sktime.forecasting.naive import NaiveForecaster
        >>> from ungrid_sktime import OnGrid
        >>> y = pd.Series([0.0, 1.0, 7.0], index=[0, 1, 7])
        >>> OnGrid(NaiveForecaster("drift")).fit(y).predict([3]).to_dict()
        {10: 10.0}
    """

    def __init__(
        self,
        forecaster: BaseForecaster,
        step: Duration | dict[str, Duration] | None = None,
        shared: bool | None = None,
        fill: str = "linear",
        max_context: int | None = None,
    ) -> None:
        self.forecaster, self.step, self.shared = forecaster, step, shared
        self.fill, self.max_context = fill, max_context
        super().__init__()
        if not isinstance(forecaster, BaseForecaster):
            raise UngridError(
                f"OnGrid takes an sktime forecaster, such as NaiveForecaster(), not {forecaster!r}."
                " For ungrid's own models, use UngridForecaster."
            )
        self.clone_tags(forecaster, ["capability:pred_int"])

    def _check_X_y(self, X: Any = None, **kwargs: Any) -> Any:
        if X is not None and self.forecaster.get_tag("capability:exogenous"):
            warnings.warn("OnGrid does not pass X to its forecaster.", UngridWarning, stacklevel=3)
        return super()._check_X_y(X=X, **kwargs)

    def _make_model(self, fh: ForecastingHorizon | None) -> LocalModel:
        freq = getattr(self.cutoff, "freq", None)
        if self.cutoff.dtype.kind == "M" and freq is not None and not is_even(freq):
            warnings.warn(
                f"Steps of {freq.freqstr} differ in length, and the grid's do not. To count in "
                "such steps, as the forecaster alone would, pass y.to_period().",
                UngridWarning,
                stacklevel=2,
            )
        return LocalModel(self.forecaster, self.step, self.shared, self.fill, self.max_context)

    def _ask(
        self, model: Model, sample: Ints, cutoff: Ticks, time: Ticks, levels: tuple[float, ...]
    ) -> Prediction:
        try:  # On a copy, so that earlier forecasts' fits do not excuse this one's failures.
            return super()._ask(deepcopy(model), sample, cutoff, time, levels)
        except NothingFittedError as error:
            if error.cells > _TOO_FEW_CELLS:
                raise
        declined = np.full((len(time) * len(self._data.channels), 1 + len(levels)), np.nan)
        return Prediction(declined[:, 0], declined[:, 1:], levels)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for `check_estimator`."""
        return [
            {"forecaster": NaiveForecaster()},
            {"forecaster": NaiveForecaster("mean"), "fill": "previous", "max_context": 8},
        ]
