"""The flags that say how to read a file, for every command that reads one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

_ONE, _MANY = str | None, list[str] | None
_FLAGS = {
    "sample": (_MANY, "COLUMN", "The column that names each patient, station or storm."),
    "time": (_MANY, "COLUMN", "The time column. Give it twice for a date and a time of day."),
    "channel": (_ONE, "COLUMN", "The column of a long table that says what was measured."),
    "value": (_MANY, "COLUMN", "A column of measurements. Repeat it for a wide table."),
    "static": (_MANY, "CHANNEL", "A fact about a sample, such as age: never a target."),
    "ignore": (_MANY, "COLUMN", "A column to leave out."),
    "time_unit": (_ONE, "UNIT", "What numeric times count: d, h, min, s, ms, us, ns or none."),
    "time_zone": (_ONE, "ZONE", "The zone of the times, such as Europe/Prague."),
    "date_format": (_ONE, "FORMAT", "day-first, month-first, or a pattern such as %d/%m/%Y."),
    "decimal": (_ONE, "MARK", "The decimal mark: '.' or ','."),
    "missing": (_MANY, "CODE", "A code for a missing value, such as -200."),
    "encoding": (_ONE, "NAME", "The encoding, if not UTF-8: utf-16 or cp1252, for example."),
    "separator": (_ONE, "MARK", "What separates the columns: a character, tab or space."),
    "sheet": (_ONE, "NAME", "The sheet of a workbook."),
}


def with_reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `reading` parameter with the reading flags.

    The command gets, as `reading`, the flags that were given, as keywords for `ungrid.read`.
    """

    @wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> Any:
        given = {name: keywords.pop(name, None) for name in _FLAGS}
        reading = {name: value for name, value in given.items() if value}
        return command(*arguments, reading=reading, **keywords)

    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    for name, (kind, metavar, summary) in _FLAGS.items():
        flag = typer.Option(
            f"--{name.replace('_', '-')}", metavar=metavar, help=summary, rich_help_panel="Reading"
        )
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, flag]
            )
        )
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags
