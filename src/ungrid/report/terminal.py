"""Tables and sentences for the terminal. Names from users' data are shown as text, never markup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ungrid.errors import counted, inert
from ungrid.evaluation.failures import list_failures
from ungrid.hookspecs import Entry

if TYPE_CHECKING:
    import pandas as pd

    from ungrid.evaluation.leaderboard import Leaderboard
    from ungrid.evaluation.result import Result
    from ungrid.evaluation.score import Scored
    from ungrid.studies.demo import Demo

UNITS = {
    "standard": "Errors are in units of each channel's training standard deviation.",
    "minmax": "Errors are in units of each channel's training range.",
    "none": "Errors are in the data's own units.",
}


def say(sentences: Iterable[str], style: str = "") -> None:
    """Print each sentence on a line of its own."""
    console = Console()
    for sentence in sentences:
        console.print(Text(inert(sentence), style), soft_wrap=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str | Text]], text_columns: int = 1
) -> None:
    """Print a table whose columns after the first `text_columns` are numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, title in enumerate(header):
        table.add_column(
            Text(inert(title)), justify="left" if i < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(inert(cell)) if isinstance(cell, str) else cell for cell in row))
    console = Console()
    if text_columns < len(header):
        console.width = 10_000  # A number that is folded or cut reads as another number.
    console.print(table)


def format_number(number: float) -> str:
    """Four significant digits, or "-" where a number is undefined."""
    if number != number:
        return "-"
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e7 else f"{number:#.4g}"


def print_leaderboard(leaderboard: Leaderboard, beside: Mapping[str, pd.Series] = {}) -> None:
    """The scores with each column's best in bold, then the findings. Lower is better `beside`."""
    scores = leaderboard.scores
    columns = {name.upper(): scores[name] for name in scores} | dict(beside)
    badness = [metric.badness(scores[name]) for name, metric in leaderboard.metrics.items()]
    best = [column == column.min() for column in [*badness, *beside.values()]]
    rows = [
        [
            model,
            *(
                Text(format_number(column[model]), "bold" if is_best[model] else "")
                for column, is_best in zip(columns.values(), best, strict=True)
            ),
        ]
        for model in scores.index
    ]
    header, intervals = ["model", *columns], leaderboard.ranking_intervals
    if not beside and intervals["low"].notna().any():
        header.append(f"95% interval of {header[1]}")
        for row, low, high in zip(rows, intervals["low"], intervals["high"], strict=True):
            row.append(Text(f"{format_number(low)} to {format_number(high)}", "dim"))
    print_table(header, rows)
    say(leaderboard.findings, "yellow")


def print_breakdown(leaderboard: Leaderboard, by: str) -> None:
    """The ranking metric by channel, lead or sample, with each row's best in bold."""
    (name, metric), *_ = leaderboard.metrics.items()
    table, rows = leaderboard.breakdown(by), []
    for label, scores in table.iterrows():
        badness = metric.badness(scores)
        styles = ["bold" if is_best else "" for is_best in badness == badness.min()]
        rows.append([label, *map(Text, map(format_number, scores), styles)])
    print_table([f"{name.upper()} by {by}", *table.columns], rows)


def describe_windows(result: Result) -> str:
    """How a result's windows were cut, in a sentence."""
    setup, windows = result.setup, result.windows
    return (
        f"Lookback {setup['lookback']}, horizon {setup['horizon']}, stride {setup['stride']}: "
        f"{windows['train']:,} training, {windows['validation']:,} validation and "
        f"{counted(windows['test'], 'test window')}."
    )


def print_result(result: Result) -> None:
    """An evaluation: what was read, how it was cut, the leaderboard, and what was left out."""
    setup = result.setup
    say([f"{setup['data']}."], "bold")
    say([*result.notes, describe_windows(result)])
    print_leaderboard(result.leaderboard)
    say(list_failures(result.failures), "red")
    say([_diagnostics(result.leaderboard), UNITS[setup["scale"]], *result.account()], "dim")


def print_scored(scored: Scored) -> None:
    """Scores of forecasts that were made elsewhere."""
    targets = scored.leaderboard.targets
    say([f"{counted(len(targets), 'target')} in {counted(len(targets.sample), 'window')}."], "bold")
    say(scored.notes)
    print_leaderboard(scored.leaderboard)
    say([_diagnostics(scored.leaderboard), UNITS["none"], *scored.account], "dim")


def print_demo(demo: Demo) -> None:
    """The demo's leaderboard beside the true risk."""
    say([demo.story])
    print_leaderboard(demo.result.leaderboard, {"true risk": demo.true_risk})
    say(
        [f"The true risk, over every minute of the horizon, picks {demo.true_risk.idxmin()}."],
        "bold",
    )
    say(["Next, your own data: ungrid evaluate FILE --lookback 24h --horizon 6h"], "dim")


def print_entries(kind: str, entries: Iterable[Entry]) -> None:
    """What can be asked for by name."""
    rows = [(e.name, e.summary + (f" [extra: {e.extra}]" if e.extra else "")) for e in entries]
    print_table([kind, ""], rows, text_columns=2)


def _diagnostics(leaderboard: Leaderboard) -> str:
    found, units = leaderboard.diagnostics, leaderboard.units
    return (
        f"Ranked by {next(iter(leaderboard.metrics)).upper()}. Coverage {found['coverage']:.2f}; "
        f"effective size {found['effective_size']:.1f} in the median window."
        + (f" Intervals resample {units.describe()}." if units.enough else "")
    )
