"""A file's rows on their way into a project, however many: their ids, and the labels that they bring."""

import atexit
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows
from nextlabel.data.ids import Ids
from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.data.pool import read_matrix
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.corpus import checked_features
from nextlabel.features.fields import FieldFinder
from nextlabel.features.frames import whole_column
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, match_column
from nextlabel.io.delimited import read_delimited, spill_delimited
from nextlabel.io.layout import TICKET, Vote
from nextlabel.io.nested import with_fields
from nextlabel.io.read import READERS, read_table
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.layouts import field_named, imported
from nextlabel.notes import counted, detail, note
from nextlabel.project.frames import (
    CONFIDENCE,
    DEVIATION,
    JUDGE,
    LABEL,
    NONE,
    OWN_COLUMNS,
    SOURCE,
    STAMP,
    sources_in,
    texts_in,
)
from nextlabel.project.parts import AmendedRows
from nextlabel.project.store import Store
from nextlabel.tasks.columns import Columns

MOST_PARSED_BYTES = 2**26
"""A larger CSV file is parsed a block at a time."""
MOST_LOADED_ROWS, MOST_LOADED_CELLS = 2**20, 2**27
IN_PYTHON = Path("<Python>")
"""In place of a file's name, for rows that a program gives."""


class GivenTable(Table):
    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame, range(len(frame)))

    def place(self, row: int) -> str:
        return f"Row {row}"


@dataclass(frozen=True)
class Incoming:
    frame: Any
    ids: Any
    labels: list[Any] | None
    votes: list[Vote] | None
    """Where the file says who gave which label."""
    given: Rows
    classes: list[Any]
    """Those that were declared, or else that the file names."""


def incoming(
    file: Path,
    table: Table,
    columns: Columns,
    id_column: str | None = None,
    label_columns: Sequence[str] = (),
    features: Any = None,
    classes: Collection[Any] = (),
) -> Incoming:
    frame, labels, names, votes = table.frame, None, list[Any](), None
    ids = None if id_column is None else ids_in(table, id_column)
    label_columns = list(map(FieldFinder(frame).find, label_columns)) if label_columns else []
    read = [*label_columns, *columns.task.verbatim_columns] if label_columns else []
    opened = with_fields(frame, read)
    label_column = label_columns[0] if len(label_columns) == 1 else None
    if len(label_columns) > 1:
        labels, names = columns.imported_from_several(opened, label_columns, classes)
    elif label_column is not None and (field := field_named(table, label_column)):
        labels, votes, names = imported(file, opened, label_column, field, columns, classes)
    elif label_column is not None:
        labels, names = columns.imported(file, opened, label_column, classes)
        if label_column == match_column(LABEL, frame.columns):
            labels = _without_guesses(labels, frame)
    if TICKET in frame.columns:  # they were read along with the answers
        frame = frame.drop(name for name in frame.columns if name.startswith("nl_"))
    for name in OWN_COLUMNS:
        if name in frame.columns:
            # An earlier export: its columns would clash with those of the next.
            frame = frame.drop(name)
            if name not in (id_column, label_column):
                hint = f" Give --label {LABEL} to import its labels." * (name == LABEL)
                note(f"Ignoring the column {name}, which nextlabel writes itself.{hint}")
    given = read_matrix(Path(features)) if isinstance(features, str | Path) else features
    given = None if given is None else checked_features(given, len(frame))
    if given is not None and 0 in given.shape:
        raise NextlabelError(f"{features} holds no features: its shape is {given.shape}.")
    check_finite(given, ids)
    return Incoming(frame, ids, labels, votes, given, list(classes or names))


def ids_in(table: Table, name: str) -> pl.Series:
    column = whole_column(table.frame, name := FieldFinder(table.frame).find(name))
    is_whole = column.dtype.is_integer() and column.cast(pl.Int64, strict=False).count() == len(
        column
    )
    ids = column.cast(pl.Int64) if is_whole else as_text(column)
    texts = ids.cast(pl.String).str.strip_chars().fill_null("")
    if len(blank := (texts == "").arg_true()):
        raise NextlabelError(
            f"{table.place(blank[0])} has nothing in the id column {quoted(name)}."
        )
    hashes = texts.hash()  # comparing these first takes a fraction of the memory
    if (ordered := hashes.sort()).eq(ordered.shift()).any():
        Ids.checked(texts.filter(hashes.is_duplicated()).to_list())
    return ids


def _without_guesses(labels: list[Any], frame: Any) -> list[Any]:
    """An export's labels, but for the model's and a judge's."""
    sources = sources_in(frame)
    if (
        not sources.any()
        and not texts_in(frame, STAMP).count()
        and any(one is not None for one in labels)
    ):
        raise NextlabelError(
            f"{LABEL} may hold a model's guesses, and without the column {SOURCE} they cannot be told "
            "from people's labels. Use the export as it was written. If they are all people's, give "
            "the column another name."
        )
    has_certainty = (
        texts_in(frame, name).is_not_null().to_numpy() for name in (CONFIDENCE, DEVIATION)
    )
    guessed = (sources >= JUDGE) | ((sources == NONE) & np.logical_or(*has_certainty))
    if guessed.any():
        note(
            f"Ignoring {counted(int(guessed.sum()), 'label')} that a model guessed. To keep "
            f"one, set its {SOURCE} to 'person'. `tell` finds the corrections in a project's "
            "own export."
        )
    return [None if guess else label for guess, label in zip(guessed.tolist(), labels, strict=True)]


def roles_in(table: Table, roles: ColumnRoles) -> ColumnRoles:
    return FieldFinder(table.frame).resolved(roles)


def holds_parquet(path: Path) -> bool:
    return path.is_dir() and bool(parquet_paths(path))


def read_large(path: Path, options: ReadOptions) -> Table:
    """A folder of Parquet files stays on disk, and so does any large table."""
    if options.query is not None or options.url:
        return read_table(path, options)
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
