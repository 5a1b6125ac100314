"""Real predictions to replay audits on: the default learner at a few budgets, fitted once a file."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

import nextlabel as nl
from nextlabel.notes import hushed

MOST_ROWS, BUDGETS, BATCH = 6000, (40, 150, 400), 40


@dataclass(frozen=True)
class Fitted:
    name: str
    labels: int
    y: np.ndarray
    proba: np.ndarray
    """For the rows that the model did not train on, as `y` is."""


def load(path, most=MOST_ROWS):
    rows = pd.read_parquet(path)
    rows = rows.sample(min(most, len(rows)), random_state=0).reset_index(drop=True)
    return rows, np.unique(rows.pop("label").astype(str), return_inverse=True)[1]


@Memory(Path(tempfile.gettempdir()) / "nextlabel-benchmarks", verbose=0).cache
def _fits(path):
    rows, y = load(path)
    learner, found = nl.Learner(rows, classes=range(y.max() + 1), encoder="none"), []
    with hushed():
        for budget in BUDGETS:
            while (short := budget - len(learner.labels)) > 0:
                ids = learner.ask(min(short, BATCH))
                learner.tell(ids, y[ids])
            rest = np.setdiff1d(range(len(y)), list(learner.labels))
            found.append((budget, y[rest], learner.predict_proba()[rest].astype(np.float32)))
    return found


def fits(path):
    return [Fitted(path.stem, *fit) for fit in _fits(path)]
