"""Scores that read a committee, and where the committee comes from."""

from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.query.registry import COMMITTEE, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores import committee

KINDS = ("auto", "bootstrap", "seed", "trees", "dropout")
COST = "a pass for each member"


def votes(round_: Round, options: Any) -> Pool:
    """A pool that reads as `(rows, members, classes)`, with one column for a number."""
    context = round_.context
    if context.proba is not None:
        if context.proba.ndim < 3:
            raise NextlabelError(
                "This score needs a committee: give proba= an array for each member."
            )
        return round_.among(Pool(context.proba))
    model, (vote, size) = round_.model, round_.once("committee", lambda: _convened(round_, options))
    width = 4 * size * len(getattr(model.estimator, "classes_", [None]))
    return round_.calibrated(round_.inputs.through(vote, threaded=model.threaded, width=width))


def _convened(round_: Round, options: Any) -> tuple[Any, int]:
    from nextlabel.models import committee as committees

    kind, size = options.committee, options.members
    model, random = round_.model, round_.generator("committee")
    vote: committees.Votes
    has_dropout = model.is_network and bool(model.estimator.dropout_layers())
    if kind == "auto" and isinstance(
        model.estimator, committees.Committee | committees.RegressorCommittee
    ):
        vote, size = model.estimator.votes, len(model.estimator.voters_)
    elif kind == "trees" or (kind == "auto" and committees.has_trees(model)):
        vote, size = committees.by_trees(model), len(model.final.estimators_)
    elif kind == "dropout" or (kind == "auto" and has_dropout):
        if not has_dropout:
            raise NextlabelError('committee="dropout" needs a torch module with a Dropout layer.')
        vote = partial(
            model.estimator.dropout_votes, members=size, seed=int(random.integers(2**31))
        )
    else:
        make = committees.by_seed if kind == "seed" else committees.by_bootstrap
        vote = make(
            model, *round_.labelled("A committee is refitted from the labelled rows"), size, random
        )
    return vote, size


@register(SCORES, "vote-entropy", COMMITTEE, cost=COST, by_row=True)
def vote_entropy(round_: Round, options: Any) -> np.ndarray:
    """The entropy of the members' votes."""
    return votes(round_, options).map(committee.vote_entropy)


@register(SCORES, "bald", COMMITTEE, cost=COST, by_row=True)
def bald(round_: Round, options: Any) -> np.ndarray:
    """The members' mean divergence from their consensus, which mere class overlap does not raise."""
    return votes(round_, options).map(committee.bald)


@register(SCORES, "committee-variance", COMMITTEE, cost=COST, by_row=True, any_target=True)
def committee_variance(round_: Round, options: Any) -> np.ndarray:
    """The variance of the members' probabilities."""
    return votes(round_, options).map(committee.variance)


@register(SCORES, "disagreement", COMMITTEE, cost=COST, by_row=True)
def disagreement(round_: Round, options: Any) -> np.ndarray:
    """A random sample of the rows on which the members' votes differ."""
    return votes(round_, options).map(committee.disagreement)
