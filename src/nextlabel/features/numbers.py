"""Read numbers from text as people write them: 1,234.5  1.234,5  (12)  $3  4 kg  14:05.

`read_number` alone knows how they are spelt. It is plain Python, since a shipped folder runs it too.
"""

import re
import unicodedata
from functools import lru_cache
from math import inf, log10, nan
from typing import NamedTuple

import numpy as np
import polars as pl

MISSING = r"(?i)^(|\?|--?|n/?a|nan|null|none|#n/a|#value!|#div/0!|#ref!)$"
HOURS = ":"
"""The unit of a time such as 14:05."""
MAGNITUDES = ("%", "k", "m", "mn", "b", "bn")
"""Beside 12% or 3k, a bare number may be on either scale."""
_CODES = ("USD", "EUR", "GBP")
_NUMBER = re.compile(
    rf"(\(?)([+-]?)({'|'.join(_CODES)}|[^\w\s.,()+-])? ?(-?)"
    r"([.,]?[0-9](?:[0-9.,]|[ '][0-9])*)([eE][+-]?[0-9]+)? ?([^\d\s()+-]{1,5})?(-?)(\)?)"
)
_NOT_BY_SHAPE, _LONGEST_SHAPE = r"[0-9][:eE][0-9+-]|[\p{N}--0-9]", 40


class Reading(NamedTuple):
    """A text's value with a decimal point, and with a decimal comma. NaN where it has none."""

    point: float = nan
    comma: float = nan
    unit: str = ""
    currency: str = ""


@lru_cache(maxsize=2**16)
def read_number(text: str) -> Reading:
    """
    >>> read_number("(₹1,234)"), read_number("1 234,5 kg")[:3]
    (Reading(point=-1234.0, comma=-1.234, unit='', currency='₹'), (nan, 1234.5, 'kg'))
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[⁰¹²³⁴-⁹]", "?", text))  # or 10² would be 102
        text = text.replace("\u2212", "-").replace("\u2019", "'")
    if not (found := _NUMBER.fullmatch(text := text.strip())):
        if clock := re.fullmatch(r"(\d\d?):([0-5]\d)(?::\d\d)?", text):
            hours = int(clock[1]) + int(clock[2]) / 60
            return Reading(hours, hours, HOURS)
        return Reading(inf, inf) if re.fullmatch(r"(?i)[+-]?inf(inity)?", text) else Reading()
    opening, sign, currency, inner, digits, power, unit, after, closing = found.groups("")
    if _is_currency(unit):
        currency, unit = unit, ""
    is_unit = all(one.isalpha() or one in "%°/" or _is_currency(one) for one in unit)
    if bool(opening) != bool(closing) or not is_unit or (currency and not _is_currency(currency)):
        return Reading()
    minus = "-" * bool(opening or inner or after or sign == "-")
    point, comma = (float(minus + _plain_digits(digits, mark, power)) for mark in ".,")
    return Reading(point, comma, unit, currency)


def _is_currency(text: str) -> bool:
    return text in _CODES or (len(text) == 1 and unicodedata.category(text) == "Sc")


def _plain_digits(digits: str, decimal: str, power: str) -> str:
    whole, _, fraction = digits.partition(decimal)
    grouped = r"[0-9]*|[1-9][0-9]{0,2}([.,' ])(?:[0-9]{2,3}\1)*[0-9]{3}"
    if (fraction and not fraction.isdigit()) or not (found := re.fullmatch(grouped, whole)):
        return "nan"
    return f"{whole.replace(found[1] or ' ', '')}.{fraction}{power}"


def fits_unit(own: str, unit: str) -> bool:
    """Whether a cell with its `own` unit can be read in a column of that `unit`."""
    return own == unit or (not own and unit.lower() not in MAGNITUDES)


def votes(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    """From two ways of reading some cells, how many only the first explains, and only the second."""
    gaps = np.isnan(first), np.isnan(second)
    return int((gaps[1] & ~gaps[0]).sum()), int((gaps[0] & ~gaps[1]).sum())


def without_missing(texts: pl.Series) -> pl.Series:
    """Texts stripped, with null for each usual spelling of "no value"."""
    texts = texts.str.strip_chars()
    return texts.set(texts.str.contains(MISSING).fill_null(False), None)


def readings(texts: pl.Series) -> tuple[np.ndarray, np.ndarray, pl.Series]:
    """What `read_number` gives for each text: its value under each mark, and its unit.

    Python is slow, but 47.25 is read as 11.11 is, and a million cells have few such shapes.

    >>> readings(pl.Series(["$47.25", "-1,250", "2e3", None]))[0]
    array([   47.25, -1250.  ,  2000.  ,      nan])
    """
    texts = texts.fill_null("")
    is_own = texts.str.contains(_NOT_BY_SHAPE) | (texts.str.len_bytes() > _LONGEST_SHAPE)
    shapes = texts.zip_with(is_own, texts.str.replace_many(list("23456789"), ["1"] * 8))
    distinct = shapes.unique()
    at = shapes.replace_strict(distinct, range(len(distinct))).cast(pl.Int64).to_numpy()
    found = list(map(read_number, distinct))
    digits, shown = (one.str.replace_all("[^0-9]+", "") for one in (texts, distinct))

    def values(of_shapes: list[float]) -> np.ndarray:
        pairs = zip(shown.cast(pl.Float64, strict=False), of_shapes, strict=True)
        shifts = [log10(abs(v) / n) if n and 0 < abs(v) / n < inf else None for n, v in pairs]
        powers = pl.Series([None if s is None else f"e{round(s)}" for s in shifts], dtype=pl.String)
        sizes = (digits + powers.gather(at)).cast(pl.Float64, strict=False).to_numpy()
        read = np.array(of_shapes, float)[at]
        return np.where(is_own.to_numpy() | np.isnan(sizes), read, np.copysign(sizes, read))

    units = [None if np.isnan(one.point) and np.isnan(one.comma) else one.unit for one in found]
    point, comma = [one.point for one in found], [one.comma for one in found]
    return values(point), values(comma), pl.Series(units, dtype=pl.String).gather(at)


def decimal_votes(texts: pl.Series) -> tuple[int, int]:
    """How many cells can only have a decimal point, and how many only a decimal comma."""
    return votes(*readings(texts)[:2])


def usual_unit(texts: pl.Series) -> str:
    """That of most of a column's numbers, which may be none."""
    return _commonest(readings(texts)[2])


def _commonest(units: pl.Series) -> str:
    return next(iter(units.drop_nulls().mode().sort()), "")


def parse_numbers(texts: pl.Series, decimal: str, unit: str | None = None) -> pl.Series:
    """Floats, with null where a cell is not a number or is in another unit.

    Without a `unit`, it is that of most of these cells.
    """
    plain = texts.cast(pl.Float64, strict=False)
    is_plain = decimal == "." and not without_missing(texts.filter(plain.is_null())).count()
    if is_plain and fits_unit("", unit or ""):
        return plain  # as a program would write them
    point, comma, units = readings(texts)
    ours, theirs = (point, comma) if decimal == "." else (comma, point)
    if np.less(*votes(ours, theirs)):  # these cells are from a file with the other mark
        ours, theirs = theirs, ours
    unit = _commonest(units) if unit is None else unit
    fitting = [own for own in (unit, "") if fits_unit(own, unit)]
    # A cell that only the other decimal mark can explain is read with that one.
    numbers = pl.Series(texts.name, np.where(np.isnan(ours), theirs, ours), nan_to_null=True)
    return numbers.set(~units.is_in(fitting).fill_null(False), None)
