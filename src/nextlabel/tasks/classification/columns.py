"""Classes in files: which cells name one, and which say that there is no label."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import SKIP, is_blank, loose
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.cells import as_text, column_of
from nextlabel.io.layout import Shape
from nextlabel.project import Ledger
from nextlabel.project.frames import LABEL, MODEL, NONE, PERSON
from nextlabel.project.history import seen_at
from nextlabel.tasks.columns import (
    NO_LABEL,
    NO_LABEL_OR_CLASS,
    Columns,
    labels_in,
    without_blanks,
    without_lists,
)

UNLABELLED = "-1"
"""As Hugging Face and scikit-learn mark a row without a label."""
FEWEST_TO_DOUBT, MOST_DISTINCT, SENTENCE_WORDS = 200, 0.8, 6


class ClassColumns(Columns):
    shape = Shape.CLASS

    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        return _imported_classes(frame, name, classes), []

    def answers(self, frame: pl.DataFrame, name: str) -> list[Any]:
        """Where any answer makes a class, NA may be meant as one."""
        classes = self.task.classes.listed
        if not self.task.settings.closed_classes:
            spellings = set(as_text(frame[name]).str.strip_chars().drop_nulls())
            if unsure := sorted(spellings & NO_LABEL_OR_CLASS - set(classes)):
                raise NextlabelError(
                    f"{quoted(unsure[0])} could be a class, or mean no label. Add the class with "
                    "`nextlabel classes`, or clear those cells. No answer was recorded."
                )
        return labels_in(frame, name, classes)

    def choices(self) -> tuple[list[str], bool]:
        return [*map(str, self.task.classes.listed), SKIP], self.task.settings.closed_classes

    def cells(self, values: np.ndarray, has_label: np.ndarray) -> pl.Series:
        return self._names.gather(np.where(has_label, values + 1, 0))

    @cached_property
    def _names(self) -> pl.Series:
        """A blank, and then the name for each key. Every block of an export has the same type."""
        classes = self.task.classes
        names = [classes.name_of(classes.current(key)) for key in range(classes.next_key)]
        return column_of(LABEL, [None, *names])

    def older_export(self, ledger: Ledger, path: Path) -> dict[str, Any]:
        (keys, codes), at = np.load(path), path.stat().st_mtime
        return {
            "name": "",
            "seen": seen_at(ledger, at),
            "values": keys,
            "certainty": np.where(codes >= 0, codes / 10_000, np.nan),
            "sources": np.select([codes >= 0, keys >= 0], [MODEL, PERSON], NONE),
            "at": at,
        }


def _imported_classes(frame: Any, name: str, classes: Collection[Any]) -> list[Any]:
    """A file's own labels. Unless `classes` settles it, whatever could be read two ways is refused."""
    if not classes:
        _refuse_unsure(frame.get_column(name), name)
    labels, known = labels_in(frame, name, classes), set(map(loose, classes))
    spellings = {loose(label) for label in set(labels) if not is_blank(label)}
    is_a_scale = not classes and (spellings == {"-1", "1"} or "-2" in spellings)
    if UNLABELLED in spellings and UNLABELLED not in known and not is_a_scale:
        labels = without_blanks(
            labels, {label for label in set(labels) if loose(label) == UNLABELLED}
        )
    return labels


def _refuse_unsure(column: pl.Series, name: str) -> None:
    texts = as_text(without_lists(column, ())).str.strip_chars().drop_nulls()
    given = texts.filter((texts != "") & ~texts.is_in(list(NO_LABEL)))
    distinct = given.unique(maintain_order=True).to_list()
    _refuse_free_text(distinct, len(given), len(column), name)
    spellings: dict[str, set[str]] = {}
    for text in distinct:
        if any(map(str.isalpha, text)) and loose(text) not in ("0", "1"):
            spellings.setdefault(loose(text), set()).add(" ".join(text.split()))
    way_out = f"Name the classes with --classes. The column has {listed(sorted(distinct), 12)}."
    if alike := next((sorted(group) for group in spellings.values() if len(group) > 1), None):
        raise NextlabelError(
            f"In column {quoted(name)}, {listed(alike)} could be one class or several. {way_out}"
        )
    numbers = set(map(loose, distinct))
    unsure = sorted(NO_LABEL_OR_CLASS.intersection(distinct))
    unsure += [UNLABELLED] * (numbers in ({"-1", "0"}, {"-1", "0", "1"}))
    if unsure and len(distinct) > 1:
        raise NextlabelError(
            f"In column {quoted(name)}, {quoted(unsure[0])} could be a class, or mean no label. {way_out}"
        )


def _refuse_free_text(distinct: list[str], given: int, rows: int, name: str) -> None:
    """A few rows may hold one example of each class, but most rows cannot, nor can sentences."""
    if len(distinct) <= max(FEWEST_TO_DOUBT, MOST_DISTINCT * given):
        return
    words = sum(label.count(" ") + 1 for label in distinct)
    if 2 * given > rows or words > SENTENCE_WORDS * len(distinct):
        raise NextlabelError(
            f"Column {quoted(name)} does not look like classes: {len(distinct):,} of its "
            f"{given:,} cells differ, such as {quoted(distinct[0])}. Name another column, "
            "or give --task number, or declare them with --classes."
        )
