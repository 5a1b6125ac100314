"""Cut a pool that is too large for one array of scores down to a shortlist, in one pass.

Each span of rows is scored where it lies, and gives back only those that beat the shortlist's last
row so far. The spans are fixed, so the shortlist does not depend on partitions or workers.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, concatenate, take
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.lazy import LazyRows
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.notes import progress
from nextlabel.query.batches.top import sampling_order, top, top_distinct
from nextlabel.query.registry import FEATURES, Prefilter
from nextlabel.query.round import Context, Round
from nextlabel.query.strategy import AUTO, Strategy

FIRST_WAVE, MOST_WAVE_CELLS, MOST_WAVE = 2, 2**26, 512
SHOWN_FROM_ROWS = 10**7


@dataclass(frozen=True)
class Shortlist:
    """Best first."""

    positions: np.ndarray
    keys: np.ndarray
    ties: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    identities: np.ndarray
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
    travelling = round_.on(np.arange(1), _standing_alone(round_.context, strategy))
    scores_of(strategy, travelling)  # what a round keeps is worked out here, not by each worker
    spans, size = source.spans(), prefilter.size(k)
    threaded = round_.context.model is None or round_.context.model.threaded
    threaded &= not callable(strategy.score)
    most = int(np.clip(MOST_WAVE_CELLS // (size * source.cells), 16, MOST_WAVE))
    best, wave = None, FIRST_WAVE
    with progress("Scoring the pool", total, shown=total > SHOWN_FROM_ROWS) as advance:
        while spans:
            some, spans, wave = spans[:wave], spans[wave:], min(4 * wave, most)
            shut = closed[slice(*closed.searchsorted([some[0].start, some[-1].stop]))]
            bar = (best.keys[-1], best.ties[-1]) if best and len(best.keys) == size else None
            work = partial(_filter_span, strategy, travelling, source.data, size, bar, shut)
            found = replace(source, threaded=threaded).visit(some, work)
            best = _merged([one for one in (best, *found) if one], size, prefilter)
            advance(some[-1].stop - some[0].start)
    assert best is not None
    return _round_on(best, round_, source.data, prefilter, k, is_full=len(best.keys) == size)


def _standing_alone(context: Context, strategy: Strategy) -> Context:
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
    bar: tuple[float, float] | None,
    closed: np.ndarray,
    span: slice,
) -> Shortlist | None:
    here, prefilter = round_.on(np.arange(span.start, span.stop)), strategy.rule.prefilter
    scores = scores_of(strategy, here)
    keys = weights = prefilter.weights(here, scores, strategy) if prefilter.weights else scores
    if prefilter.weights:
        keys = sampling_order(weights, here.uniform(strategy.rule.name))
    passes = np.ones(len(keys), bool) if bar is None else keys >= bar[0]
    passes[closed[slice(*closed.searchsorted([span.start, span.stop]))] - span.start] = False
    rows = np.flatnonzero(passes)
    if bar is not None:
        rows = rows[(keys[rows] > bar[0]) | (here.tie_keys(rows) < bar[1])]
    if not len(rows):
        return None
    here = here.narrowed(rows)
    may_crowd = prefilter.is_distinct and len(rows) > size  # else the merge drops the copies
    kept = here.best(keys[rows], size) if may_crowd else top(keys[rows], size, here.tie_keys)
    positions, rows = here.candidates[kept], rows[kept]
    identities = np.empty(len(rows), object)
    if prefilter.is_distinct:
        identities[:] = _boxed(fingerprints(here.context.identity.take(positions)))
    carried = data[positions] if isinstance(data, LazyRows) else None
    return Shortlist(
        positions, keys[rows], here.tie_keys(kept), scores[rows], weights[rows], identities, carried
    )


def _boxed(values: list[Hashable]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _merged(lists: list[Shortlist], size: int, prefilter: Prefilter) -> Shortlist | None:
    if not lists:
        return None
    columns = zip(*(vars(one).values() for one in lists), strict=True)
    both = Shortlist(*(None if column[0] is None else concatenate(column) for column in columns))  # type: ignore[arg-type]
    ties = both.ties.__getitem__
    if prefilter.is_distinct:
        kept = top_distinct(both.keys, size, ties, lambda rows: both.identities[rows].tolist())
    else:
        kept = top(both.keys, size, ties)
    return Shortlist(*(None if part is None else take(part, kept) for part in vars(both).values()))  # type: ignore[arg-type]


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
