"""Notice that an image file has been replaced, though the path in its row is the same."""

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.features.images import names_images, sources_of
from nextlabel.project.arrivals import positions_of
from nextlabel.project.parts import load_part, save_part
from nextlabel.project.store import Store

SAMPLE_ROWS, PIECE = 200, 4096


def image_digests(frame: Any, root: str | None) -> np.ndarray:
    """For each row, 64 bits for the image files that it names, or 0 if it has none to read."""
    found = np.zeros(len(frame), np.uint64)
    for head in frame[:SAMPLE_ROWS]:
        if head.count() and names_images(head):
            sources = sources_of(frame.get_column(head.name), root)
            found ^= np.fromiter(map(_digest, sources), np.uint64, len(frame))
    return found


def _digest(source: Path | bytes) -> int:
    """From its size, start, middle and end, so that a project of large files starts quickly."""
    if isinstance(source, Path):
        with suppress(OSError, ValueError), source.open("rb") as file:
            size = source.stat().st_size
            digest = blake2b(b"%d" % size, digest_size=8)
            for start in (0, size // 2, max(size - PIECE, 0)):
                file.seek(start)
                digest.update(file.read(PIECE))
            return int.from_bytes(digest.digest())
    return 0


def record_images(store: Store, digests: np.ndarray) -> None:
    """Those of the rows that arrived last."""
    if store.folder and digests.any():
        part = store.ledger.state.arrivals[-1].part
        save_part(store.folder / "rows" / f"{part}-images", pl.DataFrame({"digest": digests}))


def recorded_images(store: Store) -> np.ndarray:
    """Each row's digest when it last arrived, or 0."""
    assert store.folder is not None
    state = store.ledger.state
    found = np.zeros(state.rows, np.uint64)
    for arrival in state.arrivals:
        if (
            (stem := store.folder / "rows" / f"{arrival.part}-images")
            .with_suffix(".parquet")
            .exists()
        ):
            found[positions_of(store.folder, arrival)] = load_part(stem)["digest"].to_numpy()
    return found
