"""Any container of raw rows as a Polars frame."""

from collections.abc import Mapping, Sequence
from functools import reduce
from io import BytesIO
from os import PathLike, fspath
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, is_frame, is_series, without_columns
from nextlabel.data.ids import as_list
from nextlabel.data.labels import is_blank
from nextlabel.data.parquet_rows import ParquetRows
from nextlabel.data.pool import in_spans
from nextlabel.io.cells import MIXED, cells_of, column_of, join_frames
from nextlabel.io.nested import as_native, fields_of, may_nest, paths_within, pruned, starts_of
from nextlabel.io.paths import without

TEXT = "text"
"""The name of the one column in a list of texts."""


def as_frame(rows: Rows) -> pl.DataFrame:
    if isinstance(rows, pl.DataFrame):
        return rows
    if is_frame(rows):
        frame = nw.from_native(rows, eager_only=True)
        return pl.DataFrame({str(column.name): _series(column) for column in frame.iter_columns()})
    if is_series(rows):
        return pl.DataFrame({TEXT: _series(nw.from_native(rows, series_only=True))})
    cells = as_list(rows)
    if cells and isinstance(cells[0], Mapping):
        names = dict.fromkeys(name for record in cells for name in record)
        return pl.DataFrame({str(key): _column([row.get(key) for row in cells]) for key in names})
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return pl.DataFrame({str(at): _column(as_list(column)) for at, column in enumerate(rows.T)})
    return pl.DataFrame({TEXT: _column(cells)})


def _series(column: Any) -> pl.Series:
    """Converted by hand, since Polars needs PyArrow for most pandas columns."""
    native = column.to_native()
    if isinstance(native, pl.Series):
        return native
    if isinstance(kind := getattr(native, "dtype", None), np.dtype) and kind.kind in "biuf":
        return pl.Series(native.to_numpy(), nan_to_null=True)
    return _column(column.to_list())


def _column(cells: list[Any]) -> pl.Series:
    return column_of("", [cell if isinstance(cell, str) else _plain(cell) for cell in cells])


def _plain(cell: Any) -> Any:
    if type(cell).__module__.startswith("PIL."):
        cell.convert("RGBA").save(png := BytesIO(), "PNG")
        return png.getvalue()
    if isinstance(cell, PathLike):
        return fspath(cell)
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if not isinstance(cell, list) and is_blank(cell):
        return None
    return cell.to_pydatetime(warn=False) if hasattr(cell, "to_pydatetime") else cell


def are_records(rows: Rows) -> bool:
    return isinstance(rows, list) and bool(rows) and isinstance(rows[0], Mapping)


def has_columns(rows: Rows) -> bool:
    return is_frame(rows) or are_records(rows)


def names_in(rows: Rows) -> list[str]:
    """Of a frame's columns, or of the keys that any of some dicts has."""
    if are_records(rows):
        return list(dict.fromkeys(str(key) for record in rows for key in record))
    return [str(name) for name in rows.columns] if is_frame(rows) else []


def whole_column(rows: Rows, name: str) -> pl.Series:
    """Or a field, by its path."""
    if isinstance(rows, ParquetRows):
        return rows.get_column(name)
    names = names_in(rows)
    others = set(names).difference(start for start, _ in starts_of(name, names))
    frames = (as_frame(without_columns(some, others)) for some in in_spans(rows))
    return join_frames([fields_of(frame, [name])[name].to_frame() for frame in frames])[name]


def without_fields(rows: Rows, paths: Sequence[str]) -> Rows:
    """Rows in their own container, less some columns and nested fields."""
    if are_records(rows):
        return [reduce(without, paths, row) for row in rows] if paths else rows
    rows = without_columns(rows, paths)
    for name in names_in(rows):
        if inner := paths_within(name, paths):
            if isinstance(rows, pl.DataFrame):
                cells = pruned(rows[name], inner)
                rows = rows.with_columns(cells if rows[name].dtype == MIXED else as_native(cells))
            elif hasattr(rows, "iloc") and name in rows:
                cells = pruned(whole_column(rows, name), inner)
                rows = rows.assign(**{name: cells_of(cells)}) if may_nest(cells) else rows
            elif may_nest(whole_column(rows, name)):
                rows = without_columns(rows, [name])
    return rows
