"""Keys: hashes of everything that an entry depends on, so that no change meets an old result."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ungrid.observations.set import ObservationSet
from ungrid.tasks.splits import Split
from ungrid.tasks.task import Task

_KEY_LENGTH = 24


def key_of(*parts: Any) -> str:
    """A hash of JSON values, arrays and dataclasses, the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]


def data_hash(data: ObservationSet) -> str:
    """A hash of every name, time and value. How and from where they were read plays no part."""
    return key_of({k: v for k, v in _plain(data).items() if k not in ("counts", "notes")})


def task_key(
    data: ObservationSet, hashed: str, task: Task, split: Split, scale: str, seed: int
) -> str:
    """The key of a task on the set whose `data_hash` is `hashed`."""
    return key_of(version("ungrid"), hashed, task.cut(data), split, scale, seed)


def _plain(thing: Any) -> Any:
    if is_dataclass(thing):
        return {field.name: getattr(thing, field.name) for field in fields(thing)}
    if isinstance(thing, pd.Index | np.generic):
        return thing.tolist()
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        content = hashlib.sha256(np.ascontiguousarray(thing).view(np.uint8).data)
        return [thing.dtype.str, thing.shape, content.hexdigest()]
    return thing.tolist() if isinstance(thing, np.ndarray) else str(thing)
