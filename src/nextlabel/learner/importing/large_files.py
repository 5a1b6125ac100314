"""Read a file that may be too large for memory, and the newer files of a folder that is read in place."""

import atexit
import shutil
from pathlib import Path
from tempfile import mkdtemp

from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.errors import listed
from nextlabel.io.delimited import read_delimited, spill_delimited
from nextlabel.io.read import READERS, read_table
from nextlabel.io.table import ReadOptions, Table
from nextlabel.notes import counted, detail, note
from nextlabel.project.parts import AmendedRows
from nextlabel.project.store import Store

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
    return Table(_loaded_if_small(rows), spilt.lines, spilt.account)


def _version(name: str, path: Path) -> str:
    """A file that is written again after it was added counts as newer again."""
    return f"{name}:{path.stat().st_size}:{path.stat().st_mtime_ns}"


def _source(store: Store) -> tuple[Path | None, dict[str, Path]]:
    """The folder that is read in place, if any, and its files that the project lacks, by name."""
    rows = store.corpus.rows
    rows = rows.first if isinstance(rows, AmendedRows) else rows
    if not isinstance(rows, ParquetRows) or rows.folder is None:
        return None, {}
    known = {file.path for file in rows.files}
    added = store.ledger.state.settings.added_files
    newer = (path for path in parquet_paths(rows.folder) if path not in known)
    named = {path.relative_to(rows.folder).as_posix(): path for path in newer}
    return rows.folder, {
        name: path for name, path in named.items() if _version(name, path) not in added
    }


def note_newer_files(store: Store) -> None:
    folder, newer = _source(store)
    if newer:
        note(f"{folder} also has {listed(newer, 3)}. To count those rows, `add` the folder.")


def read_to_add(store: Store, path: Path, reading: ReadOptions) -> tuple[Table, list[str]]:
    """Any file or folder; of the project's own folder, only the newer files. Also their versions."""
    (folder, newer), given = _source(store), path.resolve()
    taken = {name: file for name, file in newer.items() if given in (file, *file.parents)}
    if not taken and not holds_parquet(path):
        return read_table(path, reading), []
    versions = [_version(*file) for file in taken.items()]

    def in_memory(path: Path, options: ReadOptions) -> Table:
        files = [ParquetFile.at(file, folder) for file in taken.values()]
        rows = ParquetRows(files) if files else ParquetRows.at(path)
        is_known = not files and given == folder
        frame = rows[:0] if is_known else rows[:]
        account = [counted(0 if is_known else len(rows.files), "new Parquet file")]
        return Table(frame, range(1, len(frame) + 1), account)

    return read_table(path, reading, reader=in_memory, may_be_empty=True), versions
