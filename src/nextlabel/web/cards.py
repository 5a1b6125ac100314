"""Rows as a person sees them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import as_dense, as_matrix, is_matrix, take
from nextlabel.data.ids import id_text
from nextlabel.data.pairs import items_of
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.images import as_jpeg, image_side, sources_of
from nextlabel.io.cells import as_text
from nextlabel.notes import counted
from nextlabel.project.frames import project_frame, shown_columns
from nextlabel.project.revisions import Revisions
from nextlabel.tasks.kinds import PREFERENCE
from nextlabel.tasks.preference.pairs import VERSUS

MOST_CHARACTERS, MOST_FIELDS, IMAGE_SIDE = 20_000, 300, 1600
SAMPLE = 500


@dataclass(frozen=True)
class Field:
    name: str
    text: str | None = None
    cut: bool = False
    """Whether the text goes on."""
    image: int | None = None
    """The number of its image, in place of any text."""
    side: int | None = None
    """Of a pair, 0 for the first item's and 1 for the second's."""


@dataclass(frozen=True)
class Card:
    row: int
    """Its position in the project, by which the API names it."""
    id: str
    fields: list[Field]
    version: int
    """It rises when the row's content changes."""


class Cards:
    def __init__(self, corpus: Corpus, settings: dict[str, Any], revisions: Revisions) -> None:
        self.corpus, self.settings, self._revisions = corpus, settings, deepcopy(revisions)

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """Enough of the rows to tell what the columns hold."""
        return project_frame(self.corpus, sample_rows(len(self.corpus), SAMPLE, "cards"))

    @cached_property
    def texts(self) -> list[str]:
        """The columns that are shown as text."""
        roles, images = self.settings.get("roles", {}), self._images
        unsaid = images if roles.get("show") else [*images, roles.get("id")]
        shown = shown_columns(self._frame, self.settings)
        return [column.name for column in shown if column.name not in unsaid]

    @cached_property
    def _images(self) -> list[str]:
        show = self.settings.get("roles", {}).get("show")
        return [
            column.name
            for column in self._frame.iter_columns()
            if (not show or column.name in show) and column.count()
            if image_side(column, self.corpus.root)
        ]

    @property
    def searched(self) -> list[str]:
        """The texts, and the names of image files."""
        return self.texts + [name for name in self._images if self._frame[name].dtype == pl.String]

    def of(self, questions: Sequence[int], most: int | None = MOST_CHARACTERS) -> list[Card]:
        if self.settings["task"] != PREFERENCE:
            return self._rows(questions, most)
        sides = (self._rows(side.tolist(), most) for side in items_of(list(questions)).T)
        return list(map(self._pair, questions, *sides))

    def _pair(self, question: int, *items: Card) -> Card:
        context = self.settings.get("roles", {}).get("group")
        fields = [field for field in items[0].fields if field.name == context]
        for side, item in enumerate(items):
            later = side * len(self._images)
            fields += [
                replace(
                    field, side=side, image=None if field.image is None else later + field.image
                )
                for field in item.fields
                if field.name != context
            ]
        name, version = VERSUS.join(item.id for item in items), max(item.version for item in items)
        return Card(question, name, fields, version)

    def _rows(self, rows: Sequence[int], most: int | None) -> list[Card]:
        positions = np.array(rows, np.int64)
        ids = map(id_text, self.corpus.ids.at(positions).tolist())
        cells = self._numbers(positions) if is_matrix(self.corpus.rows) else self._cells(positions)
        pictures = [Field(name, image=at) for at, name in enumerate(self._images)]
        width = (
            self.corpus.rows.shape[1]
            if is_matrix(self.corpus.rows) and self.corpus.rows.ndim == 2
            else len(self.texts)
        )
        more = [Field("Not shown", counted(width - MOST_FIELDS, "more column"))] * (
            width > MOST_FIELDS
        )
        return [
            Card(
                row,
                name,
                [*pictures, *(_field(*cell, most) for cell in line), *more],
                self._revisions.last_change(row),
            )
            for row, name, line in zip(rows, ids, cells, strict=True)
        ]

    def _cells(self, positions: np.ndarray) -> list[list[tuple[str, str | None]]]:
        some = project_frame(self.corpus, positions)
        columns = {name: as_text(some[name]).to_list() for name in self.texts[:MOST_FIELDS]}
        return [[(name, columns[name][at]) for name in columns] for at in range(len(positions))]

    def _numbers(self, positions: np.ndarray) -> list[list[tuple[str, str | None]]]:
        matrix = as_dense(as_matrix(take(self.corpus.rows, positions))[:, :MOST_FIELDS])
        return [[(str(at), f"{value:g}") for at, value in enumerate(line)] for line in matrix]

    def image(self, row: int, number: int) -> bytes:
        """Only from the folders that the user named, whatever path a row holds."""
        if self.settings["task"] == PREFERENCE and 0 <= number < 2 * len(self._images):
            side, number = divmod(number, len(self._images))
            row = int(items_of([row])[0, side])
        if not 0 <= number < len(self._images):
            raise NextlabelError("There is no such image.")
        cell = project_frame(self.corpus, np.array([row]))[self._images[number]]
        (source,) = sources_of(cell, self.corpus.root)
        if isinstance(source, Path):
            source, folders = source.resolve(), [self.corpus.root, *self.settings.get("images", ())]
            if not any(source.is_relative_to(str(folder)) for folder in folders):
                raise NextlabelError(
                    "This image is outside the folder of the project's file. "
                    "To show it, start again with --images FOLDER."
                )
        if (jpeg := as_jpeg(source, IMAGE_SIDE)) is None:
            name = quoted(source.name) if isinstance(source, Path) else "This image"
            raise NextlabelError(f"{name} is missing, or cannot be read.")
        return jpeg


def _field(name: str, text: str | None, most: int | None) -> Field:
    return Field(name, text and text[:most], most is not None and len(text or "") > most)
