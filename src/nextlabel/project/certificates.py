"""An attempt to certify: its terms, and the labels that it froze."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

FROZEN = np.dtype([("key", "<i4"), ("confidence", "<f4"), ("covered", "?"), ("by_judge", "?")])
"""For each row: its class, or -1 if it had a label; and whether the claim is about it."""


@dataclass(frozen=True, eq=False)
class Attempt:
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
