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
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.images import as_jpeg, image_side, sources_of
from nextlabel.io.chats import SYSTEM, Turn, fair_share, transcript
from nextlabel.notes import counted
from nextlabel.project.answers import standing
from nextlabel.project.frames import project_frame, shown_columns
from nextlabel.tasks.questions import Questions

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
    """Where several rows are shown side by side, whose it is, from 0."""
    turns: list["CardTurn"] | None = None
    """Of a chat, whose `text` is its transcript without the system prompt."""


@dataclass(frozen=True)
class CardTurn:
    role: str
    text: str
    cut: bool


@dataclass(frozen=True)
class Card:
    row: int
    """Its position in the project, by which the API names it."""
    id: str
    fields: list[Field]
    version: int
    """It rises when the row's content changes."""
    standing: str
    """It changes when people's answers to the row do."""


class Cards:
    def __init__(self, questions: Questions, corpus: Corpus) -> None:
        self.questions, self.corpus, self._roles = questions, corpus, corpus.roles
        self._revisions = deepcopy(questions.ledger.state.revisions)

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """Enough of the rows to tell what the columns hold."""
        return project_frame(self.corpus, sample_rows(len(self.corpus), SAMPLE, "cards"))

    @cached_property
    def texts(self) -> list[str]:
        """The columns that are shown as text."""
        roles, images = self._roles, self._images
        unsaid = images if roles.show else [*images, roles.id]
        shown = shown_columns(self._frame, roles)
        return [column.name for column in shown if column.name not in unsaid]

    @cached_property
    def _images(self) -> list[str]:
        show = self._roles.show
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

    def of(self, numbers: Sequence[int], most: int | None = MOST_CHARACTERS) -> list[Card]:
        questions, asked = self.questions, np.array(numbers, np.int64)
        sides, ids = questions.sides(asked), map(id_text, questions.written_ids(asked))
        fields = zip(*(self._fields(rows, at, most) for at, rows in enumerate(sides)), strict=True)
        versions = (
            max(map(self._revisions.last_change, rows)) for rows in np.transpose(sides).tolist()
        )
        with questions.ledger.reading() as state:
            marks = {number: standing(state, number) for number in numbers}
        return [
            Card(
                number,
                name,
                [replace(one, side=side) for side, one in questions.arrange(own)],
                version,
                marks[number],
            )
            for number, name, own, version in zip(numbers, ids, fields, versions, strict=True)
        ]

    def _fields(self, positions: np.ndarray, turn: int, most: int | None) -> list[dict[str, Field]]:
        """Of the rows that some questions show in that turn. Their images are numbered throughout."""
        rows, first = self.corpus.rows, turn * len(self._images)
        cells = self._numbers(positions) if is_matrix(rows) else self._cells(positions)
        pictures = [Field(name, image=at) for at, name in enumerate(self._images, first)]
        hidden = (
            rows.shape[1] if is_matrix(rows) and rows.ndim == 2 else len(self.texts)
        ) - MOST_FIELDS
        more = [Field("Not shown", counted(hidden, "more column"))] * (hidden > 0)
        lines = ([*pictures, *(_field(*cell, most) for cell in line), *more] for line in cells)
        return [{field.name: field for field in line} for line in lines]

    def _cells(self, positions: np.ndarray) -> list[list[tuple[str, Any]]]:
        some = project_frame(self.corpus, positions)
        names = [name for name in self.texts[:MOST_FIELDS] if name in some]
        columns = {name: self.questions.texts_and_chats(some[name]) for name in names}
        return [[(name, columns[name][at]) for name in columns] for at in range(len(positions))]

    def _numbers(self, positions: np.ndarray) -> list[list[tuple[str, Any]]]:
        matrix = as_dense(as_matrix(take(self.corpus.rows, positions))[:, :MOST_FIELDS])
        return [[(str(at), f"{value:g}") for at, value in enumerate(line)] for line in matrix]

    def image(self, question: int, number: int) -> bytes:
        """Only from the folders that the user named, whatever path a row holds."""
        sides = self.questions.sides(np.array([question]))
        if not 0 <= number < len(sides) * len(self._images):
            raise NextlabelError("There is no such image.")
        turn, number = divmod(number, len(self._images))
        cell = project_frame(self.corpus, sides[turn])[self._images[number]]
        (source,) = sources_of(cell, self.corpus.root)
        if isinstance(source, Path):
            source, settings = source.resolve(), self.questions.ledger.state.settings
            folders = [self.corpus.root or Path.cwd(), *settings.images]
            if not any(source.is_relative_to(str(folder)) for folder in folders):
                raise NextlabelError(
                    "This image is outside the folder of the project's file. "
                    "To show it, start again with --images FOLDER."
                )
        if (jpeg := as_jpeg(source, IMAGE_SIDE)) is None:
            name = quoted(source.name) if isinstance(source, Path) else "This image"
            raise NextlabelError(f"{name} is missing, or cannot be read.")
        return jpeg


def _field(name: str, text: str | list[Turn] | None, most: int | None) -> Field:
    if isinstance(text, list):
        share = most and fair_share([len(turn.text) for turn in text], most)
        turns = [CardTurn(role, said[:share], said[:share] != said) for role, said in text]
        # In a list of rows, the prompt that they all share would fill every line.
        line = transcript([turn for turn in text if turn.role != SYSTEM] or text)
        return replace(_field(name, line, most), turns=turns)
    return Field(name, text and text[:most], most is not None and len(text or "") > most)
