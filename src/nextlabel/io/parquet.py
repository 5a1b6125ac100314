"""Read and write Parquet. A file that would unpack out of all proportion is refused."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.atomic import writing
from nextlabel.io.limits import PARQUET_GROWTH, PARQUET_UNPACKED, check_shape
from nextlabel.io.table import ReadOptions, Table

SAMPLE_ROWS, GROUP_ROWS = 32, 8192
ROW_BYTES = 16
"""What a row takes beside its cells."""


def scan_parquet(*paths: Path) -> pl.LazyFrame:
    """Just these files: no character in a name is a pattern, and no folder is a column."""
    return pl.scan_parquet([path.absolute() for path in paths], glob=False, hive_partitioning=False)


@contextmanager
def reading_parquet(subject: Path | str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NextlabelError(f"{subject} is missing.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NextlabelError(f"{subject} is not readable Parquet ({error}).") from None


def check_growth(path: Path) -> None:
    """Judged from the number of rows, and the size of the first few."""
    with reading_parquet("it"):
        check_shape(0, len((scan := scan_parquet(path)).collect_schema()), 0)
        rows, sample = scan.select(pl.len()).collect().item(), scan.head(SAMPLE_ROWS).collect()
    size = rows * (ROW_BYTES + int(sample.estimated_size()) // max(len(sample), 1))
    if size > PARQUET_UNPACKED + PARQUET_GROWTH * path.stat().st_size:
        raise NextlabelError(
            f"its {rows:,} rows unpack to about {size >> 30:,} GiB, which is past the limit."
        )


def read_parquet(path: Path, options: ReadOptions) -> Table:
    with reading_parquet("it"):
        frame = scan_parquet(path).collect()
    return Table(frame, range(1, len(frame) + 1), ["Parquet"])


def write_blocks(frames: Iterable[pl.DataFrame], folder: Path) -> list[Path]:
    """Small row groups make it cheap to read a few rows back."""
    paths = []
    for number, frame in enumerate(frames):
        paths.append(folder / f"{number:06}.parquet")
        with writing(folder):
            frame.write_parquet(paths[-1], compression="lz4", row_group_size=GROUP_ROWS)
    return paths
