"""Names of samples and channels, as integer codes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ungrid.errors import UngridError
from ungrid.kernels import Ints

_PROBE_ROWS = 4096


class Labels(NamedTuple):
    """A column of names: row i is `names[codes[i]]`. The names are distinct and sorted."""

    codes: Ints
    names: pd.Index

    @classmethod
    def of(cls, column: Any, role: str) -> "Labels":
        """Encode a NumPy, pandas or Arrow column. `role` says in errors what its names are of."""
        codes, found, lengths = _encode_runs(column)
        if codes.min(initial=0) < 0:
            absent = (codes < 0).sum() if lengths is None else lengths[codes < 0].sum()
            raise UngridError(
                f"{absent:,} of {len(column):,} rows name no {role}. "
                "Fill in the names, or remove those rows."
            )
        names = pd.Index(found, tupleize_cols=False)
        if not names.is_monotonic_increasing:
            order = (names.astype(str) if "mixed" in names.inferred_type else names).argsort()
            codes, names = np.argsort(order)[codes], names[order]
        return cls(codes if lengths is None else np.repeat(codes, lengths), names)

    @classmethod
    def single(cls, name: object, rows: int) -> "Labels":
        """The same name on every row."""
        return cls(np.zeros(rows, np.int64), pd.Index([name], tupleize_cols=False))

    def renamed(self, names: Any) -> "Labels":
        """These rows with `names[i]` for the i-th name. Names that become equal are merged."""
        new = Labels.of(names, "name")
        same = np.array_equal(new.codes, np.arange(len(names)))
        return Labels(self.codes if same else new.codes[self.codes], new.names)


def _encode_runs(column: Any) -> tuple[Ints, Any, Ints | None]:
    """A code for each run of equal names (-1 for none), the names, and the runs' lengths.

    Names mostly come in runs, and comparing neighbours is far cheaper than hashing every row.
    Where they do not, each row is a run and the lengths are None.
    """
    if not isinstance(column, pa.Array | pa.ChunkedArray | np.ndarray):
        column = pd.Series(column, copy=False)
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, used, lengths = _encode_runs(column.array.codes)
            codes = np.where(used[codes] < 0, -1, codes) if (used < 0).any() else codes
            return codes, column.array.categories.to_numpy()[used[used >= 0]], lengths
        if isinstance(column.array, pd.arrays.ArrowExtensionArray):
            column = pa.array(column.array)
        elif column.dtype.kind not in "Mm":
            column = column.to_numpy()
    lengths = None
    if len(column) > _PROBE_ROWS and _changes(column[:_PROBE_ROWS]).mean() < 0.5:
        starts = np.append(0, np.flatnonzero(_changes(column)) + 1)
        column, lengths = column.take(starts), np.diff(starts, append=len(column))
    if isinstance(column, pa.Array | pa.ChunkedArray):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        encoded = column.dictionary_encode()
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
        return codes, encoded.dictionary.to_pandas(), lengths
    codes, found = pd.factorize(column)
    return codes, found, lengths


def _changes(column: Any) -> Any:
    """Whether each row may differ from the one before it."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        import pyarrow.compute as pc

        differs = pc.not_equal(column[1:], column[:-1])
        return np.asarray(differs.fill_null(True) if differs.null_count else differs)
    values = np.asarray(column)
    if values.dtype == object:  # The same object is the same name, so addresses will do.
        values = np.frombuffer(np.ascontiguousarray(values).data, np.intp)
    return values[1:] != values[:-1]
