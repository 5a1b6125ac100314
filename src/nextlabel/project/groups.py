"""Related rows, such as a thread's or a customer's, which stay on one side of the reserve."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import as_list, in_order
from nextlabel.data.labels import is_blank
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.features.fields import FieldFinder
from nextlabel.features.frames import has_columns, whole_column
from nextlabel.io.cells import as_text, column_of
from nextlabel.notes import counted, note
from nextlabel.project.ledger import Ledger


def cells_by_row(corpus: Corpus, given: Any, what: str, order: Any = None) -> pl.Series:
    """A column of the pool by its name, or else a value for each row, perhaps in another `order`."""
    if isinstance(given, str):
        if not has_columns(corpus.rows):
            raise NextlabelError(f"The pool has no columns, so {what} takes a value for each row.")
        return whole_column(corpus.rows, FieldFinder(corpus.rows).find(given))
    ids = as_list(corpus.ids.at(range(len(corpus)) if order is None else order))
    cells = in_order(given, ids, pool_has_index=corpus.ids.are_given)
    if len(cells) != len(corpus):
        raise NextlabelError(
            f"{what} has {counted(len(cells), 'value')}, but there are {counted(len(corpus), 'row')}."
        )
    column = column_of(what, [None if is_blank(cell) else cell for cell in cells])
    return column if order is None else column.gather(order.argsort())


def grouping(corpus: Corpus, group: Any) -> pl.Series | None:
    """Each row's group, if there are groups. A column that names them is not learnt from."""
    if group is None:
        return None
    cells = cells_by_row(corpus, group, "group")
    if isinstance(group, str):
        corpus.roles = replace(corpus.roles, group=cells.name)
    return cells


def first_rows(cells: pl.Series) -> np.ndarray:
    """For each row, the first that has the same cell. A blank is a group of its own.

    >>> first_rows(pl.Series(["a", "", " A", None, "b", "7", "7.0"])).tolist()
    [0, 1, 0, 3, 4, 5, 5]
    """
    # Joining two groups that differ only in spelling is safe; parting one is a leak.
    names = as_text(cells).str.strip_chars().str.to_lowercase().str.replace(r"^(\d+)\.0+$", "$1")
    frame = pl.DataFrame({"name": names.fill_null("")}).with_row_index("row")
    first = pl.when(pl.col("name") != "").then(pl.col("row").min().over("name")).otherwise("row")
    return frame.select(first).to_series().to_numpy().astype(np.int64)


def record_groups(ledger: Ledger, cells: pl.Series) -> None:
    """Give the newest rows their groups. A row never leaves its group, whatever its cell becomes."""
    with ledger.writing() as state:
        known = len(state.groups)
        firsts = first_rows(cells)
        firsts[:known] = state.groups
        ledger.add_groups(firsts[firsts[known:]])
        sizes = np.bincount(state.groups)
    if warning := state.task.group_warning(sizes[sizes > 0]):
        note(warning)
