"""One task on one set, split and windowed once, on which any number of models can run."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from ungrid.errors import UngridError, counted, listed
from ungrid.evaluation.points import PointsKept
from ungrid.kernels import Flags, Floats, Ints
from ungrid.metrics import Targets
from ungrid.models.protocol import Model, Training, check_task, checked_prediction
from ungrid.observations.set import ObservationSet
from ungrid.observations.variables import variables_of
from ungrid.progress import working_on
from ungrid.ragged import take_segments
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.placement import check_lengths, place_windows
from ungrid.tasks.splits import PARTS, Split
from ungrid.tasks.task import Task
from ungrid.tasks.windows import Windows

MAX_TARGETS = 100_000_000
MAX_ROWS_SHOWN = 10**10  # A baseline takes minutes to go through this many.


@dataclass(frozen=True, eq=False)
class Run:
    """One model's predictions for an experiment's targets.

    Attributes:
        prediction: Finite for every target: declined ones hold the channel's training mean.
        declined: How many targets the model declined.
        settings: What the model says of itself.
        without_quantiles: At how many targets the point forecast stands for the quantiles.
    """

    prediction: Prediction
    declined: int
    fit_seconds: float
    predict_seconds: float
    settings: dict[str, Any] = field(default_factory=dict)
    without_quantiles: int = 0


class Experiment:
    """A set, split and cut into windows, with the truth kept apart from what models get.

    Attributes:
        training: What `fit` gets.
        test: The test windows.
        targets: Their truth.
        windows: How many windows each part has.
        counts: What was merged or left out, on reading and since.
        notes: How the data were read and cut, in sentences.
        setup: The choices made, as JSON values.
    """

    def __init__(
        self,
        data: ObservationSet,
        task: Task,
        split: Split | str = "auto",
        scale: str = "standard",
        seed: int = 0,
    ) -> None:
        split = Split(split) if isinstance(split, str) else split
        cut = task.cut(data)
        check_lengths(data, cut)
        partition = split.apply(data, cut, seed)
        trained, validated, _ = seen = [data.count_until(edge) for edge in partition.edges.T[1:]]
        test_observations = int((seen[2] - validated)[cut.is_target[data.series_channel]].sum())
        # A channel that training never shows has neither a scale nor a mean to fall back on.
        untrained = cut.is_target & (
            np.bincount(data.series_channel, trained, len(data.channels)) == 0
        )
        cut = replace(cut, is_target=cut.is_target & ~untrained)
        parts = {part: place_windows(data, cut, partition, part) for part in PARTS}
        self.test = parts["test"].windows
        _check_test_part(self.test, partition.description, untrained)
        self.training = Training.of(
            partition, parts["train"].windows, parts["validation"].windows, seed
        )
        statistics = self.training.statistics
        self.targets = Targets.of(self.test, statistics.divisor(scale), statistics.std.copy())
        self._fallback = statistics.mean.copy()

        self.windows = {name: len(part.windows) for name, part in parts.items()}
        self.counts = {
            **data.counts,
            "windows_without_context": sum(part.no_context for part in parts.values()),
            "windows_without_target": sum(part.no_target for part in parts.values()),
            "test_targets": len(self.targets),
            "test_observations_not_scored": test_observations - self.test.distinct_targets(),
        }
        self.setup = {
            "data": data.summary(),
            "task": cut.task,
            **{
                name: data.clock.describe(getattr(cut, name))
                for name in ("lookback", "horizon", "stride")
            },
            "split": partition.kind,
            "scale": scale,
            "seed": seed,
        }
        self.notes = [*data.notes, f"Split by {partition.description}."]
        if untrained.any():
            names = listed(variables_of(data.channels[untrained]).names)
            self.notes.append(f"Not scored, since the training part never shows them: {names}.")
        if scale != "none" and (constant := statistics.constant & cut.is_target).any():
            names = listed(variables_of(data.channels[constant]).names)
            self.notes.append(f"Constant in training, so their errors are not scaled: {names}.")
        if partition.kind != "sample":
            room = (partition.edges[:, 3] - partition.edges[:, 2])[self.test.sample]
            if short := int((room + 2 * data.tolerance < cut.horizon).sum()):
                self.notes.append(
                    f"The test part is shorter than the horizon in {counted(short, 'window')}, "
                    "so the longest lead times are not scored there."
                )

    def run(
        self,
        model: Model,
        name: str = "model",
        levels: tuple[float, ...] = (),
        batch_size: int | None = None,
        seed: int | None = None,
    ) -> Run:
        """Fit `model`, with its own `seed` or else the split's, and predict the test windows."""
        check_task(model, self.test.cut.task)  # Before a long fit.
        started = time.perf_counter()
        with working_on(f"Fitting {name}"):
            model.fit(self.training if seed is None else replace(self.training, seed=seed))
        return self.run_fitted(model, time.perf_counter() - started, name, levels, batch_size)

    def run_fitted(
        self,
        model: Model,
        fit_seconds: float,
        name: str,
        levels: tuple[float, ...],
        batch_size: int | None,
    ) -> Run:
        """The rest of `run`, for a model that is fitted already."""
        started, asked = time.perf_counter(), PointsKept(model)
        prediction, declined = self.predict(cast(Model, asked), name, levels, batch_size)
        seconds = time.perf_counter() - started
        return Run(
            prediction, declined, fit_seconds, seconds, model.describe(), asked.without_quantiles
        )

    def predict(
        self,
        model: Model,
        name: str = "model",
        levels: tuple[float, ...] = (),
        batch_size: int | None = None,
    ) -> tuple[Prediction, int]:
        """A fitted model's test predictions, with the declined ones filled in, and their number."""
        prediction = predict_windows(
            model,
            self.test,
            lambda chosen: self.test.locate(chosen).batch(levels),
            name,
            batch_size,
        )
        return fill_declined(prediction, self.targets, self._fallback)


def predict_windows(
    model: Model,
    windows: Windows,
    gather: Callable[[Ints], Batch],
    name: str = "model",
    batch_size: int | None = None,
) -> Prediction:
    """The model's predictions for `windows`, from the batches that `gather` makes of them."""
    point, quantiles = np.empty(windows.target_offsets[-1]), None
    levels: tuple[float, ...] = ()
    with working_on(f"Predicting with {name}", len(windows)) as advance:
        for chosen in windows.batches(batch_size, in_turn=not model.independent_windows):
            answer = checked_prediction(model, gather(chosen))
            _, rows = take_segments(windows.target_offsets, chosen)
            point[rows] = answer.point
            if answer.quantiles is not None:
                if quantiles is None:
                    quantiles, levels = (
                        np.full((len(point), len(answer.levels)), np.nan),
                        answer.levels,
                    )
                quantiles[rows] = answer.quantiles
            advance(len(chosen))
    model.after_predicting()
    return Prediction(point, quantiles, levels)


def fill_declined(
    prediction: Prediction, targets: Targets, fallback: Floats
) -> tuple[Prediction, int]:
    """Put each channel's fallback wherever a prediction is not finite, and count those targets."""
    declined = ~np.isfinite(prediction.point)
    if prediction.quantiles is not None:
        declined |= ~np.isfinite(prediction.quantiles).all(axis=1)
    rows = np.flatnonzero(declined)
    if not len(rows):
        return prediction, 0
    values = fallback[targets.channel[np.searchsorted(targets.offsets, rows, side="right") - 1]]
    point, quantiles = prediction.point.copy(), prediction.quantiles
    point[rows] = values
    if quantiles is not None:
        quantiles = quantiles.copy()
        quantiles[rows] = values[:, None]
    return Prediction(point, quantiles, prediction.levels), len(rows)


def _check_test_part(test: Windows, split: str, untrained: Flags) -> None:
    data, cut = test.data, test.cut
    if not cut.is_target.any():
        raise UngridError(
            f"The training part never shows a target channel ({listed(data.channels[untrained])}). "
            f"The split was by {split}; choose another."
        )
    if len(test) == 0:
        lengths = (cut.lookback, cut.horizon, np.median(data.ends - data.starts))
        lookback, horizon, span = map(data.clock.describe, lengths)
        raise UngridError(
            f"No test window has both context and targets, with a lookback of "
            f"{lookback} and a horizon of {horizon}. "
            f"The median sample spans {span}, and the split was by {split}. "
            "Change the lengths or the split."
        )
    if (targets := test.target_offsets[-1]) > MAX_TARGETS:
        raise UngridError(
            f"The test windows hold {targets:,} targets, and the limit is {MAX_TARGETS:,}. "
            "Choose a longer stride (--stride), or fewer target channels (--target)."
        )
    if (rows := test.context_sizes.sum()) > MAX_ROWS_SHOWN:
        raise UngridError(
            f"The test windows overlap so much that their contexts add up to {rows:,} "
            f"observations, and the limit is {MAX_ROWS_SHOWN:,}. Choose a stride (--stride) of at "
            f"least {data.clock.describe(2 * cut.stride * (rows / MAX_ROWS_SHOWN))}, or a shorter "
            "lookback."
        )
