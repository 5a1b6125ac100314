"""Memory maps: give pages back once they are read, or a pass would end up holding the whole file."""

import mmap
from typing import Any

import numpy as np

LARGE_BYTES = 2**28
GATHERED_BYTES = 2**26
"""Reading one row maps its neighbours too, so scattered rows are read a stretch at a time."""


def mapping_of(rows: Any) -> np.memmap[Any, Any] | None:
    """The large map behind an array. A copy-on-write one is left alone: its changes would be lost."""
    base = rows
    while isinstance(base, np.ndarray):
        if isinstance(base, np.memmap) and isinstance(base.base, mmap.mmap):
            can_release = hasattr(mmap, "MADV_DONTNEED") and base.mode != "c"
            return base if can_release and base.nbytes > LARGE_BYTES else None
        base = base.base
    return None


def release(rows: Any) -> None:
    """Unmap the pages under a view. They stay in the system's cache, and the view stays valid."""
    if (whole := mapping_of(rows)) is not None and rows.size:
        pages: Any = whole.base
        origin = whole.ctypes.data - whole.offset % mmap.ALLOCATIONGRANULARITY
        low, high = (address - origin for address in np.lib.array_utils.byte_bounds(rows))
        low -= low % mmap.PAGESIZE
        pages.madvise(mmap.MADV_DONTNEED, low, high - low)


def gather(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    taken, order = np.empty((len(positions), *rows.shape[1:]), rows.dtype), positions.argsort()
    step = max(GATHERED_BYTES // rows[0].nbytes, 1)
    stretches = positions[order] // step
    for some in np.split(order, np.flatnonzero(np.diff(stretches)) + 1) if len(order) else ():
        taken[some] = rows[positions[some]]
        start = positions[some[0]] // step * step
        release(rows[start : start + step])
    return taken
