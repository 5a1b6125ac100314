"""The batch rules, and how each bounds its work on a large pool."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import nearest_squared, typical
from nextlabel.data.pool import Pool
from nextlabel.query.batches.badge import gradient_lengths, seed_by_gradient
from nextlabel.query.batches.cluster import best_of_each_cluster
from nextlabel.query.batches.coreset import farthest_first
from nextlabel.query.batches.dpp import greedy_volume
from nextlabel.query.batches.facility import gaussian_similarity, greedy_cover
from nextlabel.query.batches.top import sampling_order
from nextlabel.query.heads import head_rows
from nextlabel.query.registry import BATCH_RULES, FEATURES, PROBABILITIES, Prefilter, register
from nextlabel.query.round import Round

EXACT_FACILITY_ROWS = 4096
FACILITY_CANDIDATES = 10_240
FACILITY_TARGETS = 2048
CLUSTERED_PER_PICK = 10
DPP_SHORTLIST = 10_000
DRAWN_ROWS = 20_000


@register(BATCH_RULES, "top", cost="none", prefilter=Prefilter())
def top(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """The highest scores."""
    return round_.best(scores, k)


def _to_the_power(round_: Round, scores: np.ndarray, options: Any) -> np.ndarray:
    return scores.astype(float) ** options.power


def _by_distance(round_: Round, scores: np.ndarray, options: Any) -> np.ndarray:
    has_centres = round_.covered.shape[0] > 0
    return scores**2 * (nearest_squared(round_.features, round_.covered) if has_centres else 1)


def _by_gradient(round_: Round, scores: np.ndarray, options: Any) -> np.ndarray:
    return scores * gradient_lengths(round_.proba, head_rows(round_))


def _drawn(weights: Callable[..., np.ndarray], *, for_the_pool: bool) -> Prefilter:
    return Prefilter(DRAWN_ROWS, 4, weights, is_distinct=False, stands_for_the_pool=for_the_pool)


@register(BATCH_RULES, "sampled", cost="none", prefilter=Prefilter(weights=_to_the_power))
def sampled(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """A random sample, in proportion to the score."""
    weights = (scores / np.float64(scores.max() or 1)) ** options.power
    return round_.best(sampling_order(weights, round_.uniform("sampled")), k)


@register(
    BATCH_RULES,
    "cluster",
    FEATURES,
    cost="k-means on a shortlist",
    prefilter=Prefilter(per_pick=CLUSTERED_PER_PICK),
)
def cluster(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """The best row of each of k clusters among the highest scores, ten for each pick."""
    shortlist = round_.best(scores, CLUSTERED_PER_PICK * k)
    seed = int(round_.generator("clusters").integers(2**31))
    rows = round_.features.take(shortlist)
    return shortlist[best_of_each_cluster(rows, scores[shortlist], k, seed)]


@register(
    BATCH_RULES,
    "coreset",
    FEATURES,
    cost="a few passes",
    stands_alone=True,
    prefilter=_drawn(_by_distance, for_the_pool=False),
)
def coreset(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """Each pick has the greatest score times distance from every row labelled or picked."""
    return farthest_first(round_.features, round_.covered, scores, k, round_.tie_keys)


@register(
    BATCH_RULES,
    "facility",
    FEATURES,
    cost="a bounded kernel",
    stands_alone=True,
    prefilter=_drawn(_to_the_power, for_the_pool=True),
)
def facility(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """Rows that together are near as much of the pool as can be, weighted by score."""
    is_sampled = len(round_) > EXACT_FACILITY_ROWS
    if is_sampled:
        candidates = round_.sample(max(FACILITY_CANDIDATES, 2 * k), "candidates", scores)
        total = scores.sum(dtype=float)
        shares = scores.astype(float) / total if total > 0 else None
        drawn = round_.generator("targets").choice(len(round_), FACILITY_TARGETS, p=shares)
        targets, weights = np.unique(drawn, return_counts=True)
    else:
        candidates = targets = np.arange(len(round_))
        weights = scores
    # Shuffled, so that equal gains do not go to whichever comes first in the file.
    candidates = candidates[np.argsort(round_.tie_keys(candidates))]
    target_rows = round_.features.take(targets)
    gaps = nearest_squared(Pool(target_rows), round_.covered)
    # The kernel is as wide as the usual gap that would be left after a random batch.
    width = typical(np.minimum(gaps, _gaps_after_random_batch(round_, target_rows, k)))
    similarity = gaussian_similarity(round_.features.take(candidates), target_rows, width)
    if is_sampled:
        # A sampled target stands for many rows, so a candidate that is one must not count itself.
        _, own, itself = np.intersect1d(candidates, targets, return_indices=True)
        similarity[own, itself] = 0
    return candidates[greedy_cover(similarity, weights, np.exp(-gaps / width), k)]


@register(
    BATCH_RULES,
    "dpp",
    FEATURES,
    cost="a pass over a shortlist for each pick",
    stands_alone=True,
    prefilter=Prefilter(DPP_SHORTLIST),
)
def dpp(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """Rows that together span the most volume, with each one's length its score."""
    shortlist = round_.best(scores, max(DPP_SHORTLIST, 2 * k))
    rows = round_.features.take(shortlist)
    # As wide as the usual gap between the best rows and a random batch.
    width = typical(_gaps_after_random_batch(round_, rows[:FACILITY_TARGETS], k))
    return shortlist[greedy_volume(rows, scores[shortlist], width, min(k, len(shortlist)))]


@register(
    BATCH_RULES,
    "badge",
    PROBABILITIES,
    FEATURES,
    cost="about one pass",
    stands_alone=True,
    prefilter=_drawn(_by_gradient, for_the_pool=True),
)
def badge(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    """Rows whose gradients are long and unlike each other, drawn by k-means++."""
    random = round_.generator("badge")
    return seed_by_gradient(round_.proba, head_rows(round_), scores, k, round_.tie_keys, random)


def _gaps_after_random_batch(round_: Round, rows: Matrix, k: int) -> np.ndarray:
    batch = round_.features.take(round_.sample(min(k, len(round_) // 2), "width"))
    return nearest_squared(Pool(rows), batch)
