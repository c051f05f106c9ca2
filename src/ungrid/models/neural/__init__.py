"""Neural models for irregular data, and the trainer that they share. They need `ungrid[torch]`."""

from typing import TYPE_CHECKING

from ungrid.lazy import lazy_exports

if TYPE_CHECKING:
    from ungrid.models.neural.groups import Groups
    from ungrid.models.neural.layers import QueryDecoder, TimeEmbedding
    from ungrid.models.neural.model import NeuralModel
    from ungrid.models.neural.packed import Example, Packed, Shape
    from ungrid.models.neural.trainer import History, Strategy

__all__ = [
    "Example",
    "Groups",
    "History",
    "NeuralModel",
    "Packed",
    "QueryDecoder",
    "Shape",
    "Strategy",
    "TimeEmbedding",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Example": "packed",
        "Groups": "groups",
        "History": "trainer",
        "NeuralModel": "model",
        "Packed": "packed",
        "QueryDecoder": "layers",
        "Shape": "packed",
        "Strategy": "trainer",
        "TimeEmbedding": "layers",
    },
    extra="torch",
)
