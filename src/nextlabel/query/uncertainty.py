"""Scores that need at most one model's probabilities."""

from typing import Any

import numpy as np

from nextlabel.query.registry import PROBABILITIES, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores import uncertainty

ONE_PASS = "one pass"


@register(SCORES, "random", cost="none", any_target=True)
def random(round_: Round, options: Any) -> np.ndarray:
    """A uniform random number: the baseline."""
    return round_.uniform("random")


@register(SCORES, "least-confidence", PROBABILITIES, cost=ONE_PASS, by_row=True)
def least_confidence(round_: Round, options: Any) -> np.ndarray:
    """The chance that the likeliest class is wrong."""
    return round_.beliefs.map(uncertainty.least_confidence)


@register(SCORES, "margin", PROBABILITIES, cost=ONE_PASS, by_row=True)
def margin(round_: Round, options: Any) -> np.ndarray:
    """One minus the likeliest class's lead over the runner-up."""
    return round_.beliefs.map(uncertainty.margin)


@register(SCORES, "entropy", PROBABILITIES, cost=ONE_PASS, by_row=True)
def entropy(round_: Round, options: Any) -> np.ndarray:
    """The entropy of the predicted classes."""
    return round_.beliefs.map(uncertainty.entropy)
