"""A project's rows as a frame to write out."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.features.columns import IMAGE
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.recipes import TableRecipe
from nextlabel.files.cells import holds_vectors, match_column
from nextlabel.files.folder import rebased, root_of
from nextlabel.pools.containers import is_matrix, take
from nextlabel.project.importing import OWN_COLUMNS


def project_frame(corpus: Corpus, positions: np.ndarray | None = None) -> pl.DataFrame:
    """A matrix has no cells worth showing, so its rows go by their ids alone."""
    if is_matrix(corpus.rows):
        return pl.DataFrame()
    frame = as_frame(corpus.rows if positions is None else take(corpus.rows, positions))
    return frame.drop(OWN_COLUMNS, strict=False)


def shown_columns(frame: pl.DataFrame, settings: dict[str, Any]) -> list[pl.Series]:
    """What a labeller reads of some rows."""
    wishes = settings.get("wishes", {})
    return [frame[name] for name in wishes.get("show", ())] or [
        column
        for column in frame.iter_columns()
        if column.name != wishes.get("label")
        and column.dtype != pl.Binary
        and not holds_vectors(column)
    ]


def image_columns(corpus: Corpus) -> list[str]:
    is_table = corpus.given is None and not is_matrix(corpus.rows)
    recipe = corpus.recipe if is_table else None
    return (
        [column.name for column in recipe.of_kind(IMAGE)] if isinstance(recipe, TableRecipe) else []
    )


def with_own_paths(frame: pl.DataFrame, file: Path, corpus: Corpus) -> pl.DataFrame:
    """Another file's rows, with image paths that start where the project's do."""
    names = filter(None, (match_column(name, frame.columns) for name in image_columns(corpus)))
    return frame.with_columns(
        rebased(frame[name], root_of(file), Path(corpus.root or "")) for name in names
    )
