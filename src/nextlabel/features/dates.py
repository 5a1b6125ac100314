"""Read dates from text, and turn them into numbers that a model can use.

`read_moment` and its two parts alone know how dates are spelt. They are plain Python, since a
shipped folder runs them too.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from math import nan

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.numbers import without_missing
from nextlabel.io.cells import as_text, evenly_spaced

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
SERIAL, SERIAL_OF_1970 = "serial", 25_569
SAMPLE, ORDER_SAMPLE, LONGEST = 200, 2000, 60
MS_A_DAY = 86_400_000
MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_YEAR_LAST = r"(?:^|[ ,])(\d\d?)([-/.])(\d\d?)[-/.]((?:\d\d){1,2})(?:$|[ ,T])"
_YEAR_FIRST = r"(?:^|[ ,])(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:$|[ ,T])"
_HOLDS_DAY = rf"{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH}[a-zA-Z]*[-/., ]{{0,2}}\d"
_SECONDS, _HALF = r"(?::([0-5]\d\.?\d{0,3}),?\d*)?", r"(?:\s?([apAP])\.?[mM]?\b\.?)?"
_CLOCK, _MIDNIGHT = rf"(?:^|[ T:,])([01]?\d|2[0-3]):([0-5]\d){_SECONDS}{_HALF}", " 00:00"
_ZONE = rf"\s*((?!{_MONTH})[A-Z]{{1,5}}\b|z\b)?\s*([+-]\d\d?(:?\d\d)?\b)?(\s*\(.*\))?"
_SERIAL = r"^(2[6-9]|[34]\d|50)\d{3}(\.\d+)?$"
_DATE_NAME = re.compile(
    r"(?i)(^|[\W_])(date|datum|created|updated|opened|closed)($|[\W_])|_(at|on)$"
)


def read_moment(text: str, order: str | None) -> float:
    """Days since 1970 on the writer's clock, or NaN. `order` says how to read 01/02/2024.

    >>> read_moment("3 Jan 1970, 6:00 PM", None), read_moment("01/02/1970", None)
    (2.75, nan)
    """
    if not (clock := re.search(_CLOCK, text)):
        return _read_day(text, order)
    hour, minute, second, half = clock.groups("")
    seconds = 3600 * _read_hour(hour + half) + 60 * int(minute) + float(second or 0)
    return _read_day(text.replace(clock[0], _MIDNIGHT, 1), order) + seconds / 86_400


def _read_hour(text: str) -> int:
    """Such as 7, or 7p."""
    hour = int(text.rstrip("apAP"))
    return hour if text.isdigit() or hour > 12 else hour % 12 + 12 * (text[-1] in "pP")


@lru_cache(maxsize=2**15)
def _read_day(text: str, order: str | None) -> float:
    """Its clock is at midnight. NaN unless it has a year, a month and a day, and nothing unknown."""
    if re.search(_SERIAL, text):  # rows from another file may have a spreadsheet's day numbers
        return float(text) - SERIAL_OF_1970
    if len(text) > LONGEST or not re.search(_HOLDS_DAY, text):
        return nan
    text, hours = re.sub(_MIDNIGHT + _ZONE, " ", text, count=1), 0
    if clock := re.search(r"(?i) (\d\d?)\s?([ap])\.?m\b\.?", text):
        text, hours = text.replace(clock[0], " "), _read_hour(clock[1] + clock[2])
    words = re.findall(r"[^\d\s,./'-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    numbers, months = re.findall(r"\d+", text), [_place(word, MONTHS) for word in words]
    for word, month in zip(words, months, strict=True):
        if not (month or _place(word, WEEKDAYS) or word in ("at", "on", "of")):
            return nan
    months = [month for month in months if month]
    if len(numbers) + len(months) != 3 or len(months) > 1:
        return nan
    if months:
        is_year_first = len(numbers[0]) > 2 or int(numbers[0]) > 31
        (day, year), month = numbers[:: -1 if is_year_first else 1], months[0]
    elif re.search(_YEAR_FIRST, text):
        year, month, day = numbers
    elif (found := re.search(_YEAR_LAST, text)) and (order or found[2] == "."):
        is_day_first = order == DAY_FIRST or found[2] == "."
        (day, month), year = numbers[:2] if is_day_first else numbers[1::-1], numbers[2]
    else:
        return nan
    century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
    try:
        when = date(century + int(year), int(month), int(day))
    except (ValueError, OverflowError):
        return nan
    return (when - date(1970, 1, 1)).days + hours / 24 if when.year >= 1000 else nan


def _place(word: str, names: str) -> int:
    """From 1, of the name that a word is short for, or else 0."""
    starts = (len(word) > 2 and name.startswith(word) for name in names.split())
    return next((at for at, is_it in enumerate(starts, 1) if is_it), 0)


def parse_dates(texts: pl.Series, order: str | None) -> pl.Series:
    """What `read_moment` gives for each text, as times or null.

    >>> parse_dates(pl.Series(["03/Sep/25 1:10 PM", "May 2025"]), None).cast(pl.String).to_list()
    ['2025-09-03 13:10:00.000', None]
    """

    def each_once(parts: pl.Series, read: Callable[[str], float]) -> pl.Series:
        values = pl.Series(list(map(read, some := parts.drop_nulls().unique())), dtype=pl.Float64)
        return parts.replace_strict(some, values, default=None).cast(pl.Float64)

    days = each_once(texts.str.replace(_CLOCK, _MIDNIGHT), lambda day: _read_day(day, order))
    hour, *rest, half = texts.str.extract_groups(_CLOCK).struct.unnest()
    hours = each_once(hour + half.fill_null(""), _read_hour).fill_null(0)
    minutes, seconds = (part.cast(pl.Float64, strict=False).fill_null(0) for part in rest)
    found = MS_A_DAY * days + 1000 * (3600 * hours + 60 * minutes + seconds)
    return found.fill_nan(None).round().cast(pl.Int64).cast(pl.Datetime("ms"))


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
    return dates.cast(pl.Datetime("ms")).dt.epoch("ms").cast(pl.Float64).to_numpy() / MS_A_DAY


def date_numbers(days: np.ndarray) -> np.ndarray:
    """The day, then its place in the year, week and day, each as a point on a circle."""
    turns = 2 * np.pi * np.column_stack([days / 365.2425 % 1, np.floor(days) / 7 % 1, days % 1])
    return np.column_stack([days, np.sin(turns), np.cos(turns)])
