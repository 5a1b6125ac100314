"""The default strategy."""

from dataclasses import replace

import numpy as np

from nextlabel.data.containers import as_dense, stack
from nextlabel.data.linalg import matern, products, squared_distances, squared_norms, unit_length
from nextlabel.data.pool import Pool
from nextlabel.models.default.kernels import inverse_root
from nextlabel.query.batches.coreset import far_rows
from nextlabel.query.batches.variance import reduce_variance
from nextlabel.query.round import Round, Surrogate

TARGETS, MOST_KNOWN = 700, 1500
MOST_WEIGHED = 250
"""A larger batch is filled in order of doubt, as weighing every pick against the rest is cubic."""
SEARCHING, FULL_SEARCH_LABELS = 0.25, 200
"""The share of picks that explore while a declared class is unseen."""
NOISE = 0.1
ALIKE_CORRELATION, ALIKE_DISTANCE, ALIKE_WORDS = 0.98, 0.01, 0.8
"""Near-copies: by what the model has yet to learn of them, by a share of the usual distance, or
by the cosine of their words, weighted by rarity or not."""


def auto(round_: Round, k: int, density: float) -> tuple[np.ndarray, np.ndarray]:
    """Covers the pool first, then settles the model's doubt, and keeps exploring.

    Gives up to `k` candidates, and a score for every candidate: 0 where it was not looked at.
    """
    if round_.context.auto:
        return round_.context.auto(round_, k, density)
    target = round_.context.target
    scored = round_.sample(max(target.most_scored, 2 * k), "scored")
    some = round_.narrowed(scored)
    surrogate = surrogate_of(some)
    uncertainty = (target.uncertainty(some, surrogate) + 1e-9) * some.weights(density)
    share = exploring_share(some) if k > 1 or some.context.labels else 0
    exploring = some.share_of(k, share, "exploring")
    picks = _by_variance(some, surrogate, uncertainty, k - exploring)
    if exploring:
        weights = some.weights(density) * ~np.isin(np.arange(len(some)), picks)
        picks = np.concatenate([picks, _explore(some, surrogate, picks, weights, exploring)])
    scores = np.zeros(len(round_))
    scores[scored] = uncertainty
    return scored[picks], scores


def exploring_share(round_: Round) -> float:
    context = round_.context
    if context.labels and not (round_.has_model or context.auto):  # all one answer so far
        return 0.5
    # The search fades, since a declared class may not be in the pool at all.
    strength = min(FULL_SEARCH_LABELS / max(context.labels, 1), 1)
    return max(context.target.exploring, SEARCHING * strength if context.unseen else 0)


def _explore(
    round_: Round, surrogate: Surrogate, picks: np.ndarray, weights: np.ndarray, k: int
) -> np.ndarray:
    """Rows most like the names of unseen classes, or else the farthest from every known row."""
    unseen = round_.generator("unseen").permutation(round_.context.unseen)[:k]
    by_names = surrogate.by_names
    if by_names is None or not len(unseen):
        centres = stack([round_.covered, round_.features.take(picks)])
        return far_rows(round_.features, centres, weights, k, round_.tie_keys)
    likeness = surrogate.rows.map(lambda rows: by_names(rows)[:, unseen]) * weights[:, None]
    return np.column_stack([round_.best(column, k) for column in likeness.T]).ravel()[:k]


def _by_variance(
    round_: Round, surrogate: Surrogate, uncertainty: np.ndarray, k: int
) -> np.ndarray:
    """Doubtful rows whose labels would settle most of the doubt in all the rows."""
    if k == 0:
        return np.arange(0)
    weighed = min(k, MOST_WEIGHED)
    shortlist = round_.context.target.shortlist(round_, uncertainty, 3 * weighed)
    rest = np.delete(np.arange(len(round_)), shortlist)
    # A sample stands for the rest.
    targets = rest[round_.narrowed(rest).sample(TARGETS, "witnesses")]
    scaled = uncertainty[targets] * len(rest) / max(len(targets), 1)
    weights = np.r_[uncertainty[shortlist], scaled]
    both = np.r_[shortlist, targets]
    rows, explained = surrogate.rows.take(both), np.zeros((0, len(both)), np.float32)
    if size := len(surrogate.known):
        kept = round_.generator("known").permutation(size)
        # Pending rows come first: the model's doubt says nothing of them.
        kept = kept[np.argsort(kept < round_.context.labels, kind="stable")][:MOST_KNOWN]
        known = surrogate.known.take(np.sort(kept))
        root = inverse_root(surrogate.kernel(known, known), surrogate.noise)
        explained = root @ surrogate.kernel(known, rows)
    features = round_.features.take(both)
    apart = squared_distances(features, features)
    words = getattr(rows, "named", {}).get("words")
    for size in (len(shortlist), len(both)):  # the shortlist may be little but near-copies
        covariance = surrogate.kernel(rows[:size], rows) - explained[:, :size].T @ explained
        deviation = np.sqrt(covariance.diagonal().clip(0))
        alike = covariance[:, :size] >= ALIKE_CORRELATION * np.outer(deviation, deviation)
        alike |= apart[:size, :size] <= ALIKE_DISTANCE**2 * apart.mean()
        if words is not None:  # an order's number moves an embedding further than it should
            for some in (words[:size], unit_length(words[:size].sign())):
                alike |= products(some, some) >= ALIKE_WORDS
        picks = reduce_variance(
            covariance, weights, uncertainty[both[:size]], alike, surrogate.noise, weighed
        )
        if len(picks) == weighed:
            break
    return both[picks]


def surrogate_of(round_: Round) -> Surrogate:
    """The default model's own kernel, or else one on the features."""
    if round_.context.surrogate is not None:
        own = round_.context.surrogate()
        return replace(own, rows=round_.among(own.rows))
    sample = round_.features.take(round_.sample(TARGETS, "witnesses"))
    centre = as_dense(sample.mean(axis=0)).reshape(1, -1)
    spread = squared_norms(sample).mean(dtype=float) - squared_norms(centre.astype(float))[0]
    scale = float(np.sqrt(3 / max(spread, 1e-12)))
    return Surrogate(
        round_.features, Pool(round_.covered), lambda a, b: matern(a * scale, b * scale), NOISE
    )
