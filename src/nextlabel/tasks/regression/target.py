"""How strategies read a model of numbers."""

from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, count
from nextlabel.data.pool import Pool
from nextlabel.query.registry import Part
from nextlabel.query.round import LEAST_RIDGE, Round, Surrogate, Target

SHORTLIST = 700
EVEN_ODDS = 0.5
"""Least squares weighs all rows alike, as a logistic head does at even odds."""


class NumberTarget(Target):
    model, outputs, most_scored = "a model of numbers", "predictions", 3000
    exploring = 0.0  # there is no class to discover, and an outlier says little of the other rows

    def accepts(self, part: Part) -> bool:
        return part.any_target

    def uncertainty(self, round_: Round, surrogate: Surrogate) -> np.ndarray:
        variance = surrogate.variance
        return np.sqrt(surrogate.rows.map(variance)) if variance else np.ones(len(round_))

    def shortlist(self, round_: Round, uncertainty: np.ndarray, fewest: int) -> np.ndarray:
        """The most uncertain rows alone would be the noisiest."""
        return round_.best(uncertainty**2 * round_.uniform("shortlist"), max(SHORTLIST, fewest))

    def head_proba(self, round_: Round) -> Pool:
        return Pool(np.full((len(round_), 1), EVEN_ODDS))

    def labelled_proba(self, round_: Round, rows: Rows) -> np.ndarray:
        return np.full((count(rows), 1), EVEN_ODDS)

    def ridge(self, final: Any) -> float:
        is_ridge = type(final).__name__ in ("Ridge", "RidgeCV")
        penalty = (
            np.mean(final.alpha_ if hasattr(final, "alpha_") else final.alpha) if is_ridge else 1
        )
        return max(float(penalty), LEAST_RIDGE) * EVEN_ODDS**2
