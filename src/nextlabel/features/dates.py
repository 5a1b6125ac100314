"""Read dates from text, and turn them into numbers that a model can use."""

import re

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_DAYS = {
    None: [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d %B %Y",
        "%d-%B-%Y",
        "%B %d, %Y",
        "%B %d %Y",
        "%d.%m.%Y",
    ],
    DAY_FIRST: ["%d/%m/%Y", "%d-%m-%Y"],
    MONTH_FIRST: ["%m/%d/%Y", "%m-%d-%Y"],
}
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_LOOKS_LIKE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]|\p{L}{3,9} \d{1,2},? )\d{1,4}([ T]\d.*)?$"
SAMPLE = 200
SERIAL, SERIAL_OF_1970 = "serial", 25_569
_SERIAL = r"^(2[6-9]|[34]\d|50)\d{3}(\.\d+)?$"
_DATE_NAME = re.compile(
    r"(?i)(^|[\W_])(date|datum|created|updated|opened|closed)($|[\W_])|_(at|on)$"
)


def parse_dates(texts: pl.Series, order: str | None) -> pl.Series:
    """The time on the writer's clock, or null. `order` says how to read 01/02/2024."""
    texts = texts.str.replace(r"(\d)T(\d)", "${1} ${2}")
    texts = texts.str.replace(r"(:\d\d(\.\d+)?) ?(Z|UTC|[+-]\d\d(:?\d\d)?)$", "$1")
    short_year = r"^(\d{1,2}[-/.]\w{1,3}[-/.])(%s\d)( |$)"
    texts = texts.str.replace(short_year % "[0-6]", "${1}20${2}${3}")
    texts = texts.str.replace(short_year % "[7-9]", "${1}19${2}${3}")
    # Rows from another file may have the day numbers of a spreadsheet.
    serials = texts.str.extract(_SERIAL, 0).cast(pl.Float64, strict=False)
    found = ((serials - SERIAL_OF_1970) * 86_400_000).cast(pl.Int64).cast(pl.Datetime("ms"))
    for day in _DAYS[None] + (_DAYS[order] if order else []):
        for time in _TIMES:
            left = texts.filter(found.is_null()).drop_nulls().head(SAMPLE)
            if _as_dates(left, day + time).null_count() < len(left):
                found = found.fill_null(_as_dates(texts, day + time))
    return found


def _as_dates(texts: pl.Series, spelling: str) -> pl.Series:
    dates = texts.str.to_datetime(spelling, time_unit="ms", strict=False)
    return dates.set((dates.dt.year() < 1000).fill_null(False), None)  # 01/02/03 is not the year 1


def looks_like_dates(texts: pl.Series) -> bool:
    some = texts.gather_every(len(texts) // SAMPLE + 1)
    dates, serials = (int(some.str.contains(form).sum()) for form in (_LOOKS_LIKE, _SERIAL))
    return 2 * (dates + serials) > len(some) and 4 * dates >= serials


def looks_like_serials(name: str, numbers: np.ndarray) -> bool:
    """Whether a column is dates that a spreadsheet saved as its own day numbers."""
    recent = (numbers > SERIAL_OF_1970) & (numbers < 2 * SERIAL_OF_1970)
    return bool(_DATE_NAME.search(name) and len(numbers) and recent.all())


def date_order(texts: pl.Series, given: str | None) -> str | None:
    """Whether the day or the month comes first, from the dates that can be read only one way."""
    texts = texts.filter(texts.str.contains(r"^\d{1,2}[-/]\d{1,2}[-/]\d{2}")).unique(
        maintain_order=True
    )
    if texts.is_empty():
        return given
    by_day, by_month = parse_dates(texts, DAY_FIRST), parse_dates(texts, MONTH_FIRST)
    if by_day.null_count() != by_month.null_count():
        return DAY_FIRST if by_day.null_count() < by_month.null_count() else MONTH_FIRST
    differing = texts.filter(by_day.ne_missing(by_month))
    if given is None and len(differing):
        raise NextlabelError(
            f"Column {quoted(texts.name)} has dates such as {quoted(differing[0])}, where the day or "
            "the month could come first. Give --dates day-first or --dates month-first (for a "
            "project, to `nextlabel columns`); in Python, convert the column to dates."
        )
    return given or DAY_FIRST


def days_since_1970(dates: pl.Series) -> np.ndarray:
    dates = dates.dt.replace_time_zone(None) if dates.dtype == pl.Datetime else dates
    return dates.cast(pl.Datetime("ms")).dt.epoch("ms").cast(pl.Float64).to_numpy() / 86_400_000


def date_numbers(days: np.ndarray) -> np.ndarray:
    """The day, then its place in the year, week and day, each as a point on a circle."""
    turns = 2 * np.pi * np.column_stack([days / 365.2425 % 1, np.floor(days) / 7 % 1, days % 1])
    return np.column_stack([days, np.sin(turns), np.cos(turns)])
