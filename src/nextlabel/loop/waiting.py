"""Rows that are asked for ahead of any strategy's picks. Finding them needs only the ledger."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice
from math import inf

import numpy as np

from nextlabel.audit.certificate import left_to_people, open_attempt, shown_attempt
from nextlabel.audit.reserve import audits_due, next_audits
from nextlabel.ledger.attempts import Attempt
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.statistics.keys import uniform_keys


def waiting_asks(state: State, k: int) -> list[Ask]:
    """Up to `k` of them that nobody holds: requests, and then what a certificate needs.

    Requests do not crowd the audit out: it keeps its share among them. So there may be further
    asks, for which `State.awaits_answer` is false, of audit rows answered before their turn.
    """
    held = set(state.pending())
    free = (ask for row, ask in state.requests.items() if row not in held)
    requests = nsmallest(k, free, key=_urgency)
    new = sum(ask.row not in state.paced for ask in requests)
    audits = next_audits(state, audits_due(state, new) if new else 0)
    turns = {ask.row for ask in audits}
    asks = [ask for ask in audits if state.awaits_answer(ask)]
    asks += [ask for ask in requests if ask.row not in turns][: k - len(asks)]
    if audits:
        rows = np.array([ask.row for ask in asks])
        asks = [asks[at] for at in uniform_keys(rows, state.settings["seed"], "mix").argsort()]
    held.update(ask.row for ask in asks)
    asks += islice((ask for ask in _certifying(state) if ask.row not in held), k - len(asks))
    return asks + [ask for ask in audits if not state.awaits_answer(ask)]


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
