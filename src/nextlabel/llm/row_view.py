"""What a judge sees of a row: no more than a sheet shows, and nothing that gives the label away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nextlabel.data.containers import is_matrix, take
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import IMAGE, VECTOR, Column
from nextlabel.features.frames import as_frame
from nextlabel.features.images import Source, sources_of
from nextlabel.features.plan import CODE, COUNTER, LABEL_COPY, NO_IMAGES
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.notes import hushed
from nextlabel.project.store import Store
from nextlabel.tasks.forms import Form, Shown
from nextlabel.tasks.questions import Questions

OWN_PREFIX = "nl_"
CUT = " [cut short]"


class RowViewer:
    def __init__(self, questions: Questions, form: Form, most_characters: int) -> None:
        self._questions, self._form, self._most = questions, form, most_characters
        self._store, corpus = questions.store, questions.store.corpus
        if is_matrix(corpus.rows):
            raise NextlabelError(
                "A judge reads texts, tables and images, and this pool is bare numbers. "
                "Give the rows as the pool, and the numbers as features=."
            )
        plan = {column.name: column for column in _plan(self._store)}
        frame = as_frame(take(corpus.rows, slice(0, 100)))
        names = [name for name in corpus.roles.show or plan if _may_see(plan[name], corpus.roles)]
        names = form.columns(names, corpus.roles)
        # An image goes without its path, whose folder is often the class.
        self.images = [name for name in names if plan[name].kind == IMAGE]
        unreadable = {c.name for c in frame if c.dtype == pl.Binary or holds_vectors(c)}
        self.texts = [
            name
            for name in names
            if plan[name].kind not in (IMAGE, VECTOR) and name not in unreadable
        ]
        if not self.texts and not self.images:
            raise NextlabelError(
                "No column is left for a judge to read. Name some with `nextlabel columns --show`."
            )

    def __call__(self, numbers: Sequence[int]) -> list[Shown]:
        sides = map(self._rows, self._questions.sides(np.array(numbers, np.int64)))
        return [
            self._form.combined(rows, self._store.corpus.roles) for rows in zip(*sides, strict=True)
        ]

    def _rows(self, rows: np.ndarray) -> list[Shown]:
        corpus = self._store.corpus
        frame = as_frame(take(corpus.rows, rows))
        texts = {name: as_text(frame[name]).to_list() for name in self.texts if name in frame}
        images = [sources_of(frame[name], corpus.root) for name in self.images if name in frame]
        return [
            self._shown({name: cells[at] for name, cells in texts.items()}, [s[at] for s in images])
            for at in range(len(rows))
        ]

    def _shown(self, cells: dict[str, str | None], sources: list[Source]) -> Shown:
        filled = {name: text for name, text in cells.items() if text and not text.isspace()}
        cut = {name: t[: self._most] + CUT for name, t in filled.items() if len(t) > self._most}
        return Shown(filled | cut, sources, bool(cut))


def _plan(store: Store) -> list[Column]:
    corpus, classes = store.corpus, store.ledger.state.classes.listed
    with hushed():
        if not corpus.roles.show:
            return store.column_plan()
        roles = replace(corpus.roles, use=corpus.roles.show, ignore=[])
        return replace(corpus, roles=roles, classes=classes).plan()


def _may_see(column: Column, roles: ColumnRoles) -> bool:
    if column.name == roles.label or column.name.startswith(OWN_PREFIX):
        return False
    if roles.show:
        return True
    # Without its id, a row that comes twice is bought once.
    is_wanted = roles.needs(column.name) and column.name != roles.id
    return is_wanted and column.remark not in (LABEL_COPY, COUNTER, CODE, NO_IMAGES)
