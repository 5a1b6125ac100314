"""Intervals for the mean of a small, perhaps skewed, random sample."""

import numpy as np

from nextlabel.evaluation.statistics.intervals import TAIL, Interval

DRAWS = 2000
MOST_UNITS = 500
"""A larger sample is summed into this many random parts, which keeps the draws cheap."""
REACH = 0.25
"""With no known limit, an unseen value may lie this much further from the mean than any seen."""


def mean_interval(
    values: np.ndarray,
    groups: np.ndarray | None = None,
    limits: tuple[float | None, float | None] = (None, None),
    spread: float = 0.0,
) -> Interval:
    """By a Bayesian bootstrap of the rows, or of their groups, with one more at the low limit for
    the bottom and at the high limit for the top (Gaffke). For 0 and 1, that is Clopper-Pearson's.

    An unknown limit is at least `spread` from the mean.

    >>> found = mean_interval(np.arange(40) < 10, limits=(0, 1))
    >>> found.value, abs(found.low - 0.127) < 0.01, abs(found.high - 0.412) < 0.015
    (0.25, True, True)
    """
    values = np.asarray(values, float)
    units = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    extra, mean = len(values) / (units.max() + 1), float(values.mean())
    random, parts = np.random.default_rng(0), units % MOST_UNITS
    totals, sizes = np.bincount(parts, values), np.bincount(parts)
    weights, unseen = random.exponential(size=(DRAWS, len(sizes))), random.exponential(size=DRAWS)
    ends = []
    for limit, seen, side in zip(limits, (values.min(), values.max()), (-1, 1), strict=True):
        if limit is None:
            limit = mean + side * max((1 + REACH) * abs(seen - mean), spread)
        means = (weights @ totals + extra * unseen * limit) / (weights @ sizes + extra * unseen)
        ends.append(float(np.quantile(means, 0.5 + side * (0.5 - TAIL))))
    return Interval(mean, min(ends[0], mean), max(ends[1], mean), len(values))


def guided_mean(
    values: np.ndarray,
    guesses: np.ndarray,
    all_guesses: np.ndarray,
    total: int,
    groups: np.ndarray | None,
) -> Interval:
    """The mean of `total` rows, from guesses at a large random part of them, corrected by how far
    off they are in the sample (prediction-powered inference, with its weight tuned)."""
    slope = np.cov(values, guesses)[0, 1] / (guesses.var(ddof=1) or 1)
    weight = float(np.clip(slope * (1 - len(values) / len(all_guesses)), 0, 1))
    rest = mean_interval(values - weight * guesses, groups, spread=2 * float(values.std()))
    unsure = 1.96 * weight * all_guesses.std() * np.sqrt(max(1 / len(all_guesses) - 1 / total, 0))
    value = rest.value + weight * float(all_guesses.mean())
    below, above = (float(np.hypot(end - rest.value, unsure)) for end in (rest.low, rest.high))
    return Interval(value, value - below, value + above, len(values))
