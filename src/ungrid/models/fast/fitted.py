"""What the fast models share: a fitted state of plain arrays, saved as JSON."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np

from ungrid.errors import UngridError
from ungrid.models.protocol import Model, Training
from ungrid.tasks.kinds import TASKS

_FORMAT = 1
_FILE = "model.json"


class FittedModel(Model):
    """A model whose constructor's keywords are `settings`, and whose `fit` fills `state`."""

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

    def fit(self, training: Training) -> None:
        """Start afresh, with the training part's scale."""
        statistics = training.statistics
        self._state = {"mean": np.nan_to_num(statistics.mean), "std": statistics.divisor()}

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
