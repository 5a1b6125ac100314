"""Columns of numbers and dates, read by the project's own rules and in the file's own spelling.

Where the project would guess at a cell or take it for a blank, a folder must not: it is misspelt.
"""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from nextlabel.features.columns import DATE, NUMBER
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST, read_moment
from nextlabel.features.numbers import MISSING, fits_unit, read_number, votes
from nextlabel.runner.cells import column_cells, spelt

MISSPELT = np.inf
"""In place of a value. A blank is NaN."""
STRAYS = 0.1
"""With a larger share of cells in the other spelling, a call's rows have no one spelling."""


def read_measures(rows: Sequence[Any], columns: list[dict[str, Any]]) -> np.ndarray:
    """`(columns, rows)`, for columns of one kind. A date is its days since 1970."""
    if len(columns) > 1 and all(map(_takes_bare_numbers, columns)):
        with suppress(KeyError, struct.error):  # typed numbers take one pass
            cells = chain.from_iterable(map(itemgetter(*(one["name"] for one in columns)), rows))
            packed = struct.pack(f"{len(rows) * len(columns)}d", *cells)
            return np.frombuffer(packed).reshape(len(rows), -1).T
    given = [(column_cells(rows, column["name"]), column) for column in columns]
    plain = [_plain_numbers(*one) for one in given]
    both = {at: _both_ways(*one) for at, one in enumerate(given) if plain[at] is None}
    if is_foreign := any(np.less(*votes(*pair)) for pair in both.values()):
        both = {at: _both_ways(*one) for at, one in enumerate(given)}
    for at, (own, other) in both.items():
        plain[at] = _settled(own, other, *given[at], is_foreign)
    return np.array(plain)


def _takes_bare_numbers(column: dict[str, Any]) -> bool:
    return column["kind"] == NUMBER and fits_unit("", column["unit"])


def _plain_numbers(cells: list[Any], column: dict[str, Any]) -> np.ndarray | None:
    """A short cut, for cells as a program writes them."""
    if not _takes_bare_numbers(column):
        return None
    texts = [cell for cell in cells if isinstance(cell, str)]
    if texts and column["spelling"] == ",":
        return None
    if "." not in column["marks"] and re.search(r"\.\d{3}\b", " ".join(texts)):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(cells, float, len(cells))
    return None


def _both_ways(cells: list[Any], column: dict[str, Any]) -> np.ndarray:
    """`(2, rows)`: in the column's own spelling, and with the other decimal mark or order."""
    read = _days if column["kind"] == DATE else _numbers
    found = np.array([read(cell, column) for cell in cells], float).T
    return found[::-1] if column["spelling"] in (",", MONTH_FIRST) else found


def _numbers(cell: Any, column: dict[str, Any]) -> tuple[float, float]:
    """Times and durations are counted as Polars counts them."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(microseconds=1)
    elif isinstance(cell, time):
        cell = 1e9 * (3600 * cell.hour + 60 * cell.minute + cell.second) + 1e3 * cell.microsecond
    if not isinstance(cell, str):
        with suppress(TypeError, ValueError, OverflowError):
            return (float(cell),) * 2 if _takes_bare_numbers(column) else (nan, nan)
        return nan, nan
    point, comma, unit, currency = read_number(cell)
    is_known = not currency or currency in (column["currencies"] or [currency])
    return (point, comma) if is_known and fits_unit(unit, column["unit"]) else (nan, nan)


def _days(cell: Any, column: dict[str, Any]) -> tuple[float, float]:
    if isinstance(cell, datetime) and spelt(cell):
        return ((cell.replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(days=1),) * 2
    text = cell.isoformat() if type(cell) is date else spelt(cell)
    return read_moment(text, DAY_FIRST), read_moment(text, MONTH_FIRST)


def _settled(
    own: np.ndarray, other: np.ndarray, cells: list[Any], column: dict[str, Any], is_foreign: bool
) -> np.ndarray:
    """A cell such as 3.500 or 03/04/2024 is read as the cells beside it show. If they show nothing,
    it is read as in the file, provided that the file had its like and no other column is foreign."""
    (ours, theirs), found = votes(own, other), np.where(np.isnan(own), other, own)
    for at in np.flatnonzero((own < other) | (own > other)).tolist():
        if min(ours, theirs) < STRAYS * (ours + theirs):
            found[at] = own[at] if ours > theirs else other[at]
        elif theirs or is_foreign or not any(mark in cells[at] for mark in column["marks"]):
            found[at] = MISSPELT
    for at in np.flatnonzero(np.isnan(found)).tolist():
        if not (re.match(MISSING, text := spelt(cells[at])) or text in column["blanks"]):
            found[at] = MISSPELT
    return found
