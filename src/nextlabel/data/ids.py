"""The caller's names for rows, and their positions in the pool."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, count
from nextlabel.errors import NextlabelError, listed, quoted

WHOLE = re.compile(r"0*([0-9]{1,18})(?:\.0+)?")


def id_text(value: Any) -> str:
    """One spelling for 1, 1.0 and "1", which must never name different rows."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def as_list(values: Any) -> list[Any]:
    """Plain Python values from a sequence, an array or a lone value."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    if isinstance(values, np.ndarray) or hasattr(values, "detach"):  # or a torch tensor
        return values.tolist() if values.ndim else [values.item()]
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]


def in_order(labels: Any, ids: list[Any], *, pool_has_index: bool) -> list[Any]:
    """Labels in the order of `ids`. A mapping, or a series indexed by those ids, goes by its keys."""
    is_mapping = isinstance(labels, Mapping)
    if not is_mapping and not (hasattr(labels, "iloc") and labels.ndim == 1):
        return as_list(labels)
    keys, values = [id_text(key) for key in labels.keys()], as_list([v for _, v in labels.items()])  # noqa: SIM118
    wanted = [id_text(value) for value in ids]
    if sorted(keys) != sorted(wanted):
        if is_mapping:
            raise NextlabelError(
                f"A mapping of labels needs the ids as its keys: got {listed(labels.items())}."
            )
        return values
    is_numbered = not is_mapping and keys == list(map(str, range(len(keys))))
    if is_numbered and not pool_has_index and keys != wanted:
        raise NextlabelError(
            "These labels could go by their index or by their order. Pass labels.loc[ids] or labels.tolist()."
        )
    by_id = dict(zip(keys, values, strict=True))
    return values if keys == wanted else [by_id[key] for key in wanted]


class Ids:
    """Row ids: the given values, or else the row numbers from 0."""

    def __init__(self, size: int, values: np.ndarray | None = None) -> None:
        self.size, self.values, self.are_given = size, values, values is not None

    @classmethod
    def of(cls, rows: Rows) -> "Ids":
        """The pandas index if there is one, else row numbers."""
        if not hasattr(rows, "iloc"):
            return cls(count(rows))
        if rows.index.dtype.kind in "iu" and np.array_equal(rows.index, np.arange(len(rows))):
            return cls(len(rows))
        return cls.checked(rows.index.tolist())

    @classmethod
    def checked(cls, values: list[Any]) -> "Ids":
        texts = [id_text(value) for value in values]
        if len(set(texts)) < len(texts):
            repeated = [text for text, times in Counter(texts).items() if times > 1]
            raise NextlabelError(
                f"Each row needs its own id, but these repeat: {listed(repeated)}."
            )
        return cls.trusted(values)

    @classmethod
    def trusted(cls, values: list[Any]) -> "Ids":
        whole = all(type(value) is int and abs(value) < 2**63 for value in values)
        return cls(len(values), np.fromiter(values, np.int64 if whole else object, len(values)))

    def at(self, positions: Iterable[int]) -> np.ndarray:
        where = np.fromiter(positions, np.int64)
        return where if self.values is None else self.values[where]

    def find(self, value: Any, *, respelt: bool = True) -> int | None:
        """The position of an id. 7 also finds "007", as a spreadsheet respells it, if only one."""
        text = id_text(value)
        if self.are_given and (spelt := self._spelt(text)):
            return spelt[0]
        if not respelt or not (whole := WHOLE.fullmatch(text)):
            return None
        number = int(whole[1])
        if not self.are_given:
            return number if number < self.size else None
        found = self._numbered(number)
        return found[0] if len(found) == 1 else None

    def find_spelt(self, values: Iterable[Any]) -> list[int | None]:
        """The positions of the ids that are spelt just so."""
        return [self.find(value, respelt=False) if self.are_given else None for value in values]

    def _spelt(self, text: str) -> list[int]:
        return [self._positions[text]] if text in self._positions else []

    def _numbered(self, number: int) -> list[int]:
        return self._by_number.get(number, [])

    def positions(self, ids: Any) -> np.ndarray:
        ids = as_list(ids)
        spelt = zip(ids, self.find_spelt(ids), strict=True)
        found = [self.find(value) if row is None else row for value, row in spelt]
        if None in found:
            raise NextlabelError(f"No row has the id {quoted(ids[found.index(None)])}.")
        return np.array(found, np.int64)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_text(value): position for position, value in enumerate(as_list(self.values))}

    @cached_property
    def _by_number(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for text, position in self._positions.items():
            if whole := WHOLE.fullmatch(text):
                found.setdefault(int(whole[1]), []).append(position)
        return found
