"""How crowded the pool is around each row."""

import numpy as np

from nextlabel.data.linalg import gaussian, squared_distances, typical
from nextlabel.data.pool import Pool


def density(pool: Pool, references: np.ndarray) -> np.ndarray:
    """Each row's mean Gaussian similarity to the other rows at `references`, which are in order.

    The kernel's width is the median squared distance between those rows.
    """
    others = pool.take(references)
    width = typical(squared_distances(others, others))
    total = pool.map(lambda rows: gaussian(rows, others, width).sum(axis=1), 4 * len(references))
    neighbours = np.full(len(pool), len(references))
    total[references] -= 1
    neighbours[references] -= 1
    return np.maximum(total, 0) / np.maximum(neighbours, 1)
