"""BADGE (Ash et al., 2020): k-means++ on the gradients that the predicted labels would cause.

A gradient is a residual times a row, so its lengths and angles come from those two alone.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nextlabel.data.containers import Matrix, stack
from nextlabel.data.linalg import products, squared_norms
from nextlabel.data.pool import Pool
from nextlabel.query.batches.top import Keys, top

PROPOSALS = 256
Gradients = tuple[np.ndarray, Matrix]
"""Residuals, and the rows that they multiply."""


def residuals(proba: np.ndarray) -> np.ndarray:
    residual = np.array(proba, order="C")
    residual[np.arange(len(proba)), proba.argmax(axis=1)] -= 1
    return residual


def _lengths(gradients: Gradients) -> np.ndarray:
    return squared_norms(gradients[0]) * squared_norms(gradients[1])


def _distances(some: Gradients, others: Gradients) -> np.ndarray:
    sizes = _lengths(some)[:, None] + _lengths(others)
    apart = sizes - 2 * products(some[0], others[0]) * products(some[1], others[1])
    return np.where(apart > 1e-5 * sizes, apart, 0)  # less is rounding error


def _nearest(chosen: Gradients, some: Gradients) -> np.ndarray:
    return _distances(some, chosen).min(axis=1)


def _for_each(
    proba: Pool, features: Pool, work: Callable[[Gradients], np.ndarray], width: int = 1
) -> np.ndarray:
    return features.map_with(proba, lambda rows, p: work((residuals(p), rows)), width).astype(float)


def gradient_lengths(proba: Pool, features: Pool) -> np.ndarray:
    """Each row's, squared."""
    return _for_each(proba, features, _lengths)


def seed_by_gradient(
    proba: Pool,
    features: Pool,
    weights: np.ndarray,
    k: int,
    keys: Keys,
    random: np.random.Generator,
) -> np.ndarray:
    """Up to `k` rows: the longest gradient, then draws by weight times squared distance.

    The draws are exact, by rejection: rows are proposed by an upper bound on their distance, which
    the triangle inequality gives for free, and a pass tightens it only when too few are accepted.
    """

    def take(rows: np.ndarray) -> Gradients:
        return residuals(proba.take(rows)), features.take(rows)

    lengths = gradient_lengths(proba, features)
    picks = [int(top(weights * lengths, 1, keys)[0])]
    chosen = take(np.array(picks))
    bounds, is_tight, proposed = (np.sqrt(lengths) + np.sqrt(lengths[picks])) ** 2, False, 0
    cumulative = np.cumsum(weights * bounds)
    while len(picks) < k and cumulative[-1] > 0:
        rows = np.searchsorted(cumulative, random.random(PROPOSALS) * cumulative[-1], "right")
        offered, accepted = take(rows), list[int]()
        near, between = _nearest(chosen, offered), _distances(offered, offered)
        near[np.isin(rows, picks)] = 0
        for at, needed in enumerate(random.random(PROPOSALS) * bounds[rows]):
            if near[at] > needed and len(picks) < k:
                picks.append(int(rows[at]))
                accepted.append(at)
                near = np.minimum(near, between[at])
        if is_tight and not accepted:
            break
        chosen = stack([chosen[0], offered[0][accepted]]), stack([chosen[1], offered[1][accepted]])
        proposed, is_tight = proposed + PROPOSALS, False
        if 8 * proposed > len(bounds) and len(accepted) < 4 and len(picks) < k:
            bounds = _for_each(proba, features, partial(_nearest, chosen), 4 * len(picks))
            cumulative, is_tight, proposed = np.cumsum(weights * bounds), True, 0
    return np.array(picks, np.int64)
