"""Core-set (Sener and Savarese, 2018): each pick is the row farthest from all that are known."""

import numpy as np

from nextlabel.data.containers import Matrix, stack
from nextlabel.data.linalg import nearest_squared, products, squared_norms
from nextlabel.data.pool import Pool
from nextlabel.query.batches.top import Keys, top

FIRST_CENTRES = 48
WORKING_ROWS = 2048
MOST_CENTRES, MEASURED_ROWS = 2500, 200


def far_rows(pool: Pool, centres: Matrix, weights: np.ndarray, k: int, keys: Keys) -> np.ndarray:
    """`farthest_first`, but of very many centres only a few say which rows are worth measuring."""
    if (size := centres.shape[0]) <= MOST_CENTRES:
        return farthest_first(pool, centres, weights, k, keys)
    bounds = np.square(weights) * nearest_squared(pool, centres[:: -(-size // MOST_CENTRES)])
    rows = np.sort(top(bounds, MEASURED_ROWS + 2 * k, keys))
    some = Pool(pool.take(rows))
    return rows[farthest_first(some, centres, weights[rows], k, lambda at: keys(rows[at]))]


def farthest_first(
    pool: Pool, centres: Matrix, weights: np.ndarray, k: int, keys: Keys
) -> np.ndarray:
    """Up to `k` rows, each with the greatest weight times distance. It is exact.

    The distance to some of the centres bounds the distance to all, so only the rows with the highest
    bounds are worked out in full, and they are picked from while they beat every other row's bound.
    """
    weights, picks = np.square(weights, dtype=np.float64), list[int]()
    if not centres.shape[0]:
        picks.append(int(top(weights, 1, keys)[0]))
        centres = pool.take(np.array(picks))
    # Central rows are the nearest centre to many, which makes for tight bounds.
    middle = np.asarray(centres.mean(axis=0)).reshape(1, -1)
    order = np.argsort(squared_norms(centres) - 2 * products(centres, middle)[:, 0])
    gaps = nearest_squared(pool, centres[order[:FIRST_CENTRES]])
    unseen = [centres[order[FIRST_CENTRES:]]]
    gaps[picks], worked = 0, 0
    while len(picks) < k:
        bounds = weights * gaps
        rows = top(bounds, WORKING_ROWS + 1, keys)
        cut = bounds[rows[-1]] if len(rows) > WORKING_ROWS else 0.0
        if bounds[rows[0]] <= 0:
            break
        rows = rows[np.argsort(keys(rows))]
        block = pool.take(rows)
        near = np.minimum(gaps[rows], nearest_squared(Pool(block), stack(unseen)))
        norms = squared_norms(block)
        while len(picks) < k and (values := weights[rows] * near).max() >= cut and values.max() > 0:
            best = int(values.argmax())
            picks.append(int(rows[best]))
            unseen.append(block[[best]])
            apart = norms + norms[best] - 2 * products(block, unseen[-1])[:, 0]
            near = np.minimum(near, np.maximum(apart, 0))
            near[best] = 0
        gaps[rows], worked = near, worked + len(rows)
        if 3 * worked > len(pool) and len(picks) < k:  # the bounds are too loose to keep
            gaps = np.minimum(gaps, nearest_squared(pool, stack(unseen)))
            unseen, worked = [centres[:0]], 0
    return np.array(picks, np.int64)
