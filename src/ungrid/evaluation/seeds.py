"""A leaderboard of models that ran with several seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ungrid.evaluation.leaderboard import Leaderboard
from ungrid.kernels import Floats
from ungrid.tasks.batch import Prediction


@dataclass(frozen=True, eq=False)
class SeedLeaderboard(Leaderboard):
    """Every score is the mean of the seeds' scores, and never the score of their mean forecast.

    Intervals are those of that mean, over the test windows. `spread` is what the seeds add.

    Attributes:
        repeats: Each model's predictions, one for each seed.
    """

    repeats: Mapping[str, Sequence[Prediction]] = field(default_factory=dict)

    @cached_property
    def scores(self) -> pd.DataFrame:
        means = self._by_model(lambda board: board.scores.mean(skipna=False)).T
        first = next(iter(self.metrics.values())).badness(means.iloc[:, 0].to_numpy())
        return means.iloc[np.argsort(first, kind="stable")].rename_axis("model")

    @cached_property
    def spread(self) -> pd.DataFrame:
        """The standard deviation of each score over seeds."""
        deviations = self._by_model(lambda board: board.scores.std(skipna=False)).T
        return deviations.reindex(self.scores.index)

    def by_channel(self, metric: str | None = None) -> pd.DataFrame:
        return self._mean_of(lambda board: board.by_channel(metric))

    def by_sample(self, metric: str | None = None, *, channels: bool = False) -> pd.DataFrame:
        return self._mean_of(lambda board: board.by_sample(metric, channels=channels))

    def by_lead(self, metric: str | None = None, bins: int = 6) -> pd.DataFrame:
        return self._mean_of(lambda board: board.by_lead(metric, bins))

    def _moves(self, name: str) -> Floats:
        boards = [self._boards[model] for model in self.scores.index]
        return np.column_stack([board._moves(name).mean(axis=1) for board in boards])

    @cached_property
    def _boards(self) -> dict[str, Leaderboard]:
        """For each model, a leaderboard of its seeds."""
        return {
            model: Leaderboard(
                self.targets,
                {str(turn): one for turn, one in enumerate(predictions)},
                self.metrics,
                self.aggregation,
            )
            for model, predictions in self.repeats.items()
        }

    def _by_model(self, column: Callable[[Leaderboard], pd.Series]) -> pd.DataFrame:
        return pd.DataFrame({model: column(board) for model, board in self._boards.items()})

    def _mean_of(self, table: Callable[[Leaderboard], pd.DataFrame]) -> pd.DataFrame:
        means = self._by_model(lambda board: table(board).mean(axis=1, skipna=False))
        return means.reindex(columns=self.scores.index)
