"""Forecasts made anywhere else, as the columns that `ungrid.score` needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ungrid.errors import UngridError, counted, listed
from ungrid.io import roles
from ungrid.io.numbers import NumberReader
from ungrid.io.options import ReadOptions
from ungrid.io.table import Table, table_of_frame
from ungrid.io.times import read_times
from ungrid.kernels import Floats
from ungrid.observations.clock import Clock, Ticks
from ungrid.observations.labels import Labels

_TRUTH = "ytrue|truth|true|actuals?|observed|target|value"
_CUTOFF = "cutoff(?:time|date)?|origin|forecastorigin"


@dataclass(frozen=True)
class ForecastTable:
    """A table of forecasts, with its rows as they came and any NaN or infinity left in."""

    clock: Clock
    time: Ticks
    cutoff: Ticks | None
    sample: Labels | None
    channel: Labels | None
    y: Floats
    predictions: dict[str, Floats]
    notes: tuple[str, ...] = ()


def read_forecasts(
    source: Any,
    options: ReadOptions,
    *,
    y: str | None = None,
    cutoff: str | None = None,
    models: Sequence[str] | str | None = None,
) -> ForecastTable:
    """Read a path or a frame with a time, the truth and a column a model.

    Columns of floats are not copied. Unless `models` names them, every column of numbers that has
    no other role is a model.
    """
    if isinstance(source, str | os.PathLike):
        from ungrid.io.files import read_table

        table = read_table(source, options)
    else:
        table = table_of_frame(source)
    if len(table) == 0:
        raise UngridError("The table of forecasts has no rows.")
    asked = {
        "y": y or options.value,
        "cutoff": cutoff,
        "time": options.time,
        "channel": options.channel,
        "sample": options.sample,
        "models": models,
        "ignore": options.ignore,
    }
    chosen = {role: roles.given(table, names) for role, names in asked.items()}

    def free() -> list[str]:
        return [name for name in table.columns if not any(name in c for c in chosen.values())]

    finders = {
        "y": _find_truth,
        "cutoff": _find_cutoff,
        "time": roles.find_time,
        "channel": roles.find_channel,
        "sample": roles.find_sample,
    }
    for role, find in finders.items():
        chosen[role] = chosen[role] or find(table, free())
    if table.from_file:
        roles.drop_empty_rows(table, chosen["time"][0])
    sample = roles.read_labels(table, chosen["sample"], "sample")
    if sample is None and table.files is not None:
        sample = Labels.of(table.files, "sample")
    channel = roles.read_labels(table, chosen["channel"], "channel")
    series = [labels for labels in (sample, channel) if labels is not None]
    times = read_times(table, chosen["time"], options, series)
    clock, cutoffs = Clock.of(times), None
    if chosen["cutoff"]:
        cutoffs = clock.ticks(read_times(table, chosen["cutoff"], options, series))

    numbers = NumberReader(table, options)
    columns = {
        name: numbers.values(name, required=bool(models)) for name in chosen["models"] or free()
    }
    predictions = {name: values for name, values in columns.items() if values is not None}
    if not predictions:
        raise UngridError(
            f"Found no forecasts among {listed(map(repr, table.columns))}. Add a column of numbers "
            "for each model."
        )
    truth = numbers.values(roles.one_of("y", chosen["y"])[0])
    assert truth is not None
    return ForecastTable(
        clock, clock.ticks(times), cutoffs, sample, channel, truth, predictions, tuple(table.notes)
    )


def _find_truth(table: Table, free: Sequence[str]) -> list[str]:
    for usual in ("y", _TRUTH):
        if found := [name for name in free if roles.is_named(name, usual)]:
            return roles.one_of("y", found)
    raise UngridError(
        f"Found no column of true values among {listed(map(repr, table.columns))}. "
        "Call it y, or name it with y= (--y)."
    )


def _find_cutoff(table: Table, free: Sequence[str]) -> list[str]:
    return roles.one_of("cutoff", [name for name in free if roles.is_named(name, _CUTOFF)])
