"""Files of text: decoding them, and reading an item a line."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.limits import (
    GZIP_GROWTH,
    GZIP_UNPACKED,
    MOST_DOCUMENT_BYTES,
    MOST_LINE_CHARACTERS,
    MOST_TEXT_BYTES,
)
from nextlabel.io.table import ReadOptions, Table
from nextlabel.notes import counted

BLOCK_BYTES = 2**20
REMEDY = "Save the file as UTF-8, or give --encoding."
TOO_LONG = f"is past the limit of {MOST_LINE_CHARACTERS:,} characters."


def _encoding_of(data: bytes, encoding: str | None) -> str:
    if not encoding:
        era, whole = chardet.EncodingEra.MODERN_WEB, len(data) + 1
        found = chardet.detect(data, encoding_era=era, max_bytes=whole, prefer_superset=True)
        encoding = found["encoding"]
    if encoding is None:
        raise NextlabelError("it is not text. Save it as UTF-8 CSV, or give --encoding.")
    try:
        "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise NextlabelError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from None
    return encoding


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """A file too large to hand to chardet, which sees its start and whatever is not plain ASCII."""
    with path.open("rb") as file:
        sample = file.read(BLOCK_BYTES)
        if b"\0" not in sample:  # UTF-16 cannot be cut into lines of bytes
            sample += file.readline(BLOCK_BYTES)
            blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
            sample += b"".join(islice((block for block in blocks if not block.isascii()), 7))
    with path.open(encoding=_encoding_of(sample, encoding), newline="") as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise NextlabelError(f"it is not all {text.encoding}: see {near!r}. {REMEDY}") from None


def bounded_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MOST_LINE_CHARACTERS + 1):
        if len(line) > MOST_LINE_CHARACTERS:
            raise NextlabelError(f"the line that holds {quoted(line[:60])} {TOO_LONG}")
        yield line


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def suffix_of(path: Path) -> str:
    """
    >>> suffix_of(Path("rows.CSV")), suffix_of(Path("rows.jsonl.gz"))
    ('.csv', '.jsonl')
    """
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


def _bytes_of(path: Path) -> bytes:
    if not is_gzip(path):
        return path.read_bytes()
    most = min(GZIP_UNPACKED + GZIP_GROWTH * path.stat().st_size, MOST_TEXT_BYTES)
    try:
        with gzip.open(path) as file:
            data = file.read(most + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise NextlabelError(f"it is not a whole gzip file ({error}).") from None
    if len(data) > most:
        raise NextlabelError(f"it unpacks to over {most >> 20:,} MiB. Unpack it first.")
    return data


def decode(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file's text, and the encoding that was used."""
    if path.stat().st_size > MOST_TEXT_BYTES:
        raise NextlabelError(
            f"it is over {MOST_TEXT_BYTES >> 30} GiB, the limit for a file that is read whole. "
            "Split it, or save it as Parquet."
        )
    encoding = _encoding_of(data := _bytes_of(path), encoding)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NextlabelError(f"line {line} is not {encoding}. {REMEDY}") from None
    return text, "ASCII" if text.isascii() and len(text) == len(data) else encoding


def read_document(path: Path) -> str:
    """Guidelines, or a prompt."""
    if path.stat().st_size > MOST_DOCUMENT_BYTES:
        raise NextlabelError(f"{path} is past the limit of {MOST_DOCUMENT_BYTES >> 20} MiB.")
    try:
        return decode(path, None)[0].replace("\r\n", "\n")
    except NextlabelError:
        raise NextlabelError(f"Cannot read {path} as text. Save it as UTF-8.") from None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. `splitlines` would also break at form feeds and the like."""
    for at, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if len(line) > MOST_LINE_CHARACTERS:
            raise NextlabelError(f"line {at} {TOO_LONG}")
        if line.strip():
            yield at, line


def blank_lines(passed_over: int) -> list[str]:
    return [f"ignored {counted(passed_over, 'blank line')}"] if passed_over else []


def read_lines(path: Path, options: ReadOptions) -> Table:
    text, encoding = decode(path, options.encoding)
    items = dict(numbered_lines(text))
    frame = pl.DataFrame({"text": list(items.values())}, {"text": pl.String})
    return Table(frame, list(items), [encoding, *blank_lines(max(items, default=0) - len(items))])
