"""Recognise identical rows."""

from collections.abc import Hashable

import narwhals.stable.v2 as nw
import numpy as np

from nextlabel.data.containers import Rows, is_frame, is_series, is_sparse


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


def _cell(cell: object) -> Hashable:
    if isinstance(cell, str):
        return " ".join(cell.split())
    return "" if cell is None else repr(cell.tolist() if isinstance(cell, np.ndarray) else cell)
