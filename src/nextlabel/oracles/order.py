"""Which rows a judge takes, and in what order."""

import math
from collections import deque

import numpy as np

from nextlabel.audit.reserve import reserve
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.loop.fitting import Fitter
from nextlabel.loop.oracle import picks_among
from nextlabel.statistics.keys import uniform_keys
from nextlabel.strategies.strategy import Strategy

LEASE_SECONDS = 3600
LARGEST_BATCH = 4096
CATCHING_UP = 0.5
"""The share of each batch that goes to reserved rows, while people have audited the next of them."""


def holder(who: str) -> str:
    """The name on a judge's leases, which sets them apart from people's."""
    return f"judge: {who}"


def is_judges(name_on_lease: str | None) -> bool:
    return (name_on_lease or "").startswith(holder(""))


def has_human_answer(state: State, row: int) -> bool:
    return any(source != "judge" for source, _ in state.standing.get(row, ()))


def shuffled(rows: np.ndarray, state: State) -> np.ndarray:
    """In an order that more or fewer rows do not disturb."""
    return rows[uniform_keys(rows, state.settings["seed"], "judge").argsort()]


class Order:
    """Open rows by the strategy, or at random without one, with reserved rows mixed in.

    Reserved rows go in the audit's own order, so those answered are a random sample. They are not
    asked for or leased, and so stay open for the audit.
    """

    def __init__(self, fitter: Fitter, strategy: Strategy | None, who: str, again: bool) -> None:
        self._fitter, self._ledger, self._strategy = fitter, fitter.store.ledger, strategy
        self._who, self._owed = who, 0.0
        self._leased: list[int] = []
        with self._ledger.reading() as state:
            held_out, theirs = reserve(state), {*state.pending(), *state.requests}
            self._reserved = deque(
                row
                for row in held_out.tolist()
                if row not in theirs
                and (again or ("judge", who) not in state.standing.get(row, ()))
            )
            judged = [row for row in state.standing if again and not has_human_answer(state, row)]
            redone = np.setdiff1d(np.array(judged, np.int64), [*held_out, *theirs]).astype(np.int64)
            self._redone = deque(shuffled(redone, state).tolist())
            self._untried = np.ones(state.rows, bool)
            self._untried[held_out] = False

    @property
    def largest_batch(self) -> int:
        """A model should not pick many more rows than it has learnt from."""
        taught = len(self._ledger.state.labels) // 2
        return LARGEST_BATCH if self._strategy is None else min(taught, LARGEST_BATCH)

    def remaining(self) -> np.ndarray:
        return np.array([*self._reserved, *self._redone, *self._open()], np.int64)

    def take(self, k: int) -> list[int]:
        """Up to `k` rows, none of which this order has given before."""
        reserved = self._reserved_due(k)
        others = _first(self._redone, k - len(reserved))
        others += self._lease(k - len(reserved) - len(others))
        reserved += _first(self._reserved, 0 if others else k - len(reserved))
        # Spread evenly, so that a stop at the cap leaves both in proportion.
        places = [at / len(some) for some in (others, reserved) for at in range(len(some))]
        return [row for _, row in sorted(zip(places, others + reserved, strict=True))]

    def _reserved_due(self, k: int) -> list[int]:
        state = self._ledger.state
        is_behind = bool(self._reserved) and self._reserved[0] in state.audited
        self._owed += k * max(state.settings["audit"], CATCHING_UP * is_behind)
        self._owed -= (due := min(math.floor(self._owed), k))
        return _first(self._reserved, due)

    def _open(self) -> np.ndarray:
        with self._ledger.reading() as state:
            is_open = np.zeros(state.rows, bool)  # rows added meanwhile wait for the next run
            is_open[: len(self._untried)] = self._untried
            is_open[[*state.taken(), *state.requests]] = False
        return np.flatnonzero(is_open)

    def _lease(self, k: int) -> list[int]:
        while k and len(candidates := self._open()) and (asks := self._choose(candidates, k)):
            with self._ledger.writing() as state:
                taken = state.taken()  # another process may have taken some meanwhile
                asks = [ask for ask in asks if ask.row not in taken]
                self._leased += (rows := [ask.row for ask in asks])
                self._ledger.add_asks(asks, holder(self._who), LEASE_SECONDS)
            self._untried[rows] = False
            if rows:
                return rows
        return []

    def _choose(self, candidates: np.ndarray, k: int) -> list[Ask]:
        with self._ledger.reading() as state:
            if self._strategy is None or k >= len(candidates):
                rows = shuffled(candidates, state)[:k].tolist()
                return [Ask(row, "train", "random") for row in rows]
            pending = np.setdiff1d(np.array(state.pending(), np.int64), reserve(state))
        return picks_among(self._fitter, self._strategy, candidates, pending, k)

    def close(self) -> None:
        """Return the rows that got no answer to the pool."""
        with self._ledger.writing() as state:
            self._ledger.give_back(
                r for r in self._leased if state.holders.get(r) == holder(self._who)
            )


def _first(rows: deque[int], k: int) -> list[int]:
    return [rows.popleft() for _ in range(min(k, len(rows)))]
