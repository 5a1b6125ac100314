"""95% intervals."""

from dataclasses import dataclass

import numpy as np

TAIL = 0.025


@dataclass(frozen=True)
class Interval:
    """An estimate, its 95% interval and the size of the sample behind it."""

    value: float
    low: float
    high: float
    n: int


def _lowest_rate(hits: int, trials: int) -> float:
    """Clopper-Pearson's lower limit, by bisection: importing SciPy would double `status`'s time."""
    if hits == 0:
        return 0.0
    steps = np.arange(1, trials + 1)
    log_ways = np.cumsum(np.log((trials - steps + 1) / steps))[hits - 1 :]
    at_least = steps[hits - 1 :]
    low, high = 0.0, 1.0
    for _ in range(45):
        rate = (low + high) / 2
        chance = np.exp(log_ways + at_least * np.log(rate) + (trials - at_least) * np.log1p(-rate))
        low, high = (rate, high) if chance.sum() < TAIL else (low, rate)
    return low


def proportion(right: int, wrong: int, unknown: int = 0) -> Interval:
    """An exact interval. Unknown outcomes count as wrong at its bottom and right at its top.

    >>> found = proportion(81, 182)
    >>> round(found.low, 4), round(found.high, 4)
    (0.2527, 0.3676)
    """
    n = right + wrong + unknown
    return Interval(right / (right + wrong), _lowest_rate(right, n), 1 - _lowest_rate(wrong, n), n)
