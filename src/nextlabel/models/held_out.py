"""Predictions for labelled rows from models that did not see them."""

import numpy as np

from nextlabel.data.containers import Rows, take
from nextlabel.models.fitted import Fitted, fit_quietly, fresh_copy

FOLDS = 5


def held_out_proba(
    model: Fitted, rows: Rows, y: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cross-validated probabilities, and each row's true column. A class's only row is left out."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    fold = np.empty(len(y), int)
    fold[np.lexsort((random.random(len(y)), codes))] = np.arange(len(y)) % FOLDS
    fold[sizes[codes] < 2] = -1
    proba = np.zeros((len(y), len(model.classes)))
    for number in np.unique(fold[fold >= 0]):
        held, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
        copy = fit_quietly(fresh_copy(model.estimator, int(number)), take(rows, kept), y[kept])
        proba[held] = copy.proba_of(model.classes, take(rows, held))
    return proba[fold >= 0], model.columns(y[fold >= 0])
