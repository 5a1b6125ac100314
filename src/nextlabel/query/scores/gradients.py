"""How far a row's label would move a logistic head.

A head on two classes has one logit; on more, it has one for each class.
"""

from collections.abc import Callable

import numpy as np

from nextlabel.data.linalg import squared_norms


def expected_residual(proba: np.ndarray) -> np.ndarray:
    """The expected length of the loss's gradient in the logits.

    Times the length of the row, with a 1 for the intercept, it is the expected gradient length.

    >>> p = 1 / (1 + np.exp(-(0.4 - 1.1 * 0.8 - 0.7 * 0.5)))
    >>> (expected_residual(np.array([[1 - p, p]])) * np.linalg.norm([1, 0.8, -0.5])).round(7)
    array([0.5813769])
    """
    if proba.shape[1] == 2:
        return 2 * proba[:, 0] * proba[:, 1]
    squared = 1 - 2 * proba + (proba * proba).sum(axis=1, keepdims=True)
    return (proba * np.sqrt(np.maximum(squared, 0))).sum(axis=1)


def curvature(proba: np.ndarray) -> np.ndarray:
    """The log loss's second derivatives in the logits, as `(rows, logits, logits)`."""
    if proba.shape[1] == 2:
        return (proba[:, 0] * proba[:, 1])[:, None, None]
    return proba[:, :, None] * (np.eye(proba.shape[1], dtype=proba.dtype) - proba[:, None, :])


def information(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The Fisher information of some rows, with the weights ordered by logit, then by feature."""
    bend = curvature(proba)
    logits, width = bend.shape[1], rows.shape[1]
    total = np.empty((logits, width, logits, width), rows.dtype)
    for one in range(logits):
        for other in range(one + 1):
            block = rows.T @ (bend[:, one, other, None] * rows)
            total[one, :, other] = total[other, :, one] = block
    return total.reshape(logits * width, -1)


Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a block's probabilities and rows to its scores."""


def exact_fisher_gradient(proba: np.ndarray, labelled: np.ndarray, ridge: float) -> Scorer:
    """The expected `g' F^-1 g`, where F is the labelled rows' information plus a ridge."""
    fisher = information(proba, labelled)
    inverse = np.linalg.inv(fisher + ridge * np.eye(len(fisher)))
    width = labelled.shape[1]
    logits = len(fisher) // width
    by_feature = (
        inverse.reshape(logits, width, logits, width).transpose(1, 0, 2, 3).reshape(width, -1)
    )

    def score(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
        spread = (rows @ by_feature).reshape(len(rows), logits * logits, width) @ rows[:, :, None]
        return np.maximum(np.vecdot(spread[..., 0], curvature(proba).reshape(len(rows), -1)), 0)

    return score


def factored_fisher_gradient(proba: np.ndarray, labelled: np.ndarray, ridge: float) -> Scorer:
    """The same with F as a Kronecker product of classes and features: exact for two classes."""
    is_binary = proba.shape[1] == 2
    bend = proba[:, 0] * proba[:, 1] if is_binary else 1 - squared_norms(proba)
    sizes, axes = np.linalg.eigh(labelled.T @ (bend[:, None] * labelled))
    between = (np.diag(proba.sum(axis=0)) - proba.T @ proba) / max(bend.sum(), 1e-300)
    class_sizes, class_axes = (
        (np.ones(1), np.array([[0.0], [1.0]])) if is_binary else np.linalg.eigh(between)
    )
    inverse = 1 / (np.outer(sizes.clip(0), class_sizes.clip(0)) + ridge)

    def score(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
        turned = rows @ axes.astype(rows.dtype)
        spread = np.square(turned, out=turned) @ inverse.astype(rows.dtype)
        return np.maximum(np.vecdot(spread, proba @ class_axes**2 - (proba @ class_axes) ** 2), 0)

    return score
