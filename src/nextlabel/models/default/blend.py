"""Weigh the members by their held-out scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

SHARPNESS = 5.0
LEAST_WEIGHT = 0.02


def blend_weights(held_out: np.ndarray, y: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The members' weights within one softmax, which blends and calibrates at once.

    `held_out` is `(members, rows, classes)`. With few labels the weights stay near `start`.
    """
    truth = np.eye(held_out.shape[2])[y]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba, away = log_softmax(np.tensordot(weights, held_out, 1), axis=1), weights - start
        slope = np.tensordot(held_out, np.exp(log_proba) - truth, 2) + away
        return away @ away / 2 - (truth * log_proba).sum(), slope

    return minimize(loss, start, jac=True, bounds=[(LEAST_WEIGHT, None)] * len(start)).x
