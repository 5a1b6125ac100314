"""A model that learns nothing, so that a test or a replay sets exactly which guesses are wrong."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class FixedModel(ClassifierMixin, BaseEstimator):
    """A row's first cell is the class that it gives, and its second the confidence."""

    def fit(self, rows, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, rows):
        rows = np.asarray(rows)
        is_guess = rows[:, :1] == self.classes_
        rest = (1 - rows[:, 1:2]) / (len(self.classes_) - 1)
        proba = np.where(is_guess, rows[:, 1:2], rest) + 1e-12
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def rows_with_errors(size, errors, seed, *, claimed=None):
    """Rows for that model, and their classes. `errors` is the share that it gets wrong.

    Its doubts are true, unless it is to have `claimed` another share, whatever the row.
    """
    random = np.random.default_rng(seed)
    doubts = random.beta(0.25, 0.25 * (0.6 / errors - 1), size) * 0.6
    is_wrong = random.random(size) < (doubts if claimed is None else errors)
    doubts = doubts if claimed is None else claimed * random.uniform(0.5, 1.5, size)
    guesses = random.integers(3, size=size)
    truth = (guesses + is_wrong * random.integers(1, 3, size)) % 3
    return np.column_stack([guesses, 1 - doubts, random.random(size)]), truth


def confirm_carelessly(learner, truth, random, missed=0.2):
    """Confirm all that is offered, and overlook that share of the wrong rows. Gives those rows."""
    overlooked = []
    for one in learner.screenfuls():
        wrong = one.ids[truth[one.ids] != one.label]
        is_missed = random.random(len(wrong)) < missed
        learner.confirm(one.ids, one.label, unticked=wrong[~is_missed])
        overlooked += wrong[is_missed].tolist()
    return overlooked
