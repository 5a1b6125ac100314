"""A strategy's picks, with no audit mixed in and no lease taken."""

from itertools import zip_longest

import numpy as np

from nextlabel.audit.reserve import reserve
from nextlabel.ledger.records import Ask
from nextlabel.loop.comparing import PairFitter
from nextlabel.loop.fitting import Fitter
from nextlabel.loop.knowledge import identity_of, knowledge_of, workable
from nextlabel.strategies.choose import choose
from nextlabel.strategies.round import Round
from nextlabel.strategies.strategy import Strategy


def picks(fitter: Fitter, strategy: Strategy, closed: np.ndarray, k: int) -> list[Ask]:
    """Up to `k`, best first, and none of them in `closed`, which is in order."""
    with fitter.store.ledger.reading() as state:
        pending = np.sort(np.array(state.pending(), np.int64))
        pending = pending[~np.isin(pending, reserve(state))]
        seed, number = state.settings["seed"], state.rounds
    if isinstance(fitter, PairFitter):
        return fitter.pick(strategy.name, closed, pending, k, number)
    if not k or len(closed) >= len(fitter.store.corpus):
        return []
    snapshot = fitter.current(fit=strategy.needs_model)
    identity = identity_of(snapshot.corpus, strategy, fitter)
    strategy = workable(strategy, snapshot, fitter)
    round_ = Round.over(knowledge_of(fitter, snapshot, identity, pending), closed, k, seed, number)
    rows, scores = choose(strategy, round_, k)
    fit = snapshot.record.id if snapshot.record and strategy.needs_model else None
    return [
        Ask(row, "train", "explore")
        if score is None
        else Ask(row, "train", strategy.name, fit, score)
        for row, score in zip_longest(rows.tolist(), scores.tolist())
    ]
