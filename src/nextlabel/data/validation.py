"""Find infinite and missing numbers."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nextlabel.data.containers import Matrix, Rows, as_matrix, form_of, is_frame, is_numeric
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError, quoted


def _infinity_error(row: Any, column: Any) -> NextlabelError:
    return NextlabelError(
        f"Row {quoted(row)}, column {quoted(column)} is infinite or too large. "
        "Give it a number or leave it empty."
    )


def refuse_infinity(values: np.ndarray, column: str, id_of: Callable[[int], Any] = int) -> None:
    """Check the numbers that were read from one raw column."""
    if len(rows := np.nonzero(abs(values) > np.finfo(float).max ** 0.5 / 2)[0]):
        raise _infinity_error(id_of(int(rows[0])), column)


def _numeric_columns(frame: Rows, unread: Collection[str]) -> Rows:
    numeric = nw.from_native(frame, eager_only=True).select(nw.selectors.numeric())
    return numeric.drop([name for name in numeric.columns if name in unread]).to_native()


def check_finite(rows: Rows, ids: Any = None, unread: Collection[str] = ()) -> bool:
    """Refuse infinity by row and column, and return whether any number is missing."""
    pool, form, names = Pool(rows), form_of(rows), None
    if is_frame(form):
        pool = pool.through(partial(_numeric_columns, unread=unread))
        names = list((form := _numeric_columns(form, unread)).columns)
    if names == [] or not is_numeric(form):
        return False

    def check(block: Matrix, where: slice) -> bool:
        most = np.finfo(block.dtype).max ** 0.5 / 2  # beyond it, squared distances overflow
        with np.errstate(all="ignore"):
            if (abs(block @ np.ones(block.shape[1], block.dtype)) < most).all():
                return False
        found = np.nonzero(abs(block) > most)
        if len(found[0]):
            row, column = where.start + int(found[0][0]), int(found[1][0])
            raise _infinity_error(
                row if ids is None else ids[row], column if names is None else names[column]
            )
        return True

    return any(pool.through(as_matrix).each_block(check))
