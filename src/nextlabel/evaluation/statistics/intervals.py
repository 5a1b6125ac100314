"""95% intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import exp, lgamma, log, log1p, sqrt

TAIL = 0.025
Z = 1.959964


@dataclass(frozen=True, repr=False)
class Interval:
    """An estimate, its 95% interval and the size of the sample behind it."""

    value: float
    low: float
    high: float
    n: int

    def __repr__(self) -> str:
        value, low, high = (f"{number:.6g}" for number in (self.value, self.low, self.high))
        return f"Interval(value={value}, low={low}, high={high}, n={self.n})"

    def spelt(
        self, number: Callable[[float], str] = "{:.1%}".format, unit: str = "", brief: bool = False
    ) -> str:
        """
        >>> Interval(0.5, 0.4, 0.6, 99).spelt()
        '50.0% (95% interval 40.0% to 60.0%)'
        """
        ends = f"{number(self.low)} to {number(self.high)}"
        return f"{number(self.value)}{unit} ({ends if brief else f'95% interval {ends}'})"


@lru_cache(maxsize=2**16)
def _lowest_rate(hits: int, trials: int, mid: bool) -> float:
    """The rate at which `hits` or more have the chance TAIL; with `mid`, exactly `hits` counts half.

    By Newton's method on the logarithms: importing SciPy would slow `status` by a quarter.
    """
    spared = 0.5 * mid
    if hits in (0, trials):
        return (TAIL / (1 - spared)) ** (1 / trials) if hits else 0.0
    misses = trials - hits
    log_ways = lgamma(trials + 1) - lgamma(hits + 1) - lgamma(misses + 1)
    rate = (hits + Z**2 / 2 - Z * sqrt(hits * misses / trials + Z**2 / 4)) / (trials + Z**2)
    for _ in range(50):
        odds, term, tail = rate / (1 - rate), 1.0, 1 - spared  # in units of the chance of `hits`
        for more in range(hits, trials):
            term *= odds * (trials - more) / (more + 1)
            tail += term
            if term < 1e-16:
                break
        excess = log_ways + hits * log(rate) + misses * log1p(-rate) + log(tail / TAIL)
        step = excess * tail / (hits - spared * (hits - misses * odds))
        rate = min(rate * exp(-step), (rate + hits / trials) / 2)
        if abs(step) < 1e-11:
            break
    return rate


def lowest_rate(hits: int, trials: int, effect: float = 1.0, *, mid: bool = False) -> float:
    """Clopper-Pearson's lower limit, or the mid-p one, from trials worth `effect` times fewer."""
    if effect == 1 or not hits:
        return _lowest_rate(hits, trials, mid)
    worth = max(round(trials / effect), 1)
    whole, part = divmod(hits * worth, trials)
    below, above = (_lowest_rate(min(count, worth), worth, mid) for count in (whole, whole + 1))
    return below + (above - below) * part / trials


def proportion(right: int, wrong: int, unknown: int = 0, effect: float = 1.0) -> Interval:
    """An exact interval. Unknown outcomes count as wrong, except at its top.

    >>> found = proportion(81, 182)
    >>> round(found.low, 4), round(found.high, 4)
    (0.2527, 0.3676)
    """
    n = right + wrong + unknown
    low, high = lowest_rate(right, n, effect), 1 - lowest_rate(wrong, n, effect)
    return Interval(right / n, low, high, n)


def paired_difference(
    wins: int, losses: int, n: int, unknown: int = 0, effect: float = 1.0
) -> Interval:
    """How much more often one of two systems is right on the same `n` rows (Bonett and Price).

    Unknown rows on which they differ count as losses at the bottom and wins at the top.

    >>> found = paired_difference(16, 4, 100)
    >>> round(found.low, 3), round(found.high, 3)
    (0.03, 0.205)
    """

    def lowest(ahead: int, behind: int) -> float:
        size = n / effect + 2
        up, down = (ahead / effect + 1) / size, (behind / effect + 1) / size
        return max(up - down - Z * sqrt((up + down - (up - down) ** 2) / size), -1.0)

    value = (wins - losses) / n
    low, high = lowest(wins, losses + unknown), -lowest(losses, wins + unknown)
    return Interval(value, min(low, value), max(high, value), n)
