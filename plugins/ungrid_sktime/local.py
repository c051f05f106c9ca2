"""A stock forecaster that is fitted afresh to each context, on ungrid's grid."""

import warnings
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.theta import ThetaForecaster

from ungrid.errors import UngridError, UngridWarning
from ungrid.kernels import Floats
from ungrid.models.gridded import Gridded, GridOptions, predict_on_grid
from ungrid.models.protocol import Model, Training
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.windows import Windows

_TRIAL_WINDOWS = 8


class NothingFittedError(UngridError):
    """A forecaster has failed on every series so far. `cells` is the length of the longest."""

    cells = 0


class LocalModel(Model):
    """Fits a copy of a forecaster to each channel of each window, or to each window if `shared`.

    A series that it cannot be fitted to is declined. If that is true of all, it is an error.
    """

    independent_windows = True

    def __init__(
        self,
        forecaster: BaseForecaster,
        step: Duration | dict[str, Duration] | None = None,
        shared: bool | None = None,
        fill: str = "linear",
        max_context: int | None = None,
    ) -> None:
        self.given = forecaster
        shared = _is_multivariate(forecaster) if shared is None else shared
        self.options = GridOptions(step, shared, fill, max_context)
        self._start(0, None)

    def fit(self, training: Training) -> None:
        """Take the seed. Nothing is learnt from the training part."""
        self._start(training.seed, training.train)

    def predict(self, batch: Batch) -> Prediction:
        with warnings.catch_warnings(record=True) as caught:
            prediction = predict_on_grid(batch, self.options, self._forecast)
            is_hopeless = self._error and not self._fitted and not self._fits_training_windows()
        for warning in caught:  # Each kind once, and not once for each of thousands of fits.
            self._warn_once(warning.category, warning.message)
        if is_hopeless:
            raise self._failure()
        if self._error:
            name = type(self.given).__name__
            self._warn_once(UngridWarning, f"{name} fails on some series. {self._error}")
        return prediction

    def describe(self) -> dict[str, Any]:
        if self._error and not self._fitted:  # A run ends here, so no later batch can succeed.
            raise self._failure()
        return {
            **settings_of(self.given),
            "step": str(self.options.step or "each series' own pace"),
            "shared": self.options.shared,
            "fill": self.options.fill,
            "max_context": self.options.max_context,
            "failed_fits": self._failed,
            "error": self._error,
        }

    def _start(self, seed: int, training: Windows | None) -> None:
        self.forecaster, self._training = seeded(_equivalent(self.given), seed), training
        self._fitted = self._failed = self._longest = 0
        self._error: str | None = None
        self._warned: set[type[Warning]] = set()

    def _fits_training_windows(self) -> bool:
        """Whether the failures so far may be down to a small batch of unlucky series."""
        if self._training is None:
            return False
        fullest = np.argsort(self._training.context_sizes)[-_TRIAL_WINDOWS:]
        trial = copy(self)
        predict_on_grid(self._training.locate(fullest).batch(), self.options, trial._forecast)
        return trial._fitted > 0

    def _failure(self) -> NothingFittedError:
        error = NothingFittedError(
            f"{type(self.given).__name__} could not be fitted to any of {self._failed:,} series, "
            f"of up to {self._longest:,} steps. {self._error}"
        )
        error.cells = self._longest
        return error

    def _warn_once(self, category: type[Warning], message: Warning | str) -> None:
        if category not in self._warned:
            self._warned.add(category)
            warnings.warn(message, category, stacklevel=3)

    def _forecast(self, gridded: Gridded) -> Prediction:
        batch, cells, steps = gridded.batch, gridded.grid.offsets, gridded.ahead_offsets
        levels = batch.levels if self.forecaster.get_tag("capability:pred_int") else ()
        answer = np.full((steps[-1], 1 + len(levels)), np.nan)
        fits = batch.window if self.options.shared else np.arange(len(batch.window))
        for first, last in pairwise([*np.flatnonzero(np.diff(fits, prepend=-1)), len(fits)]):
            values = gridded.values[cells[first] : cells[last]].reshape(last - first, -1).T
            if self.options.shared:
                y = pd.DataFrame(values, columns=batch.channels[batch.channel[first:last]])
            else:
                y = pd.Series(values[:, 0])
            try:
                answer[steps[first] : steps[last]] = self._one(y, gridded.ahead[first], levels)
                self._fitted += 1
            except Exception as error:
                self._failed, self._longest = self._failed + 1, max(self._longest, len(y))
                if len(y) == self._longest:  # The longest series' error says most about the cause.
                    self._error = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return Prediction(answer[:, 0], answer[:, 1:] if levels else None, levels)

    def _one(self, y: Any, ahead: int, levels: tuple[float, ...]) -> Floats:
        """The point forecast and the quantiles, as columns, channel after channel."""
        # `fit` resets a forecaster, all but its pretrained weights, which it would go on tuning.
        fresh = self.forecaster.clone() if pretrains(self.forecaster) else self.forecaster
        fitted = fresh.fit(y, fh=np.arange(1, ahead + 1))
        answer = fitted.predict().to_numpy(np.float64).reshape(ahead, -1, 1)
        if not np.isfinite(answer).any():
            raise UngridError("Its forecast is not finite.")
        if levels:
            quantiles = fitted.predict_quantiles(alpha=list(levels)).to_numpy(np.float64)
            answer = np.dstack([answer, quantiles.reshape(ahead, -1, len(levels))])
        return answer.transpose(1, 0, 2).reshape(-1, 1 + len(levels))


def settings_of(forecaster: BaseForecaster) -> dict[str, Any]:
    """A forecaster's class and parameters, as JSON values."""
    parameters = {
        name: value if isinstance(value, str | int | float | None) else repr(value)
        for name, value in forecaster.get_params(deep=False).items()
    }
    return {"forecaster": type(forecaster).__name__, "parameters": parameters}


def seeded(forecaster: BaseForecaster, seed: int) -> BaseForecaster:
    """A copy in which every `random_state` that was left open is `seed`."""
    open_states = {
        name: seed
        for name, value in forecaster.get_params().items()
        if name.endswith("random_state") and value is None
    }
    return forecaster.clone().set_params(**open_states)


def pretrains(forecaster: BaseForecaster) -> bool:
    """Whether a forecaster has weights that `fit` starts from."""
    return bool(forecaster.get_tag("capability:pretrain", False, raise_error=False))


def _equivalent(forecaster: BaseForecaster) -> BaseForecaster:
    """Theta with no season divides by factors of 1, yet refuses any value below 0 for that."""
    is_theta = isinstance(forecaster, ThetaForecaster)
    if is_theta and forecaster.sp == 1 and forecaster.deseasonalize is True:
        return forecaster.clone().set_params(deseasonalize=False)
    return forecaster


def _is_multivariate(forecaster: BaseForecaster) -> bool:
    """Whether channels inform each other. A pipeline says so even if its forecaster does not."""
    parts = [forecaster, *forecaster.get_params().values()]
    return all(p.get_tag("capability:multivariate") for p in parts if isinstance(p, BaseForecaster))
