"""Rows that are dear to make, such as a text's features: each is made once, when first read."""

import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextlabel.data.containers import OutOfCore, Rows, Where, concatenate, take
from nextlabel.data.lazy import in_order
from nextlabel.features.archive import load_object, save_object
from nextlabel.features.cache import remove
from nextlabel.notes import counted, progress

SMALL_ROWS, MOST_SMALL = 8192, 16
"""Small lots are joined once there are so many, since a read visits every lot."""


class Lot(NamedTuple):
    positions: np.ndarray
    """In order."""
    place: Any
    """The path of its file, or else its rows."""

    def rows(self) -> Rows:
        """None if the file has gone. It is opened for each read, as a map holds a file open."""
        if not isinstance(self.place, Path):
            return self.place
        return (load_object(self.place, check=False) or (None, None))[1]


class Lots(OutOfCore):
    """`make(positions)` gives the rows, `at_once` at a time. Index it to take rows.

    They are kept in `folder` if there is one, where other processes find them too.
    """

    def __init__(
        self,
        size: int,
        make: Callable[[np.ndarray], Rows],
        empty: Rows,
        at_once: int,
        folder: Path | None = None,
    ) -> None:
        self.size, self.make, self.at_once, self.folder = size, make, at_once, folder
        self.empty, self.shape, self.cells = empty, (size, empty.shape[1]), empty.shape[1] or 1
        self._lots: list[Lot] = []  # replaced and never changed, so that threads need no lock

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, where: Where) -> Rows:
        wanted = self._positions(where)
        if not len(wanted):
            return self.empty
        missing, pieces = np.unique(wanted), list[tuple[np.ndarray, Rows]]()
        while len(missing):
            self.prepare(missing)
            for lot, places, found in list(self._holding(missing)):
                if (rows := lot.rows()) is None:
                    self._lots = [other for other in self._lots if other is not lot]
                else:
                    pieces.append((found, take(rows, places)))
            missing = np.setdiff1d(missing, np.concatenate([missing[:0], *(p[0] for p in pieces)]))
        return in_order(pieces, wanted)

    def prepare(self, where: Where) -> None:
        if not len(missing := np.unique(self.lacking(self._positions(where)))):
            return
        title = f"Encoding {counted(len(missing), 'row')}"
        with progress(title, len(missing), shown=5 * len(missing) > self.at_once) as advance:
            for some in np.array_split(missing, -(-len(missing) // self.at_once)):
                self._lots = [*self._lots, self._kept(some, self.make(some))]
                self._join_small()
                advance(len(some))

    def next_rows(self) -> np.ndarray:
        """What to prepare next, on the way to having every row."""
        return self.lacking(np.arange(self.size))[: self.at_once]

    def lacking(self, positions: np.ndarray) -> np.ndarray:
        """Those of some rows that are not made yet, in the order given."""
        if len(positions := self._not_held(positions)) and self._read_folder():
            return self._not_held(positions)
        return positions

    def _positions(self, where: Where) -> np.ndarray:
        return np.arange(*where.indices(self.size)) if isinstance(where, slice) else where

    def _not_held(self, positions: np.ndarray) -> np.ndarray:
        held = [found for *_, found in self._holding(np.sort(positions))]
        return positions[~np.isin(positions, np.concatenate([positions[:0], *held]))]

    def _holding(self, wanted: np.ndarray) -> Iterator[tuple[Lot, np.ndarray, np.ndarray]]:
        """The lots that have some `wanted` rows, which are in order; where, and which."""
        for lot in self._lots if len(wanted) else ():
            start, stop = lot.positions.searchsorted([wanted[0], wanted[-1] + 1])
            own = lot.positions[start:stop]
            if len(places := np.flatnonzero(wanted[wanted.searchsorted(own)] == own)):
                yield lot, start + places, own[places]

    def _read_folder(self) -> bool:
        """Whether it has lots that were not known."""
        known, found = {lot.place for lot in self._lots if isinstance(lot.place, Path)}, []
        for path in sorted(set(self.folder.glob("[!.]*")) - known) if self.folder else ():
            if stored := load_object(path):
                found.append(Lot(stored[0].copy(), path))
        self._lots = [*self._lots, *found]
        return bool(found)

    def _kept(self, positions: np.ndarray, rows: Rows) -> Lot:
        path = self.folder and self.folder / secrets.token_hex(8)
        return Lot(positions, path if path and save_object(path, (positions, rows)) else rows)

    def _join_small(self) -> None:
        small = [lot for lot in self._lots if len(lot.positions) < SMALL_ROWS]
        if len(small) < MOST_SMALL:
            return
        others = [lot for lot in self._lots if len(lot.positions) >= SMALL_ROWS]
        if read := [(lot.positions, rows) for lot in small if (rows := lot.rows()) is not None]:
            positions, places = np.unique(np.concatenate([p for p, _ in read]), return_index=True)
            others.append(self._kept(positions, take(concatenate([r for _, r in read]), places)))
        self._lots, read = others, []
        for lot in small:
            if isinstance(lot.place, Path):
                remove(lot.place)
