"""Checks on the numbers that users give a model as its settings."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from ungrid.errors import UngridError


def check_count(name: str, count: Any, choices: Sequence[int] | None = None, least: int = 1) -> int:
    """`count` as an int, refused unless it is a whole number from `least`, and among `choices`."""
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise _refusal(name, f"a whole number of at least {least}", count)
    if choices is not None and count not in choices:
        raise _refusal(name, f"one of {', '.join(map(str, choices))}", int(count))
    return int(count)


def check_positive(name: str, value: Any) -> float:
    """`value` as a float, refused unless it is positive and finite."""
    if not (_is_number(value) and 0 < value < math.inf):
        raise _refusal(name, "a positive number", value)
    return float(value)


def check_share(name: str, value: Any) -> float:
    """`value` as a float, refused unless it is in [0, 1)."""
    if not (_is_number(value) and 0 <= value < 1):
        raise _refusal(name, "at least 0 and under 1", value)
    return float(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _refusal(name: str, wanted: str, value: Any) -> UngridError:
    return UngridError(f"The setting {name} must be {wanted}, not {value!r}.")
