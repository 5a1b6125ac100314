"""The containers that users keep rows in: arrays, sparse matrices, frames and lists."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from os import PathLike
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from nextlabel.data.memmap import gather, mapping_of
from nextlabel.errors import NextlabelError

Rows: TypeAlias = Any
"""Rows in the user's own container."""

Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or SciPy sparse matrix."""

Where: TypeAlias = slice | np.ndarray


class OutOfCore:
    """Rows that are not in memory. They count as the kind of container that they read as."""

    empty: Rows
    cells: int
    """About how many four-byte cells a row takes."""

    def prepare(self, where: Where) -> None:
        """If rows have to be made before they are read, make these now, in one job."""


def form_of(rows: Rows) -> Rows:
    return rows.empty if isinstance(rows, OutOfCore) else rows


def is_sparse(rows: Rows) -> bool:
    return hasattr(rows, "tocsr")


def is_frame(rows: Rows) -> bool:
    rows = form_of(rows)  # asked of every block, and Narwhals takes long to say no
    return not isinstance(rows, np.ndarray) and nw.dependencies.is_into_dataframe(rows)


def is_series(rows: Rows) -> bool:
    return nw.dependencies.is_into_series(form_of(rows))


def as_rows(rows: Any) -> Rows:
    """Check a pool at the public edge, and give it a form whose rows can be picked."""
    if isinstance(rows, OutOfCore):
        return rows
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


def compact(positions: np.ndarray) -> Where:
    """A run of positions as a slice, which takes rows without copying them."""
    is_run = len(positions) and positions[-1] - positions[0] == len(positions) - 1
    if is_run and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def take(rows: Rows, where: Where) -> Rows:
    """Rows by position, never by index label, in the same kind of container."""
    if isinstance(rows, OutOfCore):
        return rows[where]  # type: ignore[index]
    if not isinstance(where, slice) and mapping_of(rows) is not None:
        return gather(rows, where)
    if hasattr(rows, "iloc"):
        return rows.iloc[where]
    if isinstance(rows, list) and not isinstance(where, slice):
        return [rows[position] for position in where.tolist()]
    if is_frame(rows):
        return nw.from_native(rows, eager_only=True)[where].to_native()
    return rows[where]


def without_columns(rows: Rows, names: Iterable[str]) -> Rows:
    """A frame less those of some columns that it has. Other rows are as they are."""
    if not (names := set(names)) or not is_frame(rows):
        return rows
    frame = nw.from_native(rows, eager_only=True)
    return frame.drop([name for name in frame.columns if str(name) in names]).to_native()


def is_numeric(rows: Rows) -> bool:
    rows = form_of(rows)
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
        frame = nw.from_native(rows, eager_only=True)
        is_single = all(kind == nw.Float32 for kind in frame.schema.dtypes())
        rows = (frame if is_single else frame.select(nw.all().cast(nw.Float64))).to_numpy()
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


def concatenate(pieces: Sequence[Rows]) -> Rows:
    """Rows end to end: in their own kind of container if they share one, else a matrix or a list."""
    first, *rest = pieces
    if not rest or hasattr(first, "joined"):  # features, or the default model's blocks
        return first.joined(*rest) if rest else first
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    if all(hasattr(piece, "iloc") for piece in pieces):
        return nw.get_native_namespace(nw.from_native(first, allow_series=True)).concat(pieces)
    if all(map(is_frame, pieces)):
        return nw.concat([nw.from_native(piece, eager_only=True) for piece in pieces]).to_native()
    if all(map(is_numeric, pieces)):
        return stack([as_matrix(piece) if is_frame(piece) else piece for piece in pieces])
    return [row for piece in pieces for row in piece]
