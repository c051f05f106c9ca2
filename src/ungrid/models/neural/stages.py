"""One network at several stages of its training, asked about the same windows."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from ungrid.kernels import Floats
from ungrid.models.neural.model import NeuralModel
from ungrid.models.neural.trainer import forward
from ungrid.tasks.batch import Batch


@torch.no_grad()
def predict_stages(stages: Sequence[NeuralModel], batch: Batch) -> Floats:
    """Each stage's `predict(batch)` as a row. Stages with the same scales share one packing."""
    answers = []
    for packer, group in groupby(stages, lambda stage: stage._fitted.packer):
        networks = [stage.network for stage in group]
        scaled = np.full((len(networks), len(batch.query_time)), np.nan)
        for packed, rows in packer.pack(batch, *stages[0]._limits):
            forecasts = [forward(network, packed) for network in networks]
            scaled[:, rows] = torch.stack(forecasts).cpu().numpy()
        mean, divisor = packer.query_scales(batch)
        answers.append(scaled * divisor + mean)
    return np.concatenate(answers)
