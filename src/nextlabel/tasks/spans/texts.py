"""Rows as the model of spans reads them: the text, and what any hints say of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, count
from nextlabel.data.labels import objects
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.frames import TEXT, as_frame
from nextlabel.features.hints import Hint, HintColumns, read_hints
from nextlabel.io.cells import as_text
from nextlabel.io.nested import fields_of, has_field, starts_of
from nextlabel.project.frames import OWN_COLUMNS


def column_in(frame: pl.DataFrame, column: str) -> str | None:
    """Plain texts have only one, whatever the pool called it."""
    names = [name for name in frame.columns if name not in OWN_COLUMNS]
    return column if has_field(frame, column) else TEXT if names == [TEXT] else None


def texts_of(column: str, rows: Rows) -> list[str]:
    """Just as the user has them. `rows` may also be a plain list of texts."""
    if not count(rows):
        return []
    frame = as_frame(rows)
    if (name := column_in(frame, column)) is None:
        if starts_of(column, frame.columns):  # just these rows lack a nested field
            return [""] * len(frame)
        raise NextlabelError(f"These rows lack the column that is marked, {quoted(column)}.")
    return as_text(fields_of(frame, [name])[name]).fill_null("").to_list()


def placed_hint(task: Any, hint: Hint, texts: Sequence[str]) -> Hint:
    """With a value for each row. A cell that is no answer to its own text is a blank."""

    def value(cell: str | None, text: str) -> Any:
        with suppress(NextlabelError):
            return None if cell is None else task.parse(task.placed(cell, text))
        return None

    values = list(map(value, hint.at(slice(None)), texts))
    return replace(hint, values=values, codes=np.arange(len(values), dtype=np.int32))


@dataclass(frozen=True, eq=False)
class Texts:
    """Index it to take rows."""

    texts: np.ndarray
    hints: Sequence[Hint] = ()

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        return cls(objects(texts))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, where: slice | np.ndarray) -> "Texts":
        hints = (
            replace(h, codes=h.codes[where], confidence=h.confidence[where]) for h in self.hints
        )
        return Texts(self.texts[where], list(hints))

    @property
    def sizes(self) -> np.ndarray:
        return np.fromiter(map(len, self.texts), np.int64)

    def heads(self, most: int) -> "Texts":
        return replace(self, texts=objects(text[:most] for text in self.texts))


@dataclass(frozen=True, eq=False)
class TextReader:
    task: Any
    column: str
    hints: HintColumns
    are_logarithms: Mapping[str, bool | None]

    def __call__(self, rows: Rows) -> Texts:
        texts = texts_of(self.column, rows)
        hints = read_hints(rows, self.hints, self.are_logarithms).values()
        return Texts(objects(texts), [placed_hint(self.task, hint, texts) for hint in hints])
