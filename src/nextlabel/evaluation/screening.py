"""The ranked recall test in rows: how many finds may be missing, and how long to read on."""

from bisect import bisect_left
from dataclasses import dataclass
from math import exp, hypot, log2
from typing import Self

import numpy as np

from nextlabel.evaluation.statistics.sequential import (
    chance_of_missing,
    chance_that_so_many_are_left,
)
from nextlabel.project import State

WANTED_RECALL, UNLIKELY = 0.95, 0.05
FEWEST_READ, FALLEN = 100, 0.6


def finds_in_order(state: State, arrival: int = 0) -> list[bool]:
    """For each row that was asked for since some arrival, whether it is of the class that is sought."""
    sought, asked = state.sought_key, state.leases.asked_as
    rows = (row for row in state.labels if row in asked and asked[row].arrival >= arrival)
    if state.settings.goal is not None:  # its checks are no part of the ranking
        rows = (row for row in rows if row not in state.audit.certifying)
    return [state.labels[row] == sought for row in rows]


@dataclass(frozen=True)
class Outlook:
    found: int
    dry: int
    """How many rows have been read since the last find."""
    likely_missing: int | None
    most_missing: int
    """It takes the unread rows to be as rich as the last ones read, so it tends to be too high."""
    rows_to_stop: int
    """How many more rows without a find make the wanted recall likely."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What has been read since the last rows arrived. Earlier reads ranked no added row."""

    relevant: np.ndarray
    total: int
    """These rows and the unread ones."""
    known: int
    """The finds from elsewhere."""

    @classmethod
    def of(cls, state: State) -> Self:
        asked = np.array(finds_in_order(state, len(state.arrivals)), bool)
        found = state.consensus.class_counts()[state.sought_key or 0]
        return cls(asked, state.rows - len(state.labels) + len(asked), found - int(asked.sum()))

    @property
    def found(self) -> int:
        return self.known + int(self.relevant.sum())

    @property
    def dry(self) -> int:
        return int(np.append(self.relevant[::-1], True).argmax())

    def chance(self, dry: int = 0) -> float:
        """That the wanted recall is missed, after some more rows without a find."""
        relevant = np.append(self.relevant, np.zeros(dry, bool))
        return chance_of_missing(relevant, self.total, WANTED_RECALL, self.known)

    def missing(self) -> tuple[float, float, float] | None:
        """How many finds are left, with a range, if each doubling of the reading finds the same
        share of what the last did. None until that share has fallen.

        >>> Reading(np.isin(np.arange(400), [*range(100, 119), 250, 300]), 1600, 0).missing()[0]
        0.3515625
        """
        read = len(self.relevant)
        before, last = (
            int(part.sum()) for part in np.split(self.relevant, [read // 4, read // 2])[1:]
        )
        share = (last + 0.5) / (before + 1)
        if read < FEWEST_READ or not self.found or share > FALLEN:
            return None
        doublings, spread = (
            log2(self.total / read),
            exp(2 * hypot((last + 1) ** -0.5, (before + 1) ** -0.5)),
        )

        def tail(finds: float, ratio: float) -> float:
            return min(finds * ratio * (1 - ratio**doublings) / (1 - ratio), self.total - read)

        return (
            tail(last + 0.5, share),
            tail(last, share / spread**2) // 1,
            tail(last + 2, min(max(share * spread, FALLEN), 0.99)),
        )

    def outlook(self) -> Outlook:
        unread = self.total - len(self.relevant)

        def most_left(risk: float) -> int:
            def is_too_many(missed: int) -> bool:
                return chance_that_so_many_are_left(self.relevant, self.total, missed) < risk

            return bisect_left(range(1, unread + 1), True, key=is_too_many)

        to_stop = bisect_left(range(unread), True, key=lambda dry: self.chance(dry) < UNLIKELY)
        most, likely = most_left(UNLIKELY), self.missing()
        return Outlook(self.found, self.dry, likely and min(round(likely[0]), most), most, to_stop)
