"""The path that every foundation model takes: grid, standardise, batch, forecast, read off."""

import os
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from ungrid.errors import UngridError
from ungrid.kernels import Floats, Ints
from ungrid.models.foundation.batching import right_aligned, sorted_batches, standardise
from ungrid.models.foundation.weights import (
    Checkpoint,
    choose_device,
    find_checkpoint,
    load_network,
)
from ungrid.models.gridded import Gridded, GridOptions, predict_on_grid
from ungrid.models.protocol import Model, Training
from ungrid.observations.durations import Duration
from ungrid.ragged import rows_of
from ungrid.tasks.batch import Batch, Prediction

Step = Duration | Mapping[str, Duration] | None
Weights = str | os.PathLike[str] | None

MAX_WINDOW_CELLS = 2_000_000
_BATCH_CELLS = {"cpu": 2**15, "accelerator": 2**19}

# Models share their networks, and sampling borrows torch's one generator.
EXCLUSIVE = threading.RLock()


class Limits(NamedTuple):
    """What a network can take, in cells.

    Attributes:
        context: The longest context.
        block: It forecasts this many steps at a time, so fewer cost as much.
        ahead: The most steps. An automatic grid is made coarse enough; a user's is refused.
    """

    context: int
    block: int
    ahead: int


class Contexts(NamedTuple):
    """One batch for a network.

    Attributes:
        cells: Standardised contexts in float32, a row each, NaN where empty and before their start.
        window: Each row's group. A network may mix only the rows of one group.
        steps: How many steps to forecast: a whole number of blocks.
        levels: The quantile levels to forecast.
    """

    cells: torch.Tensor
    window: Ints
    steps: int
    levels: tuple[float, ...]


class FoundationModel(Model):
    """A pretrained forecaster of regular series. It needs no `fit`, and holds no weights itself.

    Args:
        weights: A name on the Hugging Face Hub, or a local folder.
        revision: A branch, tag or commit of the Hub's repository.
        device: Such as "cpu" or "cuda:1". By default CUDA, if there is one.
        step: The grid's step, or one for each named channel. By default each series' own pace.
        max_context: Show the network at most this many of the latest cells.

    Attributes:
        sees_horizon: Whether the network's answer depends on how far it is asked to go. It is then
            always asked for the whole horizon, so that no query changes the answer to another.
    """

    default_weights: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("forecast", "causal-imputation")
    independent_windows = True
    sees_horizon = False
    seed = 0

    def __init__(
        self,
        weights: Weights = None,
        revision: str | None = None,
        device: str | None = None,
        step: Step = None,
        max_context: int | None = None,
    ) -> None:
        if not isinstance(weights, str | os.PathLike | None) or weights == "":
            raise UngridError(f"The weights must be a Hub name or a folder, not {weights!r}.")
        if max_context is not None:
            check_count("max_context", max_context)
        self.weights = self.default_weights if weights is None else os.fspath(weights)
        self.revision = None if revision is None else str(revision)
        self.device = device
        self.grid = GridOptions(step=step, max_context=max_context)

    @staticmethod
    def build(checkpoint: Checkpoint) -> Any:
        """The torch module that a checkpoint holds."""
        raise NotImplementedError

    def limits(self, network: Any) -> Limits:
        """What the network can take."""
        raise NotImplementedError

    def forecast(self, network: Any, contexts: Contexts) -> Floats:
        """Quantiles of shape (rows, at least `steps`, levels), on the scale of the cells."""
        raise NotImplementedError

    def copies(self, network: Any, steps: Ints) -> Ints | int:
        """How many copies of a context the network holds at once to forecast so many steps."""
        return 1

    def network(self) -> Any:
        """The loaded network. It is read once a process, whichever models use it."""
        with EXCLUSIVE:
            checkpoint = find_checkpoint(self.weights, self.revision)
            return load_network(self.build, checkpoint, choose_device(self.device))

    def fit(self, training: Training) -> None:
        """Load the weights and take the seed. Nothing is learnt."""
        self.seed = training.seed
        self.network()

    def predict(self, batch: Batch) -> Prediction:
        network = self.network()
        options = self.grid_options(self.limits(network))
        with EXCLUSIVE, torch.no_grad():
            return predict_on_grid(batch, options, lambda part: self._on_grid(network, part))

    def describe(self) -> dict[str, Any]:
        step = self.grid.step
        return {
            "weights": self.weights,
            "revision": find_checkpoint(self.weights, self.revision).revision,
            "device": choose_device(self.device),
            "step": "each series' own pace" if step is None else str(step),
            "max_context": self.grid_options(self.limits(self.network())).max_context,
        }

    def grid_options(self, limits: Limits) -> GridOptions:
        """The user's grid, within the network's limits."""
        context = min(self.grid.max_context or limits.context, limits.context)
        return replace(self.grid, max_context=int(context), max_ahead=limits.ahead)

    def check_steps(self, steps: Ints, limits: Limits) -> None:
        """Refuse a user's grid that is too fine for the horizon."""
        if (most := steps.max(initial=0)) > limits.ahead:
            raise UngridError(
                f"The horizon ends {most:,} steps after a last observation, and {self.weights} "
                f"forecasts at most {limits.ahead:,}. Choose a longer step, or let ungrid pick it."
            )

    @contextmanager
    def seeded(self, cells: torch.Tensor) -> Iterator[None]:
        """Draw random numbers that depend on the seed and on one context's shape alone."""
        shape = (cells[~cells.isnan()] * 16).round().int().cpu().numpy()
        seed = zlib.crc32(shape.tobytes(), self.seed % 2**32)
        with seeded(seed, cells.device):
            yield

    def _on_grid(self, network: Any, gridded: Gridded) -> Prediction:
        batch, grid, limits = gridded.batch, gridded.grid, self.limits(network)
        steps = gridded.ahead
        if self.sees_horizon:
            steps = np.maximum(steps, gridded.steps_to_horizon)
        self.check_steps(steps, limits)
        steps = -(-steps // limits.block) * limits.block
        cells = standardise(grid.offsets, gridded.values)

        # An item is what must stay in one batch: a window on a shared grid, or else a series.
        group = batch.window if self.grid.shared else np.arange(len(steps))
        first = np.flatnonzero(np.diff(group, prepend=-1))
        size = np.diff(first, append=len(group))
        varies = np.logical_or.reduceat(cells.scale > 0, first)  # A constant forecasts itself.
        first, size = first[varies], size[varies]
        rows, width = size * self.copies(network, steps[first]), grid.cells[first] + steps[first]
        _check_window((size * width).max(initial=0))

        levels, device = (0.5, *batch.levels), choose_device(self.device)
        forecast = np.zeros((gridded.ahead_offsets[-1], len(levels)))
        for items in sorted_batches(steps[first], rows, width, batch_cells(device)):
            series = rows_of(first[items], size[items])
            matrix = torch.from_numpy(right_aligned(grid.offsets, cells.values, series))
            contexts = Contexts(
                matrix.to(device, torch.float32), group[series], int(steps[series[0]]), levels
            )
            answer, ahead = self.forecast(network, contexts), gridded.ahead[series]
            needed = np.arange(answer.shape[1]) < ahead[:, None]
            forecast[rows_of(gridded.ahead_offsets[series], ahead)] = answer[needed]
        forecast = cells.restore(gridded.ahead_offsets, forecast)
        return Prediction(forecast[:, 0], forecast[:, 1:] if batch.levels else None, batch.levels)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random numbers as they were."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.manual_seed(seed)
        yield


def batch_cells(device: str) -> int:
    """How many cells a batch may hold. A processor's caches favour small ones."""
    return _BATCH_CELLS["cpu" if device == "cpu" else "accelerator"]


def by_step(quantiles: torch.Tensor) -> Floats:
    """A network's (rows, levels, steps) as the (rows, steps, levels) that `forecast` returns."""
    return quantiles.transpose(1, 2).cpu().double().numpy()


def check_count(name: str, count: Any, choices: Sequence[int] | None = None) -> None:
    """Refuse a setting that is not a positive whole number, or not among `choices`."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise UngridError(f"{name} must be a whole number of at least 1, not {count!r}.")
    if choices is not None and count not in choices:
        raise UngridError(f"{name} must be one of {', '.join(map(str, choices))}, not {count}.")


def _check_window(cells: int) -> None:
    if cells > MAX_WINDOW_CELLS:
        raise UngridError(
            f"A window's shared grid has {cells:,} cells, and the limit is {MAX_WINDOW_CELLS:,}. "
            "Lower max_context, or forecast each channel alone."
        )
