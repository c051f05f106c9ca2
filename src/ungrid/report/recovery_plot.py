"""A picture of a recovery study."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ungrid.report import style
from ungrid.studies.recovery import Recovery


def plot_recovery(recovery: Recovery, title: str = "") -> Figure:
    """Each estimator's error against alpha, and how often it ranks several models right."""
    panels = {"Mean relative error against the true risk": recovery.errors}
    if len(recovery.true_risk) > 1:
        panels["Resamples with the whole true ranking"] = recovery.right_ranking
    figure = style.figure(1 + 4.8 * len(panels), 4.2)
    errors, *others = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (name, table) in zip([errors, *others], panels.items(), strict=True):
        places = np.arange(len(table))
        for i, (estimator, shares) in enumerate(table.items()):
            apart = 0.03 * (i - (len(table.columns) - 1) / 2)  # Equal values stay visible.
            axes.plot(places + apart, shares, label=style.plain(estimator).upper(), **style.line(i))
        axes.set_xticks(places, [f"{alpha:g}" for alpha in table.index])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        style.tidy(axes, name, "Alpha: the share of test times from one cluster")
    for axes in others:
        axes.set_ylim(-0.04, 1.04)
    figure.legend(handles=errors.lines, loc="outside lower center", ncols=4, frameon=False)
    size = recovery.size
    figure.suptitle(f"{style.plain(title)}: {size}" if title else size, color=style.INK)
    return figure
