"""A Dask array or DataFrame as rows. Work goes to the partitions, on whatever scheduler is in use.

Dask computes a partition afresh for every read, and an id is only a position. So each read is checked
against the first, and a collection whose rows move or change is refused.
"""

import pickle
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import dask
import numpy as np
from dask.utils import key_split

from nextlabel.data.containers import Rows, Where, compact, concatenate, count, is_frame, take
from nextlabel.data.lazy import LazyRows
from nextlabel.data.parallel import in_dask
from nextlabel.errors import NextlabelError

UNORDERED_TASKS = {"zpartd", "groupby-barrier", "shuffle-transfer", "hash-join-transfer"}
"""Tasks of the shuffles that leave rows in order of arrival, which two reads may share by chance."""
REMEDY = (
    "Ids are row numbers, so every read must give the same rows in the same order. "
    "Call .persist() on it first, or save it as Parquet and pass the folder."
)
Checked = tuple[Rows, int]
"""Rows, and the checksum of the partition that they came from."""


class DaskRows(LazyRows):
    def __init__(self, collection: Any) -> None:
        if not hasattr(type(collection), "ndim"):
            kind = type(collection).__name__
            raise NextlabelError(f"A Dask pool must be an array or a DataFrame: got {kind}.")
        if UNORDERED_TASKS.intersection(map(key_split, collection.__dask_graph__())):
            raise NextlabelError(
                "This Dask collection comes from a shuffle, as after merge, sort_values or "
                f"set_index, which can order its rows differently each time. {REMEDY}"
            )
        self._checksums: dict[int, int] = {}
        if hasattr(type(collection), "chunks"):
            if np.isnan(collection.shape).any():
                collection = collection.copy().compute_chunk_sizes()
            collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            sizes, self._parts = collection.chunks[0], collection.to_delayed().ravel().tolist()
            empty = np.empty((0, *collection.shape[1:]), collection.dtype)
        else:
            self._parts = collection.to_delayed()
            measures = ([dask.delayed(f)(part) for part in self._parts] for f in (len, _checksum))
            sizes, checksums = dask.compute(*measures)
            self._checksums.update(enumerate(checksums))
            empty = collection.head(0)
        super().__init__(sizes, empty)
        for _ in range(2 if len(self) else 0):  # random rows show before any work is done on them
            self._gather(np.arange(1))

    def __getstate__(self) -> dict[str, Any]:
        """A worker is handed its rows, and must not be sent the graph of all the others."""
        return super().__getstate__() | {"_parts": None, "_checksums": None}

    def _gather(self, positions: np.ndarray) -> Rows:
        (rows,) = self._computed(lambda _, rows: rows, [positions], threaded=True)
        return rows

    def each(
        self, work: Callable[[int], Any], blocks: Sequence[Where], threaded: bool
    ) -> list[Any]:
        return self._computed(partial(self._work_on, work, blocks), blocks, threaded)

    def _work_on(
        self, work: Callable[[int], Any], blocks: Sequence[Where], number: int, rows: Rows
    ) -> Any:
        with self.holding(self.positions(blocks[number]), rows):
            return work(number)

    def _computed(
        self, work: Callable[[int, Rows], Any], blocks: Sequence[Where], threaded: bool
    ) -> list[Any]:
        """`work(n, rows)` for the nth block. Its partitions are checked before their rows are used."""
        cut, sizes = dask.delayed(_cut), np.diff(self.starts).tolist()
        checked: dict[int, Any] = {}
        jobs = []
        for number, block in enumerate(blocks):
            pieces = {}
            for part, where in self.by_part(self.positions(block)):
                if part not in checked:
                    expected = sizes[part], self._checksums.get(part)
                    checked[part] = dask.delayed(_checked)(self._parts[part], *expected)
                pieces[part] = cut(checked[part], compact(where))
            jobs.append((number, pieces))
        done = in_dask(partial(_with_checksums, work), jobs, threaded)
        for _, checksums in done:
            self._checksums.update(checksums)
        return [result for result, _ in done]


def _checksum(rows: Rows) -> int:
    """The same in every process for the same values, however they lie in memory."""
    total = 0
    for cells in (column for _, column in rows.items()) if is_frame(rows) else [rows]:
        if (cells := np.ascontiguousarray(cells)).dtype.hasobject:
            pickler = pickle.Pickler(spelt := BytesIO(), protocol=4)
            pickler.fast = True  # or the bytes would depend on which cells are one object
            pickler.dump(cells.tolist())
            total = zlib.crc32(spelt.getbuffer(), total)
        else:
            total = zlib.crc32(cells.ravel().view(np.uint8).data, total)
    return total


def _checked(rows: Rows, size: int, expected: int | None) -> Checked:
    checksum = _checksum(rows)
    if count(rows) != size or expected not in (None, checksum):
        raise NextlabelError(
            "This Dask collection gave other rows than at its first read: its source has changed, "
            f"or a step in it is random or unordered. {REMEDY}"
        )
    return rows, checksum


def _cut(partition: Checked, where: Where) -> Checked:
    """Not a view, which would keep its whole partition in memory. Arrays come out in C order."""
    return take(partition[0], where).copy(), partition[1]


def _with_checksums(
    work: Callable[[int, Rows], Any], number: int, pieces: dict[int, Checked]
) -> tuple[Any, dict[int, int]]:
    checksums = {part: checksum for part, (_, checksum) in pieces.items()}
    return work(number, concatenate([rows for rows, _ in pieces.values()])), checksums
