"""A Dask array or DataFrame as rows. Work goes to the partitions, on whatever scheduler is in use."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import dask
import numpy as np

from nextlabel.pools.containers import Rows, Where, compact, joined, take
from nextlabel.pools.lazy import LazyRows

_one_at_a_time = threading.Lock()


class DaskRows(LazyRows):
    def __init__(self, collection: Any) -> None:
        if hasattr(collection, "chunks"):
            if np.isnan(collection.shape).any():
                collection = collection.copy().compute_chunk_sizes()
            collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            sizes, self._parts = collection.chunks[0], collection.to_delayed().ravel().tolist()
            empty = np.empty((0, *collection.shape[1:]), collection.dtype)
        else:
            self._parts = collection.to_delayed()
            sizes = dask.compute(*map(dask.delayed(len), self._parts))
            empty = collection.head(0)
        super().__init__(sizes, empty)

    def __getstate__(self) -> dict[str, Any]:
        """A worker is handed its rows, and must not be sent the graph of all the others."""
        return super().__getstate__() | {"_parts": None}

    def _pieces(self, positions: np.ndarray) -> list[Any]:
        cut = dask.delayed(_copied)
        return [cut(self._parts[part], compact(where)) for part, where in self.by_part(positions)]

    def _gather(self, positions: np.ndarray) -> Rows:
        return joined(dask.compute(*self._pieces(positions)))

    def each(
        self, work: Callable[[int], Any], blocks: Sequence[Where], threaded: bool
    ) -> list[Any]:
        jobs = [(*job, *self._pieces(self.positions(job[1]))) for job in enumerate(blocks)]
        return compute(partial(self._work_on, work), jobs, threaded)

    def _work_on(self, work: Callable[[int], Any], number: int, where: Where, *pieces: Rows) -> Any:
        with self.at_hand(self.positions(where), joined(pieces)):
            return work(number)


def _copied(rows: Rows, where: Where) -> Rows:
    """Not a view, which would keep its whole partition in memory. Arrays come out in C order."""
    return take(rows, where).copy()


def compute(work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], threaded: bool) -> list[Any]:
    """`work` travels once to each worker, however many jobs it does there."""
    shared = dask.delayed(_Shared(work, threaded), traverse=False)
    with warnings.catch_warnings():
        # The model is in the graph on purpose: scattered, it would be lost with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(dask.compute(*(shared.run(*job) for job in jobs)))


class _Shared:
    def __init__(self, work: Callable[..., Any], threaded: bool) -> None:
        self.work, self.threaded = work, threaded

    def run(self, *job: Any) -> Any:
        with nullcontext() if self.threaded else _one_at_a_time:
            return self.work(*job)
