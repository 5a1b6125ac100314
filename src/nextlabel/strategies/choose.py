"""Run a strategy for one round."""

import numpy as np

from nextlabel.batches.top import top
from nextlabel.errors import NextlabelError
from nextlabel.strategies.auto import auto
from nextlabel.strategies.round import Round
from nextlabel.strategies.strategy import AUTO, Strategy


def choose(strategy: Strategy, round_: Round, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The pool positions of `k` candidates, or of all if there are fewer, and their scores."""
    k = min(k, len(round_))
    if k == 0:
        return np.arange(0), np.zeros(0)
    if strategy.score == AUTO:
        picks, scores = auto(round_, k)
    else:
        scorer = strategy.scorer
        scores = scorer.run(round_, strategy) if scorer else np.ones(len(round_), np.float32)
        if not np.isfinite(scores.sum()):
            raise NextlabelError("The model's probabilities are not all finite numbers.")
        picks = strategy.rule.run(round_, scores, k, strategy)
    picks = round_.best(scores, k, first=picks)
    if len(picks) < k:  # nothing but copies is left
        ranked = top(scores, k, round_.tie_keys)
        picks = np.concatenate([picks, ranked[~np.isin(ranked, picks)]])[:k]
    return round_.candidates[picks], scores[picks]
