"""The default strategy."""

from dataclasses import replace

import numpy as np

from nextlabel.data.containers import as_dense, stack
from nextlabel.data.linalg import matern, squared_distances, squared_norms
from nextlabel.data.pool import Pool
from nextlabel.models.default.kernels import inverse_root
from nextlabel.query.batches.coreset import farthest_first
from nextlabel.query.batches.variance import reduce_variance
from nextlabel.query.registry import NUMBER
from nextlabel.query.round import Guide, Round
from nextlabel.query.scores.uncertainty import margin

MOST_SCORED, MOST_SCORED_NUMBERS = 15_000, 3000
SHORTLIST, EARLY_SHORTLIST, NUMBERS_SHORTLIST, WITNESSES = 300, 1000, 700, 700
MOST_KNOWN = 1500
MOST_WEIGHED = 250
"""A larger batch is filled in order of doubt, as weighing every pick against the rest is cubic."""
EXPLORING, SEARCHING, FULL_SEARCH_LABELS = 0.02, 0.25, 200
"""The share of picks that explore: always, and while a declared class is unseen."""
NOISE = 0.1
ALIKE_CORRELATION, ALIKE_DISTANCE = 0.98, 0.01
"""Near-copies: by what the model has yet to learn of them, or by a share of the usual distance."""


def auto(round_: Round, k: int, density: float) -> tuple[np.ndarray, np.ndarray]:
    """Covers the pool first, then settles the model's doubt, and keeps exploring.

    Gives up to `k` candidates, and a score for every candidate: 0 where it was not looked at.
    """
    most = MOST_SCORED_NUMBERS if round_.known.task == NUMBER else MOST_SCORED
    scored = round_.sample(max(most, 2 * k), "scored")
    some = round_.narrowed(scored)
    guide = guide_of(some)
    doubt = (_doubt(some, guide) + 1e-9) * some.weights(density)
    share = _exploring_share(some) if k > 1 or some.known.labels else 0
    exploring = some.share_of(k, share, "exploring")
    picks = _settle(some, guide, doubt, k - exploring)
    if exploring:
        weights = some.weights(density) * ~np.isin(np.arange(len(some)), picks)
        picks = np.concatenate([picks, _explore(some, guide, picks, weights, exploring)])
    scores = np.zeros(len(round_))
    scores[scored] = doubt
    return scored[picks], scores


def _exploring_share(round_: Round) -> float:
    known = round_.known
    if known.labels and not round_.has_model:  # all one answer so far
        return 0.5
    # The search fades, since a declared class may not be in the pool at all.
    strength = min(FULL_SEARCH_LABELS / max(known.labels, 1), 1)
    return max(EXPLORING, SEARCHING * strength) if known.unseen else EXPLORING


def _doubt(round_: Round, guide: Guide) -> np.ndarray:
    if round_.known.task == NUMBER:
        return np.sqrt(guide.rows.map(guide.variance)) if guide.variance else np.ones(len(round_))
    return round_.proba.map(margin) if round_.has_model else np.ones(len(round_))


def _explore(
    round_: Round, guide: Guide, picks: np.ndarray, weights: np.ndarray, k: int
) -> np.ndarray:
    """Rows most like the names of unseen classes, or else the farthest from every known row."""
    unseen = round_.generator("unseen").permutation(round_.known.unseen)[:k]
    by_names = guide.by_names
    if by_names is None or not len(unseen):
        centres = stack([round_.covered, round_.features.take(picks)])
        return farthest_first(round_.features, centres, weights, k, round_.tie_keys)
    likeness = guide.rows.map(lambda rows: by_names(rows)[:, unseen]) * weights[:, None]
    return np.column_stack([round_.best(column, k) for column in likeness.T]).ravel()[:k]


def _shortlist(round_: Round, doubt: np.ndarray, fewest: int) -> np.ndarray:
    if round_.known.task == NUMBER:  # the most doubtful rows alone would be the noisiest
        return round_.best(doubt**4 * round_.uniform("shortlist"), max(NUMBERS_SHORTLIST, fewest))
    # Until there are a few labels for each class, doubt says little, so more rows get a chance.
    untrusted = 1 - round_.known.labels / (4 * round_.known.classes + 40)
    return round_.best(doubt, max(SHORTLIST, int(EARLY_SHORTLIST * untrusted), fewest))


def _settle(round_: Round, guide: Guide, doubt: np.ndarray, k: int) -> np.ndarray:
    """Doubtful rows whose labels would settle most of the doubt in all the rows."""
    if k == 0:
        return np.arange(0)
    weighed = min(k, MOST_WEIGHED)
    shortlist = _shortlist(round_, doubt, 3 * weighed)
    rest = np.delete(np.arange(len(round_)), shortlist)
    # Witnesses stand for the rest.
    witnesses = rest[round_.narrowed(rest).sample(WITNESSES, "witnesses")]
    weights = np.r_[doubt[shortlist], doubt[witnesses] * len(rest) / max(len(witnesses), 1)]
    both = np.r_[shortlist, witnesses]
    rows, explained = guide.rows.take(both), np.zeros((0, len(both)), np.float32)
    if size := len(guide.known):
        known = guide.known.take(np.sort(round_.generator("known").permutation(size)[:MOST_KNOWN]))
        root = inverse_root(guide.kernel(known, known), guide.noise)
        explained = root @ guide.kernel(known, rows)
    features = round_.features.take(both)
    apart = squared_distances(features, features)
    for size in (len(shortlist), len(both)):  # the shortlist may be little but near-copies
        covariance = guide.kernel(rows[:size], rows) - explained[:, :size].T @ explained
        deviation = np.sqrt(covariance.diagonal().clip(0))
        alike = covariance[:, :size] >= ALIKE_CORRELATION * np.outer(deviation, deviation)
        alike |= apart[:size, :size] <= ALIKE_DISTANCE**2 * apart.mean()
        picks = reduce_variance(
            covariance, weights, doubt[both[:size]], alike, guide.noise, weighed
        )
        if len(picks) == weighed:
            break
    return both[picks]


def guide_of(round_: Round) -> Guide:
    """The default model's own kernel, or else one on the features."""
    if round_.known.guide is not None:
        own = round_.known.guide()
        return replace(own, rows=round_.among(own.rows))
    sample = round_.features.take(round_.sample(WITNESSES, "witnesses"))
    centre = as_dense(sample.mean(axis=0)).reshape(1, -1)
    spread = squared_norms(sample).mean(dtype=float) - squared_norms(centre.astype(float))[0]
    scale = float(np.sqrt(3 / max(spread, 1e-12)))
    return Guide(
        round_.features, Pool(round_.covered), lambda a, b: matern(a * scale, b * scale), NOISE
    )
