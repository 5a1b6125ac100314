"""A determinantal point process: the batch that spans the most volume, by greedy search."""

import numpy as np

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import products, squared_norms

ROUNDING = 1e-5


def greedy_volume(rows: Matrix, quality: np.ndarray, width: float, k: int) -> np.ndarray:
    """Up to `k` rows, each raising most the determinant of `quality * similarity * quality`.

    A Cholesky factor grows by a line with each pick (Chen et al., 2018).
    """
    norms, weights = squared_norms(rows), np.square(quality, dtype=np.float64)
    factor = np.empty((k, len(norms)), norms.dtype)
    novelty, picks = np.ones(len(norms)), list[int]()
    for step in range(k):
        gains = weights * novelty * (novelty > ROUNDING)
        if gains[best := int(gains.argmax())] <= 0:
            break
        picks.append(best)
        apart = norms + norms[best] - 2 * products(rows, rows[[best]])[:, 0]
        similarity = np.exp(np.clip(-apart / width, -30, 0))
        factor[step] = (similarity - factor[:step, best] @ factor[:step]) / np.sqrt(novelty[best])
        novelty -= factor[step] ** 2
        novelty[best] = 0
    return np.array(picks, np.int64)
