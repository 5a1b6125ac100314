"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _sync(path: Path) -> None:
    if path.is_dir() and os.name == "nt":
        return  # Windows cannot open a folder
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path for a file or folder, which takes the place of `path` once it is on disk."""
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(6)}.draft{path.suffix}")
    try:
        yield draft
        if path.is_file():
            shutil.copymode(path, draft)
        for written in (*draft.rglob("*"), draft):
            _sync(written)
        draft.replace(path)
        _sync(path.parent)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
