"""Fitting and asking a model outside `evaluate`, where another library does the splitting."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from ungrid.errors import UngridError
from ungrid.evaluation.experiment import predict_windows
from ungrid.kernels import Ints
from ungrid.models.local import LocalModel, NothingFittedError
from ungrid.models.protocol import Model, Training
from ungrid.observations.clock import Clock, Tick, Ticks
from ungrid.observations.durations import Duration
from ungrid.observations.set import ObservationSet
from ungrid.ragged import group_rows, offsets_of, spread, take_segments
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.forecast import Forecast
from ungrid.tasks.placement import place_windows
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task
from ungrid.tasks.windows import Windows

_WINDOWS_WANTED = 256
_TOO_FEW_CELLS = 3
_LONGEST_SECONDS = 200 * 365 * 86_400  # Well within what pandas can hold.


def has_fit(model: Model) -> bool:
    """Whether a model has a `fit` of its own."""
    return getattr(model.fit, "__func__", None) is not Model.fit


def learns(model: Model) -> bool:
    """Whether `fit` may depend on the data: it is not one of those known to take only the seed."""
    idle: list[object] = [Model.fit, LocalModel.fit]
    if foundation := sys.modules.get("ungrid.models.foundation.base"):  # It imports torch.
        idle.append(foundation.FoundationModel.fit)
    return getattr(model.fit, "__func__", None) not in idle


def duration_of(clock: Clock, ticks: Tick) -> Duration:
    """A span of ticks as a task's length: to the tick, and at most 200 years."""
    if clock.kind == "numeric":
        return float(ticks)
    per_second = round(clock.ticks_per_unit)
    whole = min(-int(-ticks // 1), _LONGEST_SECONDS * per_second)
    return pd.Timedelta(whole * (10**9 // per_second), "ns")


def training_task(
    data: ObservationSet, horizon: Tick | None, lookback: Duration | None = None
) -> Forecast:
    """The windows to train on, where the user has given no task.

    The lookback is by default two horizons. A default length is at most a third of the data's span.
    """
    spans = data.ends - data.starts
    longest = spans.max() or 1
    third = longest / 3 if data.clock.dtype.kind == "f" else longest // 3 or longest
    horizon = horizon or third
    # Windows overlap if the data hold few horizons, but never outnumber the observations.
    total = spans.sum(dtype=np.float64)
    stride = max(min(horizon, total // _WINDOWS_WANTED), total // len(data), min(horizon, 1))
    return Forecast(
        lookback or duration_of(data.clock, min(2 * horizon, third)),
        duration_of(data.clock, horizon),
        duration_of(data.clock, stride),
    )


def fit_on(model: Model, data: ObservationSet, task: Task, seed: int = 0) -> Training:
    """Fit `model` on all of `data`, less a fifth if it needs validation windows."""
    cut = task.cut(data)
    split = Split("auto", (0.8, 0.2, 0)) if model.needs_validation else Split("time", (1, 0, 0))
    partition = split.apply(data, cut, seed)
    parts = [place_windows(data, cut, partition, part).windows for part in ("train", "validation")]
    training = Training.of(partition, parts[0], parts[1], seed)
    model.fit(training)
    return training


def predict_at(
    model: Model,
    data: ObservationSet,
    task: Task,
    windows: tuple[Ints, Ticks],
    queries: tuple[Ints, Ints, Ticks],
    levels: tuple[float, ...] = (),
) -> Prediction:
    """Forecast at given times. The model sees nothing of `data` past a window's cutoff.

    Args:
        data: The observations. Its channels must be those that the model was fitted on.
        windows: Each window's index into `data.samples`, and its cutoff in ticks.
        queries: Each query's window, its index into `data.channels`, and its time in ticks; in any
            order, repeats allowed.

    Returns:
        A prediction for each query, in their order. Declined ones are NaN.
    """
    (sample, cutoff), (window, channel, time) = windows, queries
    lead = (time - cutoff[window]) / data.clock.ticks_per_unit
    if not len(lead):
        return Prediction(np.empty(0))
    if lead.min() <= 0:
        raise UngridError("A forecast can only be made for times after the cutoff.")
    channels = len(data.channels)
    key = window * channels + channel
    distinct = group_rows(key, lead, [])
    keys, offsets = distinct.keys, distinct.offsets
    series_of_window = np.searchsorted(keys, np.arange(len(sample) + 1) * channels)

    cut = replace(task.cut(data), is_target=np.zeros(channels, np.bool_))
    # Equal cutoffs share a turn, so a model with no promise gets one instant at a time.
    turn = (
        np.unique(cutoff, return_inverse=True)[1]
        if len(set(sample.tolist())) < len(sample)
        else 0 * sample
    )
    found = Windows.at(data, cut, sample, cutoff, turn)
    found = replace(found, target_sizes=np.diff(offsets[series_of_window]))

    def gather(chosen: Ints) -> Batch:
        batch = found.locate(chosen).batch(levels)
        per_window, series = take_segments(series_of_window, chosen)
        asked = spread(np.arange(len(chosen)), per_window) * channels + keys[series] % channels
        query_offsets, rows = take_segments(offsets, series)
        seen = batch.window * channels + batch.channel
        both = np.union1d(seen, asked)
        return replace(
            batch,
            window=both // channels,
            channel=both % channels,
            context_offsets=_widen(batch.context_offsets, seen, both),
            query_offsets=_widen(query_offsets, asked, both),
            query_time=distinct.time[rows],
        )

    try:
        answer = predict_windows(model, found, gather)
    except NothingFittedError as error:
        # A backtest's first folds may be this short, which says nothing against a forecaster.
        if error.cells > _TOO_FEW_CELLS:
            raise
        nothing = np.full((len(lead), 1 + len(levels)), np.nan)
        return Prediction(nothing[:, 0], nothing[:, 1:] if levels else None, levels)
    order = np.lexsort((lead, key))
    is_new = (np.diff(key[order], prepend=-1) != 0) | (np.diff(lead[order], prepend=0) != 0)
    place = np.empty(len(order), np.int64)
    place[order] = np.cumsum(is_new) - 1
    quantiles = None if answer.quantiles is None else answer.quantiles[place]
    return Prediction(answer.point[place], quantiles, answer.levels)


def _widen(offsets: Ints, keys: Ints, all_keys: Ints) -> Ints:
    """The offsets of the segments for `keys`, with an empty one for each other of `all_keys`."""
    sizes = np.zeros(len(all_keys), np.int64)
    sizes[np.searchsorted(all_keys, keys)] = np.diff(offsets)
    return offsets_of(sizes)
