"""What each grid costs, as tables and as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ungrid.evaluation.failures import list_failures
from ungrid.report.terminal import format_number, print_table, say
from ungrid.studies.regrid import NATIVE, Regridding

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def print_regridding(study: Regridding) -> None:
    """A table of R for each group of channels, ending with the coarsest cheap grid."""
    say(study.notes)
    for group in study.groups:
        say(
            [f"R on {group} channels: NMAE on the grid over native NMAE, with 95% intervals."],
            "bold",
        )
        columns = [study.wide(name, group) for name in ("ratio", "low", "high")]
        rows = [
            [
                model,
                format_number(native),
                *(_cell(*(c.at[model, grid] for c in columns)) for grid in study.steps),
            ]
            for model, native in study.wide("nmae", group)[NATIVE].sort_values().items()
        ]
        print_table(["model", "native NMAE", *study.steps], rows)
    say(list_failures(study.failures), "red")
    say(study.findings[:-1], "yellow")
    say(study.findings[-1:], "bold")


def plot_regridding(study: Regridding) -> Figure:
    """R against the grid's step, with a panel for each group of channels."""
    from ungrid.report import style

    figure = style.figure(1.8 + 3.2 * len(study.groups), 3.6)
    panels = figure.subplots(1, len(study.groups), sharey=True, squeeze=False)[0]
    grids, steps = list(study.steps), list(study.steps.values())
    for group, axes in zip(study.groups, panels, strict=True):
        ratio, low, high = (study.wide(name, group)[grids] for name in ("ratio", "low", "high"))
        for i, model in enumerate(ratio.index):
            line = style.line(i)
            axes.plot(steps, ratio.loc[model], label=style.plain(model), **line)
            axes.fill_between(
                steps, low.loc[model], high.loc[model], color=line["color"], alpha=0.15, lw=0
            )
        axes.axhline(1 + study.tolerance, color=style.INK, lw=0.8, ls=":")
        axes.set_xscale("log")
        axes.set_xticks(steps, map(style.plain, grids))
        axes.minorticks_off()
        style.tidy(axes, f"{group.capitalize()} channels", "grid step")
    panels[0].set_ylabel("R = NMAE on the grid / native NMAE")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _cell(ratio: float, low: float, high: float) -> str:
    return f"{ratio:.2f}" + ("" if np.isnan(low) else f" ({low:.2f} to {high:.2f})")
