"""Facility location: the batch that best covers the pool, by lazy greedy search.

With scores as the weights of the rows to cover, this is uncertainty herding (Bae et al., 2025).
"""

import numpy as np

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import gaussian
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import smallest

REFRESHED_AT_ONCE = 32


def gaussian_similarity(candidates: Matrix, targets: Matrix, width: float) -> np.ndarray:
    """`exp(-squared distance / width)` from each candidate to each target."""
    similarity = np.empty((candidates.shape[0], targets.shape[0]), np.float32)

    def fill(rows: Matrix, where: slice) -> None:
        similarity[where] = gaussian(rows, targets, width)

    Pool(candidates).each_block(fill, width=4 * targets.shape[0])
    return similarity


def greedy_cover(
    similarity: np.ndarray, weights: np.ndarray, covered: np.ndarray, k: int
) -> np.ndarray:
    """Up to `k` candidates, each adding most to `sum(weights * covered)`.

    Gains only shrink, so an old gain is an upper bound and few need working out again.

    >>> similarity = np.array([[1.0, 0.9, 0.0], [0.9, 1.0, 0.1], [0.0, 0.1, 1.0]])
    >>> greedy_cover(similarity, np.ones(3), np.zeros(3), 2)
    array([1, 2])
    """
    weights, covered = weights.astype(similarity.dtype), covered.astype(similarity.dtype)

    def gains(rows: np.ndarray) -> np.ndarray:
        added = rows - covered
        return np.maximum(added, 0, out=added) @ weights

    bounds = Pool(similarity).map(gains, width=16 * similarity.shape[1])
    fresh, picks = np.ones(len(bounds), bool), list[int]()
    while len(picks) < k and bounds[best := int(bounds.argmax())] > 0:
        if fresh[best]:
            picks.append(best)
            np.maximum(covered, similarity[best], out=covered)
            fresh[:], bounds[best] = False, 0
        else:
            stale = smallest(np.where(fresh, np.inf, -bounds), REFRESHED_AT_ONCE)
            bounds[stale], fresh[stale] = gains(similarity[stale]), True
    return np.array(picks, np.int64)
