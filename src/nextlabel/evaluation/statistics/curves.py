"""Compare learning curves, given as `(runs, steps)` of scores at the same label counts."""

import numpy as np
from scipy import stats
from scipy.optimize import isotonic_regression

from nextlabel.evaluation.statistics.intervals import TAIL, Interval

RESAMPLES = 2000
FEWEST_RUNS = 5


def mean_band(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over runs, and the two ends of its 95% t interval; NaN from a single run."""
    mean, size = runs.mean(axis=0), len(runs)
    if size < 2:
        return mean, mean * np.nan, mean * np.nan
    half = stats.t.ppf(1 - TAIL, size - 1) * runs.std(axis=0, ddof=1) / size**0.5
    return mean, mean - half, mean + half


def labels_needed(labels: np.ndarray, rising: np.ndarray, level: float) -> float:
    """Where a curve that never falls first reaches a level, between two steps if need be."""
    at = int(np.argmax(rising >= level - 1e-12))
    return float(np.interp(level, rising[max(at - 1, 0) : at + 1], labels[max(at - 1, 0) : at + 1]))


def labels_saved(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    """How many fewer labels the curve that ends higher needs to reach the other's last score.

    It is negative if that curve is theirs. A curve that ends lower is charged its whole budget:
    an early lead that it then lost is no saving.

    >>> labels, slow, quick = np.array([10, 20, 30]), np.array([0.5, 0.6, 0.7]), np.array([0.5, 0.7, 0.8])
    >>> labels_saved(labels, quick, slow), labels_saved(labels, slow, quick)
    (10.0, -10.0)
    """
    ours, theirs = isotonic_regression(ours).x, isotonic_regression(theirs).x
    if ours[-1] < theirs[-1] - 1e-12:
        return labels_needed(labels, theirs, ours[-1]) - float(labels[-1])
    return labels_needed(labels, theirs, theirs[-1]) - labels_needed(labels, ours, theirs[-1])


def paired_saving(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """`labels_saved` between mean curves, with an interval from resampling pairs of runs.

    The percentiles are widened as a t interval is. With too few runs, both ends are NaN.
    """
    size = len(ours)
    value = labels_saved(labels, ours.mean(axis=0), theirs.mean(axis=0))
    if size < FEWEST_RUNS:
        return Interval(value, np.nan, np.nan, size)
    shares = np.random.default_rng(0).multinomial(size, [1 / size] * size, RESAMPLES) / size
    saved = [
        labels_saved(labels, a, b) for a, b in zip(shares @ ours, shares @ theirs, strict=True)
    ]
    tail = stats.norm.cdf((size / (size - 1)) ** 0.5 * stats.t.ppf(TAIL, size - 1))
    low, high = np.quantile(saved, [tail, 1 - tail])
    return Interval(value, min(float(low), value), max(float(high), value), size)
