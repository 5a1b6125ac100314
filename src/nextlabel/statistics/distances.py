"""Euclidean geometry on dense or sparse rows."""

import numpy as np

from nextlabel.pools.containers import Matrix, as_dense, is_sparse
from nextlabel.pools.pool import Pool


def squared_norms(rows: Matrix) -> np.ndarray:
    if is_sparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.vecdot(rows, rows)


def products(rows: Matrix, others: Matrix) -> np.ndarray:
    return as_dense(rows @ others.T)


def squared_distances(rows: Matrix, others: Matrix) -> np.ndarray:
    """
    >>> squared_distances(np.array([[0.0, 0.0], [3.0, 4.0]]), np.array([[0.0, 4.0]]))
    array([[16.],
           [ 9.]])
    """
    distances = products(rows, -2 * others)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(others)
    return np.maximum(distances, 0, out=distances)


def nearest_squared(pool: Pool, others: Matrix) -> np.ndarray:
    """Each row's squared distance to the nearest of `others`; infinite if there are none."""
    if not others.shape[0]:
        return np.full(len(pool), np.inf)
    doubled, norms = -2 * others, squared_norms(others)[:, None]

    def nearest(rows: Matrix) -> np.ndarray:
        partial = products(doubled, rows)
        partial += norms
        return np.maximum(partial.min(axis=0) + squared_norms(rows), 0)

    return pool.map(nearest, width=others.shape[0])


def typical(squared: np.ndarray) -> float:
    """The median of the squared distances that are not mere rounding error."""
    apart = squared[np.isfinite(squared)]
    apart = apart[apart > 1e-5 * apart.mean()] if len(apart) else apart
    return float(np.median(apart)) if len(apart) else 1.0


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(squared_norms(rows)), 1e-12)[:, None]
