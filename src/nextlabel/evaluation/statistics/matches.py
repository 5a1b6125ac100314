"""Precision, recall and F1 of answers that each hold several items, such as classes or spans."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from nextlabel.evaluation.statistics.intervals import Interval, design_effect, lowest_rate


@dataclass(frozen=True)
class Scores:
    """Each is None until the sample has an item to work it out from. Its `n` counts items."""

    precision: Interval | None
    recall: Interval | None
    f1: Interval | None


def f1_of(hits: float, extra: float, missed: float) -> float:
    """Where nothing is there and nothing is given, it is 1."""
    return 2 * hits / (2 * hits + extra + missed) if hits + extra + missed else 1.0


def match_scores(
    hits: np.ndarray,
    extra: np.ndarray,
    missed: np.ndarray,
    known: np.ndarray,
    groups: np.ndarray | None = None,
) -> Scores:
    """From each random row's counts of items: right, given in error, and left out.

    Items of one row, or of one group, tend to be right or wrong together, so the exact intervals
    allow for a design effect. F1 rises with the share of hits among all three kinds of item, so its
    interval follows from that share's.

    A row that is not `known` has only `extra`. At the top of an interval those were right. At the
    bottom they were wrong, and the row had as many others as the rows that have any.

    >>> found = match_scores(*np.repeat(np.eye(3, dtype=int), [60, 20, 40], axis=1), np.ones(120, bool))
    >>> found.precision.spelt(brief=True), found.f1.spelt(brief=True)
    ('75.0% (64.1% to 84.0%)', '66.7% (57.9% to 74.4%)')
    """
    units = (np.arange(len(known)) if groups is None else groups)[known]
    unsure, hits, extra, missed = int(extra[~known].sum()), hits[known], extra[known], missed[known]
    present = hits + missed
    hidden = int((~known).sum()) * ceil(present[present > 0].mean() if present.any() else 1)
    overlap = _share(hits, extra + missed, units, unsure + hidden, unsure)
    f1 = overlap and _as_f1(overlap)
    return Scores(
        _share(hits, extra, units, unsure, unsure), _share(hits, missed, units, hidden, unsure), f1
    )


def _share(
    hits: np.ndarray, misses: np.ndarray, units: np.ndarray, more_misses: int, more_hits: int
) -> Interval | None:
    right, wrong = int(hits.sum()), int(misses.sum())
    if not (items := right + wrong):
        return None
    outcomes = np.arange(items) < right
    effect = design_effect(outcomes, np.append(units.repeat(hits), units.repeat(misses)))
    low = lowest_rate(right, items + more_misses, effect)
    return Interval(right / items, low, 1 - lowest_rate(wrong, items + more_hits, effect), items)


def _as_f1(overlap: Interval) -> Interval:
    value, low, high = (2 * one / (1 + one) for one in (overlap.value, overlap.low, overlap.high))
    return Interval(value, low, high, overlap.n)
