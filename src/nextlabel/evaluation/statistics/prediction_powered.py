"""The mean of all the rows from a random sample, narrowed by guesses at many more of them.

A ridge regression on the guesses is cross-fitted, and the sample says how far off it is
(prediction-powered inference). What it leaves unexplained is carried to the other rows by a Polya
urn. The urn holds the sample and one more row, the worst that could exist (Gaffke), so errors that
are too rare to have been seen are allowed for. For 0 and 1 with no guesses, that is the urn behind
the exact hypergeometric interval.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, sqrt
from typing import Self

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtri

from nextlabel.evaluation.statistics.intervals import TAIL, Interval

FOLDS, RIDGE = 10, 1.0
FEWEST_UNUSUAL = 3
"""With fewer rows that differ from the rest, there is nothing to learn about the guesses."""
EVIDENCE = 4
"""Guesses are used if they save this many rows' variance. Useless ones seldom seem to."""
REACH, LEAST_REACH = 1.5, 3
"""With no limits, an unseen error may be so many times the largest seen, or so many deviations."""
LEAST_SKEW = 1e-4


@dataclass(frozen=True, eq=False)
class Answers:
    """One quantity, for each row of a simple random sample."""

    values: np.ndarray
    """NaN where it is not known."""
    least: np.ndarray
    most: np.ndarray
    """What each could be. They differ for a row that is skipped or in dispute."""
    limits: tuple[float, float]
    """What any row's could be."""
    groups: np.ndarray | None = None
    """Only if rows of one group were drawn together."""
    is_bounded: bool = True
    """If not, the limits are only a guess, for the rows whose answer is unknown."""

    @classmethod
    def of(
        cls, values: np.ndarray, limits: tuple[float, float], groups: np.ndarray | None = None
    ) -> Self:
        least, most = (np.where(np.isnan(values), limit, values) for limit in limits)
        return cls(values, least, most, limits, groups)


@dataclass(frozen=True, eq=False)
class Guesses:
    """What is guessed of a larger random sample that holds the answered rows, or of all rows."""

    features: np.ndarray
    """A line for each distinct thing that is guessed. They span about 1."""
    counts: np.ndarray
    """How many rows have each line."""
    sampled: np.ndarray
    """The line of each answered row."""
    effect: float = 1.0
    """The most that groups can multiply the variance of these rows' mean by."""
    names: Sequence[str] = ()
    """Whose they are."""


@dataclass(frozen=True, eq=False)
class Mean:
    """Of `total` rows. With an infinite total, it is that of whatever the rows come from."""

    answers: Answers
    total: float
    offsets: np.ndarray
    """How far each answered row's prediction is above the mean one of the other guessed rows."""
    extremes: tuple[float, float] = (0.0, 0.0)
    """The lowest and the highest offset of any row."""
    guessed: float = inf
    effect: float = 1.0
    helped_by: Sequence[str] = ()

    @classmethod
    def of(cls, answers: Answers, total: float, options: Iterable[Guesses]) -> "Mean":
        """With whichever guesses help most, or with none."""
        plain = cls(answers, total, np.zeros(len(answers.values)))
        known = answers.values[~np.isnan(answers.values)]
        if len(known) - np.unique(known, return_counts=True)[1].max() < FEWEST_UNUSUAL:
            return plain
        helped = (
            cls(
                answers,
                total,
                *_cross_fitted(answers, one),
                float(one.counts.sum()),
                one.effect,
                one.names,
            )
            for one in options
            if one.counts.sum() > len(answers.values)
        )
        best = min(helped, key=lambda one: one.variance, default=plain)
        return best if best.variance < plain.variance * (1 - EVIDENCE / len(known)) else plain

    @cached_property
    def variance(self) -> float:
        """Of the estimate, as the known answers show it."""
        size, is_known = len(self.offsets), ~np.isnan(self.answers.values)
        groups = None if self.answers.groups is None else self.answers.groups[is_known]
        units = _units((self.answers.values - self.offsets)[is_known], groups)
        left = float(units @ units) / len(units) ** 2 * (1 - size / self.total)
        return left + self._unguessed_variance(size)

    def _unguessed_variance(self, size: float) -> float:
        """What is in doubt because the guessed rows are themselves only a sample."""
        if self.guessed >= self.total:
            return 0.0
        values = self.answers.values
        explained = max(float(np.nanvar(values) - np.nanvar(values - self.offsets)), 0.0)
        return explained * self.effect * (1 / max(self.guessed, size) - 1 / self.total)

    def _centre(self, values: np.ndarray) -> float:
        unanswered = 1 - len(values) / self.guessed
        return float(np.nanmean(values - unanswered * self.offsets))

    def interval(self, tail: float = TAIL, size: int | None = None) -> Interval:
        """With a `size`, what so many answers would give if they were like these."""
        answers, size = self.answers, size or len(self.offsets)
        beyond = -float(ndtri(tail)) * sqrt(self._unguessed_variance(size))
        ends = []
        for side, values, limit, offset in (
            (-1, answers.least, answers.limits[0], self.extremes[1]),
            (1, answers.most, answers.limits[1], self.extremes[0]),
        ):
            residuals = side * (values - self.offsets)
            worst = max(side * (limit - offset), residuals.max())
            if not answers.is_bounded:
                least = LEAST_REACH * np.nanstd(answers.values)
                worst = residuals.mean() + max(REACH * (residuals.max() - residuals.mean()), least)
            reach = urn_reach(residuals, worst, size, self.total, tail, answers.groups)
            ends.append(self._centre(values) + side * float(np.hypot(reach, beyond)))
        low, high = np.clip(ends, *answers.limits).tolist() if answers.is_bounded else ends
        return Interval(min(max(self._centre(answers.values), low), high), low, high, size)

    def answers_for(self, margin: float, surprise: float = 0.0) -> int | None:
        """How many answers in all bring half the interval down to the margin, if any do.

        `surprise` is how many standard errors the true spread lies above the sample's.
        """

        def is_enough(size: int) -> bool:
            found = self.interval(size=size)
            return (found.high - found.low) / 2 <= margin

        if surprise:
            squares = _units(self.answers.most - self.offsets, None) ** 2
            error = squares.std() / (squares.mean() or 1) / sqrt(len(squares))
            error += 2 / len(squares)  # at a share of one half, the first term vanishes
            unknown = float((self.answers.most - self.answers.least).mean()) / 2
            margin = unknown + (margin - unknown) * exp(-surprise * error / 2)
        few, many = len(self.offsets) - 1, int(min(self.total, 2**40))
        if not is_enough(many):
            return None
        while many - few > 1:
            middle = (few + many) // 2
            few, many = (few, middle) if is_enough(middle) else (middle, many)
        return many


def urn_reach(
    values: np.ndarray,
    worst: float,
    size: int,
    total: float,
    tail: float,
    groups: np.ndarray | None = None,
) -> float:
    """How far the mean of `total` rows may lie above that of a sample of `size` like these values.

    The urn's first three moments are exact, and its quantile is that of a gamma with the same.

    >>> round(urn_reach(np.zeros(100), 1, 100, inf, 0.025), 3)  # Clopper-Pearson's is 0.036
    0.036
    """
    if (others := total - size) <= 0:
        return 0.0
    units = _units(values, groups)
    # A row that is yet to be seen tends to be in one of the larger groups.
    extra = (worst - values.mean()) * group_size(groups) * len(units) / len(values)
    balls = len(units) * size / len(values) + 1
    shift, draws = extra / balls, others * len(units) / len(values)
    second, third = (
        ((balls - 1) * float(((units - shift) ** power).mean()) + (extra - shift) ** power) / balls
        for power in (2, 3)
    )
    if second <= 0:
        return 0.0
    variance = second * (1 + balls / draws) / (balls + 1)
    third *= (1 + balls / draws) * (2 + balls / draws) / ((balls + 1) * (balls + 2))
    reach = shift + sqrt(variance) * _standard_quantile(third / variance**1.5, tail)
    return max(float(reach), 0.0) * (1 - size / total)


def group_size(groups: np.ndarray | None) -> float:
    """That of a random row's group."""
    if groups is None or not len(groups):
        return 1.0
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes @ sizes / len(groups))


def difference(first: Interval, second: Interval) -> Interval:
    """Of two independent estimates, from their own limits (Zou and Donner's MOVER).

    >>> found = difference(Interval(0.8, 0.6918, 0.8770, 70), Interval(0.6, 0.4905, 0.7004, 80))
    >>> round(found.low, 3), round(found.high, 3)  # Newcombe's example, 56/70 against 48/80
    (0.052, 0.334)
    """
    value = first.value - second.value
    below = float(np.hypot(first.value - first.low, second.high - second.value))
    above = float(np.hypot(first.high - first.value, second.value - second.low))
    return Interval(value, value - below, value + above, first.n + second.n)


def _standard_quantile(skew: float, tail: float) -> float:
    """The upper one of a gamma with mean 0, variance 1 and that skew."""
    if abs(skew) < LEAST_SKEW:
        return -float(ndtri(tail))
    shape = 4 / skew**2
    found = (gammainccinv if skew > 0 else gammaincinv)(shape, tail)
    return float(found - shape) * skew / 2


def _units(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """What each row or group adds to the error of the mean, scaled so that they are averaged."""
    deviations = values - values.mean()
    if groups is None:
        return deviations
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    return totals * len(totals) / len(values)


def _cross_fitted(answers: Answers, guesses: Guesses) -> tuple[np.ndarray, tuple[float, float]]:
    """The offsets and their extremes. Each row's is from a fit without its fold."""
    size, is_known = len(answers.values), ~np.isnan(answers.values)
    others = guesses.counts - np.bincount(guesses.sampled, minlength=len(guesses.counts))
    features = guesses.features - others @ guesses.features / others.sum()
    units = np.arange(size) if answers.groups is None else answers.groups
    folds = np.unique(units, return_inverse=True)[1] % FOLDS
    x, y = features[guesses.sampled], np.nan_to_num(answers.values - np.nanmean(answers.values))
    kept = (folds != np.arange(FOLDS)[:, None]) & is_known
    centres = kept @ x / kept.sum(axis=1, keepdims=True).clip(1)
    trained = (x - centres[:, None]) * kept[:, :, None]
    across = trained.transpose(0, 2, 1)
    slopes = np.linalg.solve(across @ trained + RIDGE * np.eye(x.shape[1]), across @ y[:, None])
    offsets = (x * slopes[folds, :, 0]).sum(axis=1)
    everywhere = features[guesses.counts > 0] @ slopes[:, :, 0].mean(axis=0)
    return offsets, (float(everywhere.min()), float(everywhere.max()))
