"""Predictions against a random sample."""

from collections import Counter
from itertools import pairwise

import numpy as np

from nextlabel.evaluation.sample import Sample
from nextlabel.evaluation.statistics.clusters import design_effect
from nextlabel.evaluation.statistics.intervals import (
    Interval,
    lowest_rate,
    paired_difference,
    proportion,
)

CONFIDENCE_EDGES = (0, 40, 60, 75, 90, 97, 101)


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
