"""Choose a batch, mix the audit into it, and lease it."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from nextlabel.audit.estimate import NoEstimate, estimate_from_audit
from nextlabel.audit.reserve import audits_due, next_audits, reserve
from nextlabel.features.corpus import Corpus
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.loop.fitting import Fitter, Snapshot
from nextlabel.models.default.setup import default_model
from nextlabel.models.training import View
from nextlabel.notes import counted, note
from nextlabel.pools.fingerprints import fingerprints
from nextlabel.pools.pool import Pool
from nextlabel.statistics.keys import uniform_keys
from nextlabel.strategies.choose import choose
from nextlabel.strategies.registry import FEATURES
from nextlabel.strategies.round import Guide, Knowledge, Round
from nextlabel.strategies.select import NO_MODEL_YET
from nextlabel.strategies.strategy import Strategy
from nextlabel.tasks.classes import loose


def ask(fitter: Fitter, strategy: Strategy, k: int, who: str | None, lease: float) -> list[int]:
    """Lease up to `k` rows. Choosing holds no lock, so nobody waits for it."""
    ledger, leased = fitter.store.ledger, list[int]()
    release_if_done(fitter)
    while len(leased) < k:
        asks, volunteered = _propose(fitter, strategy, k - len(leased))
        if not asks:
            note(_why_short(ledger.state, len(leased)))
            break
        with ledger.writing() as state:
            taken = state.taken()  # another process may have taken some meanwhile
            asks = [entry for entry in asks if entry.row not in taken]
            ledger.add_asks([*asks, *volunteered], who, lease)
        leased += [entry.row for entry in asks]
    return leased


def _why_short(state: State, found: int) -> str:
    start = (
        f"Only {counted(found, 'row')} left to ask for" if found else "No row is left to ask for"
    )
    pending = len(state.pending()) - found
    return f"{start}: {len(state.labels):,} labelled, {pending:,} pending, {len(state.skipped):,} skipped."


def _propose(fitter: Fitter, strategy: Strategy, k: int) -> tuple[list[Ask], list[Ask]]:
    """Asks for open rows, and for answered reserve rows whose turn has come."""
    with fitter.store.ledger.reading() as state:
        corpus, held_out, taken = fitter.store.corpus, reserve(state), list(state.taken())
        is_open = np.ones(state.rows, bool)
        is_open[taken] = is_open[held_out] = False
        candidates = np.flatnonzero(is_open)
        audits = next_audits(state, max(audits_due(state, k), k - len(candidates)))
        answered = {entry.row for entry in audits if entry.row in state.standing}
        pending = np.setdiff1d(np.array(state.pending(), np.int64), held_out)
        seed, number = state.settings["seed"], state.rounds
    if not audits and not len(candidates):
        return [], []
    identity = _identity(corpus, strategy, fitter)
    audits, seen = _until_a_copy(audits, answered, identity, len(candidates) >= k)
    asks = [entry for entry in audits if entry.row not in answered]
    volunteered = [entry for entry in audits if entry.row in answered]
    if len(asks) == k or not len(candidates):
        return asks, volunteered
    snapshot = fitter.current(fit=strategy.needs_model)
    seen_classes = {loose(snapshot.names[at]) for at in np.unique(snapshot.y)}
    has_examples = (
        strategy.score == "relevance"
        and strategy.batch == "top"
        and seen_classes == {loose(strategy.find)}
    )
    if strategy.needs_model and snapshot.trained is None and not has_examples:
        note(
            NO_MODEL_YET
            if snapshot.failure is None
            else f"No model is in use yet. {snapshot.failure}"
        )
        strategy = strategy.before_any_model()
    round_ = Round(
        _knowledge(snapshot, identity, pending, fitter.estimator is None), candidates, seed, number
    )
    fit = snapshot.record.id if snapshot.record and strategy.needs_model else None

    def pick(size: int) -> tuple[list[Ask], list[bool]]:
        rows, scores = choose(strategy, round_, size)
        picks = [
            Ask(row, "train", "explore")
            if score is None
            else Ask(row, "train", strategy.name, fit, score)
            for row, score in zip_longest(rows.tolist(), scores.tolist())
        ]
        return picks, [value in seen for value in fingerprints(identity.take(rows))]

    picks, repeats = pick(k - len(asks))
    if not asks:
        return picks, volunteered
    if any(repeats):  # some are copies of audit rows: choose enough to do without them
        picks, repeats = pick(k)
    asks += [picks[at] for at in np.argsort(repeats, kind="stable")[: k - len(asks)]]
    order = uniform_keys(np.array([entry.row for entry in asks]), seed, number, "mix").argsort()
    return [asks[at] for at in order], volunteered


def _identity(corpus: Corpus, strategy: Strategy, fitter: Fitter) -> Pool:
    """Features where they are in use anyway, as they leave out the id that tells copies apart."""
    if corpus.given is not None:
        return Pool(corpus.given)
    in_use = FEATURES in strategy.needs or (strategy.needs_model and fitter.estimator is None)
    return corpus.identity if in_use or corpus.from_file else Pool(corpus.rows)


def _until_a_copy(
    audits: list[Ask], answered: set[int], identity: Pool, can_wait: bool
) -> tuple[list[Ask], set[Hashable]]:
    """The audit may not pass over a copy, but it can leave it for the next batch."""
    seen: set[Hashable] = set()
    rows = np.array([entry.row for entry in audits], np.int64)
    for at, value in enumerate(fingerprints(identity.take(rows)) if audits else ()):
        if audits[at].row not in answered:
            if value in seen and can_wait:
                return audits[:at], seen
            seen.add(value)
    return audits, seen


def _knowledge(
    snapshot: Snapshot, identity: Pool, pending: np.ndarray, is_default: bool
) -> Knowledge:
    corpus, trained = snapshot.corpus, snapshot.trained
    covered = np.concatenate([snapshot.rows, pending])

    def guide() -> Guide:
        model = (
            trained.model.estimator
            if trained
            else default_model(corpus, snapshot.names, snapshot.descriptions)
        )
        rows = View(True, model.lens).of(corpus)
        return Guide(rows, rows.subset(covered), *model.guide())

    known = Knowledge(
        identity,
        lambda: (corpus.space, corpus.space.take(covered)),
        labels=len(snapshot.rows),
        classes=len(snapshot.names),
        unseen=tuple(np.setdiff1d(np.arange(len(snapshot.names)), snapshot.y).tolist()),
        guide=guide if is_default else None,
    )
    if trained is None:
        return known
    inputs = trained.view.of(corpus)

    def labelled() -> tuple[Any, np.ndarray]:
        return inputs.take(snapshot.rows), trained.names[snapshot.y]

    return replace(known, model=trained.model, inputs=inputs, labelled=labelled)


def release_if_done(fitter: Fitter) -> None:
    """Once only reserved rows are left, freeze the estimate and let the model have them."""
    ledger = fitter.store.ledger

    def is_done(state: State) -> bool:
        held_out = reserve(state)
        if not len(held_out) or len(state.standing) + len(held_out) < state.rows:
            return False
        outside = len(state.standing) - int(np.isin(held_out, list(state.standing)).sum())
        return outside + len(held_out) == state.rows and not state.pending()

    with ledger.reading() as state:
        if not is_done(state):
            return
    record = fitter.current().record
    with ledger.writing() as state:
        if is_done(state):
            frozen = None
            with suppress(NoEstimate):
                frozen = estimate_from_audit(state, record).to_json()
            ledger.add_release(record and record.id, frozen)
