"""The default strategy: cover the pool first, then the rows that the model doubts."""

import numpy as np

from nextlabel.scores.uncertainty import margin
from nextlabel.strategies.batch_rules import cover
from nextlabel.strategies.round import Round

MOST_SCORED = 30_000
MOST_CANDIDATES = 1500
MOST_TARGETS = 3000


def auto(round_: Round, k: int, density: float) -> tuple[np.ndarray, np.ndarray]:
    """Covers the pool first, and then the rows that the model doubts.

    Gives up to `k` candidates, and a score for every candidate: 0 where it was not looked at.
    """
    scored = round_.sample(max(MOST_SCORED, 2 * k), "scored")
    some = round_.narrowed(scored)
    doubt = some.proba.map(margin) if round_.has_model else np.ones(len(some))
    doubt = doubt * some.weights(density)
    # Until there are a few labels for each class, the model's doubt says little.
    untrusted = 1 - round_.known.labels / (4 * round_.known.classes + 40)
    breadth = max(10 * k, int(len(some) * untrusted))
    shortlist = some.best(doubt, max(min(breadth, MOST_CANDIDATES), 2 * k))
    targets = some.sample(MOST_TARGETS, "targets", doubt**2)
    picks = cover(some, shortlist, targets, doubt[targets] ** 2, k)
    scores = np.zeros(len(round_))
    scores[scored] = doubt
    return scored[picks], scores
