"""A share from a small sample with answers, and a large one with only guesses."""

from math import hypot

import numpy as np

from nextlabel.evaluation.statistics.clusters import design_effect
from nextlabel.evaluation.statistics.intervals import Interval, lowest_rate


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
