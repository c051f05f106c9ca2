"""The flags that say how to read a file, for every command that reads one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

_ONE, _MANY = str | None, list[str] | None
_FLAGS = {
    "data": (_ONE, "DIR", "The folder of the named datasets. Default: UNGRID_DATA, or download."),
    "sample": (
        _MANY,
        "COLUMN",
        "The column that names each sample; of a dataset, a sample to keep.",
    ),
    "time": (_MANY, "COLUMN", "The time column. Give it twice for a date and a time of day."),
    "channel": (_ONE, "COLUMN", "The column of a long table that says what was measured."),
    "value": (_MANY, "COLUMN", "A column of measurements, or a dataset's channel. Repeat it."),
    "static": (_MANY, "CHANNEL", "A fact about a sample, such as age: never a target."),
    "ignore": (_MANY, "COLUMN", "A column, or a dataset's channel, to leave out."),
    "time_unit": (_ONE, "UNIT", "What numeric times count: d, h, min, s, ms, us, ns or none."),
    "time_zone": (_ONE, "ZONE", "The zone of the times, such as Europe/Prague."),
    "date_format": (_ONE, "FORMAT", "day-first, month-first, or a pattern such as %d/%m/%Y."),
    "decimal": (_ONE, "MARK", "The decimal mark: '.' or ','."),
    "missing": (_MANY, "CODE", "A code for a missing value, such as -200."),
    "encoding": (_ONE, "NAME", "The encoding, if not UTF-8: utf-16 or cp1252, for example."),
    "separator": (_ONE, "MARK", "What separates the columns: a character, tab or space."),
    "sheet": (_ONE, "NAME", "The sheet of a workbook."),
}
_PARAMETERS = {"data": "data_folder"}  # The command's own argument is called data.


def with_reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `reading` parameter with the reading flags.

    The command gets, as `reading`, the flags that were given, as keywords for `ungrid.read`.
    Only a command with a `data` argument, which may name a dataset, gets --data.
    """
    signature = inspect.signature(command, eval_str=True)
    flags = {
        name: flag
        for name, flag in _FLAGS.items()
        if name != "data" or name in signature.parameters
    }

    @wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> Any:
        given = {name: keywords.pop(_PARAMETERS.get(name, name), None) for name in flags}
        reading = {name: value for name, value in given.items() if value}
        return command(*arguments, reading=reading, **keywords)

    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    for name, (kind, metavar, summary) in flags.items():
        flag = typer.Option(
            f"--{name.replace('_', '-')}", metavar=metavar, help=summary, rich_help_panel="Reading"
        )
        parameters.append(
            inspect.Parameter(
                _PARAMETERS.get(name, name),
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind, flag],
            )
        )
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags
