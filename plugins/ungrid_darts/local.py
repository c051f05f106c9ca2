"""A stock Darts model that is fitted afresh to each context, on ungrid's grid."""

import copy
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from threadpoolctl import threadpool_limits

from ungrid.errors import UngridError
from ungrid.kernels import Floats
from ungrid.models.gridded import Gridded, GridOptions, predict_on_grid
from ungrid.models.protocol import Model, Training
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.windows import Windows
from ungrid_darts.recipe import SAMPLES, Recipe, one_line, quantiles_of, quietly

# From these steps Darts infers a season. It misreads others: "2h" gets 24 steps, as "h" does.
_CALENDAR_SECONDS = (3_600, 86_400)
_TRIAL_WINDOWS = 16


class LocalModel(Model):
    """Fits a model to each channel of each window, or to all of a window's on a shared grid.

    A series that it cannot be fitted to is declined. If that is true of all, it is an error.
    """

    independent_windows = True

    def __init__(
        self,
        recipe: Recipe,
        step: Duration | dict[str, Duration] | None = None,
        shared: bool | None = None,
        fill: str = "linear",
        max_context: int | None = None,
    ) -> None:
        with quietly():
            model = recipe.build()
        shared = recipe.name == "VARIMA" if shared is None else shared
        self.given = self.recipe = recipe
        self.options = GridOptions(step, shared, fill, max_context)
        self._together = shared and model.supports_multivariate
        self._needs_dates = bool(model.add_encoders) or recipe.name == "Prophet"
        self._start(0, None)

    def fit(self, training: Training) -> None:
        """Take the seed. Nothing is learnt from the training part."""
        self._start(training.seed, training.train)

    def predict(self, batch: Batch) -> Prediction:
        prediction = self._predict(batch)
        if self._failed and not self._fitted and not self._works_elsewhere():
            raise self._failure()
        return prediction

    def describe(self) -> dict[str, Any]:
        if self._failed and not self._fitted:  # Only now is it known that no batch is to come.
            raise self._failure()
        return {
            **self.recipe.describe(),
            "step": str(self.options.step or "each series' own pace"),
            "shared": self.options.shared,
            "fill": self.options.fill,
            "max_context": self.options.max_context,
            "failed_fits": self._failed,
            "error": self._error,
        }

    def _start(self, seed: int, trial: Windows | None) -> None:
        self._seed, self._trial = seed, trial
        if self.given.takes("random_state"):
            self.recipe = self.given.with_defaults(random_state=seed)
        self._fitted = self._failed = self._longest = 0
        self._error: str | None = None

    def _works_elsewhere(self) -> bool:
        """Whether it fits some training context, so that a small first batch does not end a run."""
        if self._trial is None or not len(self._trial):
            return False
        chosen = np.unique(np.linspace(0, len(self._trial) - 1, _TRIAL_WINDOWS).astype(np.int64))
        other = copy.copy(self)
        return any(
            np.isfinite(other._predict(self._trial.locate(i[None]).batch()).point).any()
            for i in chosen
        )

    def _failure(self) -> UngridError:
        return UngridError(
            f"{self.recipe.name} could not be fitted to any of {self._failed:,} series, of up to "
            f"{self._longest:,} steps. {self._error}"
        )

    def _predict(self, batch: Batch) -> Prediction:
        # The matrices are tiny. On a busy machine, threads that wait for each other cost dearly.
        with quietly(), threadpool_limits(1, "blas"):
            return predict_on_grid(batch, self.options, self._forecast)

    def _forecast(self, gridded: Gridded) -> Prediction:
        batch, cells, steps = gridded.batch, gridded.grid.offsets, gridded.ahead_offsets
        levels = batch.levels
        if levels and not self.recipe.build().supports_probabilistic_prediction:
            levels = ()
        answer = np.full((steps[-1], 1 + len(levels)), np.nan)
        fits = batch.window if self._together else np.arange(len(batch.window))
        for first, last in pairwise([*np.flatnonzero(np.diff(fits, prepend=-1)), len(fits)]):
            rows = slice(steps[first], steps[last])
            if not batch.query_sizes[first:last].any():
                continue
            values = gridded.values[cells[first] : cells[last]].reshape(last - first, -1).T
            values = values[(~np.isnan(values)).all(axis=1).argmax() :]
            series = TimeSeries(self._index(gridded, first, len(values)), values)
            try:
                answer[rows] = self._one(series, int(gridded.ahead[first]), levels)
                self._fitted += 1
            except Exception as error:
                self._failed, self._longest = self._failed + 1, max(self._longest, len(series))
                if len(series) == self._longest:  # Its error says most about the cause.
                    self._error = f"{type(error).__name__}: {one_line(error)}"
        return Prediction(answer[:, 0], answer[:, 1:] if levels else None, levels)

    def _index(self, gridded: Gridded, series: int, length: int) -> pd.Index:
        batch, step, last = gridded.batch, gridded.grid.step[series], gridded.grid.last[series]
        if batch.clock.kind != "dated" or not (self._needs_dates or step in _CALENDAR_SECONDS):
            return pd.RangeIndex(length)
        end = batch.clock.stamps(batch.cutoff[batch.window[[series]]])[0].tz_localize(None)
        return pd.date_range(
            end=end + batch.clock.duration(last), periods=length, freq=batch.clock.duration(step)
        )

    def _one(self, series: TimeSeries, ahead: int, levels: tuple[float, ...]) -> Floats:
        """The point forecast and the quantiles, as columns, channel after channel."""
        model = self.recipe.build()
        model.fit(series)
        answer = model.predict(ahead).all_values(copy=False)
        if not np.isfinite(answer).all():
            raise FloatingPointError("Its forecast is not finite.")
        if levels:
            drawn = model.predict(ahead, num_samples=SAMPLES, random_state=self._seed)
            answer = np.dstack([answer, quantiles_of(drawn.all_values(copy=False), levels)])
        return answer.swapaxes(0, 1).reshape(-1, 1 + len(levels))
