"""Which rows of the reserve the audit asks for next, so that it keeps its share and stays fair."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from nextlabel.project.records import LATE_AUDIT, Ask
from nextlabel.project.state import State

MOST_FOR_A_JUDGE = 100
"""A judge's labels are owed their share of audit rows too, up to this many."""


def closed_rows(state: State) -> np.ndarray:
    """The questions that no strategy may pick, in order."""
    closed = np.append(np.fromiter(state.taken(), np.int64), state.reserve)
    if closed.max(initial=0) >= state.rows:
        return np.unique(closed)
    is_closed = np.zeros(state.rows, bool)  # quicker than sorting, where the numbers are small
    is_closed[closed] = True
    return np.flatnonzero(is_closed)


def audits_due(state: State, k: int) -> int:
    """How many of the next `k` asks keep the audit at its share of what people are asked."""
    share = state.settings.audit
    owed = share * (len(state.audit.paced) + k) + min(
        share * len(state.consensus.judged), MOST_FOR_A_JUDGE
    )
    return min(max(round(owed) - len(state.audit.turns), 0), k)


def _openness(state: State) -> Callable[[int], bool]:
    """Whether the audit may ask for a row. It is open until a person answers it."""
    held = set(state.leases.pending())
    return lambda row: row not in held and not state.audit.is_answered(row)


def _turns_taken(state: State) -> int:
    """How far down the reserve's order the audit should be answered by now."""
    if not state.releases:
        return len(state.audit.turns)
    return sum(row >= state.released_rows for row in state.audit.turns)


def _audit_asks(state: State, rows: np.ndarray, start: int, strategy: str) -> Iterator[Ask]:
    """For open rows, and for those that a person answered before their turn."""
    is_open, share = _openness(state), state.settings.audit
    for order, row in enumerate(map(int, rows), start):
        if is_open(row) or (row not in state.audit.rows and state.audit.is_answered(row)):
            yield Ask(row, "audit", strategy, probability=share, draw_order=order)


def first_asks(state: State, asks: Iterable[Ask], wanted: int) -> list[Ask]:
    """The first `wanted` that need an answer, with any on the way that have one."""
    found = []
    for ask in asks if wanted else ():
        if state.audit.awaits_answer(ask) and (wanted := wanted - 1) < 0:
            break
        found.append(ask)
    return found


def next_audits(state: State, wanted: int) -> list[Ask]:
    """The audit's next turns."""
    start = _turns_taken(state)
    return first_asks(state, _audit_asks(state, state.reserve[start:], start, "audit"), wanted)


def audit_gaps(state: State) -> list[Ask]:
    """Rows whose turn has passed and that lack an answer, in order. Each holds up all behind it.

    They were left blank, or added later, or have changed, or were answered before a class existed.
    """
    gaps = list(_audit_asks(state, state.reserve[: _turns_taken(state)], 0, LATE_AUDIT))
    if state.releases:  # its figures are still on show
        ended = state.before_release().reserve[: len(state.audit.rows)]
        gaps += (
            ask
            for ask in _audit_asks(state, ended, 0, LATE_AUDIT)
            if ask.row in state.audit.rows and state.consensus.has_a_person(ask.row)
        )
    return gaps


def still_open(state: State, asks: list[Ask]) -> list[Ask]:
    """Those of some asks whose rows can still be handed out."""
    is_open = _openness(state)
    return [
        ask
        for ask in asks
        if is_open(ask.row) and (ask.purpose == "audit" or ask.row not in state.consensus.votes)
    ]
