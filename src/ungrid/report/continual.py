"""A continual-learning study, as tables and as heat maps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from rich.text import Text

from ungrid.evaluation.failures import list_failures
from ungrid.report.terminal import format_number, print_table, say
from ungrid.studies.continual import ContinualStudy, Sensitivity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = {
    "standard": "in units of each channel's standard deviation in the first task's training part",
    "minmax": "in units of each channel's range in the first task's training part",
    "none": "in the data's own units",
}


def print_study(study: ContinualStudy) -> None:
    """Each metric's summaries, the strategies' order on each cut, and BPS."""
    setup = study.setup
    say([f"{setup['data']}."], "bold")
    say(study.notes)
    budget = f", on at most {setup['budget']:,} windows a task" if setup["budget"] else ""
    lengths = ", ".join(f"{name} {setup[name]}" for name in ("lookback", "horizon", "stride"))
    say([f"Model {setup['model']}{budget}; {lengths}. Each task is split 80/10/10 in time."])
    for metric in study.metrics:
        name, table = metric.upper(), study.table(metric)
        print_table(
            ["cut", "strategy", f"average {name}", "forgetting", "backward transfer"],
            [[*run, *map(format_number, row)] for run, *row in table.itertuples(name=None)],
            text_columns=2,
        )
    if study.findings:
        _print_order(study)
    say(list_failures(study.failures), "red")
    print_sensitivity(study.sensitivity)
    resumed = sum(run.resumed for run in study.runs)
    say(
        [
            f"Errors are {_UNITS[setup['scale']]}. Each cut has test windows of its own, so "
            "compare strategies within a cut.",
            *study.account(),
            *(
                [f"{resumed} of {len(study.runs)} runs came from the result folder."]
                * (resumed > 0)
            ),
        ],
        "dim",
    )


def print_sensitivity(sensitivity: Sensitivity) -> None:
    """Each cut's profiles and BPS, with its distance to the other cuts."""
    table, distances = sensitivity.table, sensitivity.distances
    others = list(distances) if len(distances) > 1 else []
    rows = [
        [name, f"{count:,}", *map(format_number, [*numbers, *distances.loc[name, others]])]
        for name, count, *numbers in table.itertuples(name=None)
    ]
    header = ["cut", "tasks", "plasticity", "stability", "BPS", "its error"]
    print_table([*header, *(f"to {name}" for name in others)], rows)
    say(
        [
            "Plasticity and stability are the mean distances between adjacent tasks' targets and "
            "between the others'. BPS is how far those profiles move when the boundaries move by "
            f"up to {sensitivity.shift}; lower is more robust."
        ],
        "dim",
    )


def plot_matrices(study: ContinualStudy, *, change: bool = False) -> Figure:
    """Heat maps of M under the first metric: a row for each cut, a column for each strategy.

    With `change`, a cell is M[i, j] - M[j, j], which shows forgetting where some tasks are far
    harder than others. A cut's maps share their colours.
    """
    from matplotlib.ticker import MaxNLocator

    from ungrid.report import style

    order, metric = study.order(), style.plain(study.metrics[0].upper())
    cuts, strategies = list(order.columns), list(order.index)
    figure = style.figure(1.6 + 2.4 * len(strategies), 0.5 + 2.5 * len(cuts))
    panels = figure.subplots(len(cuts), len(strategies), squeeze=False)
    for cut, row in zip(cuts, panels, strict=True):
        shown = {run.strategy: run.matrix for run in study.runs if run.task_length == cut}
        if change:
            learnt = np.where(np.tri(len(next(iter(shown.values())))), 0, np.nan)
            shown = {name: m - m.diagonal() + learnt for name, m in shown.items()}
        cells = np.ma.masked_invalid(list(shown.values()))
        low, high = (cells.min(), cells.max()) if cells.count() else (0, 1)
        if change:
            high = max(high, -low) or 1
            low = -high
        for strategy, axes in zip(strategies, row, strict=True):
            if strategy not in shown:
                axes.set_axis_off()
                continue
            end = len(shown[strategy]) + 0.5
            image = axes.imshow(
                shown[strategy],
                "RdBu_r" if change else style.SHADES,
                vmin=low,
                vmax=high,
                extent=(0.5, end, end, 0.5),
                interpolation="nearest",
            )
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(6, integer=True))
            style.tidy(axes, f"{style.plain(strategy)}, {style.plain(cut)}", grid=False)
        label = f"change in {metric} since learnt" if change else metric
        figure.colorbar(image, ax=row, label=label, shrink=0.85)
    figure.supxlabel("tested on task", color=style.INK, fontsize=11)
    figure.supylabel("trained through task", color=style.INK, fontsize=11)
    return figure


def _print_order(study: ContinualStudy) -> None:
    by_error, by_forgetting = study.order(), study.order("forgetting")
    say([f"Place by average {study.metrics[0].upper()} (and by forgetting)"], "bold")
    rows: list[list[str | Text]] = [
        [
            strategy,
            *(
                Text(f"{first:.0f} ({second:.0f})".replace("nan", "-"), "bold" * (first == 1))
                for first, second in zip(places, by_forgetting.loc[strategy], strict=True)
            ),
        ]
        for strategy, *places in by_error.itertuples(name=None)
    ]
    print_table(["strategy", *by_error.columns], rows)
    say(study.findings, "yellow")
    say(["This is one seed. Try another --seed before trusting a narrow swap."], "dim")
