"""The reserve: rows set aside at random, which no strategy picks and no scored model trains on."""

from functools import lru_cache

import numpy as np

from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.statistics.keys import uniform_keys


@lru_cache(maxsize=4)
def _in_key_order(start: int, stop: int, seed: int, share: float) -> np.ndarray:
    rows = np.arange(start, stop if share else start)
    keys = uniform_keys(rows, seed, "audit")
    under = keys < share
    return rows[under][np.argsort(keys[under])]


@lru_cache(maxsize=4)
def _by_group(state: State, start: int, stop: int, seed: int, share: float) -> np.ndarray:
    """Whole groups are reserved, and their rows are mixed so that the audit meets many groups."""
    firsts = state.groups[:stop]
    rows = np.flatnonzero((uniform_keys(firsts, seed, "audit") < share) & (firsts >= start))
    return rows[np.argsort(uniform_keys(rows, seed, "audit order"))]


def _set_aside(state: State) -> np.ndarray:
    terms = state.released_rows, state.rows, state.settings["seed"], state.settings["audit"]
    return _by_group(state, *terms) if len(state.groups) else _in_key_order(*terms)


def withheld(state: State) -> np.ndarray:
    """Rows that no scored model trains on: the reserve, and imported rows of its groups."""
    return _set_aside(state) if len(state.groups) else reserve(state)


def reserve(state: State) -> np.ndarray:
    """The reserved rows in key order, so that any first few are a simple random sample."""
    rows = _set_aside(state)
    return rows[~np.isin(rows, list(state.imported))] if state.imported else rows


def closed_rows(state: State) -> np.ndarray:
    """The rows that no strategy may pick, in order."""
    is_closed = np.zeros(state.rows, bool)
    is_closed[list(state.taken())] = is_closed[reserve(state)] = True
    return np.flatnonzero(is_closed)


def audits_due(state: State, k: int) -> int:
    """How many of the next `k` asks keep the audit at its share of all asks."""
    asked = len(state.last_ask) - len(state.certifying - state.audited)
    due = round(state.settings["audit"] * (asked + k)) - len(state.audited)
    # A row whose turn has passed and that is open again holds up every estimate behind it.
    reopened = len(state.audited - _closed(state)) if state.audited else 0
    return min(max(due + reopened, 0), k)


def _closed(state: State) -> set[int]:
    """Rows that the audit must not ask for. One that only a judge has answered is still open."""
    return {*(state.standing.keys() - state.judged), *state.pending()}


def next_audits(state: State, wanted: int) -> list[Ask]:
    """The next `wanted` open rows, with any volunteered answers whose turn comes on the way."""
    asks, taken = [], _closed(state)
    for order, row in enumerate(reserve(state).tolist() if wanted else []):
        if row not in taken or row not in state.audited:
            if row not in taken and (wanted := wanted - 1) < 0:
                break
            share = state.settings["audit"]
            asks.append(Ask(row, "audit", "audit", probability=share, draw_order=order))
    return asks


def still_open(state: State, asks: list[Ask]) -> list[Ask]:
    """Those of some asks whose rows can still be handed out."""
    taken, closed = state.taken(), _closed(state)
    return [ask for ask in asks if ask.row not in (closed if ask.purpose == "audit" else taken)]
