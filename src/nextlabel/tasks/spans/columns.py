"""Spans in files, which count characters in the same file's text."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.data.labels import is_blank, is_skip
from nextlabel.errors import NextlabelError
from nextlabel.tasks.lists.columns import ListColumns
from nextlabel.tasks.spans.task import Spans
from nextlabel.tasks.spans.texts import texts_of


class SpanColumns(ListColumns):
    task: Spans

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
