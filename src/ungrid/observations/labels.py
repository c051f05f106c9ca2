"""Names of samples and channels, as integer codes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ungrid.errors import UngridError
from ungrid.kernels import Ints


class Labels(NamedTuple):
    """A column of names: row i is `names[codes[i]]`. The names are distinct and sorted."""

    codes: Ints
    names: pd.Index

    @classmethod
    def of(cls, column: Any, role: str) -> "Labels":
        """Encode a column. `role` says in errors what its names are of."""
        if not isinstance(column, pd.Series | pd.Index):
            column = pd.Series(column, copy=False)
        codes, found = pd.factorize(column)
        if codes.min(initial=0) < 0:
            raise UngridError(
                f"{(codes < 0).sum():,} of {len(codes):,} rows name no {role}. "
                "Fill in the names, or remove those rows."
            )
        names = pd.Index(found.to_numpy(), tupleize_cols=False)
        if names.is_monotonic_increasing:
            return cls(codes, names)
        order = (names.astype(str) if "mixed" in names.inferred_type else names).argsort()
        return cls(np.argsort(order)[codes], names[order])

    @classmethod
    def single(cls, name: object, rows: int) -> "Labels":
        """The same name on every row."""
        return cls(np.zeros(rows, np.int64), pd.Index([name], tupleize_cols=False))
