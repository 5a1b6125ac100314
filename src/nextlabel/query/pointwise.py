"""Scores that judge each row alone, by one model's probabilities or a committee's votes."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.query.committees import votes
from nextlabel.query.registry import COMMITTEE, FEATURES, PROBABILITIES, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores import committee, uncertainty


@register(SCORES, "random", cost="none")
def random(round_: Round, options: Any) -> np.ndarray:
    """A uniform random number: the baseline."""
    return round_.uniform("random")


def candidates_as(need: str, round_: Round, options: Any) -> Pool:
    if need == COMMITTEE:
        return votes(round_, options)
    return round_.features if need == FEATURES else round_.beliefs


def _register(name: str, score: Callable[..., np.ndarray], need: str, **about: Any) -> None:
    @register(SCORES, name, need, by_row=True, **about)
    @wraps(score)
    def run(round_: Round, options: Any) -> np.ndarray:
        return candidates_as(need, round_, options).map(round_.context.target.row_score(score))


for _name, _score in uncertainty.BY_NAME.items():
    _register(_name, _score, PROBABILITIES, cost="one pass")
for _name, _of_votes in committee.BY_NAME.items():
    _any_target = _of_votes is committee.variance
    _register(_name, _of_votes, COMMITTEE, cost="a pass for each member", any_target=_any_target)
