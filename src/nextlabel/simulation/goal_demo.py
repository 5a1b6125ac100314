"""Label scikit-learn's digits to a goal, with their known labels in place of a person."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

from nextlabel.learner.learner import Learner

BATCH = 50


def label_digits(goal: float, seed: int) -> Iterator[str]:
    """A line for each step. The hints are a weak model's guesses."""
    pixels, truth = load_digits(return_X_y=True)
    hints = cross_val_predict(GaussianNB(), pixels, truth)
    rows = pl.DataFrame({"pixels": pixels, "hint": hints})
    learner = Learner(rows, classes=range(10), hints=["hint"], goal=goal, seed=seed)
    yield (
        f"A simulated person labels {len(truth):,} handwritten digits. "
        f"They come with a weak model's guesses, which are {np.mean(hints == truth):.1%} right."
    )
    while len(ids := learner.ask(BATCH)):
        learner.tell(ids, truth[ids])
        yield f"{len(learner.labels):>5,} answers. {learner.progress()}"
    is_right = learner.export()["nl_label"].to_numpy() == truth
    yield (
        f"The person labelled {len(learner.labels):,} of {len(truth):,} rows. "
        f"Against the known labels, {is_right.mean():.1%} of the export is right."
    )
