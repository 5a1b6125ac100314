"""A pool: rows read a block at a time, so that no pass needs memory for more than a few blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import (
    OutOfCore,
    Rows,
    Where,
    as_rows,
    compact,
    count,
    is_sparse,
    take,
)
from nextlabel.data.lazy import LazyRows
from nextlabel.data.memmap import mapping_of, release
from nextlabel.data.parallel import in_threads
from nextlabel.errors import NextlabelError, quoted

BLOCK_CELLS = 2**23
MOST_BLOCK_ROWS, MOST_SPAN_ROWS = 2**15, 2**17


@dataclass(frozen=True, eq=False)
class _Beside:
    extra: Any


@dataclass(frozen=True, eq=False)
class Pool:
    """A view of `data`: the rows at `positions` (default all), put through `steps` when read."""

    data: Rows
    positions: np.ndarray | None = None
    steps: tuple[Callable[[Any], Any] | _Beside, ...] = ()
    threaded: bool = True
    width: int = 1
    """The most cells that a step makes for a row, which bounds the size of a block."""

    def __len__(self) -> int:
        return count(self.data) if self.positions is None else len(self.positions)

    def subset(self, positions: np.ndarray) -> "Pool":
        """A view of some rows, numbered from 0. Nothing is copied."""
        own = positions if self.positions is None else self.positions[positions]
        return replace(self, positions=own)

    def through(
        self, step: Callable[[Any], Any], *, threaded: bool = True, width: int = 1
    ) -> "Pool":
        """A view that applies `step` to whatever is read, on one thread unless `threaded`."""
        threaded, width = self.threaded and threaded, max(self.width, width)
        return replace(self, steps=(*self.steps, step), threaded=threaded, width=width)

    def beside(self, extra: Any) -> "Pool":
        """A view that reads as pairs: some rows, and their part of `extra`, which is as long as `data`."""
        return replace(self, steps=(*self.steps, _Beside(extra)))

    def take(self, where: Where = slice(None)) -> Any:
        rows = take(self.data, within := self._within_data(where))
        for step in self.steps:
            rows = (rows, step.extra[within]) if isinstance(step, _Beside) else step(rows)
        return rows

    def prepare(self, where: Where = slice(None)) -> None:
        """Make any of these rows that are still to be made, as a text's features may be."""
        if isinstance(self.data, OutOfCore):
            self.data.prepare(self._within_data(where))

    def _within_data(self, where: Where) -> Where:
        return where if self.positions is None else compact(self.positions[where])

    @property
    def cells(self) -> int:
        """How many a stored row takes."""
        if isinstance(self.data, OutOfCore):
            return self.data.cells
        return 1 if is_sparse(self.data) else max(prod(getattr(self.data, "shape", ())[1:]), 1)

    @property
    def span(self) -> int:
        """How many stored rows are fetched at once."""
        return min(BLOCK_CELLS // self.cells, MOST_SPAN_ROWS) or 1

    def spans(self) -> list[slice]:
        return self._cut(self.span)

    def _cut(self, size: int) -> list[slice]:
        return [slice(at, min(at + size, len(self))) for at in range(0, len(self) or 1, size)]

    def visit(self, blocks: Sequence[slice], work: Callable[[slice], Any]) -> list[Any]:
        """`work(where)` for each of some spans or consecutive blocks, on the machine that has its rows."""
        data = self.data
        self.prepare(slice(blocks[0].start, blocks[-1].stop))
        if isinstance(data, LazyRows) and len(self) and not data.keeps(self.positions):
            per_job = max(self.span // max(blocks[0].stop - blocks[0].start, 1), 1)
            jobs = [blocks[at : at + per_job] for at in range(0, len(blocks), per_job)]
            spans = [self._within_data(slice(job[0].start, job[-1].stop)) for job in jobs]
            done = data.each(lambda number: list(map(work, jobs[number])), spans, self.threaded)
            return [result for results in done for result in results]

        def run(where: slice) -> Any:
            done = work(where)
            if isinstance(data, np.ndarray) and isinstance(read := self._within_data(where), slice):
                release(data[read])
            return done

        return in_threads(run, blocks) if self.threaded else [run(where) for where in blocks]

    def each_block(self, work: Callable[[Any, slice], Any], width: int = 1) -> list[Any]:
        """`work(rows, where)` for each block in order. `width` is the cells it makes per row."""
        size = min(BLOCK_CELLS // max(self.cells, width, self.width), MOST_BLOCK_ROWS) or 1
        return self.visit(self._cut(size), lambda where: work(self.take(where), where))

    def map(self, per_row: Callable[[Any], np.ndarray], width: int = 1) -> np.ndarray:
        """The results of a row-by-row function, for every row."""
        if self.positions is not None and 4 * len(self) > 3 * count(self.data):
            # Reading a few rows too many in place is quicker than copying all the others.
            return replace(self, positions=None).map(per_row, width)[self.positions]
        return np.concatenate(self.each_block(lambda rows, _: per_row(rows), width))

    def map_with(
        self, other: "Pool", per_row: Callable[[Any, Any], np.ndarray], width: int = 1
    ) -> np.ndarray:
        """`per_row(rows, other's rows)`, for every row of two pools of one length."""
        both = self.through(lambda rows: rows, threaded=other.threaded, width=other.width)
        found = both.each_block(lambda rows, where: per_row(rows, other.take(where)), width)
        return np.concatenate(found)


def in_spans(rows: Rows) -> Iterator[Rows]:
    """All the rows in order: as they are if they are in memory, and else a span at a time."""
    if not isinstance(rows, LazyRows) and mapping_of(rows) is None:
        yield rows
        return
    for span in Pool(rows).spans():
        yield (some := take(rows, span))
        release(some)


def as_pool(pool: Any) -> Rows:
    if hasattr(type(pool), "__dask_graph__"):
        from nextlabel.data.dask_rows import DaskRows

        return DaskRows(pool)
    if not isinstance(pool, str | PathLike):
        return as_rows(pool)
    path = Path(pool)
    if path.suffix.lower() == ".npy":
        return np.asarray(read_matrix(path))
    if path.suffix.lower() != ".parquet" and not (len(path.name) < 256 and path.is_dir()):
        raise NextlabelError(
            "Rows must be an array, a sparse matrix, a DataFrame, a list of texts, or the path of a "
            f"folder of Parquet files, a .parquet or a .npy: got {quoted(str(pool))}."
        )
    from nextlabel.data.parquet_rows import ParquetRows

    return ParquetRows.at(path, as_matrix=True)


def read_matrix(path: Path) -> np.ndarray:
    """A `.npy` file as a memory map."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise NextlabelError(f"Cannot read {path} as a .npy array of numbers: {error}") from None
