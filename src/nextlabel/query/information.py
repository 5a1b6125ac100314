"""Committee scores that weigh a row's label against other rows' labels."""

from typing import Any

import numpy as np

from nextlabel.query.committees import votes
from nextlabel.query.registry import COMMITTEE, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores import committee, information

TARGETS = 256
MOST_WORK = 2e9
"""Logarithms in one round."""
FEWEST_CANDIDATES = 500


def _shortlist(round_: Round, scores: np.ndarray, work: int, k: int = 0) -> np.ndarray:
    """As many of the best rows as can be afforded, at that much work for each."""
    return round_.best(scores, max(int(MOST_WORK / work), FEWEST_CANDIDATES, 2 * k))


@register(SCORES, "epig", COMMITTEE, cost="bounded, after a pass for each member")
def epig(round_: Round, options: Any) -> np.ndarray:
    """How much the row's label would tell of the labels of other rows."""
    pool = votes(round_, options)
    targets = pool.take(round_.sample(TARGETS, "targets"))
    work = len(targets) * targets.shape[2] ** 2
    if len(round_) * work <= MOST_WORK:
        return pool.map(lambda some: information.epig(some, targets), work)
    # A label cannot tell more of other rows than it does of the members.
    rows = np.sort(_shortlist(round_, pool.map(committee.bald), work))
    scores = np.zeros(len(round_))
    scores[rows] = information.epig(pool.take(rows), targets)
    return scores


def _together(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    pool = votes(round_, options)
    work = k * information.MOST_OUTCOMES * pool.take(slice(1)).shape[2]
    rows = _shortlist(round_, scores, work, k)
    weights, random = round_.weights(options.density)[rows], round_.generator("outcomes")
    return rows[information.greedy_information(pool.take(rows), weights, min(k, len(rows)), random)]


@register(
    SCORES, "batch-bald", COMMITTEE, cost="bounded, after a pass for each member", greedy=_together
)
def batch_bald(round_: Round, options: Any) -> np.ndarray:
    """As `bald`, but each pick counts only for what it adds to the rest of the batch."""
    return votes(round_, options).map(committee.bald)
