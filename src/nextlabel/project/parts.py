"""Rows on disk, without pickles: Parquet for frames and texts, NumPy's formats for matrices."""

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
    count,
    form_of,
    is_frame,
    is_matrix,
    is_numeric,
    is_series,
    is_sparse,
    stack,
    take,
)
from nextlabel.data.ids import Ids
from nextlabel.data.lazy import LazyRows
from nextlabel.data.memmap import mapping_of, release
from nextlabel.data.parquet_rows import ParquetFile, ParquetRows, parquet_paths
from nextlabel.data.pool import in_spans
from nextlabel.features.frames import as_frame
from nextlabel.io.atomic import atomically
from nextlabel.io.cells import cells_of, join_frames
from nextlabel.io.parquet import write_blocks
from nextlabel.project.amended import AmendedRows
from nextlabel.project.connection import damaged
from nextlabel.project.sources import describe_source, open_source

FILE = "file"
"""The container of a project made from a file."""


SUFFIXES = (".parquet", ".npy", ".npz", ".blocks", ".source")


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
            return pl.read_parquet(path.absolute(), glob=False)
        return sparse.load_npz(path) if path.suffix == ".npz" else np.asarray(np.load(path, "r"))
    except (OSError, ValueError, EOFError, BadZipFile, pl.exceptions.PolarsError) as error:
        raise damaged(path, str(error)) from None


def latest_rows(parts: list[Rows], latest: np.ndarray) -> Rows:
    """The rows at `latest`, counted through all the parts."""
    first, *rest = parts
    if not isinstance(first, LazyRows):
        return take(join_parts(parts), latest)
    places = np.flatnonzero(latest >= len(first))
    return AmendedRows(first, join_parts(rest)[latest[places] - len(first)], places)


def join_parts(parts: list[Rows]) -> Rows:
    return (
        parts[0] if len(parts) == 1 else join_frames(parts) if is_frame(parts[0]) else stack(parts)
    )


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
    if kind in (FILE, "as stored"):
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
        for cells, dtype, name in zip(columns, container["types"], container["names"], strict=True)
    ]
    return series[0] if kind == "pandas series" else pd.concat(series, axis=1)
