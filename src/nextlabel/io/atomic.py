"""Files that appear whole or not at all."""

import errno
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REFUSALS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
WRAPPED_CODE = re.compile(r"\(os error (\d+)\)|^\[Errno (\d+)\]")
"""How Polars and XlsxWriter pass on the system's error, in one of their own."""
IN_USE = (5, 32)
"""Windows' errors when a file that is to be replaced is open."""
PATIENCE_SECONDS = 2.0


class CannotWrite(OSError):
    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path`, and not some draft of it, when the disk is full or may not be written to."""
    try:
        yield
    except Exception as error:
        wrapped = WRAPPED_CODE.search(str(error))
        code = int(wrapped[1] or wrapped[2]) if wrapped else getattr(error, "errno", None) or 0
        if _is_in_use(error):
            cause = "it is read-only, or open in a program such as Excel. Close it, and try again"
            raise CannotWrite(code, cause, str(path)) from None
        if code in REFUSALS or ".draft" in str(getattr(error, "filename", "")):
            raise CannotWrite(code, os.strerror(code), str(path)) from None
        raise


def _is_in_use(error: Exception) -> bool:
    return getattr(error, "winerror", None) in IN_USE


def _replace(draft: Path, target: Path) -> None:
    """On Windows, a reader or a virus scanner that has either open for a moment is waited for."""
    if target.is_dir() and draft.is_dir():
        target.rmdir()  # Windows replaces no folder, even an empty one
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            draft.replace(target)
            return
        except OSError as error:
            if not _is_in_use(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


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
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.draft{target.suffix}")
    with writing(path):
        try:
            if target.is_file():
                draft.touch(0o600)  # the file that it replaces may be private
            yield draft
            if target.is_file():
                shutil.copymode(target, draft)
            for written in (*draft.rglob("*"), draft):
                _sync(written)
            _replace(draft, target)
            _sync(target.parent)
        finally:
            if draft.is_dir():
                shutil.rmtree(draft)
            elif draft.exists():
                draft.unlink()
