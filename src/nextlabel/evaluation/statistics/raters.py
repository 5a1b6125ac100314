"""How far raters agree beyond chance, and their votes merged by each one's estimated reliability.

The merge is Dawid and Skene's model (1979) with two safeguards for scarce votes. A rater's
confusions shrink towards that rater's accuracy, and that towards the panel's. And each vote is weighed
by the rater's record on the other items alone, so that no vote vouches for itself.
"""

from collections import Counter
from collections.abc import Hashable, Sequence, Sized
from itertools import chain
from typing import NamedTuple

import numpy as np

from nextlabel.data.softmax import softmax
from nextlabel.evaluation.statistics.intervals import TAIL, Interval

RESAMPLES = 400
MOST_CANDIDATES = 6
MOST_STEPS, SETTLED = 40, 1e-3
PRIOR_VOTES, PRIOR_VOTES_PER_CLASS = 16, 4
"""How many votes the panel's accuracy counts for in a rater's, and that in a row of confusions."""
OVERRULING_ODDS = 3
"""How much likelier than the majority's class another must be, to take its place."""


def krippendorff_alpha(
    units: Sequence[Sequence[float]], *, are_numbers: bool = False
) -> Interval | None:
    """Nominal or interval alpha, from each unit's two or more votes; None while every vote is the same.

    The interval is a Bayesian bootstrap of the units. Half a unit of full agreement and half of
    none are added to it, so that a few units that all agree do not look certain.

    >>> votes = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0])
    >>> round(krippendorff_alpha(list(votes)).value, 3)
    0.095
    """
    patterns = Counter(tuple(sorted(votes)) for votes in units)
    commonest = [vote for vote, _ in Counter(v for votes in units for v in votes).most_common()]
    if len(commonest) < 2:
        return None
    first, second = (min(commonest), max(commonest)) if are_numbers else commonest[:2]
    kinds = [*patterns, (first, second), (second, second)]
    places = {vote: at for at, vote in enumerate(commonest)}
    # Votes are points, a class being a corner of its own, so that both kinds are sums of squares.
    sums = np.zeros((len(kinds), 1 if are_numbers else len(places)))
    squares = np.array(list(map(len, kinds)), float)
    for at, votes in enumerate(kinds):
        if are_numbers:
            centred = np.subtract(votes, commonest[0])
            sums[at], squares[at] = centred.sum(), centred @ centred
        else:
            np.add.at(sums[at], [places[vote] for vote in votes], 1)
    return _alpha(kinds, [*patterns.values()], sums, squares)


def alpha_of_sets(units: Sequence[Sequence[frozenset[Hashable]]]) -> Interval | None:
    """Alpha where a vote is a set, and two lie as far apart as the items that only one of them has.

    >>> votes = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0])
    >>> round(alpha_of_sets([[frozenset("a" * one) for one in both] for both in votes]).value, 3)
    0.095
    """
    patterns = Counter(map(tuple, units))
    commonest = [vote for vote, _ in Counter(chain.from_iterable(units)).most_common(2)]
    if len(commonest) < 2:
        return None
    kinds = [*patterns, tuple(commonest), (commonest[1], commonest[1])]
    places: dict[Hashable, int] = {}
    cells = [
        (at, places.setdefault(item, len(places)))
        for at, votes in enumerate(kinds)
        for item in chain.from_iterable(votes)
    ]
    sums = np.zeros((len(kinds), len(places)))
    np.add.at(sums, tuple(np.transpose(cells)), 1)
    return _alpha(kinds, [*patterns.values()], sums, sums.sum(axis=1))


def _alpha(
    kinds: Sequence[Sized], counts: list[int], sums: np.ndarray, squares: np.ndarray
) -> Interval:
    """Each kind of unit has the sum of its votes and of their squares. The last two are made up."""
    sizes, units = np.array(list(map(len, kinds))), sum(counts)
    clashes = (sizes * squares - np.square(sums).sum(axis=1)) / (sizes - 1)

    def alpha(weights: np.ndarray) -> np.ndarray:
        votes = weights @ sizes
        by_chance = votes * (weights @ squares) - np.square(weights @ sums).sum(axis=-1)
        return 1 - (votes - 1) * (weights @ clashes) / by_chance

    seen = np.array([*counts, 0, 0], float)
    value = float(alpha(seen))
    seen[-2:] = 0.5
    drawn = np.random.default_rng(0).gamma(seen, size=(RESAMPLES, len(seen)))
    low, high = np.quantile(alpha(drawn * units / drawn.sum(axis=1)[:, None]), [TAIL, 1 - TAIL])
    return Interval(value, max(min(float(low), value), -1), max(float(high), value), units)


class Merged(NamedTuple):
    items: np.ndarray
    """The distinct items, sorted."""
    classes: np.ndarray
    """Each item's merged class, which is always one that somebody voted for."""
    raters: np.ndarray
    """The distinct raters, sorted."""
    accuracy: np.ndarray
    """Each rater's estimated accuracy; NaN for one who shares no item with another."""


def merge_votes(
    items: np.ndarray, raters: np.ndarray, votes: np.ndarray, known: np.ndarray | None = None
) -> Merged:
    """Three arrays with an entry for each vote. A rater's last vote on an item is the one to count.

    `known` says of each vote that it is right (1), wrong (0), or not known to be either (NaN).

    >>> merge_votes(np.array([7, 7, 7, 9]), np.array([0, 1, 2, 2]), np.array([1, 1, 0, 0])).classes
    array([1, 0])
    """
    (item_names, item), (rater_names, rater), (class_names, vote) = (
        np.unique(column[::-1], return_inverse=True) for column in (items, raters, votes)
    )
    last = np.unique(item * len(rater_names) + rater, return_index=True)[1]
    item, rater, vote = item[last], rater[last], vote[last]
    merged, accuracy = np.zeros(len(item_names), int), np.full(len(rater_names), np.nan)
    merged[item] = vote
    if (shared := np.bincount(item)[item] > 1).any():
        contested, item = np.unique(item[shared], return_inverse=True)
        compared, rater = np.unique(rater[shared], return_inverse=True)
        merged[contested], right = _settle(item, rater, vote[shared], len(class_names))
        if known is not None:
            right = np.where(np.isnan(known := known[::-1][last][shared]), right, known)
        accuracy[compared] = np.bincount(rater, right) / np.bincount(rater)
    return Merged(item_names, class_names[merged], rater_names, accuracy)


def _candidates(item: np.ndarray, vote: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """`(candidates, items)` of the classes that each item may have, and of their votes.

    Among many classes they are the most voted for, and the number `classes` stands for the rest.
    """
    cells, counts = np.unique(item * classes + vote, return_counts=True)
    owner, name = np.divmod(cells, classes)
    names = np.full((min(classes, MOST_CANDIDATES), item.max() + 1), classes)
    tally = np.zeros(names.shape)
    if classes <= MOST_CANDIDATES:
        names[:], tally[name, owner] = np.arange(classes)[:, None], counts
        return names, tally
    order = np.lexsort((-counts, owner))
    place = np.arange(len(owner)) - owner.searchsorted(owner)
    kept = place < MOST_CANDIDATES - 1
    where = place[kept], owner[kept]
    names[where], tally[where] = name[order][kept], counts[order][kept]
    return names, tally


def _settle(
    item: np.ndarray, rater: np.ndarray, vote: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's class and each vote's chance of being right, from votes in the order of their items."""
    names, tally = _candidates(item, vote, classes)
    is_rest, supposed = names == classes, names[:, item]
    rest_stand_for = (classes - (~is_rest).sum(axis=0)) / is_rest.sum(axis=0).clip(1)
    is_right, starts = supposed == vote, np.flatnonzero(np.diff(item, prepend=-1))
    row = np.unique(rater * (classes + 1) + supposed, return_inverse=True)[1]
    cell = np.unique(row * classes + vote, return_inverse=True)[1]
    belief, cast = tally / tally.sum(axis=0), np.bincount(rater)
    # The classes' shares stay as voted: if learnt too, they drift towards one class for all.
    share = _others(names, belief) + PRIOR_VOTES_PER_CLASS
    prior = np.where(
        is_rest, rest_stand_for * (len(starts) / classes + PRIOR_VOTES_PER_CLASS), share
    )
    strength = PRIOR_VOTES_PER_CLASS * classes
    for _ in range(MOST_STEPS):
        own = belief[:, item]
        right = (own * is_right).sum(axis=0)
        panel = (right.sum() + 0.8 * PRIOR_VOTES) / (len(vote) + PRIOR_VOTES)
        record = np.bincount(rater, right) + PRIOR_VOTES * panel
        skill = (record[rater] - right) / (cast[rater] - 1 + PRIOR_VOTES)
        usual = np.where(is_right, skill, (1 - skill) / max(classes - 1, 1))
        known = own * (supposed < classes)
        chance = (_others(cell, known) + strength * usual) / (_others(row, known) + strength)
        before = belief
        belief = softmax(np.add.reduceat(np.log(chance), starts, axis=1) + np.log(prior), axis=0)
        if abs(belief - before).max() < SETTLED:
            break
    belief[tally == tally.max(axis=0)] *= OVERRULING_ODDS
    best = np.where(tally > 0, belief, -1).argmax(axis=0)
    return names[best, np.arange(len(best))], right


def _others(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each entry, the weight of the other entries in its group."""
    return np.bincount(groups.ravel(), weights.ravel())[groups] - weights
