"""A project's rows as a frame to write out."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, Where, is_matrix, take
from nextlabel.features.columns import IMAGE
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.cells import holds_vectors, match_column
from nextlabel.io.folder import rebased, root_of
from nextlabel.project.own_columns import OWN_COLUMNS
from nextlabel.project.store import Store
from nextlabel.tasks.preference.answers import OUTCOMES


def project_frame(corpus: Corpus, positions: Where) -> pl.DataFrame:
    """A matrix has no cells worth showing, so its rows go by their ids alone."""
    if is_matrix(corpus.rows):
        return pl.DataFrame()
    frame = as_frame(take(corpus.rows, positions))
    return frame.drop(OWN_COLUMNS, strict=False)


def shown_columns(frame: pl.DataFrame, settings: dict[str, Any]) -> list[pl.Series]:
    """What a labeller reads of some rows."""
    roles = settings.get("roles", {})
    return [frame[name] for name in roles.get("show", ())] or [
        column
        for column in frame.iter_columns()
        if column.name != roles.get("label")
        and column.dtype != pl.Binary
        and not holds_vectors(column)
    ]


def item_columns(frame: pl.DataFrame, settings: dict[str, Any]) -> tuple[str | None, list[str]]:
    """The column that two compared items share, and those that are shown of each."""
    roles = settings.get("roles", {})
    unsaid = roles.get("group"), None if roles.get("show") else roles.get("id")
    shown = [column.name for column in shown_columns(frame, settings) if column.name not in unsaid]
    return unsaid[0] if unsaid[0] in frame.columns else None, shown


def question_frame(store: Store, questions: np.ndarray) -> pl.DataFrame:
    """Some rows, or some pairs with their items side by side."""
    frames = [project_frame(store.corpus, side) for side in store.sides(questions)]
    if len(frames) == 1:
        return frames[0]
    context, shown = item_columns(frames[0], store.ledger.state.settings)
    sides = [
        frame[name].alias(side if len(shown) == 1 and side != context else f"{side}: {name}")
        for side, frame in zip(OUTCOMES, frames, strict=False)
        for name in shown
    ]
    return pl.DataFrame([frames[0][context], *sides] if context else sides)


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
