"""The limits on a file's size and shape, which docs/limits.md lists."""

import json
from typing import Any

from nextlabel.errors import NextlabelError

MOST_TEXT_BYTES, MOST_DOCUMENT_BYTES = 2**32, 2**20
MOST_LINE_CHARACTERS = 2**26
MOST_COLUMNS = 100_000
MOST_DEPTH = 100
SPARSE_CELLS, MOST_GAPS = 10**7, 100
"""A table of more cells than the first may have the second for each cell that the file gives."""
# A packed file may grow to a fixed size, plus a multiple of its own.
WORKBOOK_UNPACKED, WORKBOOK_MEMORY, WORKBOOK_GROWTH = 2**28, 2**31, 300
GZIP_UNPACKED, GZIP_GROWTH = 2**28, 100
PARQUET_UNPACKED, PARQUET_GROWTH = 2**32, 1000


def check_shape(rows: int, columns: int, given: int) -> None:
    """Short rows are filled out to the full width, which could square a small file's size."""
    if columns > MOST_COLUMNS:
        raise NextlabelError(f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")
    if rows * columns > max(SPARSE_CELLS, MOST_GAPS * given):
        raise NextlabelError(
            f"its {rows:,} rows have only {given:,} cells among {columns:,} columns. "
            "Give the rows the same columns."
        )


def parse_json(text: str) -> Any:
    """`RecursionError` also if it can be parsed, but might overflow the stack when next handled."""
    level = [value := json.loads(text)]
    if text.count("[") + text.count("{") <= MOST_DEPTH:
        return value
    for _ in range(MOST_DEPTH + 1):
        if not (nested := [one for one in level if type(one) in (list, dict)]):
            return value
        level = [part for one in nested for part in (one.values() if type(one) is dict else one)]
    raise RecursionError
