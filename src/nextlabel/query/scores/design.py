"""Optimal experimental design: rows that most shrink the variance of a logistic head.

A row adds `q(1 - q) h h'` to the information, where q is its likeliest class's probability. That is
exact for two classes; for more, it is the one-against-the-rest form of Huseljic et al. (2024).
"""

import numpy as np
from scipy.linalg import eigh

from nextlabel.data.linalg import squared_norms


def weighted(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows scaled so that each one's information is its outer product."""
    likeliest = proba.max(axis=1)
    return rows * np.sqrt(np.maximum(likeliest * (1 - likeliest), 0)).astype(rows.dtype)[:, None]


class Design:
    """Lowers `trace(covariance @ target)`, or without a target the log determinant.

    It works along axes on which the present covariance is the identity and the target is diagonal,
    so that one matrix product scores a block.
    """

    def __init__(self, labelled: np.ndarray, ridge: float, target: np.ndarray | None) -> None:
        identity = np.eye(labelled.shape[1])
        information = labelled.T @ labelled + ridge * identity
        sizes, self.axes = eigh(identity if target is None else target, information)
        self.sizes = None if target is None else sizes.clip(0)

    def _measure(self, turned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variance = squared_norms(turned)
        if self.sizes is None:
            return variance, variance
        return variance, np.square(turned) @ self.sizes.astype(turned.dtype)

    def _gain(self, variance: np.ndarray, reach: np.ndarray) -> np.ndarray:
        variance = np.maximum(variance, 0)
        return np.log1p(variance) if self.sizes is None else np.maximum(reach, 0) / (1 + variance)

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """What each weighted row would gain on its own."""
        return self._gain(*self._measure(rows @ self.axes.astype(rows.dtype)))

    def greedy(self, rows: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
        """Up to `k` rows, each best given those before it, by Sherman-Morrison updates."""
        turned = rows @ self.axes
        variance, reach = self._measure(turned)
        covariance, weights, picks = np.eye(turned.shape[1]), weights.astype(float), list[int]()
        while len(picks) < k and (gains := weights * self._gain(variance, reach)).max() > 0:
            picks.append(best := int(gains.argmax()))
            weights[best] = 0
            step = covariance @ turned[best] / np.sqrt(1 + variance[best])
            along = turned @ step
            if self.sizes is not None:
                pull = self.sizes * step
                reach = reach + along * (along * (step @ pull) - 2 * (turned @ (covariance @ pull)))
            variance = variance - along**2
            covariance -= np.outer(step, step)
        return np.array(picks, np.int64)
