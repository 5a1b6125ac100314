"""Maps that make probabilities match reality, fitted on predictions for held-out rows.

Each imports SciPy's optimisers itself, since every strategy reads the list of their names.
"""

from collections.abc import Callable

import numpy as np

from nextlabel.data.softmax import softmax

Calibration = Callable[[np.ndarray], np.ndarray]
"""From probabilities, with the classes last, to better ones."""


def _log(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba, 1e-12))


def _odds(proba: np.ndarray) -> np.ndarray:
    return _log(proba) - _log(1 - proba)


def _summing_to_one(scores: np.ndarray) -> np.ndarray:
    scores = scores + 1e-12
    return scores / scores.sum(axis=-1, keepdims=True)


def temperature(held_out: np.ndarray, y: np.ndarray) -> Calibration:
    """Scale every logit by the one factor that gives the least log loss (Guo et al., 2017)."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    logits = _log(held_out)

    def loss(log_factor: float) -> float:
        return -log_softmax(np.exp(log_factor) * logits, axis=1)[np.arange(len(y)), y].mean()

    factor = float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))
    return lambda proba: softmax(factor * _log(proba), axis=-1)


def platt(held_out: np.ndarray, y: np.ndarray) -> Calibration:
    """A sigmoid of each class's log odds, with Platt's softened targets."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    def fit(odds: np.ndarray, is_class: np.ndarray) -> np.ndarray:
        positives, negatives = is_class.sum(), (~is_class).sum()
        target = np.where(is_class, (positives + 1) / (positives + 2), 1 / (negatives + 2))

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            z = line[0] * odds + line[1]
            miss = expit(z) - target
            return ((1 - target) * z - log_expit(z)).sum(), np.array([miss @ odds, miss.sum()])

        return minimize(loss, [1.0, 0.0], jac=True, bounds=[(1e-3, None), (None, None)]).x

    lines = [fit(odds, y == at) if at in y else (1, 0) for at, odds in enumerate(_odds(held_out).T)]
    slope, offset = np.array(lines).T
    return lambda proba: _summing_to_one(expit(slope * _odds(proba) + offset))


def isotonic(held_out: np.ndarray, y: np.ndarray) -> Calibration:
    """The best rising map of each class's probability."""
    from scipy.optimize import isotonic_regression

    def fit(proba: np.ndarray, is_class: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots, place, sizes = np.unique(proba, return_inverse=True, return_counts=True)
        return knots, isotonic_regression(np.bincount(place, is_class) / sizes, weights=sizes).x

    maps = [fit(p, y == at) if at in y else ([0, 1], [0, 1]) for at, p in enumerate(held_out.T)]

    def apply(proba: np.ndarray) -> np.ndarray:
        mapped = [np.interp(proba[..., at], *line) for at, line in enumerate(maps)]
        return _summing_to_one(np.stack(mapped, axis=-1))

    return apply


CALIBRATIONS = {"platt": platt, "isotonic": isotonic, "temperature": temperature}
