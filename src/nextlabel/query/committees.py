"""Where a round's committee comes from, and its votes."""

from functools import partial
from typing import Any

from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.query.round import Round

KINDS = ("auto", "bootstrap", "seed", "trees", "dropout")


def votes(round_: Round, options: Any) -> Pool:
    """A pool that reads as `(rows, members, classes)`, with one column for a number."""
    context = round_.context
    if context.proba is not None:
        if context.proba.ndim < 3:
            raise NextlabelError(
                "This score needs a committee: give proba= an array for each member."
            )
        return round_.among(Pool(context.proba))
    model = round_.model
    vote, size = round_.once("committee", lambda: _committee(round_, options))
    width = 4 * size * len(getattr(model.estimator, "classes_", [None]))
    pool = round_.inputs.through(vote, threaded=model.threaded, width=width)
    return pool.through(round_.calibration)


def _committee(round_: Round, options: Any) -> tuple[Any, int]:
    """The function that gives its votes, and its size."""
    from nextlabel.models import committee

    kind, size = options.committee, options.members
    model, random = round_.model, round_.generator("committee")
    estimator = model.estimator
    if kind == "auto" and isinstance(estimator, committee.Committee | committee.RegressorCommittee):
        return estimator.votes, len(estimator.voters_)
    if kind == "trees" or (kind == "auto" and committee.has_trees(model)):
        return committee.by_trees(model), len(model.final.estimators_)
    if kind in ("auto", "dropout") and model.is_network and estimator.dropout_layers():
        seed = int(random.integers(2**31))
        return partial(estimator.dropout_votes, members=size, seed=seed), size
    if kind == "dropout":
        raise NextlabelError('committee="dropout" needs a torch module with a Dropout layer.')
    rows, y = round_.labelled("A committee is refitted from the labelled rows")
    make = committee.by_seed if kind == "seed" else committee.by_bootstrap
    return make(model, rows, y, size, random), size
