"""Users' own functions as parts of a strategy."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.query.committees import votes
from nextlabel.query.registry import COMMITTEE, FEATURES, PROBABILITIES, Part
from nextlabel.query.round import Round


def custom_score(function: Callable[..., Any]) -> Part:
    argument = next(iter(inspect.signature(function).parameters), None)
    reads = argument if argument in (FEATURES, COMMITTEE) else PROBABILITIES

    def checked(block: Any) -> np.ndarray:
        scores = np.asarray(function(block), float)
        if scores.shape != block.shape[:1] or not (np.isfinite(scores) & (scores >= 0)).all():
            raise NextlabelError("A score must give each row one finite number, 0 or more.")
        return scores

    def run(round_: Round, options: Any) -> np.ndarray:
        if reads == COMMITTEE:
            pool = votes(round_, options)
        else:
            pool = round_.features if reads == FEATURES else round_.proba
        return np.concatenate(
            pool.through(checked, threaded=False).each_block(lambda scores, _: scores)
        )

    any_target = reads != PROBABILITIES
    return Part(
        "custom", run, frozenset({reads}), "unknown", "", by_row=True, any_target=any_target
    )


def custom_rule(function: Callable[..., Any]) -> Part:
    def run(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
        picks = np.asarray(function(scores, round_.features.take(), k))
        if (
            picks.ndim != 1
            or picks.dtype.kind not in "iu"
            or ((picks < 0) | (picks >= len(scores))).any()
        ):
            raise NextlabelError(
                "A batch rule must give positions among the rows that it was given."
            )
        return picks

    return Part(
        "custom", run, frozenset({FEATURES}), "unknown", "", stands_alone=True, any_target=True
    )
