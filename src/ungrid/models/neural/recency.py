"""`recency-mlp`: a small network whose cost does not grow with the lookback.

Each series' context is first condensed to a few rows: its latest observations as they are, and
older ones as the means of ever longer runs. A forecast is a linear function of the channel's own
rows, plus a two-layer network on the rows and ages of all channels and on the query's time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ungrid.kernels import Ints
from ungrid.models.neural.model import NeuralModel
from ungrid.models.neural.packed import Packed, Shape
from ungrid.models.neural.packer import Packer
from ungrid.models.neural.settings import divide_settings
from ungrid.models.protocol import Training
from ungrid.ragged import offsets_of
from ungrid.tasks.batch import Batch
from ungrid.tasks.kinds import CAUSAL_TASKS

# Where each run but the oldest starts, and the last ends, counted back from the series' end.
_RUN_EDGES = np.array([64, 16, 8, 4, 3, 2, 1, 0])
_RUNS = len(_RUN_EDGES)
_TRAINER = {"batch_size": 64, "learning_rate": 2e-3, "patience": 10}


def condense(batch: Batch) -> Batch:
    """The batch with each run of a series' context replaced by its mean time and value."""
    first, stop = batch.context_offsets[:-1, None], batch.context_offsets[1:, None]
    edges = np.hstack([first, np.maximum(stop - _RUN_EDGES, first)])
    sizes = np.diff(edges)
    filled = sizes > 0
    starts, sizes = edges[:, :-1][filled], sizes[filled]
    return replace(
        batch,
        context_offsets=offsets_of(filled.sum(axis=1)),
        context_time=np.add.reduceat(batch.context_time, starts) / sizes,
        context_value=np.add.reduceat(batch.context_value, starts) / sizes,
    )


class _CondensingPacker(Packer):
    def pack(self, batch: Batch, *limits: Any) -> Iterator[tuple[Packed, Ints]]:  # type: ignore[override]
        return super().pack(condense(batch), *limits)


class _Network(nn.Module):
    tasks = CAUSAL_TASKS

    def __init__(self, shape: Shape, hidden: int = 32) -> None:
        super().__init__()
        self.context_end, self.least_rows = shape.context_end, shape.channels * _RUNS
        self.linear = nn.Parameter(torch.full((_RUNS,), 1 / _RUNS))
        self.everything = nn.Linear(2 * _RUNS * shape.channels, hidden)
        self.own = nn.Linear(2 * _RUNS + 1, hidden, bias=False)
        self.channel = nn.Parameter(torch.zeros(shape.channels, hidden))
        self.out = nn.Sequential(
            nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1)
        )

    def forward(self, packed: Packed) -> Tensor:
        values, own, everything = _inputs(packed, self.context_end)
        queries = packed.queries
        state = self.own(own) + queries.windows.spread(self.everything(everything))
        return values @ self.linear + self.out(state + queries.channels.spread(self.channel))[:, 0]


class RecencyMlp(NeuralModel):
    """The model. Make it with `new`, or by its name."""

    @classmethod
    def new(cls, **settings: Any) -> RecencyMlp:
        """An untrained model. The settings are `hidden` and those of `TrainerSettings`."""
        divide_settings(_Network, settings, published=True)  # Checks `hidden`.
        model = cls(_Network, **_TRAINER | settings)
        model.name = "recency-mlp"
        return model

    def start(self, training: Training) -> None:
        super().start(training)
        self._condense()

    @classmethod
    def load(
        cls, folder: str | Path, build: Callable[..., nn.Module] | None = None, device: str = "cpu"
    ) -> NeuralModel:
        model = cast(RecencyMlp, super().load(folder, _Network, device))
        model.name = "recency-mlp"
        model._condense()
        return model

    def _condense(self) -> None:
        self._state = replace(self._fitted, packer=_CondensingPacker(**asdict(self._fitted.packer)))


@lru_cache(maxsize=1)  # No weight plays a part, so networks that answer the same batch share this.
def _inputs(packed: Packed, context_end: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each query's own values and features, and each window's features. The latest run is first."""
    context, queries = packed.context, packed.queries
    series = context.series
    last_row = series.spread(series.sizes.cumsum(0)) - 1
    cell = series.index * _RUNS + last_row - torch.arange(len(context), device=last_row.device)

    def by_run(rows: Tensor) -> Tensor:
        return rows.new_zeros(series.count * _RUNS).index_copy_(0, cell, rows).view(-1, _RUNS)

    # From 1 at the cutoff to a half at the start of the lookback, and 0 where there is no run.
    freshness = 1 - (1 - context.time / context_end).clamp(min=0).sqrt() / 2
    # A spike of a thousand deviations in one channel should not swamp the others.
    squashed = packed.value.sign() * packed.value.abs().log1p()
    features = torch.cat([by_run(squashed), by_run(freshness)], dim=1)
    lead = (queries.time - context_end) / (1 - context_end or 1)
    own = torch.cat([queries.series.spread(features), lead[:, None]], dim=1)
    return queries.series.spread(by_run(packed.value)), own, features.view(len(packed), -1)
