"""Lists in files, where a blank is no answer and an empty list is one."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.data.labels import SKIP
from nextlabel.io.cells import cells_of
from nextlabel.tasks.columns import NO_LABEL, NO_LABEL_OR_CLASS, Columns, without_blanks
from nextlabel.tasks.lists.task import NONE_APPLIES


class ListColumns(Columns):
    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        return lists_in(frame.get_column(name), classes), []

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
