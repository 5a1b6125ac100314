"""Cut a pool that is too large for one array of scores down to a shortlist, in one pass.

Each span of rows is scored where it lies, and gives back only those that beat the shortlist's last
row so far. The spans are fixed, so the shortlist does not depend on partitions or workers.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nextlabel.data.containers import Rows, concatenate, take
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.labels import objects
from nextlabel.data.lazy import LazyRows
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.notes import progress
from nextlabel.query.batches.top import sampling_order, top, top_distinct
from nextlabel.query.registry import FEATURES, Prefilter
from nextlabel.query.round import Context, Round, Target
from nextlabel.query.scores.uncertainty import margin
from nextlabel.query.strategy import AUTO, Strategy

FIRST_WAVE, MOST_WAVE_CELLS, MOST_WAVE = 2, 2**26, 512
SHOWN_FROM_ROWS = 10**7


class Shortlist(NamedTuple):
    """Best first."""

    positions: np.ndarray
    keys: np.ndarray
    ties: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    identities: Any
    """None unless copies count once."""
    rows: Rows


def can_prefilter(strategy: Strategy, round_: Round) -> bool:
    """Whether a row's score needs no other row. Other strategies choose from the round's sample."""
    if round_.whole is None or strategy.score == AUTO or strategy.density or strategy.outliers:
        return False
    return strategy.scorer is None or (strategy.scorer.by_row and round_.has_model)


def scores_of(strategy: Strategy, round_: Round) -> np.ndarray:
    scorer = strategy.scorer
    scores = scorer.run(round_, strategy) if scorer else np.ones(len(round_), np.float32)
    if not np.isfinite(scores.sum()):
        outputs = round_.context.target.outputs
        raise NextlabelError(f"The model's {outputs} are not all finite numbers.")
    return scores


def prefiltered(strategy: Strategy, round_: Round, k: int) -> tuple[Round, np.ndarray]:
    """A round on the shortlist, and its scores."""
    assert round_.whole is not None
    (total, closed), prefilter = round_.whole, strategy.rule.prefilter
    source = Pool((round_.context.inputs or round_.context.identity).data)
    portable = round_.on(np.arange(1), _detached(round_.context, strategy))
    scores_of(strategy, portable)  # what a round keeps is worked out here, not by each worker
    spans, size = source.spans(), prefilter.size(k)
    threaded = round_.context.model is None or round_.context.model.threaded
    threaded &= not callable(strategy.score)
    most = int(np.clip(MOST_WAVE_CELLS // (size * source.cells), 16, MOST_WAVE))
    best, wave = None, FIRST_WAVE
    with progress("Scoring the pool", total, shown=total > SHOWN_FROM_ROWS) as advance:
        while spans:
            some, spans, wave = spans[:wave], spans[wave:], min(4 * wave, most)
            closed_here = closed[slice(*closed.searchsorted([some[0].start, some[-1].stop]))]
            cutoff = (best.keys[-1], best.ties[-1]) if best and len(best.keys) == size else None
            work = partial(_filter_span, strategy, portable, source.data, size, cutoff, closed_here)
            found = replace(source, threaded=threaded).visit(some, work)
            best = _merged([one for one in (best, *found) if one], size)
            advance(some[-1].stop - some[0].start)
    assert best is not None
    return _round_on(best, round_, source.data, prefilter, k, is_full=len(best.keys) == size)


def _detached(context: Context, strategy: Strategy) -> Context:
    """With no tie to a ledger, so that it can be sent to a worker."""
    space: Any = context.geometry() if FEATURES in strategy.needs else None
    labelled: Any = context.labelled and context.labelled()
    return replace(
        context, geometry=lambda: space, labelled=labelled and (lambda: labelled), surrogate=None
    )


def _filter_span(
    strategy: Strategy,
    round_: Round,
    data: Rows,
    size: int,
    cutoff: tuple[float, float] | None,
    closed: np.ndarray,
    span: slice,
) -> Shortlist | None:
    here, prefilter = round_.on(np.arange(span.start, span.stop)), strategy.rule.prefilter
    if cutoff is not None and (near := _near_ties(strategy, here, 1 - float(cutoff[0]))):
        here, scores = here.narrowed(near[0]), near[1]
    else:
        scores = scores_of(strategy, here)
    keys = weights = prefilter.weights(here, scores, strategy) if prefilter.weights else scores
    if prefilter.weights:
        keys = sampling_order(weights, here.uniform(strategy.rule.name))
    passes = np.ones(len(keys), bool) if cutoff is None else keys >= cutoff[0]
    rows = np.flatnonzero(passes)
    closed = closed[slice(*closed.searchsorted([span.start, span.stop]))]
    rows = rows[~np.isin(here.candidates[rows], closed)]
    if cutoff is not None:
        rows = rows[(keys[rows] > cutoff[0]) | (here.tie_keys(rows) < cutoff[1])]
    if not len(rows):
        return None
    here = here.narrowed(rows)
    may_crowd = prefilter.is_distinct and len(rows) > size  # else the merge drops the copies
    kept = here.best(keys[rows], size) if may_crowd else top(keys[rows], size, here.tie_keys)
    positions, rows = here.candidates[kept], rows[kept]
    identities = None
    if prefilter.is_distinct:
        identities = objects(fingerprints(here.context.identity.take(positions)))
    carried = data[positions] if isinstance(data, LazyRows) else None
    return Shortlist(
        positions, keys[rows], here.tie_keys(kept), scores[rows], weights[rows], identities, carried
    )


def _near_ties(
    strategy: Strategy, here: Round, lead: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """For the margins of a logistic model: the only rows that can beat a `lead`, and their scores."""
    context, model = here.context, here.context.model
    if strategy.score != "margin" or strategy.rule.prefilter.weights or strategy.calibrate:
        return None
    if not (model and (head := model.head) and type(context.target) is Target):
        return None
    if context.hinted is not None:
        return None

    def of(rows: Rows, where: slice) -> tuple[np.ndarray, np.ndarray] | None:
        found = head.near_ties(rows, lead) if model.fits_head(rows) else None
        return found and (where.start + found[0], margin(found[1]))

    assert context.inputs is not None
    span = slice(here.candidates[0], here.candidates[-1] + 1)
    inputs = here.inputs if context.inputs.steps else Pool(context.inputs.take(span))
    parts = inputs.each_block(of, len(model.classes))
    if None in parts:
        return None
    places, scores = map(np.concatenate, zip(*parts, strict=True))
    return places, scores


def _merged(lists: list[Shortlist], size: int) -> Shortlist | None:
    if not lists:
        return None
    columns = zip(*lists, strict=True)
    both = Shortlist(*(None if column[0] is None else concatenate(column) for column in columns))  # type: ignore[arg-type]
    ties = both.ties.__getitem__
    if both.identities is not None:
        kept = top_distinct(both.keys, size, ties, lambda rows: both.identities[rows].tolist())
    else:
        kept = top(both.keys, size, ties)
    return Shortlist(*(None if part is None else take(part, kept) for part in both))  # type: ignore[arg-type]


def _round_on(
    best: Shortlist, round_: Round, data: Rows, prefilter: Prefilter, k: int, *, is_full: bool
) -> tuple[Round, np.ndarray]:
    scores, order = best.scores, best.positions.argsort()
    if prefilter.stands_for_the_pool and is_full and best.keys[-1] > 0:
        # A row stands for those like it that were not drawn: divide by its chance of being drawn.
        scores = scores / -np.expm1(-best.weights / best.keys[-1])
    if best.rows is not None:
        data.remember(best.positions[order], take(best.rows, order))
    # If the pool is little but copies, some have to fill the batch.
    copies = np.setdiff1d(round_.candidates[:k], best.positions)[: max(k - len(order), 0)]
    positions = np.concatenate([best.positions, copies])
    order = positions.argsort()
    return round_.on(positions[order]), np.pad(scores, (0, len(copies)))[order]
