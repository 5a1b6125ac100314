"""Rows as a person sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.features.images import as_jpeg, image_side, sources_of
from nextlabel.files.cells import as_text
from nextlabel.pools.containers import as_dense, as_matrix, is_matrix, take
from nextlabel.pools.ids import id_text
from nextlabel.project.frames import project_frame, shown_columns
from nextlabel.statistics.keys import sample_rows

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


@dataclass(frozen=True)
class Card:
    row: int
    """Its position in the project, by which the API names it."""
    id: str
    fields: list[Field]


class Cards:
    def __init__(self, corpus: Corpus, settings: dict[str, Any]) -> None:
        self.corpus, self.settings = corpus, settings

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """Enough of the rows to tell what the columns hold."""
        return project_frame(self.corpus, sample_rows(len(self.corpus), SAMPLE, "cards"))

    @cached_property
    def texts(self) -> list[str]:
        """The columns that are shown as text."""
        wishes, images = self.settings.get("wishes", {}), self._images
        unsaid = images if wishes.get("show") else [*images, wishes.get("id")]
        shown = shown_columns(self._frame, self.settings)
        return [column.name for column in shown if column.name not in unsaid]

    @cached_property
    def _images(self) -> list[str]:
        show = self.settings.get("wishes", {}).get("show")
        return [
            column.name
            for column in self._frame.iter_columns()
            if (not show or column.name in show) and column.count()
            if image_side(column, self.corpus.root)
        ]

    def of(self, rows: Sequence[int], most: int | None = MOST_CHARACTERS) -> list[Card]:
        positions = np.array(rows, np.int64)
        ids = map(id_text, self.corpus.ids.at(positions).tolist())
        cells = self._numbers(positions) if is_matrix(self.corpus.rows) else self._cells(positions)
        pictures = [Field(name, image=at) for at, name in enumerate(self._images)]
        return [
            Card(row, name, [*pictures, *(_field(*cell, most) for cell in line)])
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
            raise NextlabelError("This image is missing, or cannot be read.")
        return jpeg


def _field(name: str, text: str | None, most: int | None) -> Field:
    return Field(name, text and text[:most], most is not None and len(text or "") > most)
