"""Hints as the arrays that a model of classes reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from nextlabel.data.containers import Where
from nextlabel.data.sampling import sample_rows
from nextlabel.features.hints import Hint

SCALE_ROWS, SUREST = 20_000, 0.999


@dataclass(frozen=True, eq=False)
class Votes:
    """Each is `(rows, hints)`. Index it to take rows."""

    places: np.ndarray
    """Among the classes, or -1 for a blank."""
    confidence: np.ndarray

    @classmethod
    def of(cls, hints: Sequence[Hint], places: Mapping[Any, int], rows: int) -> "Votes":
        """From parsed hints, and the place of each class's value."""
        said = [
            np.array([*(places.get(value, -1) for value in hint.values), -1], np.int32)[hint.codes]
            for hint in hints
        ]
        confidence, shape = [hint.confidence for hint in hints], (len(hints), rows)
        return cls(np.array(said, np.int32).reshape(shape).T, np.reshape(confidence, shape).T)

    def with_blanks(self, hints: int) -> "Votes":
        """With some more hints, which say nothing."""
        more = [(0, 0), (0, hints)]
        return Votes(np.pad(self.places, more, constant_values=-1), np.pad(self.confidence, more))

    @property
    def hints(self) -> int:
        return self.places.shape[1]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, where: Where) -> "Votes":
        return Votes(self.places[where], self.confidence[where])

    @property
    def has_any(self) -> np.ndarray:
        """Which rows have a hint."""
        return self.places.max(axis=1, initial=-1) >= 0

    def commonest(self) -> np.ndarray:
        """Each row's class by most hints, or -1 if it has none or they are tied."""
        support = np.column_stack(
            [(self.places == one[:, None]).sum(axis=1) * (one >= 0) for one in self.places.T]
        )
        best = self.places[np.arange(len(self)), support.argmax(axis=1)]
        is_rival = (support == support.max(axis=1, keepdims=True)) & (self.places != best[:, None])
        return np.where(is_rival.any(axis=1), -1, best)


class ConfidenceScale:
    """Says how a confidence stands among its hint's others in the pool."""

    def __init__(self, pool: Votes) -> None:
        some = pool[sample_rows(len(pool), SCALE_ROWS, "confidences")]
        pairs = zip(some.confidence.T, some.places.T, strict=True)
        self.known = [np.sort(sure[(said >= 0) & ~np.isnan(sure)]) for sure, said in pairs]

    def __call__(self, hint: int, confidence: np.ndarray) -> np.ndarray:
        """`(2, rows)`: its rank, and its log odds, each less their mean. A blank is at the mean."""
        if not len(known := self.known[hint]):
            return np.zeros((2, len(confidence)))
        below, up_to = known.searchsorted(confidence), known.searchsorted(confidence, "right")
        terms = (below + up_to) / len(known) - 1, _odds(confidence) - _odds(known).mean()
        return np.where(np.isnan(confidence), 0, terms)


def _odds(confidence: np.ndarray) -> np.ndarray:
    return logit(confidence.clip(1 - SUREST, SUREST))
