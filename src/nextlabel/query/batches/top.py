"""The highest scores, with ties broken at random and identical rows counted once."""

from collections.abc import Callable, Hashable
from typing import TypeAlias

import numpy as np

from nextlabel.data.sampling import smallest

Keys: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Positions to a random number in (0, 1) for each."""

Identify: TypeAlias = Callable[[np.ndarray], list[Hashable]]
"""Positions to values that are equal for identical rows."""

IDENTIFIED_AT_ONCE = 4096


def top(scores: np.ndarray, k: int, keys: Keys) -> np.ndarray:
    """The positions of the `k` highest scores, best first."""
    if k == 0:
        return np.arange(0)
    if k >= len(scores):
        best = np.arange(len(scores))
    else:
        # The k-th best of a part is no better than that of the whole, and rules most rows out.
        some = scores[:: max(int((len(scores) / k) ** 0.5) // 2, 1)]
        best = np.flatnonzero(scores >= np.partition(some, -k)[-k])
        cut = np.partition(scores[best], -k)[-k]
        above, tied = best[scores[best] > cut], best[scores[best] == cut]
        best = np.concatenate([above, tied[smallest(keys(tied), k - len(above))]])
    return best[np.lexsort((keys(best), -scores[best]))]


def top_distinct(
    scores: np.ndarray, k: int, keys: Keys, identify: Identify, first: np.ndarray | None = None
) -> np.ndarray:
    """Up to `k` distinct rows: those in `first`, then the best of the rest."""
    chosen: dict[Hashable, int] = {}

    def admit(rows: np.ndarray) -> None:
        for start in range(0, len(rows), IDENTIFIED_AT_ONCE):
            if len(chosen) < k:
                some = rows[start : start + IDENTIFIED_AT_ONCE]
                for row, identity in zip(some.tolist(), identify(some), strict=True):
                    chosen.setdefault(identity, row)

    if first is not None:
        admit(first)
    seen = 0
    while len(chosen) < k and seen < len(scores):
        ranked = top(scores, max(2 * k, 8 * seen), keys)
        admit(ranked[seen:])
        seen = len(ranked)
    return np.array(list(chosen.values())[:k], np.int64)


def sampling_order(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Scores whose top k are a sample without replacement, in proportion to `weights`."""
    return weights / -np.log(uniform)
