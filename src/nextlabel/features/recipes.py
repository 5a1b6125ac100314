"""Recipes that turn raw rows into features, the same way for the pool and for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import Rows, as_dense, as_matrix, count, is_frame, is_sparse, take
from nextlabel.data.linalg import fill_missing, squared_norms
from nextlabel.data.sampling import sample_rows
from nextlabel.data.validation import check_finite, refuse_infinity
from nextlabel.errors import NextlabelError, listed
from nextlabel.features.columns import (
    CATEGORY,
    DATE,
    IMAGE,
    NUMBER,
    TEXT,
    UNUSED,
    VECTOR,
    Column,
    respelt,
)
from nextlabel.features.embeddings import embed, embed_images
from nextlabel.features.encoders.encoder import Encoder
from nextlabel.features.features import FEWEST_EMBEDDING_COLUMNS, Features
from nextlabel.features.frames import are_records, as_frame
from nextlabel.features.images import Source, sources_of, thumbnails
from nextlabel.features.ngrams import ngrams, sketch
from nextlabel.features.texts import row_text
from nextlabel.io.cells import as_text
from nextlabel.io.nested import fields_of, has_field, pruned
from nextlabel.notes import progress

SCALING_SAMPLE = 20_000
MOST_SPARSE_TABLE_COLUMNS = 300
"""A sparse matrix this narrow is a table, and each block of it is read as one."""


def joined_texts(frame: pl.DataFrame, plan: Sequence[Column]) -> list[str]:
    """Each row's text columns as the one text that is read."""
    columns = [column.as_read() for column in plan if column.kind == TEXT]
    cells = (as_text(frame[column["name"]]).fill_null("").to_list() for column in columns)
    return [row_text(row, columns) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class TableRecipe:
    """For frames and lists of text."""

    columns: list[Column]
    encoder: Encoder | None
    image_encoder: Encoder | None
    strong_encoder: Encoder | None = None
    """It reads the texts too, for the default model alone."""
    awaits_strong: bool = False
    """Whether that one is to be added once it pays: see `strong`."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TableRecipe":
        parts: dict[str, Any] = {name: stored[name] for name in stored if name.endswith("encoder")}
        parts = {name: one and Encoder(**one) for name, one in parts.items()}
        parts["columns"] = [Column(**column) for column in stored["columns"]]
        return cls(**stored | parts)

    def without_strong(self) -> "TableRecipe":
        return replace(self, strong_encoder=None, awaits_strong=False)

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    def used(self, rows: Rows) -> pl.DataFrame:
        """The columns that are learnt from, under the names that they had in the pool."""
        frame = as_frame(rows)
        wanted = {column.name: column for column in self.columns if column.kind != UNUSED}
        if len(wanted) == 1 and frame.columns == ["text"] and not has_field(frame, *wanted):
            return frame.rename({"text": min(wanted)})
        if not is_frame(rows) and frame.columns == list(map(str, range(len(self.columns)))):
            frame.columns = [column.name for column in self.columns]
        found = fields_of(frame, wanted)
        for name in wanted.keys() - found.keys() if isinstance(rows, list) else ():
            if not rows or (wanted[name].is_optional and are_records(rows)):
                found[name] = pl.Series(name, [None] * len(rows), pl.String)

        def is_missing(column: Column) -> bool:
            if (cells := found.get(column.name)) is None:
                return True
            is_blank = len(cells) > cells.count() == 0 and not column.is_optional
            return is_blank and not has_field(frame, column.name)

        if missing := [name for name, column in wanted.items() if is_missing(column)]:
            raise NextlabelError(
                f"These rows lack columns that the model reads: {listed(missing)}."
            )
        return pl.DataFrame([pruned(found[name], one.without) for name, one in wanted.items()])

    def texts(self, frame: pl.DataFrame) -> list[str]:
        return joined_texts(frame, self.columns)

    def apply(self, rows: Rows, cache: Path | None = None, root: str | None = None) -> Features:
        """`root` is where relative image paths start."""
        frame = self.used(rows)
        blocks, sources = [], list[int]()
        tabular = respelt(self.of_kind(NUMBER, DATE, CATEGORY), frame)
        is_large = len(frame) * len(tabular) > 10**6
        with progress("Reading the columns", len(tabular), shown=is_large) as advance:
            for number, column in enumerate(tabular):
                block = column.encode(frame[column.name])
                refuse_infinity(block, column.name)
                is_flags = block.dtype == bool
                blocks.append(block if is_flags else block.clip(-1e9, 1e9).astype(np.float32))
                sources += [number] * block.shape[1]
                advance(1)
        vectors = [column.encode(frame[column.name]) for column in self.of_kind(VECTOR)]
        words = opening = strong = None
        for column in self.of_kind(IMAGE):
            vectors.append(self._images(sources_of(frame[column.name], root), column.width, cache))
        if self.of_kind(TEXT):
            texts, encoder = self.texts(frame), self.encoder
            words = ngrams(texts)
            if encoder:
                meaning, opening = np.hsplit(self.embedded(texts, encoder, cache), 2)
            if self.strong_encoder:
                strong = self.embedded(texts, self.strong_encoder, cache)
            vectors.insert(0, meaning if encoder else sketch(words))
        table = np.hstack(blocks, dtype=np.float32) if blocks else None
        joined = np.hstack(vectors) if len(vectors) > 1 else vectors[0] if vectors else None
        return Features.of(count(rows), table, joined, words, tuple(sources), opening, strong)

    def embedded(self, texts: list[str], encoder: Encoder, cache: Path | None) -> np.ndarray:
        whole = self.of_kind(TEXT)[0].is_read_whole
        return embed(texts or [""], encoder, cache, whole)[: len(texts)]

    def _images(self, images: list[Source], side: int, cache: Path | None) -> np.ndarray:
        gone = [image for image in images if isinstance(image, Path) and not image.is_file()]
        if 2 * len(gone) > len(images):
            raise NextlabelError(
                f"Most of the images are not where they should be, such as {gone[0]}."
            )
        encoder, some = self.image_encoder, images or [b""]
        vectors = embed_images(some, encoder, side, cache) if encoder else thumbnails(some)
        return vectors[: len(images)]


@dataclass(frozen=True, eq=False)
class MatrixRecipe:
    """For numeric arrays and sparse matrices. It is cheap, so it is applied a block at a time."""

    width: int
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None
    """None for sparse rows and for vectors, which are used as they are."""

    @classmethod
    def learn(cls, rows: Rows, *, are_vectors: bool) -> "MatrixRecipe":
        sample = as_matrix(take(rows, sample_rows(count(rows), SCALING_SAMPLE, "scaling")))
        width = sample.shape[1]
        if is_sparse(sample) and width > MOST_SPARSE_TABLE_COLUMNS:
            return cls(width)
        sample = as_dense(sample)
        known = np.ma.masked_invalid(sample.astype(np.float64))
        centre, scale = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        are_unit = len(sample) and np.allclose(squared_norms(sample), 1, 0.02)
        if are_vectors or (are_unit and width >= FEWEST_EMBEDDING_COLUMNS):
            return cls(width, centre)
        is_flag = np.asarray(((known == 0) | (known == 1)).filled(True).all(axis=0))
        scale = np.where(is_flag | (scale <= 1e-9 * np.abs(centre)), 1, scale)
        return cls(width, np.where(is_flag, 0, centre), scale)

    def apply(self, rows: Rows) -> Features:
        matrix = as_matrix(rows)
        if matrix.shape[1] != self.width:
            raise NextlabelError(f"Rows need {self.width} features each: got {matrix.shape[1]}.")
        size = matrix.shape[0]
        if self.centre is None:
            return Features.of(size, words=fill_missing(sparse.csr_array(matrix, dtype=np.float32)))
        dense = as_dense(matrix)
        if check_finite(dense):
            dense = fill_missing(dense, self.centre)
        if self.scale is None:
            return Features.of(size, vectors=dense.astype(np.float32, copy=False))
        table = dense - self.centre.astype(dense.dtype)
        table /= self.scale.astype(dense.dtype)
        return Features.of(size, np.asarray(table, np.float32), sources=tuple(range(self.width)))
