"""Small logistic regressions with normal priors, many at once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

MOST_STEPS, MOST_HALVINGS, SETTLED = 30, 12, 5e-3
SUREST = 1e-6
Prior = tuple[float, float]
"""A coefficient's mean and deviation."""


def log_odds(proba: np.ndarray) -> np.ndarray:
    """Finite, even where a model is certain."""
    return logit(proba.clip(SUREST, 1 - SUREST))


def fit_logistic(
    terms: np.ndarray, y: np.ndarray, priors: Sequence[Prior], offset: np.ndarray | float = 0.0
) -> np.ndarray:
    """The likeliest `(fits, coefficients)`, by Newton's method.

    `terms` is `(fits, coefficients, cases)`. `y` is `(fits, cases)`, and NaN where it is not known.

    >>> fit_logistic(np.ones((1, 1, 5)), np.array([[1, 1, 1, 0, np.nan]]), [(0, 99)]).round(2)
    array([[1.1]])
    """
    means, deviations = np.array(priors, float).T
    known, y, precision = ~np.isnan(y), np.nan_to_num(y), deviations**-2

    def state(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = (weights[:, None].astype(terms.dtype) @ terms)[:, 0] + offset
        softplus = logits.clip(0) + np.log1p(np.exp(-abs(logits)))
        misfit = (known * (softplus - y * logits)).sum(axis=1, dtype=float)
        return logits, misfit + np.square(weights - means) @ precision / 2

    weights = np.tile(means, (len(terms), 1))
    logits, loss = state(weights)
    for _ in range(MOST_STEPS):
        proba = expit(logits)
        slope = (terms @ (known * (proba - y))[..., None])[..., 0] + precision * (weights - means)
        curvature = (terms * (known * proba * (1 - proba))[:, None]) @ terms.swapaxes(1, 2)
        step = np.linalg.solve(curvature + np.diag(precision), slope[..., None])[..., 0]
        if abs(step).max(initial=0) < SETTLED:
            return weights - step
        for _ in range(MOST_HALVINGS):
            logits, after = state(weights - step)
            if not (is_worse := after > loss * (1 + 1e-6)).any():
                break
            step[is_worse] /= 2
        weights, loss = weights - step, after
    return weights


def fit_shared(
    terms: Sequence[np.ndarray],
    y: np.ndarray,
    priors: Sequence[Prior],
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """One set of coefficients for all classes. `y` and each term are `(rows, classes)`, or less."""
    design = np.array([np.broadcast_to(term, y.shape).ravel() for term in terms], np.float32)
    return fit_logistic(design[None], y.reshape(1, y.size), priors, np.float32(offset).ravel())[
        0
    ].astype(np.float32)


def fit_each(
    terms: Sequence[np.ndarray], y: np.ndarray, priors: Sequence[Prior], offset: np.ndarray
) -> np.ndarray:
    """`(coefficients, classes)`: a set for each class."""
    design = np.stack([np.broadcast_to(term, y.shape).T for term in terms], 1, dtype=np.float32)
    return fit_logistic(design, y.T, priors, offset.T).T.astype(np.float32)


def weighted(weights: np.ndarray, terms: Sequence[np.ndarray]) -> np.ndarray:
    """The logits under either kind of coefficients."""
    return np.asarray(sum(weight * term for weight, term in zip(weights, terms, strict=True)))
