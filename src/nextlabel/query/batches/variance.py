"""The batch whose labels would settle most of a Gaussian process's doubt."""

import numpy as np


def reduce_variance(
    covariance: np.ndarray,
    weights: np.ndarray,
    preference: np.ndarray,
    alike: np.ndarray,
    noise: float,
    k: int,
) -> np.ndarray:
    """Up to `k` of the rows, each with the greatest preference times weighted variance removed.

    The first columns are the rows themselves. Each pick is conditioned on before the next, and
    the rows that `alike` pairs with it stay out.

    >>> pair_and_another = np.array([[1.0, 0.9, 0.0], [0.9, 1.0, 0.0], [0.0, 0.0, 1.0]])
    >>> preference = np.array([1.0, 0.9, 0.8])
    >>> reduce_variance(pair_and_another, np.ones(3), preference, np.eye(3) > 0, 0.1, 2)
    array([0, 2])
    """
    left, weights, picks = covariance.copy(), weights.astype(covariance.dtype), list[int]()
    is_open = np.ones(len(left), bool)
    while len(picks) < k and is_open.any():
        variance = left.diagonal().clip(0) + noise
        gains = preference * (np.square(left) @ weights) / variance
        picks.append(best := int(np.where(is_open, gains, -1).argmax()))
        is_open &= ~alike[best]
        is_open[best] = False
        left -= np.outer(left[:, best] / variance[best], left[best])
    return np.array(picks, np.int64)
