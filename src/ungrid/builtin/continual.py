"""The default model of the continual-learning study."""

from ungrid.hookspecs import Entry, hookimpl


@hookimpl
def ungrid_models() -> list[Entry]:
    summary = "A small network on each channel's latest values and older means"
    return [Entry("recency-mlp", "ungrid.models.neural.recency:RecencyMlp.new", summary, "torch")]
