"""Cells as a program passes them: typed, or spelt as in a file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import reduce
from itertools import chain
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.columns import category_codes
from nextlabel.features.dates import DAY_FIRST, SERIAL_OF_1970
from nextlabel.io.cells import match_column, to_json
from nextlabel.io.paths import ABSENT, splits, value_at, without

UNKNOWN, BLANK = -1, -2
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME_OF_DAY = r"(?i)(?<!\d)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s?(?:([ap])\.?m?\b)?"
AMOUNT = r"(?i)([^\d.,]{0,6})([.,]?\d(?:[\d.,]|[ '\u2019]\d)*)(e[+-]?\d+)?(\D{0,7})"


def has_column(rows: Sequence[Any], name: str) -> bool:
    return any(_field(row, name) is not ABSENT for row in rows)


def require_column(rows: Sequence[Any], name: str) -> None:
    if not has_column(rows, name):
        raise NextlabelError(
            f"These rows lack the column {name!r}, which the model reads. For a blank, give None."
        )


def column_cells(rows: Sequence[Any], name: str) -> list[Any]:
    """A row that lacks the column has a blank there."""
    with suppress(KeyError):
        return list(map(itemgetter(name), rows))
    return [None if (cell := _field(row, name)) is ABSENT else cell for row in rows]


def _field(row: Any, path: str) -> Any:
    if not isinstance(row, Mapping):
        return ABSENT
    if path in row:
        return row[path]
    keys = ((match_column(key, row), rest) for key, rest in splits(path))
    found = (value_at(row[key], rest) for key, rest in keys if key is not None)
    return next((cell for cell in found if cell is not ABSENT), ABSENT)


def cells_read(rows: Sequence[Any], column: Mapping[str, Any]) -> list[Any]:
    """A column's cells, less the fields within them that the model does not read."""
    cells, unread = column_cells(rows, column["name"]), column.get("without")
    return [reduce(without, unread, cell) for cell in cells] if unread else cells


def spelt(cell: Any) -> str:
    """
    >>> [spelt(cell) for cell in (" a ", 3.0, True, None, nan)]
    ['a', '3', 'true', '', '']
    """
    if isinstance(cell, str):
        return unicodedata.normalize("NFKC", cell.encode(errors="replace").decode()).strip()
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, list | dict):
        return to_json(cell)
    text = str(cell).removesuffix(".0")
    return "" if text in ("None", "nan", "NaT", "<NA>") else text


class Codes(dict[Any, int]):
    """Each category's place. Those that have no flag of their own come after `size`."""

    def __init__(self, categories: list[str | None], unflagged: list[str]) -> None:
        super().__init__({"": BLANK} | category_codes([*categories, *unflagged]))
        self.size = len(categories)

    def __missing__(self, cell: Any) -> int:
        return self.get(spelt(cell), UNKNOWN)

    def of(self, cells: list[Any]) -> np.ndarray:
        try:
            return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))
        except TypeError:  # a list cannot be looked up
            return np.array(list(map(self.__missing__, cells)))


def read_number_columns(rows: Sequence[Any], decimals: dict[str, str | None]) -> np.ndarray:
    """`(columns, rows)`, from each column's name and decimal mark. Plain numbers take one pass."""
    if len(decimals) > 1 and "," not in decimals.values():
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            cells = chain.from_iterable(map(itemgetter(*decimals), rows))
            return np.fromiter(cells, float, len(rows) * len(decimals)).reshape(len(rows), -1).T
    return np.array([read_numbers(column_cells(rows, name), decimals[name]) for name in decimals])


def read_numbers(cells: list[Any], decimal: str | None) -> np.ndarray:
    """With NaN for what is missing or unreadable."""
    if decimal != ",":
        with suppress(TypeError, ValueError, OverflowError):
            return np.fromiter(cells, float, len(cells))
    return np.array([_number(cell, decimal or ".") for cell in cells], float)


def _number(cell: Any, decimal: str) -> float:
    if isinstance(cell, timedelta):
        return cell / timedelta(microseconds=1)
    if decimal == "." or not isinstance(cell, str):
        with suppress(TypeError, ValueError, OverflowError):
            return float(cell)
    text = spelt(cell).replace("\u2212", "-").lower()
    if clock := re.fullmatch(r"(\d\d?):(\d\d)(:[\d.]+)?", text):
        hours = int(clock[1]) + int(clock[2]) / 60
        return hours * 3600e9 if isinstance(cell, time) else hours
    if not (found := re.fullmatch(AMOUNT, text)):
        return {"true": 1, "false": 0}.get(text, nan)
    before, digits, power, after = found.groups("")
    sign = -1 if re.search("[-(]", before) or after.endswith("-") else 1
    for mark in (decimal, ",."[decimal == ","]):  # the other mark, if only that explains it
        grouped = rf"[1-9]\d{{0,2}}([^\d{mark}]\d{{2,3}})*[^\d{mark}]\d{{3}}"
        if re.fullmatch(rf"(\d*|{grouped})([{mark}]\d*)?", digits):
            return sign * float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + power)
    return nan


def read_days(cells: list[Any], order: str | None) -> np.ndarray:
    """Since 1970, by the writer's own clock."""
    return np.array([_days(cell, order) for cell in cells], float)


def _days(cell: Any, order: str | None) -> float:
    text = str(cell) if isinstance(cell, date) else spelt(cell)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return float(text) - SERIAL_OF_1970
    try:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        try:
            moment = _written_date(text.lower(), order)
        except (ValueError, OverflowError):
            return nan
    return (moment - datetime(1970, 1, 1)) / timedelta(days=1)


def _written_date(text: str, order: str | None) -> datetime:
    clock = re.search(TIME_OF_DAY, text)
    hour, minute, second, half = clock.groups("") if clock else ("0", "0", "", "")
    text = re.sub(TIME_OF_DAY + r"(\s?[+-]\d\d:?\d\d)?", " ", text)
    parts = re.findall(r"\d+", text)
    if month := next((at for at, name in enumerate(MONTHS, 1) if name in text), 0):
        day, year = sorted(parts[:2], key=lambda part: len(part) == 4)
    else:
        first, middle, last = parts[:3]
        if len(first) == 4:
            year, month, day = first, int(middle), last
        elif int(middle) <= 12 and (order == DAY_FIRST or f"{first}." in text or int(first) > 12):
            day, month, year = first, int(middle), last
        else:
            month, day, year = int(first), middle, last
    century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    start = datetime(century + int(year), month, int(day), hours, int(minute))
    return start + timedelta(seconds=float(second or 0))


def read_vectors(cells: list[Any], name: str, width: int) -> np.ndarray:
    """A missing vector is all zeros."""
    found = np.zeros((len(cells), width), np.float32)
    for at, cell in enumerate(cells):
        values = re.findall(r"[-+.\deE]+", cell) or None if isinstance(cell, str) else cell
        if values is not None:
            if np.shape(values) != (width,):
                raise NextlabelError(f"Every vector in column {name!r} must hold {width} numbers.")
            found[at] = values
    return np.nan_to_num(found, posinf=0, neginf=0)
