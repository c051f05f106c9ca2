"""The neural models for irregular data."""

from ungrid.hookspecs import Entry, hookimpl
from ungrid.models.neural.networks import SUMMARIES, home


@hookimpl
def ungrid_models() -> list[Entry]:
    return [Entry(name, home(name), summary, "torch") for name, summary in SUMMARIES.items()]
