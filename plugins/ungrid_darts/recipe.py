"""How to build a Darts model afresh, and how to run it without noise."""

from __future__ import annotations

import copy
import inspect
import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ungrid.errors import UngridError, unknown_name
from ungrid.kernels import Floats

SAMPLES = 200  # Drawn from a probabilistic model for its quantiles.


@dataclass(frozen=True, eq=False)
class Recipe:
    """A Darts class and the parameters to call it with."""

    kind: type
    parameters: dict[str, Any]

    @classmethod
    def of(cls, kind: type, parameters: Mapping[str, Any]) -> Recipe:
        """A recipe in which text stands for Darts' enums, as in season_mode=additive."""
        accepted, parameters = inspect.signature(kind.__init__).parameters, dict(parameters)  # type: ignore[misc]
        open_ended = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
        for name, value in parameters.items():
            if name not in accepted:
                if not open_ended:
                    raise unknown_name(f"parameter of {kind.__name__}", name, [*accepted][1:])
            elif isinstance(default := accepted[name].default, Enum) and isinstance(value, str):
                members = type(default).__members__
                if value.upper() not in members:
                    raise unknown_name(name, value, map(str.lower, members))
                parameters[name] = members[value.upper()]
        return cls(kind, parameters)

    @property
    def name(self) -> str:
        return self.kind.__name__

    def takes(self, name: str) -> bool:
        """Whether the class names this parameter."""
        return name in inspect.signature(self.kind.__init__).parameters  # type: ignore[misc]

    def with_defaults(self, **defaults: Any) -> Recipe:
        """This recipe, with these values for the parameters that it leaves open."""
        lacking = {name: v for name, v in defaults.items() if self.parameters.get(name) is None}
        return Recipe(self.kind, self.parameters | lacking)

    def build(self) -> Any:
        """An untrained model."""
        try:
            return self.kind(**copy.deepcopy(self.parameters))
        except (TypeError, ValueError) as error:
            words = " ".join(str(error).split())
            raise UngridError(f"Cannot make {self.name}: {words}") from error

    def describe(self) -> dict[str, Any]:
        """The class and its parameters, defaults included, as JSON values."""
        accepted = inspect.signature(self.kind.__init__).parameters.values()  # type: ignore[misc]
        defaults = {each.name: each.default for each in accepted if each.default is not each.empty}
        parameters = {name: _plain(value) for name, value in (defaults | self.parameters).items()}
        return {"model": self.name, "parameters": parameters}


@contextmanager
def quietly() -> Iterator[None]:
    """Keep standard output for results, and thousands of fits from each logging and warning."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def quantiles_of(samples: Floats, levels: tuple[float, ...]) -> Floats:
    """The last axis turned from samples into levels."""
    return np.moveaxis(np.quantile(samples, levels, axis=-1), 0, -1)


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value if isinstance(value, str | int | float | None) else repr(value)
