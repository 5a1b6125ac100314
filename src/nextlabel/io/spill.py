"""Tables too large for memory, put into Parquet files a block at a time."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from nextlabel.io.atomic import writing

GROUP_ROWS = 8192


@dataclass
class Spilt:
    paths: list[Path]
    account: list[str]
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    empty: set[str] = field(default_factory=set)
    """Columns with neither a name nor a cell."""


def write_blocks(frames: Iterable[pl.DataFrame], folder: Path) -> list[Path]:
    """Small row groups make it cheap to read a few rows back."""
    paths = []
    for number, frame in enumerate(frames):
        paths.append(folder / f"{number:06}.parquet")
        with writing(folder):
            frame.write_parquet(paths[-1], compression="lz4", row_group_size=GROUP_ROWS)
    return paths
