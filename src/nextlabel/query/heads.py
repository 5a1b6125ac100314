"""A model's last layer: the rows that go into it, and the probabilities that come out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nextlabel.data.containers import Matrix, as_dense, count
from nextlabel.data.linalg import folded
from nextlabel.data.pool import Pool
from nextlabel.query.round import Round

MOST_FEATURES = 1024
FOLDED_FEATURES = 512


def _own_inputs(round_: Round) -> Callable[[Matrix], Matrix] | None:
    """How rows reach a linear or kernel model. Any other is treated as linear in the features."""
    model = round_.context.model
    if model and (hasattr(model.final, "coef_") or hasattr(model.final, "kernel")):
        return model.transformed
    return None


def head_rows(round_: Round) -> Pool:
    """The candidates as the last layer sees them."""
    if step := _own_inputs(round_):
        return round_.inputs.through(step, threaded=round_.model.threaded)
    return round_.features


def labelled_head_rows(round_: Round) -> tuple[np.ndarray, Matrix]:
    """The labelled rows' probabilities, and those rows as the last layer sees them."""
    rows, _ = round_.labelled("This score measures what the labelled rows leave unknown")
    step = _own_inputs(round_)
    seen = round_.covered[: count(rows)] if step is None else step(rows)
    return round_.context.target.labelled_proba(round_, rows), seen


def ridge(round_: Round) -> float:
    return round_.context.target.ridge(round_.model.final)


def with_intercept(rows: Matrix) -> np.ndarray:
    """Dense rows that end in a 1. Very wide ones are first folded, which roughly keeps angles."""
    rows = folded(rows, FOLDED_FEATURES) if rows.shape[1] > MOST_FEATURES else as_dense(rows)
    return np.concatenate([rows, np.ones((len(rows), 1), rows.dtype)], axis=1)


@dataclass(frozen=True, eq=False)
class Head:
    """A logistic head in dense form, for the scores that need its information matrix."""

    proba: Pool
    rows: Pool
    labelled_proba: np.ndarray
    labelled: np.ndarray
    ridge: float

    @classmethod
    def of(cls, round_: Round) -> "Head":
        proba, seen = labelled_head_rows(round_)
        labelled = with_intercept(seen).astype(float)
        rows = head_rows(round_).through(with_intercept, width=4 * labelled.shape[1])
        return cls(round_.context.target.head_proba(round_), rows, proba, labelled, ridge(round_))

    def scores(
        self, score: Callable[[np.ndarray, np.ndarray], np.ndarray], width: int = 1
    ) -> np.ndarray:
        """`score(probabilities, rows)` for every candidate."""
        return self.rows.map_with(self.proba, lambda rows, proba: score(proba, rows), width)
