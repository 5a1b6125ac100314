"""Made-up rows between real ones, on which a teacher shows its student where it draws its lines."""

from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, as_dense, as_matrix, is_matrix, take
from nextlabel.data.linalg import squared_norms
from nextlabel.features.columns import IMAGE, TEXT, VECTOR
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.cells import as_text
from nextlabel.io.nested import with_fields
from nextlabel.runner.reader import Read, Reader

BLENDS, PARTNERS = 24, 500
"""At most so many of each row, each with the nearest of so many others."""
MOST_BLENDS, MOST_CELLS = 20_000, 2**21
ENOUGH_TEXTS, MOST_CHARACTERS = 6000, 2**18
"""Texts must be encoded, so they are blended only to fill out a small file."""


def blends_wanted(recipe: TableRecipe, reader: Reader, rows: list[Any], read: Read) -> int:
    """Images and vectors cannot be blended, and a text's words are many examples already."""
    if recipe.of_kind(IMAGE, VECTOR) or len(read.sizes):
        return 0
    most = min(MOST_BLENDS, MOST_CELLS // read.places.shape[1])
    if recipe.of_kind(TEXT):
        length = sum(map(len, reader.texts(rows))) // len(rows) + 1
        most = min(max(ENOUGH_TEXTS - len(rows), 0), MOST_CHARACTERS // length)
    return min(BLENDS * len(rows), most)


def squared_distances(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return squared_norms(places)[:, None] + squared_norms(others) - 2 * places @ others.T


def blends(
    corpus: Corpus,
    recipe: TableRecipe,
    places: np.ndarray,
    among: np.ndarray,
    size: int,
    random: np.random.Generator,
) -> Rows:
    """Each cell is a row's own or its partner's. A text starts as one and ends as the other."""
    own = np.resize(random.permutation(among), size)
    partners, rows = np.empty_like(own), take(corpus.rows, slice(None))
    for part in np.array_split(np.arange(size), -(-size // PARTNERS)):
        some = random.choice(among, min(PARTNERS, len(among) // 4 + 1), replace=False)
        distances = squared_distances(places[own[part]], places[some])
        distances[own[part, None] == some] = np.inf
        partners[part] = some[distances.argmin(axis=1)]
    if is_matrix(rows):
        matrix = as_dense(as_matrix(rows))
        is_swapped = random.random((size, matrix.shape[1])) < 0.5
        return np.where(is_swapped, matrix[partners], matrix[own])
    texts = {column.name for column in recipe.of_kind(TEXT)}

    def blended(column: pl.Series) -> pl.Series:
        if column.name in corpus.roles.hint_columns:  # a hint and its confidence stay together
            return column.gather(own)
        if column.name not in texts:
            return column.gather(np.where(random.random(size) < 0.5, partners, own))
        cells = as_text(column).fill_null("").to_list()
        cuts = zip(own.tolist(), partners.tolist(), random.random((size, 2)).tolist(), strict=True)
        return pl.Series(column.name, [_spliced(cells[a], cells[b], *at) for a, b, at in cuts])

    read = [*(column.name for column in recipe.columns), *corpus.roles.hint_columns]
    return pl.DataFrame([blended(column) for column in with_fields(as_frame(rows), read)])


def _spliced(first: str, second: str, end: float, start: float) -> str:
    """
    >>> _spliced("a b c d", "w x y z", 0.3, 0.8)
    'a b z'
    """
    head, tail = first.split(), second.split()
    return " ".join(head[: int(end * len(head)) + 1] + tail[int(start * len(tail)) :])
