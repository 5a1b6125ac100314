"""Predictions for labelled rows from models that did not see them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nextlabel.data.sampling import uniform_keys

FOLDS = 5


def stratified_folds(y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A fold for each row. A class's only row is in none, which is -1."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    folds = np.empty(len(y), int)
    folds[np.lexsort((random.random(len(y)), codes))] = np.arange(len(y)) % FOLDS
    return np.where(sizes[codes] < 2, -1, folds)


def folds_of(units: np.ndarray | Sequence[int], seed: int) -> np.ndarray:
    """A fold for each row, even in size, and the same for rows of one unit."""
    distinct, codes = np.unique(units, return_inverse=True)
    return (uniform_keys(distinct, seed, "folds").argsort().argsort() % FOLDS)[codes]


def held_out_proba(
    folds: np.ndarray, classes: int, refit: Callable[[np.ndarray, np.ndarray, int], Any]
) -> np.ndarray:
    """`refit(kept, held, fold)` gives the held rows' probabilities, or None. Those left out are NaN."""
    proba = np.full((len(folds), classes), np.nan)
    for fold in np.unique(folds[folds >= 0]).tolist():
        held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        if (found := refit(kept, held, fold)) is not None:
            proba[held] = found
    return proba
