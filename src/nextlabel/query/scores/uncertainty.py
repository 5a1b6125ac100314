"""Scores from one model's class probabilities, given as `(rows, classes)`."""

import numpy as np

FEW_CLASSES = 32

LEEWAY = 0.02
"""How far from 1 rounded probabilities may sum."""


def are_probabilities(proba: np.ndarray) -> bool:
    """With the classes last. NaN fails."""
    ones = np.ones(proba.shape[-1], proba.dtype)
    return not proba.size or bool(proba.min() >= 0 and abs(proba @ ones - 1).max() < LEEWAY)


def least_confidence(proba: np.ndarray) -> np.ndarray:
    """The chance that the likeliest class is wrong.

    >>> least_confidence(np.array([[0.5, 0.25, 0.25], [1.0, 0.0, 0.0]]))
    array([0.5, 0. ])
    """
    return 1 - proba.max(axis=-1)


def margin(proba: np.ndarray) -> np.ndarray:
    """One minus the likeliest class's lead over the runner-up.

    >>> margin(np.array([[0.5, 0.5, 0.0], [0.75, 0.25, 0.0], [1.0, 0.0, 0.0]]))
    array([1. , 0.5, 0. ])
    """
    if proba.shape[1] > FEW_CLASSES:
        second, first = np.partition(proba, -2, axis=1)[:, -2:].T
        return 1 - first + second
    # A running top two is several times quicker than partitioning short rows.
    first, second = proba[:, 0].copy(), np.zeros(len(proba), proba.dtype)
    for column in proba.T[1:]:
        np.maximum(second, np.minimum(first, column), out=second)
        np.maximum(first, column, out=first)
    return 1 - first + second


def entropy(proba: np.ndarray) -> np.ndarray:
    """The entropy of the predicted classes.

    In nats:

    >>> entropy(np.array([[0.5, 0.5], [1.0, 0.0]])).round(4)
    array([0.6931, 0.    ])
    """
    return 0 - (proba * np.log(np.maximum(proba, np.finfo(proba.dtype).tiny))).sum(axis=-1)


BY_NAME = {"least-confidence": least_confidence, "margin": margin, "entropy": entropy}
