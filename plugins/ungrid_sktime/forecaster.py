"""Any of ungrid's models as an sktime forecaster."""

import warnings
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from ungrid.errors import UngridError, UngridWarning
from ungrid.evaluation.specs import make_model
from ungrid.evaluation.standalone import duration_of, fit_on, predict_at, training_task
from ungrid.kernels import Floats, Ints
from ungrid.models.protocol import Model
from ungrid.observations.clock import Tick, Ticks
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Prediction
from ungrid.tasks.forecast import Forecast
from ungrid.tasks.scaling import ChannelStatistics
from ungrid_sktime.fold import Fold, fold_of
from ungrid_sktime.frames import (
    Frame,
    Rows,
    columns_of,
    extended,
    observations_of,
    without_repeats,
)
from ungrid_sktime.horizons import asked_rows


class ModelForecaster(BaseForecaster):
    """What `UngridForecaster` and `OnGrid` share: a history, and a model that is asked about it."""

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "ungrid",
        "maintainers": "ungrid",
        "y_inner_mtype": ["pd.Series", "pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
        "X_inner_mtype": ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
        "requires-fh-in-fit": False,
        "capability:exogenous": False,
        "capability:missing_values": True,
        "capability:multivariate": True,
        "capability:pred_int": True,
        "capability:update": True,
    }

    def predict_at(self, index: pd.Index) -> Frame:
        """Forecast exactly these rows: on a panel, each series at its own times."""
        self.check_is_fitted()
        return self._frame(self._answer(index, ()).point, index)

    def _make_model(self, fh: ForecastingHorizon | None) -> Model:
        """The model, ready to predict."""
        raise NotImplementedError

    def _task(self, span: Tick, lead: Tick) -> Forecast:
        """The task for a history that goes `span` back, and queries up to `lead` ahead."""
        clock, fold = self._data.clock, self._fold
        if fold is not None:
            span = max(span, clock.span(fold.lookback, "lookback"))
            lead = max(lead, clock.span(fold.horizon, "horizon"))
        return Forecast(duration_of(clock, span if span > 0 else lead), duration_of(clock, lead))

    def _fit(self, y: Frame, X: Any, fh: ForecastingHorizon | None) -> "ModelForecaster":
        self._remember(without_repeats(y), fold_of(y, "train"))
        self.model_ = self._make_model(fh)
        return self

    def _update(self, y: Frame, X: Any = None, update_params: bool = True) -> "ModelForecaster":
        self._remember(extended(self._history, without_repeats(y)), fold_of(y, "train"))
        if update_params:
            self.model_ = self._make_model(self._fh)
        return self

    def _predict(self, fh: ForecastingHorizon, X: Any) -> Frame:
        return self.predict_at(self._asked(fh))

    def _predict_quantiles(self, fh: ForecastingHorizon, X: Any, alpha: Any) -> pd.DataFrame:
        index = self._asked(fh)
        levels, order = np.unique(alpha, return_inverse=True)
        answer = self._answer(index, tuple(levels.tolist()))
        quantiles = answer.quantiles
        if quantiles is None:
            message = f"{self} has no quantiles, so each of them is its point forecast."
            warnings.warn(message, UngridWarning, stacklevel=2)
            quantiles = np.repeat(answer.point[:, None], len(levels), axis=1)
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return pd.DataFrame(quantiles[:, order].reshape(len(index), -1), index, columns)

    def _remember(self, history: Frame, fold: Fold | None) -> None:
        self._history, self._fold, self._data = history.copy(), fold, observations_of(history)

    def _asked(self, fh: ForecastingHorizon) -> pd.Index:
        return asked_rows(fh, self._history.index, self.cutoff, self._fold)

    def _frame(self, point: Floats, index: pd.Index) -> Frame:
        if isinstance(self._history, pd.Series):
            return pd.Series(point, index, name=self._history.name)
        return pd.DataFrame(point.reshape(len(index), -1), index, self._history.columns)

    def _locate(self, index: pd.Index) -> tuple[Ints, Ticks, Ticks]:
        """Each row's sample, or -1 if it has no observation; its cutoff; and its time."""
        if index.nlevels != self._history.index.nlevels:
            raise UngridError("The rows to forecast must have the same index levels as y.")
        rows, clock, fold = Rows.of(index), self._data.clock, self._fold
        if fold is not None and index.equals(fold.test):
            cutoffs = fold.cutoffs
        else:
            cutoffs = Rows.of(self._history.index).last_times()
        cutoff = clock.ticks(cutoffs.reindex(rows.sample.names, fill_value=cutoffs.max()))
        sample = self._data.samples.get_indexer(rows.sample.names)
        return sample[rows.sample.codes], cutoff[rows.sample.codes], clock.ticks(rows.times)

    def _answer(self, index: pd.Index, levels: tuple[float, ...]) -> Prediction:
        """The forecast for every column of these rows, row after row."""
        width = len(columns_of(self._history))
        sample, cutoff, time = self._locate(index)
        is_ahead = time > cutoff
        # A time within the history is forecast from what came before it.
        cutoff = np.where(is_ahead, cutoff, time - 1)
        answer = np.full((len(index), width, 1 + len(levels)), np.nan)
        has_quantiles = True
        if (known := sample >= 0).any():
            found = self._ask(self.model_, sample[known], cutoff[known], time[known], levels)
            has_quantiles = found.quantiles is not None
            parts = [found.point] if found.quantiles is None else [found.point, found.quantiles]
            answer[known] = np.column_stack(parts).reshape(known.sum(), width, -1)
        mean = ChannelStatistics.of(self._data).mean
        declined = ~np.isfinite(answer).all(axis=2) & is_ahead[:, None] & ~np.isnan(mean)
        if declined.any():
            answer[declined] = mean[np.nonzero(declined)[1], None]
            warnings.warn(
                f"{self} has no forecast for {declined.sum():,} of {declined.size:,} values, for "
                "want of a history that it can use. They are their channel's training mean.",
                UngridWarning,
                stacklevel=2,
            )
        cells = answer.reshape(-1, 1 + len(levels))
        return Prediction(cells[:, 0], cells[:, 1:] if has_quantiles else None, levels)

    def _ask(
        self, model: Model, sample: Ints, cutoff: Ticks, time: Ticks, levels: tuple[float, ...]
    ) -> Prediction:
        data, width = self._data, len(self._data.channels)
        cutoffs, which = np.unique(cutoff, return_inverse=True)
        keys, window = np.unique(sample * len(cutoffs) + which, return_inverse=True)
        windows = keys // len(cutoffs), cutoffs[keys % len(cutoffs)]
        task = self._task((cutoff - data.starts[sample]).max(), (time - cutoff).max())
        queries = window.repeat(width), np.tile(np.arange(width), len(time)), time.repeat(width)
        return predict_at(model, data, task, windows, queries, levels)


class UngridForecaster(ModelForecaster):
    """Any of ungrid's models, on a series, on asynchronous channels or on a panel.

    A model that learns is trained once in `fit`, on all series together. A forecast that the model
    declines is the channel's training mean, as in `ungrid.evaluate`, and is counted in a warning.

    Args:
        model: A name such as "locf", "ewma(halflife=2h)" or "chronos-bolt", or anything else that
            `ungrid.evaluate` takes.
        lookback: How much history the model gets. By default all of it, but a model that learns
            is trained on two horizons of it, or on a third of the data's span if that is less.
        horizon: How far ahead a model is trained to forecast. By default the `DurationSplitter`'s,
            or as far as the `fh` given to `fit`.
        seed: For models that draw random numbers.

    Examples:
        >>> import pandas as pd
        >>> from ungrid_sktime import UngridForecaster
        >>> y = pd.Series([0.0, 1.0, 7.0], index=[0, 1, 7])
        >>> UngridForecaster("drift").fit(y).predict([3]).to_dict()
        {10: 10.0}
    """

    def __init__(
        self,
        model: Any = "locf",
        lookback: Duration | None = None,
        horizon: Duration | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.lookback, self.horizon, self.seed = model, lookback, horizon, seed
        super().__init__()

    def _make_model(self, fh: ForecastingHorizon | None) -> Model:
        model, data = make_model(deepcopy(self.model)), self._data
        horizon = self._known_horizon(fh)
        if horizon is None and model.needs_validation:
            raise UngridError(
                "This model is trained for one horizon. Give horizon=, or pass fh to fit."
            )
        task = training_task(data, horizon, self.lookback)
        fit_on(model, data, task, self.seed)
        self._lookback = task.lookback if model.needs_validation else self.lookback
        self._horizon = horizon or 0
        return model

    def _known_horizon(self, fh: ForecastingHorizon | None) -> Tick | None:
        horizon = self.horizon
        if horizon is None and self._fold is not None:
            horizon = self._fold.horizon
        if horizon is not None:
            return self._data.clock.span(horizon, "horizon")
        if fh is None:
            return None
        _, cutoff, time = self._locate(self._asked(fh))
        return max((time - cutoff).max(), 0) or None

    def _task(self, span: Tick, lead: Tick) -> Forecast:
        task = super()._task(span, max(lead, self._horizon))
        return Forecast(self._lookback or task.lookback, task.horizon)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for `check_estimator`."""
        return [{"model": "locf"}, {"model": "mean"}]
