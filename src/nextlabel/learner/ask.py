"""Lease the next questions: those that are waiting, and then a batch with the audit mixed in."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from heapq import nsmallest
from itertools import islice
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.evaluation.audit import (
    audit_gaps,
    audits_due,
    closed_rows,
    first_asks,
    next_audits,
    still_open,
)
from nextlabel.evaluation.certificate import left_to_people, open_attempt, shown_attempt
from nextlabel.notes import counted, note
from nextlabel.project import Ask, Attempt, State
from nextlabel.project.records import CHANGED

if TYPE_CHECKING:  # the page's server finds waiting rows, and loads no model
    from nextlabel.query.strategy import Strategy
    from nextlabel.tasks.trainer import Trainer

MOST_PUT_OFF = 2
FEW_OVERDUE = 20


def ask(
    trainer: "Trainer", strategy: "Strategy", k: int, who: str | None, lease: float
) -> list[int]:
    """Lease up to `k` rows. Choosing holds no lock, so nobody waits for it."""
    ledger = trainer.ledger
    trainer.release_if_done()

    def lease_out(choose: Callable[[State], list[Ask]]) -> list[int]:
        with ledger.writing() as state:
            ledger.add_asks(asks := choose(state), who, lease)
            return [entry.row for entry in asks if state.audit.awaits_answer(entry)]

    leased = lease_out(lambda state: waiting_asks(state, k))
    while len(leased) < k and not only_waiting(ledger.state):
        asks, volunteered = propose(trainer, strategy, k - len(leased))
        if not asks:
            break
        with ledger.writing() as state:
            asks = still_open(state, asks)  # another process may have taken some meanwhile
            ledger.add_asks([*asks, *volunteered], who, lease)
        leased += [entry.row for entry in asks]
    if len(leased) < k:
        leased += lease_out(lambda state: first_asks(state, overdue_asks(state), k - len(leased)))
    if len(leased) < k:
        note(_why_short(ledger.state, len(leased)))
    return leased


def _why_short(state: State, found: int) -> str:
    if only_waiting(state):
        return "The other rows are pending, or have certified labels. `certify --drop` frees them."
    start = f"Only {counted(found, 'row')} left" if found else "No row is left"
    pending, skipped = len(state.leases.pending()) - found, len(state.consensus.skipped)
    return f"{start} to ask for: {len(state.labels):,} labelled, {pending:,} pending, {skipped:,} skipped."


def propose(
    trainer: "Trainer", strategy: "Strategy", k: int, *, with_audits: bool = True
) -> tuple[list[Ask], list[Ask]]:
    """Asks for open rows, and for answered reserve rows whose turn has come."""
    identify = partial(trainer.identify, strategy)
    with trainer.ledger.reading() as state:
        closed = closed_rows(state)
        left = trainer.questions.count_open(closed, k)
        audits = next_audits(state, max(audits_due(state, k), k - left) if with_audits else 0)
        answered = {entry.row for entry in audits if not state.audit.awaits_answer(entry)}
        seed, number = state.settings.seed, state.leases.rounds
    if not audits and not left:
        return [], []
    can_wait = left >= k and len(audits) - len(answered) <= MOST_PUT_OFF + 1
    audits, seen = _until_a_copy(audits, answered, identify, can_wait)
    asks = [entry for entry in audits if entry.row not in answered]
    volunteered = [entry for entry in audits if entry.row in answered]
    chosen = trainer.pick(strategy, closed, k - len(asks)) if left else []
    if not asks or not chosen:
        return asks or chosen, volunteered
    if any(repeats := [value in seen for value in identify(chosen)]):
        chosen = trainer.pick(strategy, closed, k)  # enough to do without copies of audit rows
        repeats = [value in seen for value in identify(chosen)]
    asks += [chosen[at] for at in np.argsort(repeats, kind="stable")[: k - len(asks)]]
    order = uniform_keys(np.array([entry.row for entry in asks]), seed, number, "mix").argsort()
    return [asks[at] for at in order], volunteered


def _until_a_copy(
    audits: list[Ask],
    answered: set[int],
    identify: Callable[[list[Ask]], list[Hashable]],
    can_wait: bool,
) -> tuple[list[Ask], set[Hashable]]:
    """The audit may not pass over a copy, but a small batch can leave it for the next."""
    seen: set[Hashable] = set()
    for at, value in enumerate(identify(audits) if audits else ()):
        if audits[at].row not in answered:
            if value in seen and can_wait:
                return audits[:at], seen
            seen.add(value)
    return audits, seen


def overdue_asks(state: State) -> list[Ask]:
    """The audit's gaps, and then the rows that changed after they were labelled."""
    gaps = audit_gaps(state)
    closed = {*state.leases.pending(), *(ask.row for ask in gaps)}
    changed = {row: Ask(row, "recheck", CHANGED) for row in state.consensus.changed_rows()}
    changed |= {row: state.leases.requests[row] for row in state.leases.kept_through_a_change()}
    return gaps + [ask for row, ask in changed.items() if row not in closed]


def _paced(state: State, k: int) -> list[Ask]:
    """A few overdue rows come all at once. Of many, every other ask is one, so that work goes on."""
    overdue = overdue_asks(state)
    are_few = sum(map(state.audit.awaits_answer, overdue)) <= FEW_OVERDUE
    return first_asks(state, overdue, k if are_few else (k + state.leases.rounds % 2) // 2)


def waiting_asks(state: State, k: int) -> list[Ask]:
    """Up to `k` of them that nobody holds: overdue rows, requests, and what a certificate needs.

    Requests do not crowd the audit out: it keeps its share among them. So there may be further
    asks, for which `awaits_answer` is false, of audit rows answered before their turn.
    """
    overdue = _paced(state, k)
    k -= sum(map(state.audit.awaits_answer, overdue))
    held = {*state.leases.pending(), *(ask.row for ask in overdue)}
    free = (
        a for row, a in state.leases.requests.items() if row not in held and a.strategy != CHANGED
    )
    requests = nsmallest(k, free, key=_urgency)
    new = sum(ask.row not in state.audit.paced for ask in requests)
    audits = next_audits(state, audits_due(state, new) if new else 0)
    audits = [ask for ask in audits if ask.row not in held]
    turns = {ask.row for ask in audits}
    asks = [ask for ask in audits if state.audit.awaits_answer(ask)]
    asks += [ask for ask in requests if ask.row not in turns][: k - len(asks)]
    if audits:
        rows = np.array([ask.row for ask in asks])
        asks = [asks[at] for at in uniform_keys(rows, state.settings.seed, "mix").argsort()]
    held.update(ask.row for ask in asks)
    asks += islice((ask for ask in _certifying(state) if ask.row not in held), k - len(asks))
    return overdue + asks + [ask for ask in audits if not state.audit.awaits_answer(ask)]


def _urgency(ask: Ask) -> float:
    """By score. Rows drawn at random keep their order: a stream's figures rest on it."""
    return -inf if ask.score is None or ask.draw_order is not None else -ask.score


def only_waiting(state: State) -> bool:
    """Whether confident rows are certified, so that people need label only the waiting ones."""
    shown = shown_attempt(state)
    return shown is not None and shown.above is not None


def drawn_asks(state: State, attempt: Attempt) -> Iterator[Ask]:
    """An attempt's rows that no person has answered, in the order drawn."""
    chance = 1 / len(attempt.covered)
    for order, row in enumerate(attempt.draw):
        if not state.audit.is_answered(row):
            yield Ask(row, "certify", "certify", probability=chance, draw_order=order)


def _certifying(state: State) -> Iterator[Ask]:
    if attempt := open_attempt(state):
        yield from () if state.settings.roles.shows_a_guess else drawn_asks(state, attempt)
    elif (shown := shown_attempt(state)) and shown.above is not None:
        for row in left_to_people(state, shown):
            yield Ask(row, "train", "uncertified")
