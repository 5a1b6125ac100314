"""Shares estimated from rows that were drawn with unequal chances."""

import math
from typing import NamedTuple

import numpy as np

from nextlabel.evaluation.statistics.intervals import TAIL, Interval

GRID = np.linspace(-12, 12, 4001)


class Mass(NamedTuple):
    """Some drawn rows: how many, and the sums of their weights and squared weights."""

    n: int = 0
    weight: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, weight: float) -> "Mass":
        return cls(1, weight, weight * weight)

    def plus(self, other: "Mass") -> "Mass":
        return Mass(self.n + other.n, self.weight + other.weight, self.squares + other.squares)


def _lowest_share(hits: Mass, others: Mass, tail: float) -> float:
    """Each total is taken as a gamma variable with its mean and variance; their odds are then a
    scaled beta's. That is integrated on a grid, as importing SciPy would slow `status`."""
    if not hits.n:
        return 0.0
    a, b = hits.weight**2 / hits.squares, others.weight**2 / others.squares
    shifts = GRID * math.sqrt(1 / a + 1 / b)
    log_density = a * shifts - (a + b) * np.logaddexp(0, shifts + math.log(a / b))
    density = np.exp(log_density - log_density.max())
    below = (density.cumsum() - density / 2) / density.sum()
    odds = hits.weight / others.weight * math.exp(np.interp(tail, below, shifts))
    return odds / (1 + odds)


def weighted_share(
    hits: Mass, misses: Mass, unknown: Mass, unseen: float, tail: float = TAIL
) -> Interval:
    """The share of hits, each row weighted by one over its chance.

    Each end allows for one more row against it, of weight `unseen`, since rows with a small chance
    can hide many misses and show none. Unknown outcomes count as misses at the bottom and as hits
    at the top. With equal weights this is Clopper and Pearson's interval.

    >>> found = weighted_share(Mass(81, 81, 81), Mass(182, 182, 182), Mass(), 1)
    >>> round(found.low, 4), round(found.high, 4)
    (0.2527, 0.3676)
    """
    against = unknown.plus(Mass.of(unseen))
    return Interval(
        hits.weight / (hits.weight + misses.weight),
        _lowest_share(hits, misses.plus(against), tail),
        1 - _lowest_share(misses, hits.plus(against), tail),
        hits.n + misses.n + unknown.n,
    )
