"""Run a strategy for one round, with the options that keep it from its usual failures."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextlabel.data.containers import take
from nextlabel.models.calibration import CALIBRATIONS
from nextlabel.models.fitted import fit_quietly, fresh_copy
from nextlabel.models.held_out import held_out_proba, stratified_folds
from nextlabel.models.validation import as_estimator
from nextlabel.notes import note
from nextlabel.query.auto import auto
from nextlabel.query.batches.top import top
from nextlabel.query.round import Round
from nextlabel.query.shortlist import can_prefilter, prefiltered, scores_of
from nextlabel.query.strategy import AUTO, Strategy

FEWEST_TO_CALIBRATE = 10


class Batch(NamedTuple):
    rows: np.ndarray
    """Positions in the pool, best first."""
    scores: np.ndarray
    """The scores of the first rows. The rest were drawn at random, to explore."""


def choose(strategy: Strategy, round_: Round, k: int) -> Batch:
    """`k` candidates, or all of them if there are fewer."""
    strategy.check_target(round_.context.target)
    k = min(k, len(round_))
    wanted = k - round_.share_of(k, strategy.explore, "explore")
    batch = _by_strategy(strategy, round_, wanted) if wanted else Batch(np.arange(0), np.zeros(0))
    if wanted == k:
        return batch
    if round_.whole:
        round_ = round_.on(np.union1d(round_.candidates, batch.rows))
    chosen = np.searchsorted(round_.candidates, batch.rows)
    picks = _filled(round_, round_.uniform("explore"), k, chosen, keep=True)
    return Batch(round_.candidates[picks], batch.scores)


def _by_strategy(strategy: Strategy, round_: Round, k: int) -> Batch:
    if strategy.outliers:
        round_ = _without_outliers(round_, strategy.outliers, k)
    if strategy.calibrate and round_.has_model:
        round_ = _with_calibration(round_, strategy.calibrate)
    if strategy.score == AUTO:
        picks, scores = auto(round_, k, strategy.density)
    else:
        scorer, rule = strategy.scorer, strategy.rule.run
        if can_prefilter(strategy, round_):
            round_, scores = prefiltered(strategy, round_, k)
        else:
            scores = scores_of(strategy, round_)
        if strategy.density:
            scores = scores * round_.weights(strategy.density)
        if scorer and scorer.greedy and strategy.batch == "top":
            rule = scorer.greedy
        picks = rule(round_, scores, k, strategy)
    picks = _filled(round_, scores, k, picks)
    return Batch(round_.candidates[picks], scores[picks])


def _filled(
    round_: Round, scores: np.ndarray, k: int, picks: np.ndarray, *, keep: bool = False
) -> np.ndarray:
    """Exactly `k` rows: the picks, less copies unless `keep`, and then the best of the rest."""
    distinct = round_.best(scores, k, first=picks)
    found = [*picks, *distinct] if keep else list(distinct)
    if len(distinct) < k:  # nothing but copies is left
        found += list(top(scores, k, round_.tie_keys))
    return np.array(list(dict.fromkeys(found))[:k], np.int64)


def _with_calibration(round_: Round, method: str) -> Round:
    """A round whose probabilities are corrected by how the model does on labels it has not seen."""
    rows, y = round_.labelled("Calibration is fitted on held-out predictions for the labelled rows")
    model, folds = round_.model, stratified_folds(y, round_.generator("folds"))
    as_estimator(model.estimator, to_refit=True)
    if (is_held := folds >= 0).sum() < FEWEST_TO_CALIBRATE:
        note(f"Probabilities are not calibrated yet: that needs {FEWEST_TO_CALIBRATE} labels.")
        return round_

    def refit(kept: np.ndarray, held: np.ndarray, fold: int) -> np.ndarray:
        other = fit_quietly(fresh_copy(model.estimator, fold), take(rows, kept), y[kept])
        return other.proba_of(model.classes, take(rows, held))

    proba = held_out_proba(folds, len(model.classes), refit)[is_held]
    return replace(round_, calibration=CALIBRATIONS[method](proba, model.columns(y[is_held])))


def _without_outliers(round_: Round, share: float, k: int) -> Round:
    """Leave out that share of the candidates, the loneliest, as long as `k` remain."""
    keep = max(len(round_) - round(share * len(round_)), k)
    return round_.narrowed(np.sort(top(round_.density, keep, round_.tie_keys)))
