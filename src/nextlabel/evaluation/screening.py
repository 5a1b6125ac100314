"""The ranked recall test in rows: how many finds may be missing, and how long to read on."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.evaluation.statistics.sequential import (
    chance_of_missing,
    chance_that_so_many_are_left,
)
from nextlabel.project import State

WANTED_RECALL, UNLIKELY = 0.95, 0.05


def finds_in_order(state: State, arrival: int = 0) -> list[bool]:
    """For each row that was asked for since some arrival, whether it is of the class that is sought."""
    sought, asked = state.sought_key, state.leases.asked_as
    rows = (row for row in state.labels if row in asked and asked[row].arrival >= arrival)
    return [state.labels[row] == sought for row in rows]


@dataclass(frozen=True)
class Outlook:
    found: int
    dry: int
    """How many rows have been read since the last find."""
    likely_missing: int
    most_missing: int
    """Both take the unread rows to be as rich as the last ones read, so they tend to be too high."""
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

    def outlook(self) -> Outlook:
        unread = self.total - len(self.relevant)

        def most_left(risk: float) -> int:
            def is_too_many(missed: int) -> bool:
                return chance_that_so_many_are_left(self.relevant, self.total, missed) < risk

            return bisect_left(range(1, unread + 1), True, key=is_too_many)

        to_stop = bisect_left(range(unread), True, key=lambda dry: self.chance(dry) < UNLIKELY)
        return Outlook(self.found, self.dry, most_left(0.5), most_left(UNLIKELY), to_stop)
