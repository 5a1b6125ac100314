"""95% intervals of shares, also where rows come in groups or in strata."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import exp, hypot, lgamma, log, log1p, sqrt

import numpy as np

TAIL = 0.025
Z = 1.959964
PRIOR_GROUPS = 2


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


def design_effect(values: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row, for the mean of values that are -1, 0 or 1.

    A sample with few errors cannot show whether errors come in groups. So it starts from the worst
    case, that a group's rows are all alike, and moves to what is seen as more groups show some.

    >>> design_effect(np.ones(40), np.arange(40) // 4)
    4.0
    """
    if groups is None or not len(values):
        return 1.0
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    worst, deviations = float(sizes @ sizes / len(values)), values - values.mean()
    if worst == 1 or len(sizes) < 3 or not deviations.any():
        return worst
    telling = len(np.unique(codes[values != np.round(np.median(values))]))
    totals = np.bincount(codes, deviations)
    # The last factor allows for a variance that is itself estimated, as Student's t does.
    seen = (totals @ totals) / (deviations @ deviations) * (1 + 3.5 / (len(sizes) - 1))
    return _between(worst, seen, telling)


def pairs_effect(values: np.ndarray, pairs: np.ndarray) -> float:
    """The design effect of pairs that share items. At most half of a pair's variance is one item's.

    >>> [pairs_effect(np.ones(2), np.array([[0, 1], [third, 3]])) for third in (2, 1)]
    [1.0, 1.5]
    """
    _, codes, times = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    worst, deviations = float(times @ times / len(values) / 2), values - values.mean()
    if not deviations.any():
        return worst
    totals = np.bincount(codes, deviations.repeat(2))
    telling = min(values.sum(), (1 - values).sum())
    seen = (totals @ totals) / (deviations @ deviations) - 1
    return _between(worst, seen, telling)


def _between(worst: float, seen: float, telling: float) -> float:
    """Nearer to what is `seen` the more groups tell of it, and never under 1."""
    return float(max((telling * seen + PRIOR_GROUPS * worst) / (telling + PRIOR_GROUPS), 1))


def mid_p(hits: int, trials: int, effect: float = 1.0) -> Interval:
    low = lowest_rate(hits, trials, effect, mid=True)
    return Interval(
        hits / trials, low, 1 - lowest_rate(trials - hits, trials, effect, mid=True), trials
    )


def _rate(hits: np.ndarray, groups: np.ndarray | None, unseen: float) -> Interval:
    if not len(hits):
        return Interval(unseen, unseen, unseen, 0)
    return mid_p(int(hits.sum()), len(hits), design_effect(hits, groups))


def stratified_share(
    is_member: np.ndarray,
    is_unknown: np.ndarray,
    is_guessed: np.ndarray,
    guessed: Interval,
    groups: np.ndarray | None,
) -> Interval:
    """The share of members, where the share of rows `guessed` to be members is known far better.

    It is the rate among the guessed and the rate among the rest, each by its weight. Their limits
    add in squares (Zou and Donner's MOVER), which keeps the skew that a rare class needs.
    """
    weights = guessed.value, 1 - guessed.value

    def rates(hits: np.ndarray, among: np.ndarray, *unseen: float) -> list[Interval]:
        strata = zip((among & is_guessed, among & ~is_guessed), unseen, strict=True)
        return [_rate(hits[at], groups if groups is None else groups[at], by) for at, by in strata]

    def total(parts: list[Interval]) -> float:
        return weights[0] * parts[0].value + weights[1] * parts[1].value

    def reach(parts: list[Interval], upward: bool) -> float:
        slope = parts[0].value - parts[1].value
        limits = [(part.high if upward else part.low) - part.value for part in parts]
        drift = (guessed.high if upward == (slope > 0) else guessed.low) - guessed.value
        return hypot(weights[0] * limits[0], weights[1] * limits[1], slope * drift)

    # Like an unknown row, a stratum with no row in the sample counts against each limit.
    everyone, known = np.ones(len(is_member), bool), rates(is_member, ~is_unknown, 1, 0)
    fewest, most = rates(is_member, everyone, 0, 0), rates(is_member | is_unknown, everyone, 1, 1)
    low, high = total(fewest) - reach(fewest, False), total(most) + reach(most, True)
    return Interval(total(known), max(low, 0.0), min(high, 1.0), len(is_member))
