"""From a table, long or wide, to an observation set."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ungrid.errors import UngridError, counted, listed
from ungrid.io import roles
from ungrid.io.numbers import NumberReader
from ungrid.io.options import ReadOptions, several
from ungrid.io.table import Table
from ungrid.io.times import read_times
from ungrid.kernels import Floats
from ungrid.observations.labels import Labels
from ungrid.observations.set import ObservationSet


def observations_of(table: Table, options: ReadOptions) -> ObservationSet:
    """The observations in a table."""
    if len(table) == 0:
        raise UngridError("The table has no rows.")
    chosen = {
        r: roles.given(table, getattr(options, r))
        for r in ("time", "channel", "sample", "value", "ignore")
    }

    def free() -> list[str]:
        return [name for name in table.columns if not any(name in c for c in chosen.values())]

    for role, find in {
        "time": roles.find_time,
        "channel": roles.find_channel,
        "sample": roles.find_sample,
    }.items():
        chosen[role] = chosen[role] or find(table, free())
    roles.drop_empty_rows(table, chosen["time"][0])
    sample = roles.read_labels(table, chosen["sample"], "sample")
    if sample is None and table.files is not None:
        sample = Labels.of(table.files, "sample")
    channel = roles.read_labels(table, chosen["channel"], "channel")
    times = read_times(table, chosen["time"], options, [x for x in (sample, channel) if x])
    numbers = NumberReader(table, options)
    read = {n: numbers.values(n, required=bool(chosen["value"])) for n in chosen["value"] or free()}
    values = {n: v for n, v in read.items() if v is not None}
    k, n = len(values), len(table)
    channel = channel or Labels(np.repeat(np.arange(k), n), pd.Index(list(values))).renamed(
        list(values)
    )
    rows = np.tile(np.arange(n), k)
    data = ObservationSet.from_columns(
        times[rows],
        np.concatenate(list(values.values())),
        sample and Labels(sample.codes[rows], sample.names),
        channel,
        static=several(options.static),
    )
    return replace(data, notes=tuple(table.notes))
