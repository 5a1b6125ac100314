"""Cells as a program passes them: typed, or spelt as in a file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, cycle
from operator import getitem, itemgetter
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.columns import category_codes
from nextlabel.io.cells import match_column, to_json
from nextlabel.io.paths import ABSENT, splits, value_at, without

UNKNOWN, BLANK = -1, -2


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
    >>> [spelt(cell) for cell in (" a ", 3.0, True, None, np.nan)]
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


def read_categories(
    rows: Sequence[Any], columns: list[dict[str, Any]], codes: list[Codes]
) -> np.ndarray:
    """`(rows, columns)`. Plain cells take one pass, a row at a time, which suits the cache."""
    if len(columns) > 1 and not any(column.get("without") for column in columns):
        with suppress(KeyError, TypeError):  # a list cannot be looked up
            cells = chain.from_iterable(map(itemgetter(*(one["name"] for one in columns)), rows))
            found = np.fromiter(map(getitem, cycle(codes), cells), np.int32, len(rows) * len(codes))
            return found.reshape(len(rows), -1)
    each = zip(codes, (cells_read(rows, column) for column in columns), strict=True)
    return np.array(
        [[own[c if type(c) is str else spelt(c)] for c in some] for own, some in each]
    ).T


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
