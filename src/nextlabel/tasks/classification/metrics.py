"""Predicted classes against a random sample."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from nextlabel.evaluation.audit import Sample
from nextlabel.evaluation.statistics.intervals import (
    Interval,
    design_effect,
    lowest_rate,
    paired_difference,
    proportion,
)
from nextlabel.project import State

CONFIDENCE_EDGES = (0, 40, 60, 75, 90, 97, 101)
UNKNOWN, NO_CLASS = -1, -2
"""The truth of a skipped row, and a prediction that is none of the classes."""


class ClassSample(Sample):
    """Its truth is each row's class key, or UNKNOWN."""

    @classmethod
    def of(cls, sample: Sample) -> "ClassSample":
        keys = [UNKNOWN if key is None else key for key in sample.truth]
        return cls(sample.rows, np.array(keys, np.int64), sample.groups, sample.end)

    @property
    def known(self) -> np.ndarray:
        return self.truth != UNKNOWN


def classes_at(state: State, predictions: Mapping[int, int | None], rows: np.ndarray) -> np.ndarray:
    """Some rows' predictions under today's class keys."""
    keys = [predictions.get(row) for row in rows.tolist()]
    current = {key: None if key is None else state.classes.current(key) for key in set(keys)}
    today = {key: NO_CLASS if now is None else now for key, now in current.items()}
    return np.array([today[key] for key in keys], np.int64)


def accuracy(sample: Sample, predicted: np.ndarray) -> Interval | None:
    """None if no row has a known class."""
    is_right, known = sample.truth == predicted, int(sample.known.sum())
    right, effect = int(is_right.sum()), design_effect(is_right, sample.groups)
    return proportion(right, known - right, len(sample) - known, effect) if known else None


def precision(sample: Sample, predicted: np.ndarray, key: int) -> Interval | None:
    return accuracy(sample[predicted == key], predicted[predicted == key])


def recall(sample: Sample, predicted: np.ndarray, key: int) -> Interval | None:
    """A skipped row may be a member: a missed one at the bottom, and a found one at the top."""
    is_member, is_found = sample.truth == key, predicted == key
    if not (members := int(is_member.sum())):
        return None
    found, skipped = int(is_found[is_member].sum()), is_found[~sample.known]
    effect = design_effect(is_found[is_member], sample[is_member].groups)
    low = lowest_rate(found, members + int((~skipped).sum()), effect)
    high = 1 - lowest_rate(members - found, members + int(skipped.sum()), effect)
    return Interval(found / members, low, high, members)


def difference(sample: Sample, first: np.ndarray, second: np.ndarray) -> Interval:
    """The first's accuracy less the second's, row by row."""
    lead = (sample.truth == first).astype(int) - (sample.truth == second)
    unknown = int((first != second)[~sample.known].sum())
    effect = design_effect(lead, sample.groups)
    return paired_difference(
        int((lead > 0).sum()), int((lead < 0).sum()), len(lead), unknown, effect
    )


def confusion(sample: Sample, predicted: np.ndarray) -> Counter[tuple[int, int]]:
    """How many rows have each true class and prediction."""
    known = sample.known
    return Counter(zip(sample.truth[known].tolist(), predicted[known].tolist(), strict=True))


def calibration(
    sample: Sample, predicted: np.ndarray, percent: np.ndarray
) -> list[tuple[float, Interval]]:
    """The mean confidence and the accuracy in each band of confidence that holds any rows."""
    bands = [(low <= percent) & (percent < high) for low, high in pairwise(CONFIDENCE_EDGES)]
    return [
        (float(percent[band].mean() / 100), found)
        for band in bands
        if (found := accuracy(sample[band], predicted[band]))
    ]
