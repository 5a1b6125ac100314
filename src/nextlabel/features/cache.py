"""Arrays kept on disk to save time. Any of them may be missing or damaged, and is then remade."""

import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b, file_digest
from pathlib import Path

import numpy as np

from nextlabel.io.atomic import atomically

# NumPy reads a header with `ast`, which in Python 3.11.7 can fail when two threads are in it.
_one_header_at_a_time = threading.Lock()


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def save_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    with suppress(OSError):  # another process got there first, or the disk is full
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomically(folder) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                np.save(draft / f"{name}.npy", array)


def load_arrays(folder: Path, names: Iterable[str]) -> dict[str, np.ndarray] | None:
    try:
        with _one_header_at_a_time:
            return {name: np.asarray(np.load(folder / f"{name}.npy", "r")) for name in names}
    except (OSError, ValueError, EOFError):
        shutil.rmtree(folder, ignore_errors=True)
        return None


def drop_outdated(current: Path) -> None:
    """Remove the folders of its kind, as in features-KEY, that have another key."""
    for folder in current.parent.glob(f"{current.name.partition('-')[0]}-*"):
        if folder != current:
            shutil.rmtree(folder, ignore_errors=True)


def checksum_of(path: Path) -> str:
    with path.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def leave_mark(path: Path) -> None:
    """An empty file, which spares some work later. Where it cannot be made, the work is done again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
