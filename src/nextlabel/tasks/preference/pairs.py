"""Pairs of items: where they come from, which may be asked, which audit, and what they are called."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import Ids, as_list, id_text
from nextlabel.data.sampling import uniform_keys
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.fields import FieldFinder, Fields
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, cells_of, column_of, find_column, join_frames, match_column
from nextlabel.io.table import Table
from nextlabel.notes import counted, note
from nextlabel.project import State
from nextlabel.tasks.columns import labels_in
from nextlabel.tasks.preference.task import MOST_ITEMS, by_columns, items_of, questions_of
from nextlabel.tasks.questions import QuestionSource

VERSUS = " vs "
_SIDE = r'("(?:[^"\\]|\\.)*"|.+?)'
_PAIR = re.compile(f"{_SIDE}{VERSUS}{_SIDE}", re.DOTALL)
SMALL_GROUP, FEWEST_RESERVED = 20, 20
ITEM = "item"


def _spelt(name: Any) -> str:
    """In quotes if it could be mistaken for part of a pair."""
    text = id_text(name)
    is_ambiguous = VERSUS in f" {text} " or text[:1] == '"'
    return json.dumps(text, ensure_ascii=False) if is_ambiguous else text


def item_positions(items: Ids, pairs: Any) -> np.ndarray:
    """`(pairs, 2)` of positions, in the order given."""
    pairs = [
        as_list(pair) for pair in as_list(pairs.to_numpy() if hasattr(pairs, "columns") else pairs)
    ]
    if odd := [pair for pair in pairs if len(pair) != 2 or pair[0] == pair[1]]:
        raise NextlabelError(f"Give a list of pairs of two different ids: got {quoted(odd[0])}.")
    return items.positions([name for pair in pairs for name in pair]).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Pairs:
    """All that can be asked of one set of items."""

    items: Ids
    seed: int
    groups: np.ndarray | None
    given: np.ndarray | None
    first_items: int
    """How many items the project began with."""

    def texts(self, pairs: np.ndarray) -> list[str]:
        """For `(pairs, 2)` of positions, in that order."""
        ids = self.items.at(pairs.ravel()).reshape(-1, 2).tolist()
        return [VERSUS.join(map(_spelt, pair)) for pair in ids]

    def questions(self, pairs: np.ndarray) -> np.ndarray:
        if self.given is None and self.groups is not None:
            mixed = pairs[np.not_equal(*self.groups[pairs].T)]
            if len(mixed):
                raise NextlabelError(f"{self.texts(mixed[:1])[0]} are items of different groups.")
        return questions_of(pairs, self.seed)

    def are_turned(self, pairs: np.ndarray) -> np.ndarray:
        """Whether each is the other way round from how it is shown."""
        return pairs[:, 0] != items_of(self.questions(pairs))[:, 0]

    def parsed(self, text: Any) -> np.ndarray | None:
        """The one pair that a text names, in its order."""
        pair: list[int | None] = []
        with suppress(ValueError):
            for side in found.groups() if (found := _PAIR.fullmatch(str(text).strip())) else ():
                pair.append(self.items.find(json.loads(side) if side[0] == '"' else side))
        return np.array([pair]) if len({*pair} - {None}) == 2 else None

    def reserved(self, state: State) -> np.ndarray:
        """Whether each item is set aside. Those that came later, and those of a small set, are not."""
        rows = np.arange(self.items.size)
        is_under = uniform_keys(self._units, self.seed, "audit") < state.settings.audit
        is_reserved = is_under & (rows < self.first_items) & (not state.released_rows)
        return is_reserved & (is_reserved.sum() >= FEWEST_RESERVED)

    @cached_property
    def _units(self) -> np.ndarray:
        """Items that can be compared with only a few others are reserved along with those."""
        units, size = self.groups, self.items.size
        if self.given is not None:
            from scipy import sparse

            links = sparse.coo_array((np.ones(len(self.given)), tuple(self.given.T)), (size, size))
            units = sparse.csgraph.connected_components(links, directed=False)[1]
        if units is None:
            return np.arange(size)
        sizes = np.bincount(units[: self.first_items], minlength=units.max() + 1)[units]
        return np.where(sizes < SMALL_GROUP, MOST_ITEMS + units, np.arange(size))


def _items(cells: pl.Series) -> pl.Series:
    """As text, but for images, and for chats and the like, which an export gives back as they came."""
    if cells.dtype.is_nested() and any(isinstance(one, list | dict) for one in cells_of(cells)):
        return column_of(cells.name, cells_of(cells))
    return cells if cells.dtype == pl.Binary else as_text(cells)


def pairs_from_table(table: Table, columns: Sequence[str], roles: ColumnRoles) -> QuestionSource:
    """A file with two items in each row. Two cells are one item if they have the same text and group."""
    frame = table.frame[:]
    finder = FieldFinder(frame)
    sides = [name for given in columns for name in finder.several(given)]
    if len(set(sides)) != 2 or len(sides) != 2:
        raise NextlabelError("--pair takes the two columns that hold the items, such as a,b.")
    if roles.id or roles.use or roles.ignore or roles.show:
        raise NextlabelError(
            "--pair takes no --id, --use, --ignore or --show: an item is one cell."
        )
    group = roles.group or match_column("prompt", set(frame.columns) - set(sides))
    named = replace(roles, use=sides, group=group)
    frame = Fields.of(frame, named).read(frame)
    if others := [name for name in frame.columns if name not in (*sides, group, roles.label)]:
        note(f"Ignoring {listed(others)}. To show a prompt or topic, name it with --group.")
    context = [frame[find_column(group, frame.columns)]] if group else []
    name = ITEM if group != ITEM else f"{ITEM} (2)"
    both = join_frames(
        [pl.DataFrame([*context, _items(frame[side]).alias(name)]) for side in sides]
    )
    firsts = both.with_row_index("nl_row").select(pl.col("nl_row").min().over(both.columns))
    kept, codes = np.unique(firsts.to_series().to_numpy(), return_inverse=True)
    pairs = codes.reshape(2, -1).T
    usable = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    if not len(usable):
        raise NextlabelError("No row has two different items.")
    if len(usable) < len(pairs):
        note(f"Ignoring {counted(len(pairs) - len(usable), 'row')} whose two items are the same.")
    labels = None
    if roles.label:
        labels = [by_columns(label, sides) for label in labels_in(frame[usable], roles.label, ())]
    lines = np.asarray(table.lines)
    items = Table(both[kept], lines[kept % len(frame)].tolist(), table.remarks)
    return QuestionSource(
        items, ColumnRoles(group=group, use=[name]), pairs[usable], labels, lines[usable].tolist()
    )
