"""Find rows by the words in them, or by likeness to another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, is_matrix
from nextlabel.data.linalg import squared_distances
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.features.fields import Fields
from nextlabel.features.frames import as_frame
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.io.nested import as_read

TYPED_AS = dict.fromkeys("\u2018\u2019\u201a\u02bc", "'")
TYPED_AS |= dict.fromkeys("\u201c\u201d\u201e", '"') | dict.fromkeys(
    "\u2010\u2013\u2014\u2212", "-"
)
"""Phones and word processors put these in place of the plain marks."""


def search(rows: Rows, words: str, fields: Fields, within: Sequence[str]) -> np.ndarray:
    """The positions of the rows that hold every word, in some fields and in any letter case."""
    if not words.split() or is_matrix(rows):
        raise NextlabelError("A search needs some words, and a pool with text in it.")
    return np.flatnonzero(
        Pool(rows).map(lambda some: _holds(as_frame(some), words, fields, within))
    )


def _holds(frame: pl.DataFrame, words: str, fields: Fields, within: Sequence[str]) -> np.ndarray:
    searched = map(as_read, fields.read(frame, within))
    columns = [_plain(as_text(cells)) for cells in searched if not holds_vectors(cells)]
    found = np.ones(len(frame), bool)
    for word in _plain(pl.Series([words])).item().split():
        holds = pl.Series([False] * len(frame), dtype=pl.Boolean)
        for column in columns:
            holds |= column.str.contains(word, literal=True).fill_null(False)
        found &= holds.to_numpy()
    return found


def _plain(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_many(TYPED_AS)


def by_likeness(space: Pool, row: int) -> np.ndarray:
    """The positions of all the other rows, nearest first."""
    example = space.take(np.array([row]))
    order = space.map(lambda rows: squared_distances(rows, example)[:, 0]).argsort(kind="stable")
    return order[order != row]
