"""The batch rules, and how each bounds its work on a large pool."""

from typing import Any

import numpy as np

from nextlabel.batches.facility import gaussian_similarity, greedy_cover
from nextlabel.pools.pool import Pool
from nextlabel.statistics.distances import nearest_squared, typical
from nextlabel.strategies.registry import BATCH_RULES, FEATURES, register
from nextlabel.strategies.round import Round

EXACT_FACILITY_ROWS = 4096
FACILITY_CANDIDATES = 10_240
FACILITY_TARGETS = 2048


@register(BATCH_RULES, "top", cost="none")
def top(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """The highest scores."""
    return round_.best(scores, k)


@register(BATCH_RULES, "facility", FEATURES, cost="a bounded kernel", stands_alone=True)
def facility(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """Rows that together are near as much of the pool as can be, weighted by score."""
    if len(round_) <= EXACT_FACILITY_ROWS:
        everyone = np.arange(len(round_))
        return cover(round_, everyone, everyone, scores, k)
    candidates = round_.sample(max(FACILITY_CANDIDATES, 2 * k), "candidates", scores)
    drawn = round_.generator("targets").choice(len(round_), FACILITY_TARGETS, p=_shares(scores))
    targets, times = np.unique(drawn, return_counts=True)
    return cover(round_, candidates, targets, times, k, sampled=True)


def _shares(scores: np.ndarray) -> np.ndarray | None:
    total = scores.sum(dtype=np.float64)
    return scores.astype(np.float64) / total if total > 0 else None


def cover(
    round_: Round,
    candidates: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    k: int,
    *,
    sampled: bool = False,
) -> np.ndarray:
    """The `k` candidates that best cover the weighted targets, beyond the rows already labelled.

    The kernel is as wide as the usual gap that would be left after a random batch.
    """
    # Shuffled, so that equal gains do not go to whichever comes first in the file.
    candidates = candidates[np.argsort(round_.tie_keys(candidates))]
    target_rows = round_.features.take(targets)
    gaps = nearest_squared(Pool(target_rows), round_.covered)
    random_batch = round_.features.take(round_.sample(min(k, len(round_) // 2), "width"))
    width = typical(np.minimum(gaps, nearest_squared(Pool(target_rows), random_batch)))
    similarity = gaussian_similarity(round_.features.take(candidates), target_rows, width)
    if sampled:
        # A sampled target stands for many rows, so a candidate that is one must not count itself.
        _, own, itself = np.intersect1d(candidates, targets, return_indices=True)
        similarity[own, itself] = 0
    return candidates[greedy_cover(similarity, weights, np.exp(-gaps / width), k)]
