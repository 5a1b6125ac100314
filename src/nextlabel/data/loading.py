"""Take whatever a user passes as a pool, which may be too large to load."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, as_rows
from nextlabel.errors import NextlabelError, quoted


def as_pool(pool: Any) -> Rows:
    if hasattr(type(pool), "__dask_graph__"):
        from nextlabel.data.dask_rows import DaskRows

        return DaskRows(pool)
    if not isinstance(pool, str | PathLike):
        return as_rows(pool)
    path = Path(pool)
    if path.suffix.lower() == ".npy":
        return np.asarray(read_matrix(path))
    if path.suffix.lower() != ".parquet" and not (len(path.name) < 256 and path.is_dir()):
        raise NextlabelError(
            "Rows must be an array, a sparse matrix, a DataFrame, a list of texts, or the path of a "
            f"folder of Parquet files, a .parquet or a .npy: got {quoted(str(pool))}."
        )
    from nextlabel.data.parquet_rows import ParquetRows

    return ParquetRows.at(path, as_matrix=True)


def read_matrix(path: Path) -> np.ndarray:
    """A `.npy` file as a memory map."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise NextlabelError(f"Cannot read {path} as a .npy array of numbers: {error}") from None
