"""Lists in files, where a blank is no answer and an empty list is one."""

from collections.abc import Collection
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.data.labels import SKIP
from nextlabel.io.cells import as_text, cells_of
from nextlabel.notes import counted, note
from nextlabel.tasks.columns import NO_LABEL, NO_LABEL_OR_CLASS, Columns, without_blanks
from nextlabel.tasks.lists.task import NONE_APPLIES

PRODIGY_LABELS, VERDICT, BINARY = ("spans", "accept"), "answer", "_is_binary"
TURNED_DOWN = ("reject", "ignore")


class ListColumns(Columns):
    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        labels = lists_in(frame.get_column(name), classes)
        if name in PRODIGY_LABELS and VERDICT in frame.columns:
            labels = _accepted(labels, frame)
        return labels, []

    def answers(self, frame: pl.DataFrame, name: str) -> list[Any]:
        return lists_in(frame[name], self.task.classes.listed)

    def choices(self) -> tuple[list[str], bool]:
        return [NONE_APPLIES, SKIP], False


def lists_in(column: pl.Series, classes: Collection[Any]) -> list[Any]:
    """A column's cells. NA and the like are blanks, unless they are among the classes."""
    cells = cells_of(column)
    texts = [cell if isinstance(cell, str) else None for cell in cells]
    kept = without_blanks(texts, (NO_LABEL | NO_LABEL_OR_CLASS) - set(classes))
    return [text if isinstance(cell, str) else cell for cell, text in zip(cells, kept, strict=True)]


def _accepted(labels: list[Any], frame: Any) -> list[Any]:
    """Prodigy keeps what was on show in a row that was turned down, and may leave out an empty list.

    A yes to one suggestion, which it marks as binary, says nothing of the rest of the row.
    """
    verdicts = as_text(frame.get_column(VERDICT)).to_list()
    if not {*verdicts} <= {"accept", *TURNED_DOWN, None}:
        return labels
    are_binary = cells_of(frame.get_column(BINARY)) if BINARY in frame.columns else repeat(False)

    def is_kept(item: Any) -> bool:
        return not (isinstance(item, dict) and item.get(VERDICT) in TURNED_DOWN)

    kept, left_out = list[Any](), 0
    for label, verdict, is_binary in zip(labels, verdicts, are_binary, strict=False):
        if verdict in TURNED_DOWN or is_binary is True:
            label, left_out = None, left_out + 1
        elif isinstance(label, list) or (verdict and label is None):
            label = list(filter(is_kept, label or ()))
        kept.append(label)
    if left_out:
        note(
            f"Taking no label from {counted(left_out, 'row')} that Prodigy has as rejected, ignored "
            "or binary."
        )
    return kept
