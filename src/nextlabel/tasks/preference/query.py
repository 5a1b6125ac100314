"""Choose which pairs of items to compare."""

from typing import Any

import numpy as np

from nextlabel.data.sampling import derive_seed
from nextlabel.errors import NextlabelError, choices, quoted, whole_number
from nextlabel.models.preferences.model import Preferences, as_pairs, renumbered, win_chance
from nextlabel.models.preferences.prior import of_gaps
from nextlabel.query.batches.variance import reduce_variance

STRATEGIES = ("auto", "random")
MOST_ITEMS, MOST_PAIRS = 1200, 20_000
SHORTLIST, TARGETS, MOST_PENDING = 600, 1000, 100
MOST_WEIGHED = 250
"""A larger batch is filled at random, as weighing every pick against the rest is cubic."""


def choose_pairs(
    model: Preferences,
    k: int,
    *,
    given: Any = None,
    groups: Any = None,
    among: Any = None,
    asked: Any = (),
    pending: Any = (),
    strategy: str = "auto",
    seed: int = 0,
    number: int = 0,
) -> np.ndarray:
    """`(k, 2)` of items, best first, or fewer if fewer are left. Each pair's sides are shuffled.

    Pairs come from `given`, or else from any two items with the same value in `groups`, which has
    one for each item. Both items are in `among`, if that is given. No pair in `asked` or `pending`
    comes back in either order, and the batch also avoids what the pending answers will tell.
    """
    if strategy not in STRATEGIES:
        raise NextlabelError(
            f"Pairs cannot be chosen by {quoted(strategy)}. {choices(strategy, STRATEGIES)}"
        )
    k, size = whole_number("k", k), len(model.items)
    random = np.random.default_rng(derive_seed(seed, number, "pairs"))
    pending = as_pairs(pending, size)
    allowed = np.arange(size) if among is None else np.unique(among).astype(np.int64)
    closed = np.unique(_codes(np.r_[as_pairs(asked, size), pending], size))
    if given is None:
        groups = _group_numbers(groups, size)
        found = _within_groups(allowed, groups, closed, k, strategy == "auto", random)
    else:
        given = as_pairs(given, size)
        found = _open(given[np.isin(given, allowed).all(axis=1)], closed, size, random)
    if strategy == "auto" and 0 < k < len(found):
        picks = _most_informative(model, found, pending[-MOST_PENDING:], min(k, MOST_WEIGHED))
        found = np.r_[found[picks], np.delete(found, picks, axis=0)]
    return random.permuted(found[:k], axis=1)


def _codes(pairs: np.ndarray, size: int) -> np.ndarray:
    """One number for a pair, whichever way round it is."""
    return np.minimum(*pairs.T) * size + np.maximum(*pairs.T)


def _open(
    pairs: np.ndarray, closed: np.ndarray, size: int, random: np.random.Generator
) -> np.ndarray:
    """The distinct pairs that may be asked, shuffled."""
    codes = np.setdiff1d(_codes(pairs[pairs[:, 0] != pairs[:, 1]], size), closed)
    return np.column_stack(np.divmod(random.permutation(codes), size))


def _group_numbers(groups: Any, size: int) -> np.ndarray:
    if groups is None:
        return np.zeros(size, int)
    if np.shape(groups) != (size,):
        raise NextlabelError(f"There must be one group for each of the {size:,} items.")
    return np.unique(groups, return_inverse=True)[1]


def _within_groups(
    items: np.ndarray,
    groups: np.ndarray,
    closed: np.ndarray,
    k: int,
    among_few: bool,
    random: np.random.Generator,
) -> np.ndarray:
    """Open pairs at random: at least `k` if there are that many. If `among_few`, they are all
    among few enough items to be weighed, as long as that leaves enough."""
    items = random.permutation(items)
    items = items[np.argsort(groups[items], kind="stable")]
    if among_few and len(items) > MOST_ITEMS:
        # Runs of neighbours, so that an item comes with others of its group.
        runs = random.permutation(len(items) // 20 + 1)[np.arange(len(items)) // 20]
        some = items[runs < MOST_ITEMS // 20]
        if len(found := _drawn(some, groups, closed, MOST_PAIRS + k, random)) >= 2 * k:
            return found
    return _drawn(items, groups, closed, MOST_PAIRS + k, random)


def _drawn(
    items: np.ndarray,
    groups: np.ndarray,
    closed: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> np.ndarray:
    """At least `count` open pairs, or all, each as likely as any. The items are in group order.

    The pairs are numbered, each item with those after it in its group, and numbers are drawn.
    """
    own = groups[items]
    later = own.searchsorted(own, "right") - np.arange(len(items)) - 1
    ends, total = later.cumsum(), int(later.sum())
    numbers = random.choice(total, min(total, count + len(closed)), replace=False)
    first = ends.searchsorted(numbers, "right")
    pairs = np.column_stack([items[first], items[first + ends[first] - numbers]])
    return _open(pairs, closed, len(groups), random)


def _most_informative(
    model: Preferences, pairs: np.ndarray, pending: np.ndarray, k: int
) -> np.ndarray:
    """The places of the pairs whose answers would most shrink the variance of the others' gaps.

    An answer has the Fisher information p(1 - p), and a gap matters as far as its pair is in doubt.
    """
    first_met = np.sort(np.unique(pairs[:MOST_PAIRS], return_index=True)[1]) // 2
    count = first_met[MOST_ITEMS] if len(first_met) > MOST_ITEMS else min(len(pairs), MOST_PAIRS)
    items, places = renumbered(np.r_[pairs[:count], pending])
    (mean, covariance), (first, second) = model.joint(items), places.T
    spread = covariance.diagonal()
    variance = (spread[first] + spread[second] - 2 * covariance[first, second]).clip(0)
    chance = win_chance(mean[first] - mean[second], variance)
    information = chance * (1 - chance)
    shortlist = np.argsort(-(information * variance)[:count], kind="stable")[:SHORTLIST]
    rows = np.r_[count : len(places), shortlist]
    both = np.r_[rows, : min(TARGETS, count)]
    # Scaled so that every answer has a noise of 1.
    scale = np.sqrt(information).astype(np.float32)
    gaps = of_gaps(covariance, places[rows], places[both]) * np.outer(scale[rows], scale[both])
    weights = np.r_[np.zeros(len(rows)), information[both[len(rows) :]]]
    preference = np.where(rows >= count, 1e20, information[rows])  # pending pairs go first
    alike = np.eye(len(rows), dtype=bool)
    picks = rows[reduce_variance(gaps, weights, preference, alike, 1, len(pending) + k)]
    return picks[picks < count][:k]
