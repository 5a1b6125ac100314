"""Times and periods, and a forecast of how many rows the rest of a period will bring."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from numbers import Real
from statistics import fmean, median
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, listed, quoted

DAY = 86_400
PERIODS = {"minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
MONDAY = 4 * DAY
"""The first of Unix time. Weeks start there."""
LATEST = 1e11
"""The year 5138. A larger number is a count of milliseconds or less."""
SLOTS, PERIODS_KEPT, RECENT_SLOTS = 48, 3, 4


def period_seconds(period: Any) -> float:
    length: Any = period.total_seconds() if isinstance(period, timedelta) else period
    with suppress(TypeError, ValueError, OverflowError):
        if 1e-3 <= (span := float(PERIODS.get(length, length))) < LATEST:
            return span
    raise NextlabelError(f"A period is one of {listed(PERIODS)}, or seconds: got {quoted(period)}.")


def seconds(at: Any) -> float:
    """Unix seconds from a number, a datetime or ISO 8601 text. Without a zone, a time is UTC.

    >>> seconds("1970-01-02T01:00+01:00"), seconds("86400")
    (86400.0, 86400.0)
    """
    value = at
    if type(at) not in (float, int):
        with suppress(ValueError):
            if isinstance(at, str):
                is_number = at.replace(".", "", 1).isdigit()
                value = float(at) if is_number else datetime.fromisoformat(at)
            elif isinstance(at, np.datetime64):
                value = at.astype("datetime64[us]").item()
            if isinstance(value, datetime):
                value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if isinstance(value, bool) or not isinstance(value, Real):
            value = LATEST
    if not abs(value) < LATEST:
        raise NextlabelError(
            f"A time is a datetime, ISO 8601 text or Unix seconds (not milliseconds): got {quoted(at)}."
        )
    return float(value)


def many_seconds(at: Any) -> np.ndarray:
    times = np.asarray(at)
    if times.dtype.kind == "M":
        times = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if times.dtype.kind in "iuf" and (abs(times) < LATEST).all():
        return times.astype(float)
    return np.array([seconds(one) for one in times.ravel().tolist()]).reshape(times.shape)


def refuse_future(before: float, at: float, period: float) -> None:
    """The clock never goes back, so one wrong date would stop it for good."""
    if at - before > (leap := max(period, DAY)) and at - time.time() > leap:
        when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=at)  # Windows' own ends in 3001
        raise NextlabelError(f"The time {when} is in the future.")


@dataclass(slots=True)
class Traffic:
    """Counts of rows in each slot of the last few periods."""

    period: float
    slot: int | None = None
    counts: list[int] = field(default_factory=list)
    rows: int = 0
    """In the present slot so far."""
    expected: float = 0.0
    later: float = 0.0
    """The rows forecast for the present slot, and for the period's others."""

    @property
    def origin(self) -> float:
        return MONDAY if self.period % PERIODS["week"] == 0 else 0

    @property
    def slot_end(self) -> float:
        return -LATEST if self.slot is None else self.origin + (self.slot + 1) * self.period / SLOTS

    def move_to(self, at: float) -> bool:
        """Open the slot that holds a time past the present one. True if it is in a new period."""
        before, slot = self.slot, int((at - self.origin) * SLOTS // self.period)
        if before is None:
            self.slot = slot
            return False
        self.slot = slot = max(slot, before + 1)  # rounding must not keep it in the old one
        # Whole periods without a row are an outage, and say nothing of the cycle.
        self.counts += [self.rows] + [0] * ((slot - before - 1) % SLOTS)
        del self.counts[: -SLOTS * (PERIODS_KEPT + 1)]
        self.rows = 0
        self.expected, *later = self._forecast(SLOTS - slot % SLOTS)
        self.later = sum(later)
        return slot // SLOTS > before // SLOTS

    def _forecast(self, slots: int) -> list[float]:
        """Each slot's usual rows, scaled by how the last few compared with theirs."""
        counts, size = self.counts, len(self.counts)

        def usual(place: int) -> float | None:
            earlier = counts[place - SLOTS :: -SLOTS][:PERIODS_KEPT]
            return median(earlier) if place >= SLOTS else None

        smoothing = 3 + 0.1 * fmean(counts)  # keeps a quiet slot's ratio from leaping
        pairs = [(counts[at], usual(at)) for at in range(size)[-2 * RECENT_SLOTS :]]
        ratios = [
            (now + smoothing) / (then + smoothing)
            for now, then in pairs
            if then is not None and now + then
        ]
        level, lately = median(([1.0, 1.0, 1.0, *ratios])[-3:]), fmean(counts[-RECENT_SLOTS:])
        return [
            lately
            if then is None
            else max((then + smoothing) * level - smoothing, then * level / 2)
            for then in map(usual, range(size, size + slots))
        ]

    def rows_to_come(self, at: float) -> float:
        """A surge is taken to last the period, so it cannot use up the later rows' labels."""
        assert self.slot is not None
        surge = self.rows - self.expected
        if surge < 0:
            return self.later - surge
        part = min((self.slot_end - at) * SLOTS / self.period, 1)
        return self.later + surge * (SLOTS - 1 - self.slot % SLOTS + part)
