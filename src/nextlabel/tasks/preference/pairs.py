"""The pairs of a preference project: which may be asked, which audit, and what they are called."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nextlabel.data.ids import Ids, as_list, id_text
from nextlabel.data.pairs import MOST_ITEMS, items_of, questions_of
from nextlabel.data.sampling import uniform_keys
from nextlabel.errors import NextlabelError, quoted
from nextlabel.project.state import State

VERSUS = " vs "
_SIDE = r'("(?:[^"\\]|\\.)*"|.+?)'
_PAIR = re.compile(f"{_SIDE}{VERSUS}{_SIDE}", re.DOTALL)
SMALL_GROUP, FEWEST_RESERVED = 20, 20


def _spelt(name: Any) -> str:
    """In quotes if it could be mistaken for part of a pair."""
    text = id_text(name)
    return (
        json.dumps(text, ensure_ascii=False) if VERSUS in f" {text} " or text[:1] == '"' else text
    )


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
    """It stands in for `Ids`, where a position is a question's number."""

    items: Ids
    seed: int
    groups: np.ndarray | None
    given: np.ndarray | None
    first_items: int
    """How many items the project began with."""
    are_given = False

    def at(self, questions: Iterable[int]) -> np.ndarray:
        return self.items.at(items_of(list(questions)).ravel()).reshape(-1, 2)

    def texts(self, pairs: np.ndarray) -> list[str]:
        """For `(pairs, 2)` of positions, in that order."""
        ids = self.items.at(pairs.ravel()).reshape(-1, 2).tolist()
        return [VERSUS.join(map(_spelt, pair)) for pair in ids]

    def positions(self, pairs: Any) -> np.ndarray:
        return self._questions(item_positions(self.items, pairs))

    def _questions(self, pairs: np.ndarray) -> np.ndarray:
        if self.given is None and self.groups is not None:
            mixed = pairs[np.not_equal(*self.groups[pairs].T)]
            if len(mixed):
                raise NextlabelError(f"{self.texts(mixed[:1])[0]} are items of different groups.")
        return questions_of(pairs, self.seed)

    def are_swapped(self, pairs: Any) -> np.ndarray:
        """Whether each pair is the other way round from how it is shown."""
        items = item_positions(self.items, pairs)
        return items[:, 0] != items_of(self._questions(items))[:, 0]

    def find(self, text: Any) -> int | None:
        """The question that a text names, either way round."""
        pair = self._parsed(text)
        return None if pair is None else int(self._questions(pair)[0])

    def is_turned(self, text: Any) -> bool:
        pair = self._parsed(text)
        return pair is not None and not np.array_equal(items_of(self._questions(pair)), pair)

    def _parsed(self, text: Any) -> np.ndarray | None:
        pair: list[int | None] = []
        with suppress(ValueError):
            for side in found.groups() if (found := _PAIR.fullmatch(str(text).strip())) else ():
                pair.append(self.items.find(json.loads(side) if side[0] == '"' else side))
        return np.array([pair]) if len({*pair} - {None}) == 2 else None

    def is_question(self, number: int) -> bool:
        pair = items_of([number])
        is_pair = number >= 0 and pair.max() < self.items.size and pair[0, 0] != pair[0, 1]
        return bool(is_pair and questions_of(pair, self.seed)[0] == number)

    def reserved(self, state: State) -> np.ndarray:
        """Whether each item is set aside. Those that came later, and those of a small set, are not."""
        rows = np.arange(self.items.size)
        is_under = uniform_keys(self._units, self.seed, "audit") < state.settings["audit"]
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
