"""Read a Parquet file, unless it would unpack out of all proportion."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.limits import PARQUET_GROWTH, PARQUET_UNPACKED, check_shape
from nextlabel.io.table import ReadOptions, Table

SAMPLE_ROWS = 32
ROW_BYTES = 16
"""What a row takes beside its cells."""


@contextmanager
def _scanning(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NextlabelError(f"it is not readable Parquet ({error}).") from None


def check_growth(path: Path) -> None:
    """Judged from the number of rows, and the size of the first few."""
    with _scanning(path) as scan:
        check_shape(0, len(scan.collect_schema()), 0)
        rows, sample = scan.select(pl.len()).collect().item(), scan.head(SAMPLE_ROWS).collect()
    size = rows * (ROW_BYTES + int(sample.estimated_size()) // max(len(sample), 1))
    if size > PARQUET_UNPACKED + PARQUET_GROWTH * path.stat().st_size:
        raise NextlabelError(
            f"its {rows:,} rows unpack to about {size >> 30:,} GiB, which is past the limit."
        )


def read_parquet(path: Path, options: ReadOptions) -> Table:
    with _scanning(path) as scan:
        frame = scan.collect()
    return Table(frame, range(1, len(frame) + 1), ["Parquet"])
