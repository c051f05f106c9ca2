"""Fitting and asking an ungrid model about located series."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ungrid.errors import UngridError, UngridWarning, listed
from ungrid.evaluation.specs import make_model
from ungrid.evaluation.standalone import (
    duration_of,
    fit_on,
    has_fit,
    learns,
    predict_at,
    training_task,
)
from ungrid.kernels import Floats, Ints
from ungrid.models.baselines import ContextMean
from ungrid.models.protocol import Model
from ungrid.observations.clock import Tick
from ungrid.observations.durations import Duration, parse_duration
from ungrid.observations.set import ObservationSet
from ungrid.ragged import offsets_of
from ungrid.tasks.forecast import Forecast
from ungrid_darts.record import Located, positions

_LOOKBACK_STEPS = 512


class Runner:
    """A model, and the observations that it learns from. See `UngridModel` for the arguments."""

    def __init__(
        self,
        spec: Any,
        parameters: dict[str, Any],
        lookback: Duration | None,
        horizon: Duration | None,
        seed: int,
    ) -> None:
        for name, length in (("lookback", lookback), ("horizon", horizon)):
            if length is not None:
                parse_duration(length, name)
        self.lookback, self.horizon, self.seed = lookback, horizon, seed
        self.spec, self.parameters = copy.deepcopy(spec), parameters
        self.model = make_model(spec, **parameters)
        self.learns = learns(self.model)
        self._untouched = True
        self._seen: ObservationSet | None = None
        self._task: Forecast | None = None
        self._reach: Tick | None = None
        self._mean: Floats | None = None

    def new_model(self, **parameters: Any) -> Model:
        """The model as it was given."""
        return make_model(copy.deepcopy(self.spec), **self.parameters | parameters)

    def unfitted(self) -> Runner:
        """A runner with the same settings that has seen nothing."""
        runner = copy.copy(self)
        runner._seen = runner._task = runner._reach = runner._mean = None
        runner._untouched = False
        if not (self.learns or self.model.independent_windows):
            runner.model = self.new_model()  # It may remember what it has been shown.
        return runner

    def fit(self, series: Sequence[Located]) -> None:
        """Take the training series, and train now if the horizon is known."""
        self._seen, self._task, self._reach = _join(series), None, None
        if self.horizon is not None:
            self._train(self._seen, self._seen.clock.span(self.horizon, "horizon"))

    def forecast(
        self, series: Sequence[Located], starts: Sequence[Ints], n: int, samples: int
    ) -> list[Floats]:
        """For each series, (windows, n, components, samples) from each of its starting cells."""
        if n < 1:
            raise UngridError(f"The number of steps to forecast must be at least 1, not {n}.")
        reach = max(at.axis.reach(n) for at in series)
        if self._seen is not None and self.horizon is None and reach != self._reach:
            self._train(self._seen, reach)
        task = self._task_for(series, n, reach)
        data = _join(
            series, self._seen.channels if self._seen is not None and self.learns else None
        )
        if self._seen is None and has_fit(self.model) and not self.learns:
            fit_on(self.model, data, task, self.seed)  # It takes the seed, and nothing else.
        shapes = [
            (len(start), len(at.channels), n) for at, start in zip(series, starts, strict=True)
        ]
        windows, queries = _questions(data, series, starts, n)
        levels = tuple(((np.arange(samples) + 0.5) / samples).tolist()) if samples > 1 else ()
        answer = predict_at(self.model, data, task, windows, queries, levels)
        values = answer.quantiles if levels else answer.point[:, None]
        if values is None:
            raise UngridError("This model gives no quantiles, so leave num_samples at 1.")
        declined = np.flatnonzero(~np.isfinite(values).all(axis=1))
        if len(declined):
            asked = tuple(column[declined] for column in queries)
            values[declined] = self._fallback(data, task, windows, asked)[:, None]
            warnings.warn(
                f"The model declined {len(declined):,} of {len(values):,} values, as it does for a "
                "channel with nothing in the lookback. They hold the training mean, or NaN.",
                UngridWarning,
                stacklevel=3,
            )
        parts = np.split(values, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [
            part.reshape(*shape, -1).swapaxes(1, 2)
            for part, shape in zip(parts, shapes, strict=True)
        ]

    def _train(self, data: ObservationSet, horizon: Tick) -> None:
        if self.learns and not self._untouched:  # An earlier fit may have seen later data.
            self.model = self.new_model()
        self._untouched = False
        task = training_task(data, horizon, self.lookback)
        try:
            self._mean = fit_on(self.model, data, task, self.seed).statistics.mean
        except UngridError as error:
            span = (data.ends - data.starts).max()
            if span >= 3 * horizon:
                raise
            raise UngridError(
                f"{error} The training series span only {data.clock.describe(span)}: in a "
                "backtest, give a later start=."
            ) from error
        self._task, self._reach = task, horizon

    def _task_for(self, series: Sequence[Located], n: int, reach: Tick) -> Forecast:
        clock, lookback = series[0].data.clock, self.lookback
        if self._task is not None and self.model.needs_validation:
            lookback = self._task.lookback
        step = max(at.axis.step for at in series)
        if self.horizon is not None:
            reach = max(n * step, clock.span(self.horizon, "horizon"))
        lookback = lookback or duration_of(clock, _LOOKBACK_STEPS * step)
        return Forecast(lookback, duration_of(clock, reach))

    def _fallback(self, data: ObservationSet, task: Forecast, windows: Any, queries: Any) -> Floats:
        """The training mean. With no `fit` before, each window's own past is its training data."""
        if self._seen is not None and self._mean is not None:
            known = self._seen.channels.get_indexer(data.channels)
            return np.where(known < 0, np.nan, self._mean[known])[queries[1]]
        past = duration_of(data.clock, 2.0 * (windows[1].max() - data.starts.min()) + 1)
        used, window = np.unique(queries[0], return_inverse=True)
        chosen, asked = (windows[0][used], windows[1][used]), (window, queries[1], queries[2])
        return predict_at(ContextMean(), data, Forecast(past, task.horizon), chosen, asked).point


def _questions(
    data: ObservationSet, series: Sequence[Located], starts: Sequence[Ints], n: int
) -> tuple[Any, Any]:
    """The windows and the queries for `predict_at`, by series, window, component and step."""
    windows, queries, done = [], [], 0
    for sample, (at, start) in enumerate(zip(series, starts, strict=True)):
        channel = positions(data.channels, at.data.channels)[at.channels]
        if (channel < 0).any():
            raise UngridError(f"The model was fitted on other channels: {listed(data.channels)}.")
        time = at.axis.nodes(start[:, None, None] + np.arange(n))
        window = done + np.arange(len(start))
        windows.append((np.full(len(start), sample), at.axis.nodes(start - 1)))
        queries.append(
            [a.ravel() for a in np.broadcast_arrays(window[:, None, None], channel[:, None], time)]
        )
        done += len(start)
    return tuple(map(np.concatenate, zip(*windows, strict=True))), tuple(
        map(np.concatenate, zip(*queries, strict=True))
    )


def _join(series: Sequence[Located], channels: pd.Index | None = None) -> ObservationSet:
    """One set with a sample for each series. By default it has the channels of them all."""
    sets = [at.data for at in series]
    if len({data.clock for data in sets}) > 1:
        raise UngridError("The series have different kinds of time. Convert them in one call.")
    if channels is None:
        channels = reduce(pd.Index.union, {id(s.channels): s.channels for s in sets}.values())
    static, parts = np.zeros(len(channels), np.bool_), []
    for sample, data in enumerate(sets):
        index = positions(channels, data.channels)
        static[index[data.static & (index >= 0)]] = True
        sizes = np.diff(data.offsets)
        known = index[data.series_channel] >= 0
        rows = np.repeat(known, sizes)
        channel = index[data.series_channel][known]
        parts.append(
            (
                np.full(len(channel), sample),
                channel,
                sizes[known],
                data.time[rows],
                data.value[rows],
            )
        )
    sample_of, channel, sizes, time, value = map(np.concatenate, zip(*parts, strict=True))
    samples = pd.RangeIndex(len(sets))
    return ObservationSet(
        sets[0].clock, samples, channels, static, sample_of, channel, offsets_of(sizes), time, value
    )
