"""A project's rows as a frame to write out."""

from pathlib import Path

import polars as pl

from nextlabel.data.containers import Rows, Where, is_matrix, take
from nextlabel.features.columns import IMAGE
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import holds_vectors, match_column
from nextlabel.io.folder import rebased, root_of
from nextlabel.project.own_columns import OWN_COLUMNS


def project_frame(corpus: Corpus, positions: Where) -> pl.DataFrame:
    """A matrix has no cells worth showing, so its rows go by their ids alone."""
    if is_matrix(corpus.rows):
        return pl.DataFrame()
    frame = as_frame(take(corpus.rows, positions))
    return frame.drop(OWN_COLUMNS, strict=False)


def shown_columns(frame: pl.DataFrame, roles: ColumnRoles) -> list[pl.Series]:
    """What a labeller reads of some rows."""
    return [frame[name] for name in roles.show] or [
        column
        for column in frame.iter_columns()
        if column.name != roles.label and column.dtype != pl.Binary and not holds_vectors(column)
    ]


def image_columns(corpus: Corpus) -> list[str]:
    is_table = corpus.given is None and not is_matrix(corpus.rows)
    recipe = corpus.recipe if is_table else None
    return (
        [column.name for column in recipe.of_kind(IMAGE)] if isinstance(recipe, TableRecipe) else []
    )


def with_own_paths(frame: Rows, file: Path, corpus: Corpus) -> Rows:
    """Another file's rows, with image paths that start where the project's do."""
    names = [
        found for name in image_columns(corpus) if (found := match_column(name, frame.columns))
    ]
    if not names:
        return frame
    return (frame := frame[:]).with_columns(
        rebased(frame[name], root_of(file), Path(corpus.root or "")) for name in names
    )
