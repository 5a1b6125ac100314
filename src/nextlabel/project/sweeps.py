"""The guesses that were frozen on the way to a goal. `evaluation/goal.py` says what they show."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO
from typing import NamedTuple, Self

import numpy as np

from nextlabel.data.labels import packed, unpacked
from nextlabel.data.sampling import uniform_keys

TEACHING = 0
"""In place of a sweep's number: guesses at rows that people were then asked about."""


class Guesses(NamedTuple):
    """A value for each of some rows."""

    rows: np.ndarray
    values: np.ndarray
    doubts: np.ndarray
    """The chance that each is wrong, as the model had it."""
    are_labels: np.ndarray
    """Whether each is a label that the row had, such as an imported one, and not the model's."""

    def at(self, where: np.ndarray | slice) -> "Guesses":
        return Guesses(*(column[where] for column in self))

    def joined(self, *others: "Guesses") -> "Guesses":
        return Guesses(*map(np.concatenate, zip(self, *others, strict=True)))

    def to_bytes(self) -> bytes:
        np.savez(file := BytesIO(), *map(packed, self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(*map(unpacked, np.load(BytesIO(stored)).values()))


class Level(NamedTuple):
    catches: int
    """The sweep ends at this many wrong checks."""
    rate: float
    """Each row's chance of being a check."""


@dataclass(frozen=True)
class Terms:
    """Of a sweep. Only its level changes once it has started."""

    sweep: int = TEACHING
    allowance: int = 0
    """How many wrong guesses it may let through."""
    ladder: list[Level] = field(default_factory=list)
    level: int = 0
    restarts: bool = False
    """Whether it takes the place of all earlier sweeps."""


@dataclass(eq=False)
class Sweep:
    terms: Terms
    guesses: Guesses
    keys: np.ndarray
    """A row is a check if its key is under the rate."""
    arrivals: np.ndarray
    """For each guess, the last arrival of rows before it."""
    classes: int
    """The last change to the classes before its first step."""
    labels: np.ndarray
    """For each guess, how many labels there were."""

    @property
    def level(self) -> Level:
        return Level(*self.terms.ladder[self.terms.level])

    @cached_property
    def lower_levels(self) -> list["Sweep"]:
        """The same guesses, at each level that it has left behind."""
        return [
            replace(self, terms=replace(self.terms, level=at)) for at in range(self.terms.level)
        ]

    @cached_property
    def checks(self) -> list[int]:
        return np.flatnonzero(self.keys < self.level.rate).tolist()


class Sweeps:
    def __init__(self) -> None:
        self.by_number: dict[int, Sweep] = {}
        self.steps = 0

    @property
    def started(self) -> int:
        return max(self.by_number, default=0)

    def standing(self, classes: int) -> list[Sweep]:
        """Those since the last restart that began with that list of classes, or a later one."""
        found: list[Sweep] = []
        for number, sweep in self.by_number.items():
            if number != TEACHING:
                found = [sweep] if sweep.terms.restarts else [*found, sweep]
        return [sweep for sweep in found if sweep.classes >= classes]

    def step(self, number: int, seed: int, terms: Terms, guesses: Guesses, *when: int) -> None:
        """Keys depend on the step, so no guess can depend on its own key."""
        (arrival, classes, known), size, self.steps = when, len(guesses.rows), number
        keys = uniform_keys(guesses.rows, seed, "sweep", number)
        arrivals, labels = np.full(size, arrival, np.int32), np.full(size, known, np.int32)
        if old := self.by_number.get(terms.sweep):
            guesses, keys, classes = old.guesses.joined(guesses), np.r_[old.keys, keys], old.classes
            arrivals, labels = np.r_[old.arrivals, arrivals], np.r_[old.labels, labels]
        self.by_number[terms.sweep] = Sweep(terms, guesses, keys, arrivals, classes, labels)
