"""Rows on disk, without pickles: Parquet for frames and texts, NumPy's formats for matrices."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.features.frames import as_frame
from nextlabel.files.atomic import atomically
from nextlabel.files.cells import cells_of, join_frames
from nextlabel.ledger.schema import damaged
from nextlabel.pools.containers import (
    Rows,
    is_frame,
    is_matrix,
    is_numeric,
    is_series,
    is_sparse,
    stack,
)

FILE = "file"
"""The container of a project made from a file."""


def storable(rows: Rows) -> Rows:
    return rows if is_matrix(rows) else as_frame(rows)


def save_part(stem: Path, rows: Rows) -> None:
    rows = storable(rows)
    suffix = ".npz" if is_sparse(rows) else ".parquet" if is_frame(rows) else ".npy"
    with atomically(stem.with_name(stem.name + suffix)) as draft:
        if is_sparse(rows):
            sparse.save_npz(draft, rows, compressed=False)
        elif is_frame(rows):
            rows.write_parquet(draft)
        else:
            np.save(draft, rows, allow_pickle=False)


def load_part(stem: Path) -> Rows:
    path = next(stem.parent.glob(f"{stem.name}.*"), None)
    if path is None:
        raise damaged(stem.parent, f"{stem.name} is missing")
    try:
        if path.suffix == ".parquet":
            return pl.read_parquet(path.absolute(), glob=False)
        return sparse.load_npz(path) if path.suffix == ".npz" else np.asarray(np.load(path, "r"))
    except (OSError, ValueError, EOFError, BadZipFile, pl.exceptions.PolarsError) as error:
        raise damaged(path, str(error)) from None


def join_parts(parts: list[Rows]) -> Rows:
    return (
        parts[0] if len(parts) == 1 else join_frames(parts) if is_frame(parts[0]) else stack(parts)
    )


def same_rows(one: Rows, other: Rows) -> bool:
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


def restore(stored: Rows, container: dict[str, Any], ids: np.ndarray | None) -> Rows:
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
    index = None if ids is None else pd.Index(ids.tolist())
    series = [
        pd.Series(cells, index, dtype, name)
        for cells, dtype, name in zip(columns, container["types"], container["names"], strict=True)
    ]
    return series[0] if kind == "pandas series" else pd.concat(series, axis=1)
