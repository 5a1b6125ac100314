"""How strategies read a model that gives each class a probability of its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.query.registry import COMMITTEE, FEATURES, Part
from nextlabel.query.round import Round, Surrogate, Target
from nextlabel.tasks.multilabel.adapter import by_class
from nextlabel.tasks.multilabel.decision import best_threshold

BY_CLASS = ("least-confidence", "margin", "entropy", "custom")
RARITY = 0.25
"""A class's doubt is weighed by how rare it is, to this power."""
SCORED_CELLS = 2**22


class MultiLabelTarget(Target):
    model, lacks = "a multi-label model", "probabilities that sum to 1"
    most_scored = 6000

    def accepts(self, part: Part) -> bool:
        return part.needs <= {FEATURES} or (part.name in BY_CLASS and COMMITTEE not in part.needs)

    def as_proba(self, given: Any) -> np.ndarray:
        proba = by_class(given)
        proba = proba[:, None] if proba.ndim == 1 else proba
        if proba.size and not (proba.min() >= 0 and proba.max() <= 1):
            raise NextlabelError("Each class's probability must be from 0 to 1. Are these logits?")
        return proba

    def row_score(self, score: Callable[[np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
        return partial(_summed, score)

    def uncertainty(self, round_: Round, surrogate: Surrogate) -> np.ndarray:
        """What the row's answer is expected to cost in F1, with rare classes counting for more."""
        if not round_.has_model:
            return np.ones(len(round_))
        proba = round_.proba.map(np.asarray)
        threshold = best_threshold(proba[:: proba.size // SCORED_CELLS + 1])
        cost = np.minimum(proba * (1 - threshold), (1 - proba) * threshold)
        return cost @ (proba.sum(axis=0) + 1) ** -RARITY


def _summed(score: Callable[[np.ndarray], np.ndarray], proba: np.ndarray) -> np.ndarray:
    """Over the classes, each as a choice between no and yes."""
    pairs = np.column_stack([1 - proba.ravel(), proba.ravel()])
    return score(pairs).reshape(proba.shape).sum(axis=1)
