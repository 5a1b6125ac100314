"""Read a file that may be too large for memory."""

import atexit
import shutil
from pathlib import Path
from tempfile import mkdtemp

from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.io.delimited import read_delimited, spill_delimited
from nextlabel.io.read import READERS, read_table
from nextlabel.io.table import ReadOptions, Table
from nextlabel.notes import counted, detail

MOST_PARSED_BYTES = 2**26
"""A larger CSV file is parsed a block at a time."""
MOST_LOADED_ROWS, MOST_LOADED_CELLS = 2**20, 2**27


def holds_parquet(path: Path) -> bool:
    return path.is_dir() and bool(parquet_paths(path))


def read_large(path: Path, options: ReadOptions) -> Table:
    """A folder of Parquet files stays on disk, and so does any large table."""
    is_delimited = path.is_file() and READERS.get(path.suffix.lower()) is read_delimited
    if is_delimited and path.stat().st_size > MOST_PARSED_BYTES:
        return read_table(path, options, reader=_spilt)
    is_parquet = holds_parquet(path) or path.suffix.lower() == ".parquet"
    return read_table(path, options, reader=_parquet if is_parquet else None)


def _loaded_if_small(rows: ParquetRows) -> object:
    is_small = len(rows) <= MOST_LOADED_ROWS and len(rows) * rows.cells <= MOST_LOADED_CELLS
    return rows[:] if is_small else rows


def _parquet(path: Path, options: ReadOptions) -> Table:
    rows = ParquetRows.at(path)
    lines = range(1, len(rows) + 1)
    if rows.folder:
        return Table(rows, lines, [f"{counted(len(rows.files), 'Parquet file')}, read in place"])
    return Table(_loaded_if_small(rows), lines, ["Parquet"])


def _spilt(path: Path, options: ReadOptions) -> Table:
    detail(f"Reading {path}...")
    atexit.register(shutil.rmtree, folder := Path(mkdtemp(prefix="nextlabel-")), ignore_errors=True)
    spilt = spill_delimited(path, options, folder)
    rows = ParquetRows(list(map(ParquetFile.at, spilt.paths)), without=sorted(spilt.empty))
    return Table(_loaded_if_small(rows), spilt.lines, spilt.remarks)
