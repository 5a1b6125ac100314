"""What a spreadsheet may have done to a file's labels, confidences and ids on the way."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import loose
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.numbers import parse_numbers

NUMBER_LIKE = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?|true|false", re.IGNORECASE)


def unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a CSV cell from running as a formula."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell


def _as_saved(name: Any) -> str | None:
    """What is left of a name once a spreadsheet has taken it for a number, if it would.

    >>> [_as_saved(name) for name in ("1.10", "01", "1e3", "TRUE", "bug")]
    ['1.1', '1', '1000', '1', None]
    """
    if not NUMBER_LIKE.fullmatch(text := str(name).strip()):
        return None
    with suppress(ValueError):
        return f"{float(text):.15g}"
    return loose(text)


def refuse_blurred(
    cells: Sequence[Any], names: Iterable[Any], what: str, place: Callable[[int], str]
) -> None:
    """Refuse a 1.1 that may have been 1.10, unless the file shows that such spellings survived."""
    alike: dict[str | None, list[str]] = {}
    for name in names:
        alike.setdefault(_as_saved(name), []).append(str(name))
    alike = {saved: group for saved, group in alike.items() if saved and len(group) > 1}
    spellings = {str(cell).strip() for cell in cells} if alike else set()
    for saved, group in alike.items():
        plain = {one for one in spellings if _as_saved(one) == saved and not one.isalpha()}
        fragile = [name for name in group if name != saved and not name.isalpha()]
        if plain and fragile and plain.isdisjoint(fragile):
            at = next(at for at, cell in enumerate(cells) if str(cell).strip() in plain)
            raise NextlabelError(
                f"{place(at)}: the {what} {quoted(cells[at])} could be any of {listed(group)}, "
                "since a spreadsheet saves them all as one number. Use an .xlsx file, whose "
                "cells stay text. If no spreadsheet has saved this file, give --exact. No "
                "answer was recorded."
            )


def certainties(cells: pl.Series, are_shares: bool) -> tuple[np.ndarray, float]:
    """A column of confidences or deviations as numbers, and how far rounding may have moved them.

    >>> certainties(pl.Series(["83,5%", None, "7%"]), True)
    (array([0.835,   nan, 0.07 ]), 0.001)
    """
    texts = cells.str.replace(",", ".", literal=True).str.strip_chars("% \u00a0\u202f")
    numbers = parse_numbers(texts, ".").cast(pl.Float64).to_numpy()
    decimals: Any = texts.str.extract(r"\.(\d+)$").str.len_chars().max() or 0
    in_percent = are_shares and (cells.str.contains("%").any() or np.nanmax([0, *numbers]) > 1)
    return numbers / 100 ** bool(in_percent), 10.0 ** -(decimals + 2 * bool(in_percent))
