"""What a judge sees of a row: no more than a sheet shows, and nothing that gives the label away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nextlabel.data.containers import is_matrix, take
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import IMAGE, VECTOR, Column
from nextlabel.features.frames import as_frame
from nextlabel.features.images import Source, as_png, sources_of
from nextlabel.features.plan import CODE, COUNTER, LABEL_COPY, NO_IMAGES, ColumnRoles
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.notes import hushed
from nextlabel.project.store import Store
from nextlabel.tasks.kinds import PREFERENCE
from nextlabel.tasks.preference.answers import OUTCOMES

IMAGE_SIDE = 512
OWN_PREFIX = "nl_"
CUT = " [cut short]"


@dataclass(frozen=True)
class Shown:
    cells: dict[str, str]
    sources: list[Source]
    is_cut: bool

    @cached_property
    def images(self) -> list[bytes]:
        return [png for source in self.sources if (png := as_png(source, IMAGE_SIDE))]

    @property
    def is_empty(self) -> bool:
        return not self.cells and not self.images


class RowViewer:
    def __init__(self, store: Store, most_characters: int) -> None:
        self._store, self._most = store, most_characters
        corpus = store.corpus
        if is_matrix(corpus.rows):
            raise NextlabelError(
                "A judge reads texts, tables and images, and this pool is bare numbers. "
                "Give the rows as the pool, and the numbers as features=."
            )
        plan = {column.name: column for column in _plan(store)}
        frame = as_frame(take(corpus.rows, slice(0, 100)))
        names = [name for name in corpus.roles.show or plan if _may_see(plan[name], corpus.roles)]
        if (group := corpus.roles.group) and store.ledger.state.kind == PREFERENCE:
            names = list(dict.fromkeys([group, *names]))  # the prompt that both items answer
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

    def __call__(self, questions: Sequence[int]) -> list[Shown]:
        sides = list(map(self._rows, self._store.sides(np.array(questions, np.int64))))
        return sides[0] if len(sides) == 1 else list(map(self._pair, *sides))

    def _pair(self, first: Shown, second: Shown) -> Shown:
        """An item with nothing to show leaves nothing to compare."""
        if any(item.is_empty or len(item.images) < len(item.sources) for item in (first, second)):
            return Shown({}, [], False)
        context = self._store.corpus.roles.group
        cells = {name: text for name, text in first.cells.items() if name == context}
        for side, item in zip(OUTCOMES, (first, second), strict=False):
            cells |= {
                f"{side}: {name}": text for name, text in item.cells.items() if name != context
            }
        for at in range(2 * len(first.sources)):
            cells[f"image {at + 1}"] = f"of the {OUTCOMES[at // len(first.sources)]} item"
        return Shown(cells, first.sources + second.sources, first.is_cut or second.is_cut)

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
    """The project's own plan, or else one made without loading an encoder."""
    store.drop_label_copies()
    corpus, state = store.corpus, store.ledger.state
    roles, names = corpus.roles, list(state.classes.names.values())
    if roles.show:
        roles = replace(roles, use=roles.show, ignore=[])
    elif stored := state.settings.get("recipe"):
        return TableRecipe.from_json(stored).columns
    with hushed():
        return replace(corpus, roles=roles, classes=names).plan()


def _may_see(column: Column, roles: ColumnRoles) -> bool:
    if column.name == roles.label or column.name.startswith(OWN_PREFIX):
        return False
    if roles.show:
        return True
    # Without its id, a row that comes twice is bought once.
    is_wanted = roles.needs(column.name) and column.name != roles.id
    return is_wanted and column.remark not in (LABEL_COPY, COUNTER, CODE, NO_IMAGES)
