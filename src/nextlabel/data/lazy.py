"""Rows that stay on disk, or on other machines, until some of them are needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from nextlabel.data.containers import OutOfCore, Rows, Where, concatenate, take
from nextlabel.data.parallel import in_threads, run_jobs

CACHED_CELLS, FEW_ROWS = 2**25, 2**15
MOST_CACHED = 200
Held = tuple[np.ndarray, Rows]
"""Positions in order, and their rows."""


class LazyRows(OutOfCore):
    """Consecutive parts of `sizes` rows. Index it to take rows; a subclass says how to `read`."""

    def __init__(self, sizes: Sequence[int], empty: Rows, cells: int = 1) -> None:
        self.starts, self.empty = np.cumsum([0, *sizes]), empty
        self.shape = (int(self.starts[-1]), *empty.shape[1:])
        self.cells = max(cells, int(np.prod(self.shape[1:])))
        self._in_use: dict[int, Held] = {}
        """The blocks that this process is working on."""
        self._cached: list[Held] = []

    def read(self, part: int, where: np.ndarray) -> Rows:
        """Some rows of one part, numbered within it, in order."""
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def columns(self) -> Any:
        return self.empty.columns

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows in {len(self.starts) - 1:,} parts>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_in_use": {}, "_cached": []}

    def __getitem__(self, where: Where) -> Rows:
        """Rows picked here and there cost a pass to fetch, so they are cached."""
        wanted = self.positions(where)
        is_ordered = bool((np.diff(wanted) > 0).all())
        missing, pieces = wanted if is_ordered else np.unique(wanted), list[Held]()
        for positions, rows in [*self._in_use.copy().values(), *self._cached]:
            if len(missing) and missing[0] <= positions[-1] and positions[0] <= missing[-1]:
                places, found = _among(positions, missing)
                if isinstance(where, slice) and not isinstance(places, slice):
                    continue  # a run is sooner read whole than around the rows that are at hand
                if isinstance(places, slice) and not isinstance(where, slice):
                    # A view would keep the whole block.
                    places = np.arange(places.start, places.stop)
                pieces.append((missing[found], take(rows, places)))
                missing = missing[~found]
        if len(missing):
            pieces.append((missing, self._gather(missing)))
            if not isinstance(where, slice) and len(missing) * self.cells <= CACHED_CELLS:
                self.remember(*pieces[-1])
        return in_order(pieces, wanted) if pieces else self.empty

    def positions(self, where: Where) -> np.ndarray:
        return np.arange(*where.indices(len(self))) if isinstance(where, slice) else where

    def remember(self, positions: np.ndarray, rows: Rows) -> None:
        held = [(positions, rows), *self._cached]
        fits = np.cumsum([len(positions) for positions, _ in held]) * self.cells <= CACHED_CELLS
        self._cached = held[: max(int(fits.sum()), 1)][:MOST_CACHED]

    def keeps(self, positions: np.ndarray | None) -> bool:
        """Whether some rows are at hand, or few enough to be fetched now and kept so."""
        if positions is None:
            return False
        blocks = self._in_use.copy().values()
        if len(positions) and any(_among(held, positions)[1].all() for held, _ in blocks):
            return True
        is_few = len(positions) <= min(CACHED_CELLS / self.cells, max(len(self) / 4, FEW_ROWS))
        if is_few := is_few or not (np.diff(positions) > 0).all():
            self[positions]
        return is_few

    def by_part(self, positions: np.ndarray) -> list[tuple[int, np.ndarray]]:
        ends = positions.searchsorted(self.starts)
        return [
            (part, positions[start:stop] - self.starts[part])
            for part, (start, stop) in enumerate(pairwise(ends))
            if start < stop
        ]

    def _gather(self, positions: np.ndarray) -> Rows:
        return concatenate(in_threads(lambda piece: self.read(*piece), self.by_part(positions)))

    def each(
        self, work: Callable[[int], Any], blocks: Sequence[Where], threaded: bool
    ) -> list[Any]:
        """`work(n)` for the nth block of rows, run where they are and with them at hand."""
        return run_jobs(partial(self._read_and_work, work), list(enumerate(blocks)), threaded)

    def _read_and_work(self, work: Callable[[int], Any], job: tuple[int, Where]) -> Any:
        positions = self.positions(job[1])
        with self.holding(positions, self._gather(positions)):
            return work(job[0])

    @contextmanager
    def holding(self, positions: np.ndarray, rows: Rows) -> Iterator[None]:
        self._in_use[id(positions)] = positions, rows
        try:
            yield
        finally:
            del self._in_use[id(positions)]


def in_order(pieces: Sequence[Held], wanted: np.ndarray) -> Rows:
    """The rows at `wanted`, from pieces that have them between them."""
    positions = np.concatenate([piece[0] for piece in pieces])
    rows = concatenate([piece[1] for piece in pieces])
    if np.array_equal(positions, wanted):
        return rows
    order = positions.argsort()
    return take(rows, order[positions[order].searchsorted(wanted)])


def _among(held: np.ndarray, wanted: np.ndarray) -> tuple[Where, np.ndarray]:
    """Where in `held` some of `wanted` are, and which. Both are in order."""
    first, size = int(held.searchsorted(wanted[0])), len(wanted)
    if np.array_equal(held[first : first + size], wanted):
        return slice(first, first + size), np.ones(size, bool)
    places = held.searchsorted(wanted).clip(max=len(held) - 1)
    found = held[places] == wanted
    return places[found], found
