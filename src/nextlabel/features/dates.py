"""Read dates from text, and turn them into numbers that a model can use."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial

import numpy as np
import polars as pl
from dateutil import parser

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.numbers import without_missing
from nextlabel.io.cells import as_text, evenly_spaced

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
SERIAL, SERIAL_OF_1970 = "serial", 25_569
SAMPLE, ORDER_SAMPLE, LONGEST = 200, 2000, 60
_YEAR_LAST = r"(?:^|[ ,])(\d\d?)([-/.])(\d\d?)[-/.](?:\d\d){1,2}(?:$|[ ,T])"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*[-/., ]{0,2}\d"
_HOLDS_DAY = rf"{_YEAR_LAST}|(?:^|[ ,])\d{{4}}[-/.]\d\d?[-/.]\d\d?(?:$|[ ,T])|{_MONTH_NAME}"
"""dateutil would also find a date in 12, or in 1.5.2."""
_SECONDS, _HALF = r"(?::([0-5]\d\.?\d{0,3}),?\d*)?", r"(?:\s?([apAP])\.?[mM]?\b\.?)?"
_CLOCK = rf"[ T:,]([01]?\d|2[0-3]):([0-5]\d){_SECONDS}{_HALF}"
_SERIAL = r"^(2[6-9]|[34]\d|50)\d{3}(\.\d+)?$"
_DATE_NAME = re.compile(
    r"(?i)(^|[\W_])(date|datum|created|updated|opened|closed)($|[\W_])|_(at|on)$"
)


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """dateutil's own choice of century changes with the year in which it is run."""
        return year if century_specified or year > 99 else year + (2000 if year < 70 else 1900)


_parse = partial(parser.parser(_Calendar()).parse, ignoretz=True)


@lru_cache(maxsize=2**15)
def _parse_day(text: str, order: str | None) -> datetime | None:
    """None unless it has a year, a month and a day, in the order that is asked for."""
    digits = re.search(_YEAR_LAST, text)
    order = None if not digits else DAY_FIRST if digits[2] == "." else order
    with suppress(ValueError, OverflowError):
        found = _parse(text, datetime(1, 1, 1), dayfirst=order == DAY_FIRST)
        if digits:  # dateutil swaps the day and the month if they do not fit
            has_day = order and found.day == int(digits[1 if order == DAY_FIRST else 3])
        else:
            has_day = found.day > 1 or _parse(text, datetime(1, 1, 2)).day == 1
        return found if has_day and found.year >= 1000 else None
    return None


def parse_dates(texts: pl.Series, order: str | None) -> pl.Series:
    """The time on the writer's clock, or null. `order` says how to read 01/02/2024.

    >>> parse_dates(pl.Series(["03/Sep/25 1:10 PM", "May 2025"]), None).cast(pl.String).to_list()
    ['2025-09-03 13:10:00.000', None]
    """
    # dateutil is slow, so it reads each distinct day once, with its clock set to midnight.
    days = texts.str.replace(_CLOCK, " 00:00")
    some = days.unique()
    some = some.filter(some.str.contains(_HOLDS_DAY) & (some.str.len_chars() <= LONGEST))
    parsed = pl.Series([_parse_day(day, order) for day in some], dtype=pl.Datetime("ms"))
    *clock, half = texts.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (part.cast(pl.Float64, strict=False).fill_null(0) for part in clock)
    afternoon = 12 * half.is_in(["p", "P"]).cast(int)
    hour = hour.zip_with(half.is_null() | (hour > 12), hour % 12 + afternoon)
    time = (1000 * (3600 * hour + 60 * minute + second)).round().cast(pl.Duration("ms"))
    found = days.replace_strict(some, parsed, default=None, return_dtype=parsed.dtype) + time
    # Rows from another file may have the day numbers of a spreadsheet.
    serials = texts.str.extract(_SERIAL, 0).cast(pl.Float64, strict=False) - SERIAL_OF_1970
    return found.fill_null((serials * 86_400_000).cast(pl.Int64).cast(parsed.dtype))


def looks_like_dates(texts: pl.Series) -> bool:
    some = evenly_spaced(texts, SAMPLE)
    dates, serials = (int(some.str.contains(form).sum()) for form in (_HOLDS_DAY, _SERIAL))
    if 2 * (dates + serials) <= len(some) or 4 * dates < serials:
        return False
    return any(2 * parse_dates(some, way).count() > len(some) for way in (DAY_FIRST, MONTH_FIRST))


def looks_like_serials(name: str, numbers: np.ndarray) -> bool:
    """Whether a column is dates that a spreadsheet saved as its own day numbers."""
    recent = (numbers > SERIAL_OF_1970) & (numbers < 2 * SERIAL_OF_1970)
    return bool(_DATE_NAME.search(name) and len(numbers) and recent.all())


def date_order(texts: pl.Series, given: str | None) -> str | None:
    """Whether the day or the month comes first, from the dates that can be read only one way."""
    texts = texts.filter(texts.str.contains(r"(^|[ ,])\d\d?[-/]\d\d?[-/]\d\d"))
    texts = texts.unique(maintain_order=True)
    if texts.is_empty():
        return given
    by_day, by_month = parse_dates(texts, DAY_FIRST), parse_dates(texts, MONTH_FIRST)
    if by_day.count() != by_month.count():
        return DAY_FIRST if by_day.count() > by_month.count() else MONTH_FIRST
    differing = texts.filter(by_day.ne_missing(by_month))
    if given is None and len(differing):
        raise NextlabelError(
            f"Column {quoted(texts.name)} has dates such as {quoted(differing[0])}, where the day or "
            "the month could come first. Give --dates day-first or --dates month-first (for a "
            "project, to `nextlabel columns`); in Python, convert the column to dates."
        )
    return given or DAY_FIRST


def days_since_1970(dates: pl.Series, order: str | None) -> np.ndarray:
    if dates.dtype not in (pl.Date, pl.Datetime):
        # A later file need not spell its dates as the first did.
        texts = without_missing(as_text(dates))
        dates = parse_dates(texts, date_order(evenly_spaced(texts, ORDER_SAMPLE), order))
    dates = dates.dt.replace_time_zone(None) if dates.dtype == pl.Datetime else dates
    return dates.cast(pl.Datetime("ms")).dt.epoch("ms").cast(pl.Float64).to_numpy() / 86_400_000


def date_numbers(days: np.ndarray) -> np.ndarray:
    """The day, then its place in the year, week and day, each as a point on a circle."""
    turns = 2 * np.pi * np.column_stack([days / 365.2425 % 1, np.floor(days) / 7 % 1, days % 1])
    return np.column_stack([days, np.sin(turns), np.cos(turns)])
