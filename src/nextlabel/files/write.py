"""Write rows to a file, by its extension, or as CSV to standard output."""

import math
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.files.atomic import atomically
from nextlabel.files.cells import MIXED, as_text, cells_of, to_json
from nextlabel.files.spill import write_blocks
from nextlabel.files.write_excel import Dropdown, check_size, write_excel

FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".parquet")
FORMULA = r"^(\s*[=@]|\s*[+-].*\S|[\t\r])"
PLAIN_NUMBER = r"^\s*[+-][\d.,\s]*\d([eE][+-]?\d+)?\s*%?\s*$"
ROWS_AT_ONCE = 50_000


def check_writable(path: Path | None, formats: tuple[str, ...] = FORMATS) -> None:
    """Refuse a bad output path before any work is done for it."""
    if path is None:
        return
    if path.suffix.lower() not in formats:
        raise NextlabelError(
            f"Cannot write {path}: its name must end in one of {' '.join(formats)}"
        )
    if not path.parent.is_dir() or path.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise NextlabelError(f"Cannot write {path}: {cause}.")


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    path: Path | None,
    *,
    exact: bool = False,
    dropdown: Dropdown | None = None,
) -> None:
    """Write every cell as it is, but for CSV text that would run as a formula, unless `exact`.

    Several frames are one table's rows in order, and only one is held at a time.
    """
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None:
        _write_delimited(frames, sys.stdout.buffer, ",", exact)
        sys.stdout.buffer.flush()
        return
    check_writable(path)
    suffix = path.suffix.lower()
    with atomically(path) as draft:
        if suffix == ".xlsx":
            write_excel(pl.concat(frames), draft, dropdown)
        elif suffix == ".parquet":
            _write_parquet(frames, draft)
        else:
            with draft.open("wb") as file:
                if suffix in (".jsonl", ".ndjson"):
                    _write_json_lines(frames, file)
                else:
                    _write_delimited(frames, file, "\t" if suffix == ".tsv" else ",", exact)


def check_holds(path: Path | None, rows: int) -> None:
    if path is not None and path.suffix.lower() == ".xlsx":
        check_size(rows, 0)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    plain = (
        frame.with_columns(as_text(column) for column in frame if column.dtype == MIXED)
        for frame in frames
    )
    with TemporaryDirectory(prefix=".draft", dir=path.parent) as folder, path.open("wb") as file:
        blocks = write_blocks(plain, Path(folder))
        pl.scan_parquet(blocks, glob=False, hive_partitioning=False).sink_parquet(file)


def _slices(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    return (part for frame in frames for part in frame.iter_slices(ROWS_AT_ONCE))


def escape_formulas(texts: pl.Series) -> pl.Series:
    """
    >>> escape_formulas(pl.Series(["=1+1", "-12.5", "-", "@cmd", "a=b"])).to_list()
    ["'=1+1", '-12.5', '-', "'@cmd", 'a=b']
    """
    runs = texts.str.contains("(?s)" + FORMULA) & ~texts.str.contains(PLAIN_NUMBER)
    return ("'" + texts).zip_with(runs.fill_null(False), texts).alias(texts.name)


def _write_delimited(
    frames: Iterable[pl.DataFrame], file: IO[bytes], sep: str, exact: bool
) -> None:
    def spelt(column: pl.Series) -> pl.Series:
        return (
            as_text(column)
            if exact or column.dtype.is_numeric()
            else escape_formulas(as_text(column))
        )

    first = next(frames := iter(frames))
    names = spelt(pl.Series(first.columns, dtype=pl.String))
    header = pl.DataFrame([names.to_list()], orient="row")
    for part in chain([header], _slices(chain([first], frames))):
        if part is not header:
            part = pl.DataFrame([spelt(column) for column in part.iter_columns()])
        file.write(part.write_csv(separator=sep, include_header=False).encode())


def _write_json_lines(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    def values(column: pl.Series) -> list[Any]:
        cells = cells_of(as_text(column) if column.dtype == pl.Binary else column)
        return [None if isinstance(c, float) and not math.isfinite(c) else c for c in cells]

    for part in _slices(frames):
        for row in zip(*map(values, part.iter_columns()), strict=True):
            file.write(to_json(dict(zip(part.columns, row, strict=True))).encode() + b"\n")
