"""What is kept on disk to save time. Any of it may be missing or damaged, and is then remade."""

import shutil
from contextlib import suppress
from hashlib import blake2b, file_digest
from pathlib import Path


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def drop_outdated(current: Path) -> None:
    """Remove the folders or files of its kind, as in features-KEY, that have another key."""
    for path in current.parent.glob(f"{current.name.partition('-')[0]}-*"):
        if path != current:
            remove(path)


def remove(path: Path) -> None:
    with suppress(OSError):  # on Windows, another process may have it open
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


def checksum_of(path: Path) -> str:
    with path.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def leave_mark(path: Path) -> None:
    """An empty file, which spares some work later. Where it cannot be made, the work is done again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
