"""Recognise identical rows."""

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nextlabel.data.containers import Rows, is_frame, is_series, is_sparse

MOST_DISTINCT = 0.85


def fingerprints(rows: Rows) -> list[Hashable]:
    """A value per row, equal where rows are. Texts that differ only in spacing are equal."""
    if is_sparse(rows):
        rows = rows.sorted_indices()
        rows.eliminate_zeros()
        spans = zip(rows.indptr[:-1], rows.indptr[1:], strict=True)
        return [(rows.indices[a:b].tobytes(), rows.data[a:b].tobytes()) for a, b in spans]
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        return [row.tobytes() for row in rows + 0]  # adding 0 turns -0.0 into 0.0
    if is_frame(rows):
        return [tuple(map(_cell, row)) for row in nw.from_native(rows, eager_only=True).iter_rows()]
    if is_series(rows):
        rows = nw.from_native(rows, series_only=True).to_list()
    return [_cell(row) for row in rows]


def distinct_rows(frame: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a Polars frame: the first of each kind of row, and each row's place among those.

    None if too few repeat for that to save work.

    >>> import polars as pl
    >>> distinct_rows(pl.DataFrame({"a": [5, 4, 5, 5], "b": ["x", "x", "x", None]}))
    (array([0, 1, 3]), array([0, 1, 0, 2]))
    """
    if any(kind.is_object() for kind in frame.dtypes):
        return None
    if (hashes := frame.hash_rows()).n_unique() > MOST_DISTINCT * len(frame):
        return None
    _, firsts, kinds = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    if not frame[own := firsts[kinds]].equals(frame):  # two kinds have one hash
        return None
    return (firsts := np.sort(firsts)), firsts.searchsorted(own)


def _cell(cell: object) -> Hashable:
    if isinstance(cell, str):
        return " ".join(cell.split())
    return "" if cell is None else repr(cell.tolist() if isinstance(cell, np.ndarray) else cell)
