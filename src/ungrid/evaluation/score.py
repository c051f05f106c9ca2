"""`ungrid.score`: continuous-time scores for forecasts made anywhere else."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from ungrid.errors import UngridWarning, counted, listed
from ungrid.evaluation.arrange import PerChannel, arrange
from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.evaluation.result import describe_counts
from ungrid.evaluation.specs import make_metrics
from ungrid.io.forecasts import read_forecasts
from ungrid.io.options import ReadOptions
from ungrid.metrics.aggregation import check_aggregation
from ungrid.observations.durations import Duration


class Scored(NamedTuple):
    """A leaderboard, with how its table was read (`notes`) and what was changed (`account`)."""

    leaderboard: Leaderboard
    counts: dict[str, int]
    declined: dict[str, int]
    notes: tuple[str, ...]
    account: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the predictions, as JSON values."""
        return {
            **self.leaderboard.to_dict(),
            "windows": {"test": len(self.leaderboard.targets.sample)},
            "counts": self.counts,
            "declined": self.declined,
            "notes": [*self.notes, *self.account],
        }


def score(
    frame: Any,
    metrics: Any = None,
    *,
    interval: tuple[Any, Any] | None = None,
    horizon: Duration | None = None,
    models: Sequence[str] | None = None,
    aggregation: str = "window",
    fallback: PerChannel = None,
    std: PerChannel = None,
    **columns: Any,
) -> pd.DataFrame:
    """Score a long table of forecasts, in the data's own units.

    Args:
        frame: A pandas or polars frame, or a path, with the columns sample, time and y, optionally
            channel and cutoff, and a column for each model. A window is one sample and cutoff.
        metrics: Names or `Metric` objects; by default ISE, CSE and MSE. The first one ranks.
        interval: The start and end of the time that every window forecasts.
        horizon: The length of time that each window forecasts from its cutoff.
        models: The columns to score; by default all the others.
        aggregation: Average by "window", "channel" or "hierarchy", or all at once ("pooled").
        fallback: What to score in place of a missing prediction: a number, or one for each
            channel. Without it, a missing prediction is an error.
        std: The training standard deviation that NMAE and NRMSE divide by: a number, or one for
            each channel. Without it, that of each channel's true values stands in.
        **columns: Other names for the columns (`y=`, `cutoff=`, `sample=`, `time=`, `channel=`),
            and the other options of `ungrid.read`.

    Returns:
        A row for each model and a column for each metric, best first. Anything that was averaged,
        left out or assumed is said in a warning, and counted in `attrs`.
    """
    scored = score_table(
        frame,
        metrics,
        interval,
        horizon,
        models,
        aggregation,
        fallback,
        std=std,
        any_order=True,
        **columns,
    )
    scores = scored.leaderboard.scores
    for sentence in [*scored.account, *scored.leaderboard.omissions()]:
        warnings.warn(sentence, UngridWarning, stacklevel=2)
    scores.attrs = {"counts": scored.counts, "declined": scored.declined, "notes": scored.notes}
    if undefined := scored.leaderboard.undefined:
        scores.attrs["undefined"] = {
            name: {model: cases.left_out for model, cases in by_model.items()}
            for name, by_model in undefined.items()
        }
    return scores


def score_table(
    source: Any,
    metrics: Any = None,
    interval: tuple[Any, Any] | None = None,
    horizon: Duration | None = None,
    models: Sequence[str] | None = None,
    aggregation: str = "window",
    fallback: PerChannel = None,
    *,
    std: PerChannel = None,
    any_order: bool = False,
    y: str | None = None,
    cutoff: str | None = None,
    **reading: Any,
) -> Scored:
    """`score`, with the whole leaderboard and no warnings. See `arrange` for `any_order`."""
    measures = make_metrics(metrics)
    check_aggregation(aggregation)
    table = read_forecasts(source, ReadOptions(**reading), y=y, cutoff=cutoff, models=models)
    arranged = arrange(table, interval, horizon, fallback, std, any_order=any_order)
    account = describe_counts(arranged.counts)
    account += [
        f"{name} has no prediction for {counted(count, 'target')}, scored at the fallback."
        for name, count in arranged.declined.items()
        if count
    ]
    if arranged.assumed and any(metric.needs_horizon for metric in measures.values()):
        account.append(arranged.assumed)
    if std is None and (names := [n.upper() for n, m in measures.items() if m.needs_std]):
        account.append(
            f"No training standard deviation was given for {listed(names)}, so that of each "
            "channel's true values stands in. Give it with std= (--std)."
        )
    leaderboard = Leaderboard(arranged.targets, arranged.predictions, measures, aggregation)
    return Scored(leaderboard, arranged.counts, arranged.declined, table.notes, account)
