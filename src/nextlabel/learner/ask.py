"""Choose a batch, mix the audit into it, and lease it."""

from collections.abc import Callable, Hashable

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.evaluation.reserve import (
    audits_due,
    closed_rows,
    first_asks,
    next_audits,
    still_open,
)
from nextlabel.learner.priority import only_waiting, overdue_asks, waiting_asks
from nextlabel.learner.release import release_if_done
from nextlabel.notes import counted, note
from nextlabel.project.records import Ask
from nextlabel.project.state import State
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.picking import Picker
from nextlabel.tasks.trainers import picker_for

MOST_PUT_OFF = 2


def ask(trainer: Trainer, strategy: Strategy, k: int, who: str | None, lease: float) -> list[int]:
    """Lease up to `k` rows. Choosing holds no lock, so nobody waits for it."""
    ledger = trainer.store.ledger
    release_if_done(trainer)

    def lease_out(choose: Callable[[State], list[Ask]]) -> list[int]:
        with ledger.writing() as state:
            ledger.add_asks(asks := choose(state), who, lease)
            return [entry.row for entry in asks if state.awaits_answer(entry)]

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
    start = (
        f"Only {counted(found, 'row')} left to ask for" if found else "No row is left to ask for"
    )
    pending = len(state.pending()) - found
    return f"{start}: {len(state.labels):,} labelled, {pending:,} pending, {len(state.skipped):,} skipped."


def propose(
    trainer: Trainer, strategy: Strategy, k: int, *, with_audits: bool = True
) -> tuple[list[Ask], list[Ask]]:
    """Asks for open rows, and for answered reserve rows whose turn has come."""
    picker = picker_for(trainer, strategy)
    with trainer.store.ledger.reading() as state:
        closed = closed_rows(state)
        left = picker.left(closed, k)
        audits = next_audits(state, max(audits_due(state, k), k - left) if with_audits else 0)
        answered = {entry.row for entry in audits if not state.awaits_answer(entry)}
        seed, number = state.settings["seed"], state.rounds
    if not audits and not left:
        return [], []
    can_wait = left >= k and len(audits) - len(answered) <= MOST_PUT_OFF + 1
    audits, seen = _until_a_copy(audits, answered, picker, can_wait)
    asks = [entry for entry in audits if entry.row not in answered]
    volunteered = [entry for entry in audits if entry.row in answered]
    chosen = picker.picks(closed, k - len(asks)) if left else []
    if not asks or not chosen:
        return asks or chosen, volunteered
    if any(repeats := [value in seen for value in picker.identify(chosen)]):
        chosen = picker.picks(closed, k)  # enough to do without copies of audit rows
        repeats = [value in seen for value in picker.identify(chosen)]
    asks += [chosen[at] for at in np.argsort(repeats, kind="stable")[: k - len(asks)]]
    order = uniform_keys(np.array([entry.row for entry in asks]), seed, number, "mix").argsort()
    return [asks[at] for at in order], volunteered


def _until_a_copy(
    audits: list[Ask], answered: set[int], picker: Picker, can_wait: bool
) -> tuple[list[Ask], set[Hashable]]:
    """The audit may not pass over a copy, but a small batch can leave it for the next."""
    seen: set[Hashable] = set()
    for at, value in enumerate(picker.identify(audits) if audits else ()):
        if audits[at].row not in answered:
            if value in seen and can_wait:
                return audits[:at], seen
            seen.add(value)
    return audits, seen
