"""mTAN: "Multi-Time Attention Networks for Irregularly Sampled Time Series", ICLR 2021.

Evenly spaced reference times attend to each channel's observations through learnt time embeddings.
A bidirectional GRU turns the result into latent states, a second one decodes them, and each query
attends to its outputs.

Departures: the paper trains a variational autoencoder. On squared error alone the best variance of
the latent states is zero, so the encoder gives only their means, and nothing is sampled. The
observation noise then has no part either.
"""

from functools import partial

import torch
from torch import Tensor, nn

from ungrid.models.neural.layers import TimeEmbedding, mlp
from ungrid.models.neural.model import NeuralModel
from ungrid.models.neural.packed import Packed, Shape
from ungrid.models.neural.settings import head_size

_MLP_WIDTH = 50


class Mtan(nn.Module):
    def __init__(
        self,
        shape: Shape,
        hidden: int = 128,
        latent: int = 32,
        heads: int = 1,
        references: int = 128,
        time_size: int = 128,
    ) -> None:
        super().__init__()
        self.least_rows = 2 * references
        self.encoder_attention = TimeScores(time_size, heads, references)
        self.mix = nn.Linear(2 * shape.channels * heads, hidden)
        self.encoder = nn.GRU(hidden, hidden, bidirectional=True)
        self.to_latent = mlp(2 * hidden, _MLP_WIDTH, latent)
        self.decoder = nn.GRU(latent, hidden, bidirectional=True)
        self.decoder_attention = TimeScores(time_size, heads, references)
        self.output = nn.Sequential(
            nn.Linear(2 * hidden * heads, 2 * hidden), mlp(2 * hidden, _MLP_WIDTH, shape.channels)
        )

    def forward(self, packed: Packed) -> Tensor:
        context, seen, asked = packed.context, packed.context.timeline, packed.queries.timeline
        scores = seen.points.spread(self.encoder_attention(seen.time))
        values = context.series.pool(scores, packed.value[:, None, None])
        # The paper also attends to each channel's mask, which gives 1 if it is ever observed.
        present = (context.series.sizes > 0)[:, None, None].expand_as(values)
        at_references = torch.cat([values, present], dim=1).reshape(
            len(packed), -1, values.shape[2]
        )

        latents = self.to_latent(self.encoder(self.mix(at_references.permute(2, 0, 1)))[0])
        decoded = self.decoder(latents)[0].transpose(0, 1)

        weights = asked.windows.pad(self.decoder_attention(asked.time).softmax(2))
        attended = (weights.flatten(1, 2) @ decoded).view(*weights.shape[:2], -1)
        return packed.queries.pick(self.output(asked.windows.unpad(attended)))


class TimeScores(nn.Module):
    """Scaled dot products between embedded times and the references: (times, heads, references)."""

    def __init__(self, size: int, heads: int, references: int) -> None:
        super().__init__()
        self.heads = (heads, head_size(size, heads))
        self.references = nn.Buffer(torch.linspace(0, 1, references), persistent=False)
        self.embed = TimeEmbedding(size)
        self.of_time, self.of_reference = nn.Linear(size, size), nn.Linear(size, size)

    def forward(self, time: Tensor) -> Tensor:
        times = self.of_time(self.embed(time)).unflatten(1, self.heads)
        references = self.of_reference(self.embed(self.references)).unflatten(1, self.heads)
        return torch.einsum("thd,rhd->thr", times, references / self.heads[1] ** 0.5)


model = partial(NeuralModel, Mtan, weight_decay=1e-4)
