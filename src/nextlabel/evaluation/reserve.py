"""The reserve: rows set aside at random, which no strategy picks and no scored model trains on."""

from collections.abc import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from nextlabel.data.sampling import shuffled, uniform_keys
from nextlabel.project.records import LATE_AUDIT, Ask
from nextlabel.project.state import State
from nextlabel.tasks.kinds import PREFERENCE

AUDIT_PAIRS = "audit_pairs"
"""The setting that holds random pairs of reserved items, where questions are pairs."""

AUDIT_ORDER = "audit_order"
"""The setting that holds the arrival at which the reserve was last put in a new order."""
MOST_FOR_A_JUDGE = 100
"""A judge's labels are owed their share of audit rows too, up to this many."""
_known: WeakKeyDictionary[State, tuple[object, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


def _in_key_order(start: int, stop: int, seed: int, share: float) -> np.ndarray:
    rows = np.arange(start, stop if share else start)
    keys = uniform_keys(rows, seed, "audit")
    under = keys < share
    return rows[under][np.argsort(keys[under])]


def _by_group(firsts: np.ndarray, start: int, seed: int, share: float) -> np.ndarray:
    """Whole groups are reserved, and their rows are mixed so that the audit meets many groups."""
    rows = np.flatnonzero((uniform_keys(firsts, seed, "audit") < share) & (firsts >= start))
    return shuffled(rows, seed, "audit order")


def _set_aside(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The reserve, and the rows withheld from training."""
    start, seed, share = state.released_rows, state.settings["seed"], state.settings["audit"]
    sizes = state.rows, len(state.groups), len(state.imported)
    basis = (
        start,
        seed,
        share,
        sizes,
        AUDIT_PAIRS in state.settings,
        state.settings.get(AUDIT_ORDER),
    )
    if state not in _known or _known[state][0] != basis:
        if state.kind == PREFERENCE:
            rows = np.array([] if start else state.settings.get(AUDIT_PAIRS, []), np.int64)
        elif len(state.groups):
            rows = _by_group(state.groups, start, seed, share)
        else:
            rows = _in_key_order(start, state.rows, seed, share)
        if (order := state.settings.get(AUDIT_ORDER, 0)) and order <= len(state.arrivals):
            rows = shuffled(rows, seed, "audit", order)
        reserved = rows[~np.isin(rows, list(state.imported))] if state.imported else rows
        _known[state] = basis, (reserved, rows if len(state.groups) else reserved)
    return _known[state][1]


def reserve(state: State) -> np.ndarray:
    """The reserved rows in key order, so that any first few are a simple random sample."""
    return _set_aside(state)[0]


def withheld(state: State) -> np.ndarray:
    """Rows that no scored model trains on: the reserve, and imported rows of its groups."""
    return _set_aside(state)[1]


def closed_rows(state: State) -> np.ndarray:
    """The rows that no strategy may pick, in order."""
    if state.kind == PREFERENCE:
        return np.union1d(np.fromiter(state.taken(), np.int64), reserve(state))
    is_closed = np.zeros(state.rows, bool)
    is_closed[list(state.taken())] = is_closed[reserve(state)] = True
    return np.flatnonzero(is_closed)


def audits_due(state: State, k: int) -> int:
    """How many of the next `k` asks keep the audit at its share of what people are asked."""
    share = state.settings["audit"]
    owed = share * (len(state.paced) + k) + min(share * len(state.judged), MOST_FOR_A_JUDGE)
    return min(max(round(owed) - len(state.audit_turns), 0), k)


def _openness(state: State) -> Callable[[int], bool]:
    """Whether the audit may ask for a row. It is open until a person answers it."""
    held = set(state.pending())
    return lambda row: row not in held and not state.is_heard(row)


def _turns_taken(state: State) -> int:
    """How far down the reserve's order the audit should be answered by now."""
    if not state.releases:
        return len(state.audit_turns)
    return sum(row >= state.released_rows for row in state.audit_turns)


def _audit_asks(state: State, rows: np.ndarray, start: int, strategy: str) -> Iterator[Ask]:
    """For open rows, and for those that a person answered before their turn."""
    is_open, share = _openness(state), state.settings["audit"]
    for order, row in enumerate(map(int, rows), start):
        if is_open(row) or (row not in state.audited and state.is_heard(row)):
            yield Ask(row, "audit", strategy, probability=share, draw_order=order)


def first_asks(state: State, asks: Iterable[Ask], wanted: int) -> list[Ask]:
    """The first `wanted` that need an answer, with any on the way that have one."""
    found = []
    for ask in asks if wanted else ():
        if state.awaits_answer(ask) and (wanted := wanted - 1) < 0:
            break
        found.append(ask)
    return found


def next_audits(state: State, wanted: int) -> list[Ask]:
    """The audit's next turns."""
    start = _turns_taken(state)
    return first_asks(state, _audit_asks(state, reserve(state)[start:], start, "audit"), wanted)


def audit_gaps(state: State) -> list[Ask]:
    """Rows whose turn has passed and that lack an answer, in order. Each holds up all behind it.

    They were left blank, or added later, or have changed, or were answered before a class existed.
    """
    gaps = list(_audit_asks(state, reserve(state)[: _turns_taken(state)], 0, LATE_AUDIT))
    if state.releases:  # its figures are still on show
        ended = reserve(state.before_release())[: len(state.audited)]
        gaps += (
            ask
            for ask in _audit_asks(state, ended, 0, LATE_AUDIT)
            if ask.row in state.audited and state.has_a_person(ask.row)
        )
    return gaps


def still_open(state: State, asks: list[Ask]) -> list[Ask]:
    """Those of some asks whose rows can still be handed out."""
    is_open = _openness(state)
    return [
        ask
        for ask in asks
        if is_open(ask.row) and (ask.purpose == "audit" or ask.row not in state.standing)
    ]
