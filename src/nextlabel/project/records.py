"""What is written to the ledger. Field names are the column names."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

Annotator = tuple[str, str | None]
"""An answer's source and who gave it. Only an annotator's latest answer on a row stands."""
JUDGES_LEASE = "judge: "
"""How the name on a judge's leases starts, which sets them apart from people's."""
PAGE, SETTLING = "page", "page, settling"
"""Origins. An answer that settles a row was given in sight of the others."""
BULK, UNTICKED = "bulk", "unticked"
"""The source of a label that a person confirmed among many, and in place of a strategy, the request
for a row that they left out."""
UNFAMILIAR = "unfamiliar"
"""In place of a strategy: a request for an added row that is unlike the known ones."""
PROMISE, TOP_UP = "model", "top-up"
"""In place of a strategy: a request for a row that a promise needs, or that may widen one."""
CHANGED, LATE_AUDIT = "changed", "late audit"
"""In place of a strategy: an ask for a row that changed, and one that fills a gap in the audit."""
FROZEN = np.dtype([("key", "<i4"), ("confidence", "<f4"), ("covered", "?"), ("by_judge", "?")])
"""For each row: its class, or -1 if it had a label; and whether the claim is about it."""
REVISION = np.dtype([("row", "<i8"), ("before", "<u8"), ("after", "<u8")])
"""A row whose shown cells changed, with digests of those cells."""
OTHER_CONTENT = -1
"""In place of an arrival's number: the row looked as it does not now, and it is not known when."""


class Seen(NamedTuple):
    """What was on show when a row was asked or answered. The first three count up from 0."""

    arrival: int
    """The last arrival of rows, which fixes the row's content."""
    classes: int
    """The last change to the classes."""
    guideline: int
    guess: bool = False
    """Whether a model's or a judge's guess was on show."""
    label: bool = False
    """Whether the label that people had given the row was."""
    bulk: bool = False
    """Whether the guess was accepted along with others, and not row by row."""


class Ask(NamedTuple):
    row: int
    purpose: str
    strategy: str
    fit: int | None = None
    score: float | None = None
    probability: float | None = None
    draw_order: int | None = None


class Answer(NamedTuple):
    row: int
    kind: str
    value: Any
    source: str = "person"
    who: str | None = None
    origin: str | None = None
    note: str | None = None
    cost: float | None = None
    key: str | None = None
    seen: Seen | None = None
    """None means as it was asked for, if it is still out, and otherwise as things are now."""


class Fit(NamedTuple):
    id: int | None
    """None if the ledger could not be written to."""
    last_answer: int
    labels: int
    settings: dict[str, Any]
    predictions: dict[int, Any]
    """The value predicted for each of the reserve's first rows."""
    confidence: dict[int, int]
    """Its probability in percent, where the fit recorded one."""


class Release(NamedTuple):
    """The end of an audit: its reserve goes to the model."""

    total_rows: int
    fit: int | None
    """The last model that had not seen the reserve."""


class Arrival(NamedTuple):
    total_rows: int
    part: str | None
    origin: str | None


@dataclass(frozen=True, eq=False)
class Attempt:
    """An attempt to certify: its terms, and the labels that it froze."""

    number: int
    measure: str
    """"accuracy" or "recall"."""
    target: float
    above: float | None
    """The least confidence of the rows that it covers."""
    allowed: int
    """The most wrong labels, or missed rows, with which the target is met."""
    draw: list[int]
    """Covered rows in random order."""
    arrivals: int
    next_class: int
    merges: int
    """How many classes had been merged before it."""
    frozen: np.ndarray

    @classmethod
    def stored(cls, number: int, terms: dict[str, Any], frozen: bytes) -> "Attempt":
        return cls(number, **terms, frozen=np.frombuffer(frozen, FROZEN))

    @property
    def terms(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:-1]}

    @property
    def risk(self) -> float:
        """Its chance of a wrong success. Those of all attempts add up to less than 5%."""
        return 0.05 / (self.number * (self.number + 1))

    @cached_property
    def covered(self) -> np.ndarray:
        return np.flatnonzero(self.frozen["covered"])

    @cached_property
    def keys(self) -> list[int]:
        """The classes that it gives to covered rows."""
        return np.flatnonzero(np.bincount(self.frozen["key"][self.covered])).tolist()

    @cached_property
    def rest(self) -> np.ndarray:
        """The rows that it leaves to people, least confident first."""
        rows = np.flatnonzero(~self.frozen["covered"] & (self.frozen["key"] >= 0))
        return rows[np.argsort(self.frozen["confidence"][rows], kind="stable")]


class Revisions:
    """Which rows changed in each arrival, and so whether an answer was given to today's content."""

    def __init__(self) -> None:
        self._contents: dict[int, list[tuple[int, int]]] = {}
        """For each changed row, its digests, each with the arrival that brought it."""

    def __len__(self) -> int:
        return len(self._contents)

    def add(self, arrival: int, changes: bytes) -> None:
        for row, before, after in np.frombuffer(changes, REVISION).tolist():
            self._contents.setdefault(row, [(0, before)]).append((arrival, after))

    def last_change(self, row: int) -> int:
        """The arrival that last changed a row, or 0."""
        return self._contents[row][-1][0] if row in self._contents else 0

    @property
    def rows(self) -> list[int]:
        return list(self._contents)

    def is_current(self, row: int, arrival: int) -> bool:
        """Whether a row reads now as it did after that arrival. It may have changed and come back."""
        return row not in self._contents or self.are_alike(row, arrival, self.last_change(row))

    def are_alike(self, row: int, *arrivals: int) -> bool:
        """Whether a row that has changed read the same after each of some arrivals."""
        contents = self._contents[row][::-1]
        return (
            len({next((d for start, d in contents if start <= one), None) for one in arrivals}) == 1
        )

    def changed_since(self, arrival: int) -> list[int]:
        return [row for row in self._contents if not self.is_current(row, arrival)]
