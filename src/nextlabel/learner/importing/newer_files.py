"""Files that have appeared in a project's folder of Parquet files since it was made."""

from pathlib import Path

from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.errors import listed
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.large_files import holds_parquet
from nextlabel.notes import counted, note
from nextlabel.project.amended import AmendedRows
from nextlabel.project.store import Store

ADDED_FILES = "added_files"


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
    added = store.ledger.state.settings.get(ADDED_FILES, ())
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
