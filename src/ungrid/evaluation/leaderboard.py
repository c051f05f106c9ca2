"""Several models' predictions for the same targets, scored and ranked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ungrid.errors import UngridError, counted, listed, unknown_name
from ungrid.evaluation import ranking
from ungrid.evaluation.bootstrap import FEWEST_UNITS, Units, margins, units_of
from ungrid.evaluation.leads import scores_by_lead
from ungrid.kernels import Floats
from ungrid.metrics import Metric, SeriesMetric, Targets
from ungrid.metrics.aggregation import cells, group_sums, ratio
from ungrid.metrics.diagnostics import COVERAGE, EFFECTIVE_SIZE
from ungrid.metrics.metric import LeftOut
from ungrid.metrics.point import CSE, ISE
from ungrid.tasks.batch import Prediction

BREAKDOWNS = ("channel", "lead", "sample")
LOW_COVERAGE = 0.5
_FEW_EFFECTIVE_TIMES = 0.25
_TRY_POOLING = " If other windows reach those stretches, rank by ise-pooled."


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Scores of named predictions. The first metric ranks them."""

    targets: Targets
    predictions: Mapping[str, Prediction]
    metrics: Mapping[str, Metric]
    aggregation: str = "window"
    _known_moves: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model and a column for each metric, best first."""
        for metric in self.metrics.values():
            metric.check(self.targets)
        table = np.array(
            [
                [
                    metric.score(self.targets, one, self.aggregation)
                    for metric in self.metrics.values()
                ]
                for one in self.predictions.values()
            ]
        )
        order = np.argsort(next(iter(self.metrics.values())).badness(table[:, 0]), kind="stable")
        models = pd.Index(list(self.predictions), name="model")
        return pd.DataFrame(table[order], index=models[order], columns=list(self.metrics))

    @cached_property
    def diagnostics(self) -> dict[str, float]:
        """The mean `coverage`, and the median window's `effective_size` under CSE's weights."""
        unused = Prediction(self.targets.y)
        return {
            "coverage": COVERAGE.score(self.targets, unused, "window"),
            "effective_size": EFFECTIVE_SIZE.score(self.targets, unused, "window"),
        }

    @cached_property
    def undefined(self) -> dict[str, dict[str, LeftOut]]:
        """For each metric and model, the cases that its score leaves out, if there are any."""
        found: dict[str, dict[str, LeftOut]] = {}
        for name, metric in self.metrics.items():
            for model, prediction in self.predictions.items():
                cases = metric.undefined(self.targets, prediction, self.aggregation)
                if cases is not None and cases.left_out:
                    found.setdefault(name, {})[model] = cases
        return found

    @cached_property
    def findings(self) -> list[str]:
        """Reasons for care, in sentences: metrics that disagree, or too little to go on."""
        return [*self._disagreements(), *self._noise(), *self._thin_evidence(), *self.omissions()]

    @property
    def units(self) -> Units:
        """The samples or blocks of time that intervals resample."""
        return self.targets.shared(units_of)

    @np.errstate(over="ignore", invalid="ignore")  # A model that diverged has no interval.
    def intervals(
        self, metric: str | None = None, *, against: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each model's `score` with a bootstrap interval, from `low` to `high`.

        `behind`, `behind_low` and `behind_high` say how much worse it is than the model `against`
        (by default the metric's best), on the same resamples. An interval that holds 0 is a
        difference within noise. Where there is too little to resample, the ends are NaN.
        """
        name = self._name(metric)
        measure, scores = self.metrics[name], self.scores[name].to_numpy()
        models, badness = self.scores.index, measure.badness(scores)
        if against is not None and against not in models:
            raise unknown_name("model", against, models)
        rival = (
            np.argsort(badness, kind="stable")[0] if against is None else models.get_loc(against)
        )
        moves = self._moves(name)
        worsens = moves * np.sign(scores - measure.best)
        both = margins(np.hstack([moves, worsens - worsens[:, [rival]]]), level)
        low, high = np.clip(scores + both[:, : len(models)], *measure.limits)
        behind = badness - badness[rival]
        behind_low, behind_high = behind + both[:, len(models) :]
        columns = {"score": scores, "low": low, "high": high, "behind": behind}
        return pd.DataFrame(columns, models).assign(behind_low=behind_low, behind_high=behind_high)

    @cached_property
    def ranking_intervals(self) -> pd.DataFrame:
        """The 95% intervals of the metric that ranks."""
        return self.intervals()

    def by_channel(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each scored channel and a column for each model.

        A column's mean is the model's score under the `channel` aggregation.
        """
        measure, targets = self.metrics[self._name(metric)], self.targets
        table = {m: measure.by_channel(targets, self.predictions[m]) for m in self.scores.index}
        variable, names = targets.variables
        scored, first = np.unique(variable[targets.channel], return_index=True)
        frame = pd.DataFrame(table, columns=self.scores.index).iloc[targets.channel[first]]
        return frame.set_axis(names[scored].set_names("channel"))

    def by_sample(self, metric: str | None = None, *, channels: bool = False) -> pd.DataFrame:
        """The two lowest levels of the `hierarchy` aggregation, with a column for each model.

        A row is a sample or, with `channels`, one channel of a sample.
        """
        name, targets, found = self._name(metric), self.targets, self.targets.shared(cells)
        if not isinstance(measure := self.metrics[name], SeriesMetric):
            raise UngridError(f"{name.upper()} is no mean over series, so it has no levels.")
        table = {
            model: ratio(
                *group_sums(measure.sums(targets, self.predictions[model]), targets, "hierarchy")
            )
            ** measure.exponent
            for model in self.scores.index
        }
        names = [targets.samples[found.sample], targets.variables.names[found.variable]]
        index = pd.MultiIndex.from_arrays(names, names=["sample", "channel"])
        frame = pd.DataFrame(table, index, self.scores.index)
        return frame if channels else frame.groupby("sample").mean()

    def by_lead(self, metric: str | None = None, bins: int = 6) -> pd.DataFrame:
        """A row for each of `bins` equal stretches of the horizon, and a column for each model.

        A row is named by the longest lead time in it, and is NaN if it holds no target.
        """
        measure = self.metrics[self._name(metric)]
        table = scores_by_lead(self.targets, self.predictions, measure, self.aggregation, bins)
        return table.reindex(columns=self.scores.index)

    def breakdown(self, by: str) -> pd.DataFrame:
        """The metric that ranks, by channel, lead or sample, with its rows named in text."""
        check_breakdowns([by])
        if by != "lead":
            return (self.by_channel() if by == "channel" else self.by_sample()).rename(index=str)
        clock, table = self.targets.clock, self.by_lead()
        ends = np.arange(1, len(table) + 1) / len(table) * self.targets.horizon.max()
        return table.set_axis(pd.Index([f"to {clock.describe(end)}" for end in ends], name=by))

    def inversions(self, first: str, second: str) -> int:
        """How many pairs of models two of the metrics put in opposite orders."""
        return int(ranking.inversions(*self._badness(first, second)).iloc[0])

    def changes_winner(self, first: str, second: str) -> bool:
        """Whether two of the metrics have no best model in common."""
        return bool(ranking.winner_changes(*self._badness(first, second)).iloc[0])

    def omissions(self) -> list[str]:
        """`undefined`, and the models that lack quantiles, in sentences."""
        sentences = []
        points = [name for name, one in self.predictions.items() if one.quantiles is None]
        if points and any(metric.needs_quantiles for metric in self.metrics.values()):
            sentences.append(f"With no quantiles, scored as sure of their point: {listed(points)}.")
        for name, by_model in self.undefined.items():
            for cases in dict.fromkeys(by_model.values()):
                models = [model for model, own in by_model.items() if own == cases]
                whose = "" if len(models) == len(self.predictions) else f" for {listed(models)}"
                sentences.append(
                    f"{name.upper()} is undefined{whose} in {cases.left_out:,} of "
                    f"{counted(cases.total, cases.noun)} ({cases.reason}), which it leaves out."
                )
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """All but the breakdowns, as JSON values. An undefined number is None."""
        return {
            "scores": ranking.as_json(self.scores),
            "intervals": {
                "metric": self._name(None),
                "level": 0.95,
                "resampled": self.units.describe(),
                "models": ranking.as_json(self.ranking_intervals),
            },
            "undefined": {
                name: {model: cases._asdict() for model, cases in by_model.items()}
                for name, by_model in self.undefined.items()
            },
            "diagnostics": self.diagnostics,
            "findings": self.findings,
        }

    def _name(self, metric: str | None) -> str:
        name = next(iter(self.metrics)) if metric is None else metric
        name = name if name in self.metrics else name.lower()
        if name not in self.metrics:
            raise UngridError(
                f"{metric!r} was not scored here, only {listed(self.metrics)}. Add it to metrics=."
            )
        return name

    def _badness(self, *metrics: str) -> list[pd.DataFrame]:
        """Each metric's scores as a table of one task, in which lower is better."""
        names = map(self._name, metrics)
        return [
            pd.DataFrame([self.metrics[name].badness(self.scores[name].to_numpy())])
            for name in names
        ]

    def _moves(self, name: str) -> Floats:
        """How far each unit (a row) moves each model's score (a column)."""
        if name not in self._known_moves:
            moves = np.full((len(self.units.shares), len(self.scores)), np.nan)
            for i, model in enumerate(self.scores.index if self.units.enough else []):
                given = (self.targets, self.predictions[model], self.aggregation)
                if (influence := self.metrics[name].influence(*given)) is not None:
                    moves[:, i] = self.units.moves(influence)
            self._known_moves[name] = moves
        return self._known_moves[name]

    def _disagreements(self) -> list[str]:
        """Where the same loss under another time weighting orders the models differently."""
        (first, ranks), *others = self.metrics.items()
        sentences = []
        for name, metric in others:
            if ranks.power is None or ranks.power != metric.power:
                continue
            if self.changes_winner(first, name):
                sentences.append(
                    f"{name.upper()} disagrees with {first.upper()} about the winner: it picks "
                    f"{self.scores[name].idxmin()}, where {first.upper()} picks "
                    f"{self.scores.index[0]}."
                )
            elif pairs := self.inversions(first, name):
                sentences.append(
                    f"{name.upper()} picks the same winner as {first.upper()}, but disagrees on "
                    f"the order of {counted(pairs, 'pair')} of models."
                )
        return sentences

    def _noise(self) -> list[str]:
        if len(self.scores) < 2:
            return []
        if not self.units.enough:
            return [
                f"The lead may be noise: an interval needs {FEWEST_UNITS} samples or blocks of "
                f"time, and these windows make only {self.units.describe()}."
            ]
        winner, others = self.scores.index[0], self.ranking_intervals.iloc[1:]
        close = others[others["behind_low"] <= 0]
        if close.empty:
            return []
        nearest = close.iloc[0]
        return [
            f"The lead of {winner} over {listed(close.index)} is within noise: {nearest.name} is "
            f"{nearest['behind']:.3g} behind in {self._name(None).upper()}, with a 95% interval "
            f"from {nearest['behind_low']:.3g} to {nearest['behind_high']:.3g}."
        ]

    def _thin_evidence(self) -> list[str]:
        sentences = []
        if not any(metric.needs_horizon for metric in self.metrics.values()):
            return []
        if (coverage := self.diagnostics["coverage"]) < LOW_COVERAGE:
            sentences.append(
                f"Coverage is too low to trust ({coverage:.2f}): on average, {1 - coverage:.0%} of "
                "the horizon is one stretch with no target, which no score can speak for."
                + (_TRY_POOLING if next(iter(self.metrics.values())) is ISE else "")
            )
        size = self.diagnostics["effective_size"]
        typical = np.median(np.diff(self.targets.offsets))
        if CSE in self.metrics.values() and size < _FEW_EFFECTIVE_TIMES * typical:
            sentences.append(
                f"CSE rests on few points: its effective size is {size:.1f} in the median window."
            )
        return sentences


def check_breakdowns(names: Iterable[str]) -> None:
    """Refuse a name that is no breakdown."""
    for name in names:
        if name not in BREAKDOWNS:
            raise unknown_name("breakdown", name, BREAKDOWNS)
