"""The report: one HTML page that needs no network and runs no script, and its tables beside it."""

from __future__ import annotations

import base64
import io
import os
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ungrid.errors import counted
from ungrid.evaluation.failures import list_failures
from ungrid.evaluation.result import Result
from ungrid.evaluation.store.folder import replace_file
from ungrid.report import sections
from ungrid.report.exports import Grid, as_csv, as_latex, as_markdown
from ungrid.report.standings import result_grid, scores_grid, standings_grid
from ungrid.report.terminal import describe_windows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ungrid.studies.suites.results import SuiteResult

# As a named dataset's note on its licence puts it.
_NOT_TO_BE_SHARED = "forbids sharing"
_NO_EXAMPLES = "Sample forecasts are left out because of the licence; --examples shows them."


def write_report(
    source: Result | SuiteResult, path: str | os.PathLike[str], examples: bool | None = None
) -> list[Path]:
    """Write the page and the tables, which are named after it. Returns their paths, page first.

    `path` is the page, if it ends in .html, or else the folder for report.html. `examples` says
    whether to plot real observations; by default, wherever their licence allows sharing them.
    """
    page = Path(path).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        page /= "report.html"
    files = {page: render(source, examples)}
    for name, (frame, grid) in _tables(source).items():
        for suffix, text in {
            "csv": as_csv(frame),
            "md": as_markdown(grid),
            "tex": as_latex(grid),
        }.items():
            files[page.with_name(f"{page.stem}-{name}.{suffix}")] = text
    for file, text in files.items():
        replace_file(file, text.encode(errors="replace"))
    return list(files)


def render(source: Result | SuiteResult, examples: bool | None = None) -> str:
    """The page, as text."""
    from ungrid.report import plots

    suite = None if isinstance(source, Result) else source
    if suite is not None:
        suite.require_results()
    results = [source] if isinstance(source, Result) else source.results()
    order = list(source.repeats) if isinstance(source, Result) else source.models
    tasks, cost = [], ""
    for result in results:
        task = sections.TaskSection.of(result, order)
        task.errors = _picture(plots.plot_errors(result, task.weighted, order))
        if examples is None and any(_NOT_TO_BE_SHARED in note for note in result.notes):
            task.notes.append(_NO_EXAMPLES)
        elif examples is not False:
            task.forecasts = _picture(plots.plot_forecasts(result, order=order))
        if suite is None or len(suite.tasks) == 1:
            scores, title = result.scores.iloc[:, 0], plots.label(task.metric)
            cost = _picture(plots.plot_tradeoff(scores, title, result.costs, order))
        tasks.append(task)
    overall = None
    if suite is not None and len(tasks) > 1:
        overall = sections.SuiteSection.of(suite)
        overall.agreement = _picture(
            plots.plot_agreement({task.name: task.weighted for task in tasks}, order)
        )
        title = plots.label(overall.accuracy.name)
        cost = _picture(plots.plot_tradeoff(overall.accuracy, title, suite.costs, order))
    return _template("page.html").render(
        title=tasks[0].name if overall is None or suite is None else suite.name,
        summary="" if suite is None else suite.saved.index.summary,
        caveats=list_failures(source.failures) if isinstance(source, Result) else source.account(),
        overall=overall,
        tasks=tasks,
        models=order,
        cost=cost,
        seeded=any(task.seeded for task in tasks),
        inversions=sections.inversions_grid(tasks),
        profiles=sections.profiles_grid(tasks),
        environments=list(dict.fromkeys(one for task in tasks for one in task.environments)),
        version=version("ungrid"),
    )


def notebook_view(result: Result) -> str:
    """A result's table and sentences, as a fragment of HTML."""
    return _template("notebook.html").render(
        name=result.name,
        grid=result_grid(result),
        warnings=[*result.leaderboard.findings, *list_failures(result.failures)],
        notes=[describe_windows(result), *result.notes, *result.account()],
    )


def _tables(source: Result | SuiteResult) -> dict[str, tuple[pd.DataFrame, Grid]]:
    """For each table, its numbers in full for CSV, and its layout for people."""
    if isinstance(source, Result):
        ends = source.intervals()[["low", "high"]].add_prefix(f"{source.scores.columns[0]}_")
        frame = source.scores.join([ends, source.spread.add_suffix("_sd"), source.costs])
        return {"leaderboard": (frame.reset_index(), result_grid(source))}
    if len(source.tasks) == 1:
        return _tables(source.result(source.tasks[0]))
    standings = {name: source.standings(name) for name in source.metrics}
    scores = {
        name: task.scores.join([task.spread.add_suffix("_sd"), task.costs])
        for name, task in source.scored.items()
    }
    return {
        "leaderboard": (
            pd.concat(standings, names=["metric"]).reset_index(),
            standings_grid(source),
        ),
        "scores": (pd.concat(scores, names=["task"]).reset_index(), scores_grid(source)),
    }


def _picture(figure: Figure) -> str:
    """A figure as the address of an image. Unlike inline SVG, an image can run nothing."""
    from matplotlib import rc_context

    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ungrid"}), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


@cache
def _template(name: str) -> Any:
    environment = Environment(
        loader=PackageLoader("ungrid.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted}
    return environment.get_template(name)
