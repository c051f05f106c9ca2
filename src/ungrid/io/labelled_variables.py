"""The variables of one xarray tree, each with its own clock."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ungrid.errors import UngridError
from ungrid.io import roles
from ungrid.io.epochs import from_numbers
from ungrid.io.options import ReadOptions, several
from ungrid.io.table import Table

_CLOCK_NAME = r"(?:.*[_\W])?(?:time|scantime)(?:[_\W].*|\d+)?|t"
_UNITS = {
    "ns": "ns|nanoseconds?",
    "us": "us|µs|microseconds?",
    "ms": "ms|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "min|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}


class Piece(NamedTuple):
    """Some of one variable: a row of `values` for each time, or for a static fact no times.

    `sample` names each row's sample, or is None where the tree is one sample.
    """

    variable: str
    sample: np.ndarray | None
    times: pd.Index | None
    values: np.ndarray


def pieces_of(
    tree: Any, options: ReadOptions, left_out: list[str], used: set[str]
) -> Iterator[Piece]:
    """The numeric variables of every group that the options let through.

    The names of text variables are added to `left_out`, and the options' names that matched
    something to `used`.
    """
    for node in tree.subtree:
        dataset, group = node.to_dataset(), node.path.strip("/")
        clocks = _clocks(dataset, options, used)
        sample_dim, samples, label = _samples(dataset, clocks, options, used)
        for key, variable in dataset.variables.items():
            name = f"{group}/{key}" if group else str(key)
            if key in clocks or key == label or not _wanted(name, options, used):
                continue
            own = [c for c in clocks if set(dataset[c].dims) <= set(variable.dims)]
            # A coordinate is a measurement only where it moves in time, as a storm's position does.
            if key in dataset.coords and (
                key in dataset.dims or not any(dataset[c].ndim for c in own)
            ):
                continue
            if variable.dtype.kind not in "iufb":
                left_out.append(name)
                continue
            yield from _pieces(
                name, dataset[key], _best_clock(name, dataset, own), sample_dim, samples, options
            )


def _wanted(name: str, options: ReadOptions, used: set[str]) -> bool:
    """Whether `value` and `ignore`, which name variables or groups, let a variable through."""
    parts = name.split("/")
    aliases = {parts[-1], *("/".join(parts[: i + 1]) for i in range(len(parts)))}
    chosen, ignored = (aliases & set(several(given)) for given in (options.value, options.ignore))
    used |= chosen | ignored
    return not ignored and (bool(chosen) or options.value is None)


def _clocks(dataset: Any, options: ReadOptions, used: set[str]) -> list[Any]:
    if named := [key for key in several(options.time) if key in dataset.variables]:
        used.update(named)
        return named
    return [
        key
        for key, variable in dataset.variables.items()
        if variable.dtype.kind == "M"
        or variable.attrs.get("axis") == "T"
        or variable.attrs.get("standard_name") == "time"
        or (key in dataset.coords and variable.dtype.kind == "m")
        or (
            variable.dtype.kind not in "SU"
            and re.fullmatch(_CLOCK_NAME if key in dataset.coords else "time", str(key), re.I)
        )
    ]


def _best_clock(name: str, dataset: Any, candidates: list[Any]) -> Any:
    """The clock that spans most of a variable's dimensions; a coordinate before a data variable."""
    ranks = [(dataset[key].ndim, key in dataset.dims, key in dataset.coords) for key in candidates]
    best = [key for key, rank in zip(candidates, ranks, strict=True) if rank == max(ranks)]
    if len(best) > 1:
        raise UngridError(
            f"{name!r} could be on the clock {best[0]!r} or {best[1]!r}. "
            "Name one with time= (--time)."
        )
    return dataset[best[0]] if best else None


def _samples(
    dataset: Any, clocks: list[Any], options: ReadOptions, used: set[str]
) -> tuple[Any, np.ndarray | None, Any]:
    """The dimension that counts samples, their names, and the variable that holds those."""
    named = [
        key for key in several(options.sample) if key in dataset.variables or key in dataset.dims
    ]
    used.update(named)
    marked = [
        k
        for k, v in dataset.variables.items()
        if str(v.attrs.get("cf_role")).endswith("_id") and v.ndim == 1
    ]
    usual = [dim for dim in dataset.dims if roles.is_named(str(dim), roles.SAMPLE)]
    shared = [dataset[key].dims[0] for key in clocks if dataset[key].ndim == 2]
    for key in [*named, *marked, *usual, *shared]:
        if dataset[key].ndim == 1:
            names = dataset[key].to_numpy()
            return (
                dataset[key].dims[0],
                np.char.decode(names) if names.dtype.kind == "S" else names,
                key,
            )
    return None, None, None


def _pieces(
    name: str,
    variable: Any,
    clock: Any,
    sample_dim: Any,
    samples: np.ndarray | None,
    options: ReadOptions,
) -> Iterator[Piece]:
    lead = [sample_dim] if sample_dim is not None else []
    if set(variable.dims) <= set(lead) and (clock is None or clock.ndim == 0 < variable.ndim):
        values = variable.to_numpy()
        yield Piece(
            name, samples, None, np.broadcast_to(values, 1 if samples is None else len(samples))
        )
        return
    if clock is None:
        raise UngridError(
            f"{name!r} has no clock: none of its dimensions {variable.dims} has times. Name its "
            "times with time= (--time), or leave it out with ignore= (--ignore)."
        )
    if lead and sample_dim not in variable.dims:  # Shared by all samples.
        variable = variable.expand_dims({sample_dim: 0 if samples is None else len(samples)})
    lead += [dim for dim in clock.dims if dim != sample_dim]
    variable = variable.transpose(*lead, ...)
    rows = {dim: variable.sizes[dim] for dim in lead}
    times = clock.variable.set_dims(rows).to_numpy().ravel()
    values = variable.to_numpy().reshape(len(times), *variable.shape[len(lead) :])
    sample = None if samples is None else np.repeat(samples, len(times) // max(len(samples), 1))
    timed = ~pd.isna(times)
    if not timed.all():  # Samples of unequal length are padded.
        if not np.isnan(values[~timed]).all():
            raise UngridError(f"{name!r} has values where its clock {clock.name!r} has no time.")
        times, values, sample = (
            times[timed],
            values[timed],
            None if sample is None else sample[timed],
        )
    if len(times) == 0:
        return
    index = _as_times(name, times, str(clock.attrs.get("units")), options)
    labels = variable.coords.get(variable.dims[len(lead)]) if values.ndim > 1 else None
    if labels is None or labels.dtype.kind not in "OSUT":
        yield Piece(name, sample, index, values)
        return
    for i, label in enumerate(labels.to_numpy()):  # Names along a dimension make channels of it.
        yield Piece(
            f"{name}/{label.decode() if isinstance(label, bytes) else label}",
            sample,
            index,
            values[:, i],
        )


def _as_times(name: str, times: np.ndarray, units: str, options: ReadOptions) -> pd.Index:
    if times.dtype.kind in "iuf":
        stated = [
            unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, units, re.I)
        ]
        unit = options.time_unit or (stated or ["none"])[0]
        times = from_numbers(
            Table(),
            name,
            times.astype(np.float64) if times.dtype.kind == "f" else times,
            ReadOptions(time_unit=unit),
        )
    elif times.dtype.kind not in "Mm":
        raise UngridError(
            f"The clock of {name!r} is not on the standard calendar, or is text. Convert it first."
        )
    index = pd.Index(times)
    if index.dtype.kind == "M" and options.time_zone:  # CF times are UTC.
        index = index.tz_localize("UTC").tz_convert(options.time_zone)
    return index.as_unit("ns") if index.dtype.kind in "Mm" else index.astype(np.float64)
