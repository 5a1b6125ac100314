"""Made-up rows between real ones, on which a teacher shows its student where it draws its lines."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import Rows, as_dense, as_matrix, is_frame, is_matrix, take
from nextlabel.data.linalg import squared_norms
from nextlabel.data.pool import Pool
from nextlabel.features.columns import CATEGORY, DATE, IMAGE, NUMBER, TEXT, VECTOR
from nextlabel.features.corpus import Corpus
from nextlabel.features.features import Features
from nextlabel.features.frames import as_frame
from nextlabel.features.recipes import TableRecipe, joined_texts
from nextlabel.io.nested import pruned, with_fields
from nextlabel.runner.reader import Read, Reader

BLENDS, PARTNERS = 24, 500
"""At most so many of each row, each with the nearest of so many others."""
MOST_BLENDS, MOST_CELLS, MOST_EMBEDDED_CELLS, MOST_CHARACTERS = 20_000, 2**21, 2**25, 2**21
SWAY, SPREAD = 0.5, 0.5
"""An embedding goes up to so far towards its partner's, and then by so much of the step between
two other neighbours. Without that step, the student sees nothing off the lines between rows."""


class MadeUp(NamedTuple):
    rows: Rows
    mixing: Any
    """A sparse matrix. It makes their embeddings from those of the corpus, so none is encoded."""


def blends_wanted(recipe: TableRecipe, reader: Reader, rows: list[Any], read: Read) -> int:
    most = MOST_CELLS // read.places.shape[1]
    if recipe.of_kind(TEXT, IMAGE, VECTOR):
        length = sum(map(len, reader.texts(rows))) // len(rows) + 1
        most = min(MOST_EMBEDDED_CELLS // read.inputs.shape[1], MOST_CHARACTERS // length)
    return min(BLENDS * len(rows), MOST_BLENDS, most)


def can_stand_in(rows: Rows) -> bool:
    """Whether made-up rows can be had in this pool's type, which a user's own model may need."""
    return is_matrix(rows) or isinstance(rows, pl.DataFrame) or _are_texts(rows)


def _are_texts(rows: Rows) -> bool:
    return not is_frame(rows) and isinstance(next(iter(rows)), str)


def as_corpus(made: MadeUp, corpus: Corpus) -> Corpus:
    if is_matrix(corpus.rows):
        return corpus.like(made.rows)
    like = corpus.like(made.rows.to_series().to_list() if _are_texts(corpus.rows) else made.rows)
    if isinstance(recipe := corpus.recipe, TableRecipe) and recipe.of_kind(TEXT, IMAGE, VECTOR):
        known, plain = corpus.features.take(), recipe.of_kind(NUMBER, DATE, CATEGORY, TEXT)
        found = TableRecipe(plain, None, None).apply(made.rows) if plain else Features.of(len(like))
        blocks = {field.name for field in fields(Features)} - {"table", "sparse", "sources"}
        mixed = {name: made.mixing @ getattr(known, name) for name in blocks}
        like.features = Pool(replace(found, **mixed))
    return like


def squared_distances(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return squared_norms(places)[:, None] + squared_norms(others) - 2 * places @ others.T


def blends(
    corpus: Corpus,
    recipe: TableRecipe,
    places: np.ndarray,
    among: np.ndarray,
    size: int,
    random: np.random.Generator,
) -> MadeUp:
    """Each cell is a row's own or its partner's. A text starts as one and ends as the other."""
    own = np.resize(random.permutation(among), size)
    partners, rows = np.empty_like(own), take(corpus.rows, slice(None))
    for part in np.array_split(np.arange(size), -(-size // PARTNERS)):
        some = random.choice(among, min(PARTNERS, len(among) // 4 + 1), replace=False)
        distances = squared_distances(places[own[part]], places[some])
        distances[own[part, None] == some] = np.inf
        partners[part] = some[distances.argmin(axis=1)]
    sway, other = SWAY * random.random(size), random.permutation(size)
    spread = np.full(size, SPREAD)
    weights = np.concatenate([1 - sway, sway, spread, -spread], dtype=np.float32)
    at = np.tile(np.arange(size), 4), np.concatenate([own, partners, own[other], partners[other]])
    mixing = sparse.csr_array((weights, at), (size, len(places)))
    if is_matrix(rows):
        matrix = as_dense(as_matrix(rows))
        is_swapped = random.random((size, matrix.shape[1])) < 0.5
        return MadeUp(np.where(is_swapped, matrix[partners], matrix[own]), mixing)
    texts = {column.name: column for column in recipe.of_kind(TEXT)}

    def blended(column: pl.Series) -> pl.Series:
        if column.name in corpus.roles.hint_columns:  # a hint and its confidence stay together
            return column.gather(own)
        if column.name not in texts:
            return column.gather(np.where(random.random(size) < 0.5, partners, own))
        own_text = texts[column.name]
        cells = joined_texts(pruned(column, own_text.without).to_frame(), [own_text])
        cuts = zip(own.tolist(), partners.tolist(), random.random((size, 2)).tolist(), strict=True)
        return pl.Series(column.name, [_spliced(cells[a], cells[b], *at) for a, b, at in cuts])

    read = [*(column.name for column in recipe.columns), *corpus.roles.hint_columns]
    return MadeUp(pl.DataFrame([*map(blended, with_fields(as_frame(rows), read))]), mixing)


def _spliced(first: str, second: str, end: float, start: float) -> str:
    """
    >>> _spliced("a b c d", "w x y z", 0.3, 0.8)
    'a b z'
    """
    head, tail = first.split(), second.split()
    return " ".join(head[: int(end * len(head)) + 1] + tail[int(start * len(tail)) :])
