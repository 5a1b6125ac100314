"""A file with two items in each row, as its distinct items and the pairs among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, listed
from nextlabel.features.plan import ColumnRoles
from nextlabel.io.cells import as_text, find_column, match_column
from nextlabel.io.table import Table
from nextlabel.learner.importing.label_columns import labels_in
from nextlabel.notes import counted, note
from nextlabel.tasks.preference.answers import by_columns

ITEM = "item"


@dataclass(frozen=True)
class PairTable:
    table: Table
    wishes: ColumnRoles
    pairs: np.ndarray
    """`(pairs, 2)` of rows of `table`."""
    lines: Sequence[int]
    labels: list[Any] | None


def melt(table: Table, columns: Sequence[str], wishes: ColumnRoles) -> PairTable:
    """Two cells are one item if they have the same text and the same group."""
    frame = table.frame[:]
    sides = ColumnRoles(use=list(columns)).resolved(frame.columns).use
    if len(set(sides)) != 2 or len(sides) != 2:
        raise NextlabelError("--pair takes the two columns that hold the items, such as a,b.")
    if wishes.id or wishes.use or wishes.ignore or wishes.show:
        raise NextlabelError(
            "--pair takes no --id, --use, --ignore or --show: an item is one cell."
        )
    group = wishes.group or match_column("prompt", set(frame.columns) - set(sides))
    if others := [name for name in frame.columns if name not in (*sides, group, wishes.label)]:
        note(f"Passing over {listed(others)}. To show a prompt or topic, name it with --group.")
    context = [frame[find_column(group, frame.columns)]] if group else []
    name = ITEM if group != ITEM else f"{ITEM} (2)"
    cells = [
        frame[side] if frame[side].dtype == pl.Binary else as_text(frame[side]) for side in sides
    ]
    both = pl.concat([pl.DataFrame([*context, side.alias(name)]) for side in cells])
    firsts = both.with_row_index("nl_row").select(pl.col("nl_row").min().over(both.columns))
    kept, codes = np.unique(firsts.to_series().to_numpy(), return_inverse=True)
    pairs = codes.reshape(2, -1).T
    usable = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    if not len(usable):
        raise NextlabelError("No row has two different items.")
    if len(usable) < len(pairs):
        note(
            f"Passing over {counted(len(pairs) - len(usable), 'row')} whose two items are the same."
        )
    labels = None
    if wishes.label:
        labels = [by_columns(label, sides) for label in labels_in(frame[usable], wishes.label, ())]
    lines = np.asarray(table.lines)
    items = Table(both[kept], lines[kept % len(frame)].tolist(), table.remarks)
    return PairTable(
        items, ColumnRoles(group=group, use=[name]), pairs[usable], lines[usable].tolist(), labels
    )
