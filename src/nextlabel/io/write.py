"""Write rows to a file, by its extension, or as CSV to standard output."""

import codecs
import math
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.atomic import atomically
from nextlabel.io.cells import MIXED, as_text, cells_of, is_finer_than, to_json
from nextlabel.io.nested import as_native
from nextlabel.io.parquet import scan_parquet, write_blocks
from nextlabel.io.write_excel import Dropdown, check_size, write_excel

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
    null_keys: Collection[str] | None = None,
) -> None:
    """Write every cell as it is, but for CSV text that would run as a formula, unless `exact`.

    Unless `exact`, a CSV file that is not all ASCII also starts with a byte-order mark.
    Several frames are one table's rows in order, and only one is held at a time.
    """
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None:
        write_bytes(_delimited(frames, ",", exact), None)
        return
    check_writable(path)
    suffix = path.suffix.lower()
    with atomically(path) as draft:
        if suffix == ".xlsx":
            write_excel(pl.concat(frames), draft, dropdown)
        elif suffix == ".parquet":
            _write_parquet(frames, draft)
        elif suffix in (".jsonl", ".ndjson"):
            with draft.open("wb") as file:
                file.writelines(json_lines(frames, null_keys))
        else:
            with draft.open("w+b") as file:
                blocks = _delimited(frames, "\t" if suffix == ".tsv" else ",", exact)
                if not exact:
                    _mark_for_excel(blocks, file)
                file.writelines(blocks)


def write_bytes(blocks: Iterable[bytes], path: Path | None) -> None:
    if path is None:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
        return
    with atomically(path) as draft, draft.open("wb") as file:
        file.writelines(blocks)


def holds_lists(path: Path | None) -> bool:
    """Whether its format has cells other than text and numbers. None is standard output."""
    return path is not None and path.suffix.lower() in (".jsonl", ".ndjson", ".parquet")


def check_holds(path: Path | None, rows: int) -> None:
    if path is not None and path.suffix.lower() == ".xlsx":
        check_size(rows, 0)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    first = [*islice(frames := iter(frames), 2)]
    spelt = as_native if len(first) == 1 else as_text  # every block must have the same types
    plain = (
        frame.with_columns(spelt(column) for column in frame if column.dtype == MIXED)
        for frame in chain(first, frames)
    )
    with TemporaryDirectory(prefix=".draft", dir=path.parent) as folder, path.open("wb") as file:
        scan_parquet(*write_blocks(plain, Path(folder))).sink_parquet(file)


def _slices(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    return (part for frame in frames for part in frame.iter_slices(ROWS_AT_ONCE))


def escape_formulas(texts: pl.Series) -> pl.Series:
    """
    >>> escape_formulas(pl.Series(["=1+1", "-12.5", "-", "@cmd", "a=b"])).to_list()
    ["'=1+1", '-12.5', '-', "'@cmd", 'a=b']
    """
    if not (runs := texts.str.contains("(?s)" + FORMULA)).any():
        return texts
    runs &= ~texts.str.contains(PLAIN_NUMBER)
    return ("'" + texts).zip_with(runs.fill_null(False), texts).alias(texts.name)


def _mark_for_excel(blocks: Iterator[bytes], file: IO[bytes]) -> None:
    """Write up to the first block that is not ASCII, and then put a byte-order mark at the start.

    Excel reads UTF-8 only after one. ASCII needs none, and some programs trip on it.
    """
    for block in blocks:
        file.write(block)
        if not block.isascii():
            with TemporaryFile() as start:
                file.seek(0)
                shutil.copyfileobj(file, start)
                file.seek(start.seek(0))
                file.write(codecs.BOM_UTF8)
                shutil.copyfileobj(start, file)
            return


def _delimited(frames: Iterable[pl.DataFrame], sep: str, exact: bool) -> Iterator[bytes]:
    def spelt(column: pl.Series) -> pl.Series:
        if column.dtype.is_integer():
            return column
        is_safe = exact or column.dtype.is_numeric()
        return as_text(column) if is_safe else escape_formulas(as_text(column))

    first = next(frames := iter(frames))
    names = spelt(pl.Series(first.columns, dtype=pl.String)).to_list()
    parts = (pl.DataFrame(list(map(spelt, part))) for part in _slices(chain([first], frames)))
    for part in chain([pl.DataFrame([names], orient="row")], parts):
        part.write_csv(block := BytesIO(), separator=sep, include_header=False)
        yield block.getvalue()


def _json_value(cell: Any) -> Any:
    """JSON has no NaN, which means that a number is missing, and no infinity."""
    if not isinstance(cell, float) or math.isfinite(cell):
        return cell
    return None if math.isnan(cell) else str(cell)


def json_lines(
    frames: Iterable[pl.DataFrame], null_keys: Collection[str] | None = None
) -> Iterator[bytes]:
    """With `null_keys`, as a `Table` has them, a record gets no key that it came without."""

    def values(column: pl.Series) -> list[Any]:
        is_spelt = column.dtype == pl.Binary or is_finer_than(column, nanoseconds=1000)
        return list(map(_json_value, cells_of(as_text(column) if is_spelt else column)))

    for part in _slices(frames):
        names = part.columns
        kept = {n for n in names if null_keys is None or n in null_keys or n.startswith("nl_")}
        for row in zip(*map(values, part.iter_columns()), strict=True):
            cells = zip(names, row, strict=True)
            record = {name: cell for name, cell in cells if cell is not None or name in kept}
            yield to_json(record).encode() + b"\n"
