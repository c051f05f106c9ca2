"""What a model is: `predict`, and perhaps `fit`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ungrid.errors import UngridError
from ungrid.kernels import Floats
from ungrid.observations.set import ObservationSet
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.kinds import CAUSAL_TASKS, TASKS
from ungrid.tasks.scaling import ChannelStatistics
from ungrid.tasks.splits import Partition
from ungrid.tasks.windows import Windows


@dataclass(frozen=True, eq=False)
class Training:
    """What `fit` gets. It is built on copies that end before the test part.

    Attributes:
        train: The training windows. Their `data` is the training part alone.
        validation: The validation windows. Their `data` is the training and validation parts.
        statistics: Each channel's mean and spread in the training part.
        seed: The seed for anything random.
    """

    train: Windows
    validation: Windows
    statistics: ChannelStatistics
    seed: int

    @classmethod
    def of(cls, partition: Partition, train: Windows, validation: Windows, seed: int) -> Training:
        """Move both parts' windows onto copies of the data that hold nothing later."""
        data = train.data
        training_part = data.until(partition.edges[:, 1])
        return cls(
            train=replace(train, data=training_part),
            validation=replace(validation, data=data.until(partition.edges[:, 2])),
            statistics=ChannelStatistics.of(training_part),
            seed=seed,
        )

    @property
    def data(self) -> ObservationSet:
        """The observations of the training part."""
        return self.train.data


class Model:
    """The base of ungrid's models. Any object with `predict(batch)` works without it.

    Attributes:
        tasks: The tasks that the model can do; it is refused the others. By default those whose
            context ends at the cutoff. An object of another class that names none may do any.
        independent_windows: A promise that a window's prediction depends on its own context
            alone, and not on the rest of the batch or on earlier calls. Such a model gets large
            batches. Any other gets one window of each sample at a time, in order of time, since a
            later window's context holds an earlier window's targets.
        needs_validation: Whether `fit` uses validation windows. Where another library hands over
            training data alone, the last fifth of it is then held out.
    """

    tasks: ClassVar[tuple[str, ...]] = CAUSAL_TASKS
    independent_windows: bool = False
    needs_validation: bool = False

    def fit(self, training: Training) -> None:
        """Learn from the training and validation parts. Optional."""

    def predict(self, batch: Batch) -> ArrayLike | Prediction:
        """One value for each of `batch.query_time`, or a `Prediction` with quantiles too.

        NaN declines a query, which is then scored at its channel's training mean, and counted.
        """
        raise NotImplementedError

    def after_predicting(self) -> None:
        """Called after a run's last batch. A model that raises here is reported as failed."""

    def describe(self) -> dict[str, Any]:
        """The settings that a result should record, as plain JSON values."""
        return {}


class SeriesFunction(Model):
    """A function `(context_time, context_value, query_time) -> values` as a model.

    It is called for each channel of each window, and may return one number for all the queries.
    A channel with no context is declined.
    """

    tasks = (*CAUSAL_TASKS, "imputation")

    def __init__(self, function: Callable[[Floats, Floats, Floats], ArrayLike]) -> None:
        self.function = function

    def predict(self, batch: Batch) -> Floats:
        point = np.full(len(batch.query_time), np.nan)
        for start, (time, value, query) in zip(batch.query_offsets, batch.series(), strict=False):
            if len(time) and len(query):
                answer = _as_numbers(self.function(time, value, query), "The function")
                if answer.shape not in ((), query.shape):
                    raise UngridError(
                        f"The function returned shape {answer.shape} for {len(query)} query times. "
                        "Return one number for each, or one for all."
                    )
                point[start : start + len(query)] = answer
        return point


_WHY_NOT = {
    "imputation": "it makes no use of observations after the masked interval",
    "cross-modal": "it predicts a channel from that channel's own observations",
}


def check_task(model: Model, task: str) -> None:
    """Refuse a task that the model does not say it can do."""
    if task in TASKS and task not in model.tasks:
        raise UngridError(
            f"It cannot do the {task} task, since {_WHY_NOT.get(task, 'it needs other context')}. "
            f"Its tasks are: {', '.join(model.tasks)}."
        )


def checked_prediction(model: Model, batch: Batch) -> Prediction:
    """The model's answer to a batch, refused unless it has the right shape."""
    check_task(model, batch.task)
    queries, levels = len(batch.query_time), batch.levels
    answer = model.predict(batch)
    point = _as_numbers(answer.point if isinstance(answer, Prediction) else answer, "predict")
    if point.shape != (queries,):
        raise UngridError(
            f"predict returned shape {point.shape}, not ({queries},): it must give one number for "
            "each of batch.query_time."
        )
    if not isinstance(answer, Prediction) or answer.quantiles is None or not levels:
        return Prediction(point)
    quantiles = _as_numbers(answer.quantiles, "predict")
    if quantiles.shape != (queries, len(levels)) or tuple(answer.levels) not in ((), levels):
        raise UngridError(
            f"predict returned quantiles of shape {quantiles.shape}, not {(queries, len(levels))}: "
            "it must give a row for each query and a column for each of batch.levels."
        )
    return Prediction(point, quantiles, levels)


def _as_numbers(answer: Any, who: str) -> Floats:
    if answer is None:  # NumPy would make it NaN, which reads as declining.
        raise UngridError(f"{who} returned None. Return the predicted values.")
    return np.asarray(answer, np.float64)
