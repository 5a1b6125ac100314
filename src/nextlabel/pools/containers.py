"""The containers that users keep rows in: arrays, sparse matrices, frames and lists."""

from collections.abc import Iterable, Mapping
from numbers import Number
from os import PathLike
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from nextlabel.errors import NextlabelError

Rows: TypeAlias = Any
"""Rows in the user's own container."""

Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or SciPy sparse matrix."""


def is_sparse(rows: Rows) -> bool:
    return hasattr(rows, "tocsr")


def is_frame(rows: Rows) -> bool:
    return nw.dependencies.is_into_dataframe(rows)


def is_series(rows: Rows) -> bool:
    return nw.dependencies.is_into_series(rows)


def as_rows(rows: Any) -> Rows:
    """Check a pool at the public edge, and give it a form whose rows can be picked."""
    if isinstance(rows, str | bytes | PathLike | Mapping | set) or not (
        isinstance(rows, Iterable) or is_frame(rows) or hasattr(rows, "__array__")
    ):
        raise NextlabelError(
            "Rows must be an array, a sparse matrix, a DataFrame or a list of texts: "
            f"got {type(rows).__name__}."
        )
    if is_sparse(rows):
        return rows.tocsr()
    if hasattr(rows, "detach"):  # a torch tensor, perhaps on a GPU
        rows = (rows.float() if "bfloat" in str(rows.dtype) else rows).detach().cpu()
    if is_frame(rows) or is_series(rows):
        return rows
    if hasattr(rows, "__array__"):
        return np.asarray(rows)
    rows = list(rows)
    if rows and isinstance(rows[0], Number | list | tuple | np.ndarray):
        try:
            return np.array(rows, float)
        except (TypeError, ValueError):
            return rows
    return rows


def count(rows: Rows) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def take(rows: Rows, where: slice | np.ndarray) -> Rows:
    """Rows by position, never by index label, in the same kind of container."""
    if hasattr(rows, "iloc"):
        return rows.iloc[where]
    if isinstance(rows, list) and not isinstance(where, slice):
        return [rows[position] for position in where.tolist()]
    if is_frame(rows):
        return nw.from_native(rows, eager_only=True)[where].to_native()
    return rows[where]


def is_numeric(rows: Rows) -> bool:
    if is_frame(rows):
        kinds = nw.from_native(rows, eager_only=True).schema.dtypes()
        return all(kind.is_numeric() or kind == nw.Boolean for kind in kinds)
    return (is_sparse(rows) or isinstance(rows, np.ndarray)) and rows.dtype.kind in "biuf"


def is_matrix(rows: Rows) -> bool:
    """Bare numbers, in an array or a sparse matrix, with no named columns."""
    return is_numeric(rows) and not is_frame(rows)


def as_matrix(rows: Rows) -> Matrix:
    """Numeric rows as floats in two dimensions. Floats are not copied, and sparse stays sparse."""
    if is_frame(rows):
        rows = nw.from_native(rows, eager_only=True).select(nw.all().cast(nw.Float64)).to_numpy()
    if not is_sparse(rows):
        rows = np.asarray(rows)
        rows = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    return rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float32)


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)


def stack(matrices: list[Matrix]) -> Matrix:
    if any(is_sparse(matrix) for matrix in matrices):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    return np.concatenate(matrices)


def join_rows(first: Rows, second: Rows) -> Rows:
    """Two containers of one kind, end to end."""
    if hasattr(first, "joined"):
        return first.joined(second)  # the default model's blocks
    if is_frame(first) and is_frame(second):
        return nw.concat(
            [nw.from_native(rows, eager_only=True) for rows in (first, second)]
        ).to_native()
    if is_numeric(first) and is_numeric(second):
        return stack([as_matrix(rows) if is_frame(rows) else rows for rows in (first, second)])
    return [*first, *second]
