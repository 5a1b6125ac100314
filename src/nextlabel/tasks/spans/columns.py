"""Spans in files, which count characters in the same file's text."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import is_blank, is_skip
from nextlabel.errors import NextlabelError
from nextlabel.io.cells import cells_of, column_of, to_json
from nextlabel.io.layout import Shape
from nextlabel.io.write import escape_formulas
from nextlabel.project.frames import LABEL
from nextlabel.tasks.lists.columns import ListColumns
from nextlabel.tasks.spans.task import Spans
from nextlabel.tasks.spans.texts import column_in, texts_of


class SpanColumns(ListColumns):
    task: Spans
    shape = Shape.SPANS
    how_to_answer = " as `class: words; class: words`, or `(none)`"

    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        """Each span with its text, so that it cannot land on a row that is spelt another way."""
        labels, names = super().imported(file, frame, name, classes)
        (column,) = self.task.settings.roles.use
        for at, text in enumerate(texts_of(column, pl.DataFrame(frame.get_column(column)))):
            try:
                if not is_blank(labels[at]) and not is_skip(labels[at]):
                    labels[at] = self.task.placed(labels[at], text)
            except NextlabelError as error:
                raise NextlabelError(f"Row {at + 1} of {file}: {error}") from None
        return labels, names

    def choices(self) -> tuple[list[str], bool]:
        """The start of an answer for each class, so that a workbook shows the classes and the form."""
        others, is_closed = super().choices()
        return [*(f"{name}: " for name in self.task.classes.listed), *others], is_closed

    def cells(self, values: np.ndarray, has_label: np.ndarray) -> pl.Series:
        """Lists of one type in every block of an export: the classes as text, if they differ in type."""
        kind = column_of(LABEL, self.task.classes.listed).dtype
        labelled = zip(values.tolist(), has_label.tolist(), strict=True)
        answers = [self.task.name_of(value) if has else None for value, has in labelled]
        if kind.is_nested():
            kind = pl.String()
            for span in chain.from_iterable(filter(None, answers)):
                span["label"] = str(span["label"])
        span_type = pl.Struct({"start": pl.Int64, "end": pl.Int64, "label": kind})
        return pl.Series(LABEL, answers, pl.List(span_type), strict=False)

    def as_text(self, frame: pl.DataFrame) -> pl.Series:
        """A CSV file shifts a text that looks like a formula, so its spans also give their text."""
        answers, (column,) = cells_of(frame[LABEL]), self.task.settings.roles.use
        if column_in(frame, column):
            texts = pl.Series(texts_of(column, frame), dtype=pl.String)
            for at in (escape_formulas(texts) != texts).arg_true():
                for span in answers[at] or ():
                    span["text"] = texts[at][span["start"] : span["end"]]
        return pl.Series(
            LABEL, [None if one is None else to_json(one) for one in answers], pl.String
        )
