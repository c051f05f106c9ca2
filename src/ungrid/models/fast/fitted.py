"""What the fast models share: a fitted state of plain arrays, saved as JSON."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ungrid.errors import UngridError, listed
from ungrid.kernels import Floats
from ungrid.models.fast.examples import Examples, draw_examples, standardised
from ungrid.models.learning import match_channels
from ungrid.models.protocol import Model, Training
from ungrid.tasks.batch import Batch, Prediction
from ungrid.tasks.cross_modal import CrossModal
from ungrid.tasks.kinds import TASKS
from ungrid.tasks.windows import Windows

_FORMAT = 1
_FILE = "model.json"


class FittedModel(Model):
    """A model whose constructor's keywords are `settings`, and whose `learn` fills `state`."""

    tasks = tuple(TASKS)
    independent_windows = True

    def __init__(self, **settings: Any) -> None:
        self.settings = settings
        self._state: dict[str, Any] = {}

    @property
    def state(self) -> dict[str, Any]:
        """What was learnt: arrays of numbers, and text."""
        if not self._state:
            raise UngridError(f"{type(self).__name__} must be fitted first.")
        return self._state

    def learn(self, training: Training) -> None:
        """Add to `state`, which holds the training part's task, channels and scale."""
        raise NotImplementedError

    def answer(self, batch: Batch) -> Prediction:
        """A standardised answer to a standardised batch, whose channels are those of training."""
        raise NotImplementedError

    def fit(self, training: Training) -> None:
        data, cut, statistics = training.data, training.train.cut, training.statistics
        self._state = {
            "task": cut.task,
            "clock": data.clock.kind,
            "channels": np.array([str(name) for name in data.channels.tolist()]),
            "static": data.static,
            "is_target": cut.is_target,
            "seen": statistics.count > 0,
            "mean": np.nan_to_num(statistics.mean),  # JSON has no NaN.
            "std": statistics.divisor(),
        }
        try:
            self.learn(training)
        except BaseException:
            self._state = {}
            raise

    def predict(self, batch: Batch) -> Prediction:
        batch, origin = standardised(self._as_trained(batch), *self._scale())
        answer, std = self.answer(batch), batch.per_query(self.state["std"][batch.channel])
        point = origin + std * answer.point
        if answer.quantiles is None:
            return Prediction(point)
        return Prediction(point, origin[:, None] + std[:, None] * answer.quantiles, batch.levels)

    def describe(self) -> dict[str, Any]:
        return json.loads(json.dumps(self.settings, default=str))

    def save(self, folder: str | Path) -> None:
        """Write the settings and what was learnt to a folder, as JSON."""
        saved = {"format": _FORMAT, "model": type(self).__name__, "settings": self.describe()}
        text = json.dumps(saved | {"state": self.state}, default=np.ndarray.tolist)
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, _FILE).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """A model that `save` wrote."""
        try:
            saved = json.loads(Path(folder, _FILE).read_text(encoding="utf-8"))
            if (saved["format"], saved["model"]) != (_FORMAT, cls.__name__):
                raise ValueError(f"it is a {saved['model']} of format {saved['format']}")
            model = cls(**saved["settings"])
            model._state = {
                name: np.array(part) if isinstance(part, list) else part
                for name, part in saved["state"].items()
            }
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UngridError(f"Cannot load a {cls.__name__} from {folder}: {error}.") from None
        return model

    def _examples(self, windows: Windows, rows: int, seed: int) -> Examples:
        return draw_examples(windows, *self._scale(), rows, seed)

    def _scale(self) -> tuple[Floats, Floats]:
        state = self.state
        return np.where(state["seen"], state["mean"], np.nan), state["std"]

    def _as_trained(self, batch: Batch) -> Batch:
        """The batch with its channels numbered as in training, unless it asks for another job."""
        state = self.state
        if (batch.task, batch.clock.kind) != (state["task"], state["clock"]):
            raise UngridError(
                f"The model was trained for the task {state['task']!r} on {state['clock']} times, "
                f"not for {batch.task!r} on {batch.clock.kind} ones. Fit it again."
            )
        names = state["channels"]
        channel = match_channels(names.tolist(), batch.channels)[batch.channel]
        others = np.unique(channel[(batch.query_sizes > 0) & ~state["is_target"][channel]])
        if batch.task == CrossModal.name and len(others):
            raise UngridError(
                f"The model was trained to predict {listed(names[state['is_target']])}, and not "
                f"{listed(names[others])}. Fit it again."
            )
        return replace(batch, channels=pd.Index(names), static=state["static"], channel=channel)
