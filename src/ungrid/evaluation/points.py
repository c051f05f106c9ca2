"""Asking a model for quantiles must not change its point forecasts.

Otherwise a score would depend on which other metrics were asked for, or on whether the result was
stored. Many models can forecast from a context that is too short to give them a spread.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from ungrid.models.protocol import Model, checked_prediction
from ungrid.tasks.batch import Batch, Prediction


class PointsKept:
    """A model whose point forecast stands for every quantile wherever its quantiles fail.

    Attributes:
        without_quantiles: At how many targets that has happened.
    """

    def __init__(self, model: Model) -> None:
        self._model, self.without_quantiles = model, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, batch: Batch) -> Prediction:
        # A model may write to its batch, and this one may be needed again.
        answer = checked_prediction(self._model, deepcopy(batch) if batch.levels else batch)
        if answer.quantiles is None:
            return answer
        point = answer.point.copy()
        lost = ~np.isfinite(point) & batch.per_query(batch.context_sizes > 0)
        if lost.any():
            windows = np.unique(batch.per_query(batch.window)[lost])
            again, rows = batch.select(np.flatnonzero(np.isin(batch.window, windows)))
            plain = checked_prediction(self._model, replace(again, levels=())).point
            point[lost] = plain[lost[rows]]
        lacking = np.isfinite(point) & ~np.isfinite(answer.quantiles).all(axis=1)
        self.without_quantiles += int(lacking.sum())
        quantiles = np.where(lacking[:, None], point[:, None], answer.quantiles)
        return Prediction(point, quantiles, answer.levels)
