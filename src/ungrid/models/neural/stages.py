"""One network at several stages of its training, asked about the same windows."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from ungrid.kernels import Floats
from ungrid.models.neural.model import NeuralModel
from ungrid.models.neural.recency import RecencyMlp
from ungrid.models.neural.trainer import forward
from ungrid.ragged import take_segments
from ungrid.tasks.batch import Batch
from ungrid.tasks.windows import Windows


def predict_stages(stages: Sequence[NeuralModel], windows: Windows) -> Floats:
    """A row of predictions for each stage. Each window is gathered once for all of them."""
    if isinstance(stages[0], RecencyMlp):
        windows = stages[0].as_seen(windows)
    forecasts = np.empty((len(stages), windows.target_offsets[-1]))
    for chosen in windows.batches():
        batch, (_, rows) = (
            windows.locate(chosen).batch(),
            take_segments(windows.target_offsets, chosen),
        )
        alike = groupby(stages, lambda stage: stage._fitted.packer)
        forecasts[:, rows] = np.concatenate([_predict(list(group), batch) for _, group in alike])
    return forecasts


@torch.no_grad()
def _predict(stages: Sequence[NeuralModel], batch: Batch) -> Floats:
    """Stages with the same scales share one packing."""
    packer = stages[0]._fitted.packer
    scaled = np.full((len(stages), len(batch.query_time)), np.nan)
    for packed, rows in packer.pack(batch, *stages[0]._limits):
        forecasts = [forward(stage.network, packed) for stage in stages]
        scaled[:, rows] = torch.stack(forecasts).cpu().numpy()
    mean, divisor = packer.query_scales(batch)
    return scaled * divisor + mean
