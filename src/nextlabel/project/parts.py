"""Rows on disk, without pickles: Parquet for frames and texts, and NumPy's formats for matrices.

A folder of Parquet files is read in place, with proof that it is still the same.
"""

import json
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import (
    Rows,
    as_matrix,
    concatenate,
    count,
    form_of,
    is_frame,
    is_matrix,
    is_numeric,
    is_series,
    is_sparse,
    take,
)
from nextlabel.data.ids import Ids
from nextlabel.data.lazy import LazyRows
from nextlabel.data.memmap import mapping_of, release
from nextlabel.data.parallel import in_threads
from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.data.pool import in_spans
from nextlabel.errors import NextlabelError
from nextlabel.features.cache import checksum_of, digest, leave_mark
from nextlabel.features.frames import as_frame
from nextlabel.io.atomic import atomically
from nextlabel.io.cells import cells_of, join_frames
from nextlabel.io.folder import path_from
from nextlabel.io.parquet import scan_parquet, write_blocks
from nextlabel.notes import progress
from nextlabel.project.connection import damaged
from nextlabel.project.settings import FILE

SUFFIXES = (".parquet", ".npy", ".npz", ".blocks", ".source")
SHOWN_FROM_BYTES = 2**30
ADVICE = (
    "Labels are tied to the rows' positions in these files, so restore the file as it was. No "
    "label is lost: `nextlabel export --labels-only` needs no rows."
)


def storable(rows: Rows) -> Rows:
    return rows if is_matrix(rows) or isinstance(rows, LazyRows) else as_frame(rows)


def as_stored(features: Rows) -> Rows:
    return features if isinstance(features, LazyRows) else as_matrix(features)


def _suffix(rows: Rows) -> str:
    if isinstance(rows, ParquetRows) and rows.folder:
        return ".source"
    if is_matrix(rows):
        return ".npz" if is_sparse(rows) else ".npy"
    return ".blocks" if isinstance(rows, LazyRows) else ".parquet"


def save_part(stem: Path, rows: Rows) -> None:
    """A folder of Parquet files is described, and stays where it is. Anything else is copied."""
    suffix = _suffix(rows := storable(rows))
    with atomically(stem.with_name(stem.name + suffix)) as draft:
        if suffix == ".source":
            draft.write_text(describe_source(rows, stem.parent.parent), "utf-8")
        elif suffix == ".blocks":
            draft.mkdir()
            write_blocks(map(as_frame, in_spans(rows)), draft)
        elif suffix == ".parquet":
            rows.write_parquet(draft)
        elif suffix == ".npz":
            sparse.save_npz(draft, rows, compressed=False)
        else:
            _save_array(draft, rows)


def _save_array(path: Path, rows: Rows) -> None:
    kind = np.lib.format.dtype_to_descr(form_of(rows).dtype)
    with path.open("wb") as file:
        header = {"descr": kind, "fortran_order": False, "shape": rows.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for some in in_spans(rows):
            np.ascontiguousarray(some).tofile(file)


def load_part(stem: Path) -> Rows:
    path = next(filter(Path.exists, (stem.with_name(stem.name + end) for end in SUFFIXES)), None)
    if path is None:
        raise damaged(stem.parent, f"{stem.name} is missing")
    if path.suffix == ".source":
        return open_source(path.read_text("utf-8"), stem.parent.parent)
    try:
        if path.suffix == ".blocks":
            return ParquetRows(list(map(ParquetFile.at, parquet_paths(path))))
        if path.suffix == ".parquet":
            return scan_parquet(path).collect()
        return sparse.load_npz(path) if path.suffix == ".npz" else np.asarray(np.load(path, "r"))
    except (OSError, ValueError, EOFError, BadZipFile, pl.exceptions.PolarsError) as error:
        raise damaged(path, str(error)) from None


def latest_rows(parts: list[Rows], latest: np.ndarray | None) -> Rows:
    """The rows at `latest`, counted through all the parts."""
    first, *rest = parts
    if latest is None:
        return first
    if not isinstance(first, LazyRows):
        return take(join_parts(parts), latest)
    places = np.flatnonzero(latest >= len(first))
    return AmendedRows(first, join_parts(rest)[latest[places] - len(first)], places)


def join_parts(parts: list[Rows]) -> Rows:
    """Rows end to end, in their own container."""
    if isinstance(first := parts[0], pl.Series):
        return join_frames(list(map(as_frame, parts))).to_series().alias(first.name)
    if any(isinstance(part, pl.DataFrame) for part in parts) and all(map(is_frame, parts)):
        return join_frames(list(map(as_frame, parts)))
    joined = concatenate(parts)
    if hasattr(joined, "select_dtypes"):  # pandas drops the type where categories differ
        return joined.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    return joined


def same_rows(one: Rows, other: Rows) -> bool:
    if count(one) != count(other):
        return False
    if any(isinstance(rows, LazyRows) or mapping_of(rows) is not None for rows in (one, other)):
        if isinstance(one, ParquetRows) and one.files == getattr(other, "files", None):
            return True
        done = 0
        for some in in_spans(one):
            theirs, done = take(other, slice(done, done + count(some))), done + count(some)
            if not _same(some, theirs):
                return False
            release(theirs)
        return True
    return _same(one, other)


def _same(one: Rows, other: Rows) -> bool:
    one, other = storable(one), storable(other)
    if is_frame(one) or is_frame(other):
        return is_frame(one) and is_frame(other) and one.equals(other)
    if one.shape != other.shape or is_sparse(one) != is_sparse(other):
        return False
    if is_sparse(one):
        return all(
            same_rows(getattr(one, a), getattr(other, a)) for a in ("indptr", "indices", "data")
        )
    return np.array_equal(one, other, equal_nan=True)


def container_of(rows: Rows) -> dict[str, Any]:
    """What it takes to give stored rows back in the user's own type."""
    if isinstance(rows, LazyRows):
        return {"kind": "as stored"}
    if hasattr(rows, "iloc"):
        columns = [rows] if is_series(rows) else [column for _, column in rows.items()]
        return {
            "kind": "pandas series" if is_series(rows) else "pandas",
            "names": [c.name if isinstance(c.name, int | None) else str(c.name) for c in columns],
            "types": [str(column.dtype) for column in columns],
        }
    if is_series(rows):
        return {"kind": "series", "name": nw.from_native(rows, series_only=True).name}
    if is_frame(rows) or is_numeric(rows):
        return {"kind": "as stored"}
    if isinstance(rows, np.ndarray):
        return {"kind": "array", "flat": rows.ndim == 1}
    return {"kind": "records" if rows and isinstance(rows[0], dict) else "list"}


def restore(stored: Rows, container: dict[str, Any], ids: Ids) -> Rows:
    kind = container["kind"]
    if container == FILE or kind == "as stored":
        return stored
    if kind == "series":
        return stored.to_series().alias(container["name"])
    columns = [cells_of(column) for column in stored.iter_columns()]
    if kind == "list":
        return columns[0]
    if kind == "records":
        return [dict(zip(stored.columns, row, strict=True)) for row in zip(*columns, strict=True)]
    if kind == "array":
        return np.array(columns[0], object) if container["flat"] else np.array(columns, object).T
    try:
        import pandas as pd
    except ImportError:  # the command line may be installed apart from the user's libraries
        return stored
    index = None if ids.values is None else pd.Index(ids.values.tolist())
    series = [
        pd.Series(cells, index, dtype, name)
        for cells, dtype, name in zip_longest(columns, container["types"], container["names"])
    ]
    return series[0] if kind == "pandas series" else pd.concat(series, axis=1)


class AmendedRows(LazyRows):
    """Rows on disk, and in `later` those at `places`, in order, that were added or changed since."""

    def __init__(self, first: LazyRows, later: pl.DataFrame, places: np.ndarray) -> None:
        self.first, self.later, self.places = first, later, places
        # One row of each gives every block the same column types, whichever rows it has.
        self._forms = first[:1], later[:1]
        added = int(places.max()) + 1 - len(first)
        super().__init__(
            [len(first), max(added, 0)], join_frames([*self._forms]).clear(), first.cells
        )

    def read(self, part: int, where: np.ndarray) -> pl.DataFrame:
        positions = where + self.starts[part]
        is_later = np.isin(positions, self.places)
        later = self.later[self.places.searchsorted(positions[is_later])]
        rows = join_frames([*self._forms, self.first[positions[~is_later]], later])[2:]
        return rows[is_later.argsort(kind="stable").argsort()]


def _checksums(files: list[ParquetFile]) -> list[str]:
    def checksum(file: ParquetFile) -> str:
        found = checksum_of(file.path)
        advance(file.stamp[0])
        return found

    size = sum(file.stamp[0] for file in files)
    with progress("Checking the source files", size, shown=size > SHOWN_FROM_BYTES) as advance:
        return in_threads(checksum, files)


def _mark(project: Path, file: ParquetFile, checksum: str) -> Path:
    """It is there once a file that the system still describes in this way has passed."""
    return project / "cache" / "checked" / digest(str(file.path), file.stamp, checksum)


def describe_source(rows: ParquetRows, project: Path) -> str:
    assert rows.folder is not None
    checksums = dict(zip(rows.files, _checksums(list(rows.files)), strict=True))
    for file, checksum in checksums.items():
        leave_mark(_mark(project, file, checksum))
    return json.dumps(
        {
            "places": [path_from(project, rows.folder), str(rows.folder)],
            "files": {f.path.relative_to(rows.folder).as_posix(): c for f, c in checksums.items()},
            "without": rows.without,
            "as_matrix": rows.as_matrix,
        },
        indent=1,
    )


def open_source(description: str, project: Path) -> ParquetRows:
    """The folder may have moved with the project, or stayed where it was."""
    source = json.loads(description)
    places = [(project / place).resolve() for place in source["places"]]
    folder = next(filter(Path.is_dir, places), places[0])
    try:
        files = {
            ParquetFile.at(folder / name, folder): sha for name, sha in source["files"].items()
        }
        unchecked = [file for file, sha in files.items() if not _mark(project, file, sha).exists()]
        for file, checksum in zip(unchecked, _checksums(unchecked), strict=True):
            if checksum != files[file]:
                raise NextlabelError(f"{file.path} has changed since the project was made.")
            leave_mark(_mark(project, file, checksum))
    except NextlabelError as error:
        raise NextlabelError(f"{error} {ADVICE}") from None
    return ParquetRows(
        list(files), folder, without=source["without"], as_matrix=source["as_matrix"]
    )
