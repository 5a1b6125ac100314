"""A kind's labels as the cells of sheets, exports and files of known labels."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import SKIP, has_value
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.cells import as_text, cells_of, column_of
from nextlabel.io.layout import Shape
from nextlabel.notes import counted, note
from nextlabel.project import Ledger, LedgerTask
from nextlabel.project.frames import CONFIDENCE, LABEL

NO_LABEL = {"#N/A", "NULL", "NaN", "nan"}
NO_LABEL_OR_CLASS = {"NA", "N/A", "n/a"}
ONE_ITEM = r"""^\[\s*(?:"([^"\\]*)"|'([^'\\]*)'|(-?[\d.]+)|)\s*\]$"""
ITEMS = r"""^\[\s*(["'].*["']\s*,\s*["'].*["']|\{.*\})\s*\]$|^\{\s*["'].*\}$"""


class Columns:
    """These hold any answer as it is, and as JSON in a format that has only text."""

    certainty = CONFIDENCE
    """The column that says how sure the model is."""
    certainty_is_a_share = True
    shape: Shape | None = None
    """What other tools call such an answer, if they have it."""
    how_to_answer = ""
    """For whoever fills in a sheet, where that is not plain."""

    def __init__(self, task: LedgerTask) -> None:
        self.task = task

    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        """The labels that a file of rows has already, and any classes that it declares."""
        return cells_of(frame.get_column(name)), []

    def imported_from_several(
        self, frame: Any, names: Sequence[str], classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        """The same, where several columns hold the labels between them."""
        raise NextlabelError(
            f"--label takes one column here, and got {listed(names)}. For a 0/1 column for each "
            "class, give --task multilabel."
        )

    def list_seen(self, names: Sequence[str]) -> int:
        """The version of the classes from which the labels in these columns were chosen."""
        return self.task.classes.version

    def answers(self, frame: pl.DataFrame, name: str) -> list[Any]:
        """Those in a sheet or an export."""
        return cells_of(frame[name])

    def choices(self) -> tuple[list[str], bool]:
        """What a workbook offers for an answer, and whether it takes nothing else."""
        return [SKIP], False

    def cells(self, values: np.ndarray, has_label: np.ndarray) -> pl.Series:
        labelled = zip(values.tolist(), has_label.tolist(), strict=True)
        return column_of(
            LABEL, [self.task.name_of(value) if has else None for value, has in labelled]
        )

    def as_text(self, frame: pl.DataFrame) -> pl.Series:
        """An export's labels for a CSV file or a workbook, which hold no lists."""
        return frame[LABEL]

    def rounded(
        self, values: np.ndarray, certainty: np.ndarray, is_guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Without needless digits."""
        return values, certainty.round(4)

    def compare(self, told: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which values came back as they were written, and which may be that or a correction.

        Both are arrays of objects, with None where there is no value.
        """
        return (told == written) & has_value(told), np.zeros(len(told), bool)

    def older_export(self, ledger: Ledger, path: Path) -> dict[str, Any]:
        """What the log of an export from before format 3 says, in today's layout."""
        raise ValueError("It is of no use.")


def labels_in(frame: Any, name: str, classes: Collection[Any]) -> list[Any]:
    """A column of single labels. NA and the like are blanks, unless they are among the classes."""
    column = without_lists(frame.get_column(name), classes)
    if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean:
        return cells_of(column)
    return without_blanks(as_text(column).to_list(), (NO_LABEL | NO_LABEL_OR_CLASS) - set(classes))


def without_blanks(labels: list[Any], blanks: set[Any]) -> list[Any]:
    def is_missing(label: Any) -> bool:
        return (label.strip() if isinstance(label, str) else label) in blanks

    if not (missing := set(filter(is_missing, set(labels)))):
        return labels
    note(
        f"Taking {listed(sorted(missing, key=str))} as no label, in "
        f"{counted(sum(label in missing for label in labels), 'row')}. If it is a class, declare it."
    )
    return [None if label in missing else label for label in labels]


def without_lists(column: pl.Series, classes: Collection[Any]) -> pl.Series:
    """A list of one label is that label, and an empty list is none, however the file spells them."""
    if not (column.dtype.is_nested() or column.dtype == pl.String):
        return column
    texts = as_text(column).str.strip_chars()
    if not (
        is_nested := texts.str.contains(r"^[\[{]") & ~texts.is_in(list(map(str, classes)))
    ).any():
        return column
    is_item = (is_nested & texts.str.contains(ONE_ITEM)).fill_null(False)
    is_several = is_nested & ~is_item
    is_several &= True if column.dtype.is_nested() else texts.str.contains(ITEMS)
    if len(several := texts.filter(is_several.fill_null(False))):
        raise NextlabelError(
            f"Column {quoted(column.name)} has {quoted(several[0])}, but a row takes one label. "
            "For several, give --task multilabel or --task spans."
        )
    items = texts.str.extract_groups(ONE_ITEM).struct.unnest().select(pl.coalesce(pl.all()))
    return items.to_series().zip_with(is_item, texts).alias(column.name)
