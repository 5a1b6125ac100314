"""From each class's probability to an answer, and to the chance that all of it is right."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from nextlabel.tasks.multilabel.logistic import fit_shared, log_odds

Sureness = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From 0/1 answers and each class's probability, the chance that each whole answer is right."""
ONE = np.ones((1, 1), np.float32)
PRIORS = (0.0, 1.0), (1.0, 0.25)
"""Of the intercept and the slope that turn a product of probabilities into a confidence."""
LARGEST_SIZE, PRIOR_ANSWERS, ROUNDS = 8, 2, 20


def best_threshold(proba: np.ndarray) -> float:
    """Half of the best F1 that these probabilities promise. No other threshold promises more.

    >>> round(best_threshold(np.array([[0.4, 0.4], [0.4, 0.1]])), 3)
    0.279
    """
    ranked = np.sort(proba, axis=None)[::-1].astype(float)
    return float((ranked.cumsum() / (ranked.sum() + np.arange(1, ranked.size + 1))).max(initial=0))


def chance_of(answers: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """That each row's 0/1 answer is right, if classes were independent. NaN leaves a class out."""
    return np.nanprod(answers * proba + (1 - answers) * (1 - proba), axis=1)


def size_chances(proba: np.ndarray) -> np.ndarray:
    """That each row has no class, one, two and so on, if classes were independent.

    >>> size_chances(np.array([[0.5, 0.2]]))[0, :4]
    array([0.4, 0.5, 0.1, 0. ])
    """
    chances = np.zeros((LARGEST_SIZE + 1, len(proba)))
    chances[0] = 1
    for column in proba.T:
        moved = chances[:-1] * column  # the last holds all larger sizes too
        chances[:-1] -= moved
        chances[1:] += moved
    return chances.T


def likeliest(proba: np.ndarray, sureness: Sureness) -> np.ndarray:
    """The answer with the best chance of being wholly right: the likely classes, or else the first."""
    likely, first = proba > 0.5, proba.argmax(axis=1)[:, None] == np.arange(proba.shape[1])
    return np.where((sureness(first, proba) > sureness(likely, proba))[:, None], first, likely)


class Confidence:
    """The chance that a whole answer is right. The product of its classes' probabilities is a start.

    But people may never give no class, or seldom two, so each size of answer has a weight. And
    classes go wrong together, which a logistic regression allows for.
    """

    def __init__(self, held_out: np.ndarray, y: np.ndarray, threshold: float) -> None:
        """From the probabilities of labelled rows, by a model that did not see them."""
        is_known = ~np.isnan(held_out).any(axis=1)
        # A class that an answer could not have named is left out of both sides.
        proba, has = np.where(np.isnan(y), 0, held_out)[is_known], y[is_known] == 1
        sizes, self.weights = size_chances(proba), np.ones(LARGEST_SIZE + 1)
        seen = np.bincount(_sizes(has), minlength=len(self.weights))
        for _ in range(ROUNDS):  # until as many answers of each size are expected as were seen
            expected = (1 / (sizes @ self.weights)) @ sizes
            self.weights = (seen + PRIOR_ANSWERS) / (expected + PRIOR_ANSWERS)
        is_right = ((proba > threshold) == has).all(axis=1, keepdims=True)
        terms = ONE, self._log_odds(proba > threshold, proba)[:, None]
        self.intercept, self.slope = fit_shared(terms, is_right.astype(np.float32), PRIORS)

    def _log_odds(self, answers: np.ndarray, proba: np.ndarray) -> np.ndarray:
        tilt = self.weights[_sizes(answers)] / (size_chances(proba) @ self.weights)
        return log_odds(chance_of(answers, proba) * tilt)

    def __call__(self, answers: np.ndarray, proba: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * self._log_odds(answers, proba))


def _sizes(answers: np.ndarray) -> np.ndarray:
    return answers.sum(axis=1).clip(max=LARGEST_SIZE)
