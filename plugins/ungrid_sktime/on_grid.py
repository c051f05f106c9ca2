"""Stock forecasters, made right on irregular data."""

import warnings
from copy import deepcopy
from typing import Any

from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.forecasting.naive import NaiveForecaster

from ungrid.errors import UngridError, UngridWarning
from ungrid.kernels import Ints
from ungrid.models.local import LOCAL_OPTIONS
from ungrid.models.protocol import Model
from ungrid.observations.clock import Ticks
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Prediction
from ungrid_sktime.forecaster import ModelForecaster
from ungrid_sktime.local import ForecasterModel


class OnGrid(ModelForecaster):
    """Put the history on a regular grid, forecast the grid, and read off at the times asked for.

    The forecaster is fitted to each series when a forecast is asked for. Its own lengths, such as
    `sp`, count the grid's steps, so fix the `step` when you set one on irregular data.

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

    def _make_model(self, fh: ForecastingHorizon | None) -> Model:
        options = {name: getattr(self, name) for name in LOCAL_OPTIONS}
        return ForecasterModel(self.forecaster, **options)

    def _ask(
        self, model: Model, sample: Ints, cutoff: Ticks, time: Ticks, levels: tuple[float, ...]
    ) -> Prediction:
        # On a copy, so that earlier forecasts' fits do not excuse this one's failures.
        return super()._ask(deepcopy(model), sample, cutoff, time, levels)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for `check_estimator`."""
        return [
            {"forecaster": NaiveForecaster()},
            {"forecaster": NaiveForecaster("mean"), "fill": "previous", "max_context": 8},
        ]
