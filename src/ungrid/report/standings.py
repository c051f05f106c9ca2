"""The tables of a result or a suite, laid out once for the terminal, the page and the exports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd
from rich.text import Text

from ungrid.errors import counted, inert
from ungrid.report.exports import Cell, Grid, number_cells
from ungrid.report.terminal import format_number, print_table, say

if TYPE_CHECKING:
    from ungrid.evaluation.result import Result
    from ungrid.studies.suites.results import SuiteResult

WEIGHTINGS = ("mse", "gse", "cse", "ise")


def result_grid(result: Result) -> Grid:
    """A row for each model: its scores, and the interval of the one that ranks."""
    scores, metrics = result.scores, result.leaderboard.metrics
    columns = {
        name.upper(): number_cells(scores[name], metric.badness(scores[name]), result.spread[name])
        for name, metric in metrics.items()
    }
    intervals = result.intervals()
    title = f"95% interval of {next(iter(columns))}"
    return by_model(scores.index, columns | _range(title, intervals["low"], intervals["high"]))


def standings_grid(suite: SuiteResult) -> Grid:
    """A row for each model: its mean rank under each metric, and more for the one that ranks."""
    table, columns = suite.standings(), {}
    for name in suite.metrics:
        ranks = suite.standings(name)["mean_rank"][table.index]
        columns[f"{name.upper()} rank"] = [Cell(f"{r:.2f}", r == ranks.min()) for r in ranks]
    if len(table) > 1:
        columns["Win rate"] = [Cell(f"{rate:.0%}") for rate in table["win_rate"]]
    if suite.reference is not None:
        errors, ranking = table["relative_error"], next(iter(suite.metrics)).upper()
        columns[f"{ranking} / {suite.reference}"] = number_cells(errors, errors)
        columns |= _range("95% interval", table["relative_low"], table["relative_high"])
    if table["missing"].any():
        columns["Tasks missing"] = [Cell(str(count)) for count in table["missing"]]
    return by_model(table.index, columns)


def scores_grid(suite: SuiteResult, metric: str | None = None) -> Grid:
    """A row for each task and a column for each model, best model first."""
    metric, models = metric or next(iter(suite.metrics)), suite.standings().index
    scores, spread = suite.table(metric)[models], suite.table(metric, spread=True)
    badness = suite.metrics[metric].badness
    rows = [
        [Cell(task), *number_cells(row, badness(row), spread.loc[task])]
        for task, row in scores.iterrows()
    ]
    return Grid([metric.upper(), *models], rows)


def hierarchy_grid(suite: SuiteResult) -> Grid:
    """A row for each domain and one for the benchmark, and a column for each model."""
    name, metric = next(iter(suite.metrics.items()))
    table = suite.hierarchy()[suite.standings().index]
    rows = [
        [Cell(level), *number_cells(row, metric.badness(row))] for level, row in table.iterrows()
    ]
    return Grid([f"{name.upper()} by domain", *table.columns], rows)


def print_suite(suite: SuiteResult) -> None:
    """The scores, the standings, and everything that is missing from them."""
    if suite.tasks:
        say([f"{suite.name}: {counted(len(suite.tasks), 'task')}."], "bold")
        scores = scores_grid(suite)
        windows = [suite.scored[task].summary["windows"].values() for task in suite.tasks]
        rows = [
            [*row, Cell("/".join(map(str, counts)))]
            for row, counts in zip(scores.rows, windows, strict=True)
        ]
        _print(Grid([*scores.header, "train/validation/test windows"], rows))
        if suite.has_domains:
            _print(hierarchy_grid(suite))
        if len(suite.models) > 1:
            _print(standings_grid(suite))
        declined = dict.fromkeys(
            model
            for task in suite.scored.values()
            for model, count in task.summary["declined"].items()
            if count
        )
        if declined:
            note = "declined some targets, scored at the training mean. The report has the counts."
            say([f"{', '.join(declined)} {note}"], "dim")
    say(suite.account(), "yellow")
    if suite.jobs is not None:
        ran, reused, failed = (suite.jobs[fate] for fate in ("ran", "reused", "failed"))
        say([f"{counted(ran, 'job')} ran, {reused:,} reused, {failed:,} failed."], "dim")


def _print(grid: Grid) -> None:
    rows = [[Text(inert(c.text), "bold" if c.best else "") for c in row] for row in grid.rows]
    print_table(grid.header, rows)


def by_model(models: pd.Index, columns: Mapping[str, list[Cell]]) -> Grid:
    """A table with a row for each model, from its columns."""
    return Grid(["Model", *columns], list(zip(map(Cell, models), *columns.values(), strict=True)))


def _range(title: str, low: pd.Series, high: pd.Series) -> dict[str, list[Cell]]:
    """A column of intervals, or none if no model has one."""
    if low.isna().all():
        return {}
    texts = [
        "-" if pd.isna(first) else f"{format_number(first)} to {format_number(last)}"
        for first, last in zip(low, high, strict=True)
    ]
    return {title: list(map(Cell, texts))}
