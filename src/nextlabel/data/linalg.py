"""Arithmetic on dense or sparse rows: products, distances and kernels."""

import numpy as np

from nextlabel.data.containers import Matrix, as_dense, is_sparse
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import uniform_keys

FEWEST_SPLIT, DENSE_COLUMNS = 2**16, 1024
DENSE_SHARE = 1 / 100
"""A column is dense if it joins this share of the pairs of rows."""
CACHED_CELLS = 2**16
"""So many stay in the processor's cache from one step to the next."""
DETAIL_DECAY = 6.0
FARTHEST = 50
"""Beyond this, similarities would be subnormal floats, which are very slow."""


def squared_norms(rows: Matrix) -> np.ndarray:
    if is_sparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.vecdot(rows, rows)


def products(rows: Matrix, others: Matrix) -> np.ndarray:
    if is_sparse(rows) and is_sparse(others) and rows.shape[0] * others.shape[0] >= FEWEST_SPLIT:
        return _sparse_products(rows.tocsr(), others.tocsr())
    return as_dense(rows @ others.T)


def _sparse_products(rows: Matrix, others: Matrix) -> np.ndarray:
    """Most of the work is in a few columns, such as common words, which BLAS does far sooner."""
    ours, theirs = (np.bincount(some.indices, minlength=rows.shape[1]) for some in (rows, others))
    is_common = ours * theirs > DENSE_SHARE * rows.shape[0] * others.shape[0]
    common, rare = np.flatnonzero(is_common), others.copy()
    rare.data[is_common[rare.indices]] = 0
    rare.eliminate_zeros()
    found = (rows @ rare.T).toarray()
    for some in np.split(common, range(DENSE_COLUMNS, len(common), DENSE_COLUMNS)):
        found += rows[:, some].toarray() @ others[:, some].toarray().T
    return found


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


def gaussian(rows: Matrix, others: Matrix, width: float) -> np.ndarray:
    """`exp(-squared distance / width)`."""
    exponent = products(rows, others * (2 / width))
    exponent -= (squared_norms(rows) / width)[:, None]
    exponent -= squared_norms(others) / width
    # Smaller similarities would be subnormal floats, which are very slow to add.
    return np.exp(np.clip(exponent, -50, 0, out=exponent), out=exponent)


def matern(rows: Matrix, others: Matrix, detail: float = 0.0) -> np.ndarray:
    """The Matérn 3/2 kernel, whose long tail lets far rows still count a little.

    `detail` weighs a rough kernel of short reach, which is added.
    """
    found, norms, their_norms = products(rows, -2 * others), *map(squared_norms, (rows, others))
    size = CACHED_CELLS // (found.shape[1] or 1) or 1
    for at in range(0, len(found), size):
        apart = found[at : at + size]
        apart += norms[at : at + size, None]
        apart += their_norms
        np.sqrt(apart.clip(0, FARTHEST**2, out=apart), out=apart)
        growth = np.exp(apart)
        if detail:
            rough = detail * np.exp(-np.minimum(DETAIL_DECAY * apart, FARTHEST))
        apart += 1
        apart /= growth
        if detail:
            apart += rough
    return found


def folded(rows: Matrix, width: int) -> np.ndarray:
    """Wide rows as dense ones of `width` columns, by a count sketch, which roughly keeps angles."""
    from scipy import sparse

    columns = np.arange(rows.shape[1])
    signs = np.where(uniform_keys(columns, "sketch") < 0.5, -1, 1).astype(rows.dtype)
    return as_dense(rows @ sparse.csr_array((signs, (columns, columns % width))))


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


def fill_missing(matrix: Matrix, values: np.ndarray | float = 0.0) -> Matrix:
    """Put each column's value in place of NaN; in a sparse matrix, 0."""
    if not is_sparse(matrix):
        return np.where(np.isnan(matrix), values, matrix).astype(matrix.dtype, copy=False)
    matrix = matrix.copy()
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
