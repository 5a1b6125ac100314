"""Rows that are asked for ahead of any strategy's picks. Finding them needs only the ledger."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice
from math import inf

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.evaluation.certificate import left_to_people, open_attempt, shown_attempt
from nextlabel.evaluation.reserve import audit_gaps, audits_due, first_asks, next_audits
from nextlabel.project.certificates import Attempt
from nextlabel.project.records import CHANGED, Ask
from nextlabel.project.state import State

FEW_OVERDUE = 20


def overdue_asks(state: State) -> list[Ask]:
    """The audit's gaps, and then the rows that changed after they were labelled."""
    gaps = audit_gaps(state)
    closed = {*state.pending(), *(ask.row for ask in gaps)}
    changed = {row: Ask(row, "recheck", CHANGED) for row in state.changed_rows()}
    changed |= {row: state.requests[row] for row in state.kept_through_a_change()}
    return gaps + [ask for row, ask in changed.items() if row not in closed]


def _paced(state: State, k: int) -> list[Ask]:
    """A few overdue rows come all at once. Of many, every other ask is one, so that work goes on."""
    overdue = overdue_asks(state)
    are_few = sum(map(state.awaits_answer, overdue)) <= FEW_OVERDUE
    return first_asks(state, overdue, k if are_few else (k + state.rounds % 2) // 2)


def waiting_asks(state: State, k: int) -> list[Ask]:
    """Up to `k` of them that nobody holds: overdue rows, requests, and what a certificate needs.

    Requests do not crowd the audit out: it keeps its share among them. So there may be further
    asks, for which `State.awaits_answer` is false, of audit rows answered before their turn.
    """
    overdue = _paced(state, k)
    k -= sum(map(state.awaits_answer, overdue))
    held = {*state.pending(), *(ask.row for ask in overdue)}
    free = (a for row, a in state.requests.items() if row not in held and a.strategy != CHANGED)
    requests = nsmallest(k, free, key=_urgency)
    new = sum(ask.row not in state.paced for ask in requests)
    audits = next_audits(state, audits_due(state, new) if new else 0)
    audits = [ask for ask in audits if ask.row not in held]
    turns = {ask.row for ask in audits}
    asks = [ask for ask in audits if state.awaits_answer(ask)]
    asks += [ask for ask in requests if ask.row not in turns][: k - len(asks)]
    if audits:
        rows = np.array([ask.row for ask in asks])
        asks = [asks[at] for at in uniform_keys(rows, state.settings["seed"], "mix").argsort()]
    held.update(ask.row for ask in asks)
    asks += islice((ask for ask in _certifying(state) if ask.row not in held), k - len(asks))
    return overdue + asks + [ask for ask in audits if not state.awaits_answer(ask)]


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
        if not state.is_heard(row):
            yield Ask(row, "certify", "certify", probability=chance, draw_order=order)


def _certifying(state: State) -> Iterator[Ask]:
    if attempt := open_attempt(state):
        yield from drawn_asks(state, attempt)
    elif (shown := shown_attempt(state)) and shown.above is not None:
        for row in left_to_people(state, shown):
            yield Ask(row, "train", "uncertified")
