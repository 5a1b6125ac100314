"""Other models than the current one: on fewer labels, on random ones, or with some held out."""

from collections.abc import Sequence

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.evaluation.sample import NO_CLASS
from nextlabel.models.training import TooFewLabels, Trained, train
from nextlabel.tasks.fitting import Snapshot

FOLDS = 5


def refit(snapshot: Snapshot, rows: np.ndarray, y: np.ndarray, seed: int) -> Trained | None:
    """The snapshot's kind of model on other labels, or None if they are too few for it."""
    assert snapshot.trained is not None
    if len(np.unique(y)) < 2:
        return None
    try:
        return train(snapshot.unfitted, snapshot.corpus, rows, y, snapshot.trained.names, seed)
    except TooFewLabels:
        return None


def predict_with(
    snapshot: Snapshot, rows: np.ndarray, y: np.ndarray, wanted: np.ndarray, seed: int
) -> np.ndarray:
    """The class keys that other labels give the `wanted` rows; failing a model, their commonest."""
    keys = np.array(snapshot.keys)
    if (trained := refit(snapshot, rows, y, seed)) is None:
        return np.full(len(wanted), keys[np.bincount(y).argmax()] if len(y) else NO_CLASS)
    return keys[trained.decisions(snapshot.corpus, wanted)]


def folds_of(units: np.ndarray | Sequence[int], seed: int) -> np.ndarray:
    """A fold for each row, even in size, and the same for rows of one unit."""
    distinct, codes = np.unique(units, return_inverse=True)
    return (uniform_keys(distinct, seed, "folds").argsort().argsort() % FOLDS)[codes]


def held_out(snapshot: Snapshot, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each training row's class and probabilities from a model without it, or NaN if none fits."""
    assert snapshot.trained is not None
    trained, rows, y = snapshot.trained, snapshot.rows, snapshot.y
    if own := trained.held_out():
        return own
    proba, folds = np.full((len(rows), len(snapshot.keys)), np.nan), folds_of(rows, seed)
    for fold in np.unique(folds):
        held = folds == fold
        if other := refit(snapshot, rows[~held], y[~held], seed):
            proba[held] = other.proba(snapshot.corpus, rows[held]).map(np.asarray)
    return proba.argmax(axis=1), proba
