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


def reserve(state: State) -> np.ndarray:
    """The reserved rows in key order, so that any first few are a simple random sample."""
    settings = state.settings
    rows = _in_key_order(state.released_rows, state.rows, settings["seed"], settings["audit"])
    return rows[~np.isin(rows, list(state.imported))] if state.imported else rows


def closed_rows(state: State) -> np.ndarray:
    """The rows that no strategy may pick, in order."""
    is_closed = np.zeros(state.rows, bool)
    is_closed[list(state.taken())] = is_closed[reserve(state)] = True
    return np.flatnonzero(is_closed)


def audits_due(state: State, k: int) -> int:
    """How many of the next `k` asks keep the audit at its share of all asks."""
    due = round(state.settings["audit"] * (len(state.last_ask) + k)) - len(state.audited)
    # A row whose turn has passed and that is open again holds up every estimate behind it.
    reopened = len(state.audited - state.taken()) if state.audited else 0
    return min(max(due + reopened, 0), k)


def next_audits(state: State, wanted: int) -> list[Ask]:
    """The next `wanted` open rows, with any volunteered answers whose turn comes on the way."""
    asks, taken = [], state.taken()
    for order, row in enumerate(reserve(state).tolist() if wanted else []):
        if row not in taken or row not in state.audited:
            if row not in taken and (wanted := wanted - 1) < 0:
                break
            share = state.settings["audit"]
            asks.append(Ask(row, "audit", "audit", probability=share, draw_order=order))
    return asks
