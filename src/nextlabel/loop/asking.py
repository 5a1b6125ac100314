"""Choose a batch, mix the audit into it, and lease it."""

from collections.abc import Hashable
from itertools import zip_longest

import numpy as np

from nextlabel.audit.reserve import audits_due, closed_rows, next_audits, reserve, still_open
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.loop.fitting import Fitter
from nextlabel.loop.knowledge import identity_of, knowledge_of, workable
from nextlabel.loop.release import release_if_done
from nextlabel.loop.waiting import only_waiting, waiting_asks
from nextlabel.notes import counted, note
from nextlabel.pools.fingerprints import fingerprints
from nextlabel.pools.pool import Pool
from nextlabel.statistics.keys import uniform_keys
from nextlabel.strategies.choose import choose
from nextlabel.strategies.round import Round
from nextlabel.strategies.strategy import Strategy


def ask(fitter: Fitter, strategy: Strategy, k: int, who: str | None, lease: float) -> list[int]:
    """Lease up to `k` rows. Choosing holds no lock, so nobody waits for it."""
    ledger = fitter.store.ledger
    release_if_done(fitter)
    with ledger.writing() as state:
        ledger.add_asks(waiting := waiting_asks(state, k), who, lease)
        leased = [entry.row for entry in waiting if state.awaits_answer(entry)]
    if len(leased) < k and only_waiting(ledger.state):
        note("The other rows are pending, or have certified labels. `certify --drop` frees them.")
        return leased
    while len(leased) < k:
        asks, volunteered = propose(fitter, strategy, k - len(leased))
        if not asks:
            note(_why_short(ledger.state, len(leased)))
            break
        with ledger.writing() as state:
            asks = still_open(state, asks)  # another process may have taken some meanwhile
            ledger.add_asks([*asks, *volunteered], who, lease)
        leased += [entry.row for entry in asks]
    return leased


def _why_short(state: State, found: int) -> str:
    start = (
        f"Only {counted(found, 'row')} left to ask for" if found else "No row is left to ask for"
    )
    pending = len(state.pending()) - found
    return f"{start}: {len(state.labels):,} labelled, {pending:,} pending, {len(state.skipped):,} skipped."


def propose(
    fitter: Fitter, strategy: Strategy, k: int, *, with_audits: bool = True
) -> tuple[list[Ask], list[Ask]]:
    """Asks for open rows, and for answered reserve rows whose turn has come."""
    with fitter.store.ledger.reading() as state:
        corpus, held_out, closed = fitter.store.corpus, reserve(state), closed_rows(state)
        left = state.rows - len(closed)
        audits = next_audits(state, with_audits * max(audits_due(state, k), k - left))
        answered = {entry.row for entry in audits if not state.awaits_answer(entry)}
        pending = np.setdiff1d(np.array(state.pending(), np.int64), held_out)
        seed, number = state.settings["seed"], state.rounds
    if not audits and not left:
        return [], []
    identity = identity_of(corpus, strategy, fitter)
    audits, seen = _until_a_copy(audits, answered, identity, left >= k)
    asks = [entry for entry in audits if entry.row not in answered]
    volunteered = [entry for entry in audits if entry.row in answered]
    if len(asks) == k or not left:
        return asks, volunteered
    snapshot = fitter.current(fit=strategy.needs_model)
    strategy = workable(strategy, snapshot)
    known = knowledge_of(snapshot, identity, pending, fitter.estimator is None)
    round_ = Round.over(known, closed, k, seed, number)
    fit = snapshot.record.id if snapshot.record and strategy.needs_model else None

    def pick(size: int) -> list[Ask]:
        rows, scores = choose(strategy, round_, size)
        return [
            Ask(row, "train", "explore")
            if score is None
            else Ask(row, "train", strategy.name, fit, score)
            for row, score in zip_longest(rows.tolist(), scores.tolist())
        ]

    def copies(picks: list[Ask]) -> list[bool]:
        rows = np.array([entry.row for entry in picks], np.int64)
        return [value in seen for value in fingerprints(identity.take(rows))]

    picks = pick(k - len(asks))
    if not asks:
        return picks, volunteered
    if any(repeats := copies(picks)):  # of audit rows: choose enough to do without them
        picks = pick(k)
        repeats = copies(picks)
    asks += [picks[at] for at in np.argsort(repeats, kind="stable")[: k - len(asks)]]
    order = uniform_keys(np.array([entry.row for entry in asks]), seed, number, "mix").argsort()
    return [asks[at] for at in order], volunteered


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
