"""Which rows a judge takes, and in what order."""

import math
from collections import deque

import numpy as np

from nextlabel.data import sampling as keys
from nextlabel.evaluation.audit import closed_rows
from nextlabel.project import Ask, State
from nextlabel.project.records import JUDGES_LEASE
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.trainer import Trainer

LEASE_SECONDS = 3600
LARGEST_BATCH = 4096
CATCHING_UP = 0.5
"""The share of each batch that goes to reserved rows, while people have audited the next of them."""


def shuffled(rows: np.ndarray, state: State) -> np.ndarray:
    return keys.shuffled(rows, state.settings.seed, "judge")


class RowOrder:
    """Open rows by the strategy, or at random without one, with reserved rows mixed in.

    Reserved rows go in the audit's own order, so those answered are a random sample. They are not
    asked for or leased, and so stay open for the audit.
    """

    def __init__(self, trainer: Trainer, strategy: Strategy | None, who: str, again: bool) -> None:
        self._trainer, self._ledger, self._strategy = trainer, trainer.ledger, strategy
        self._who, self._owed = who, 0.0
        self._leased: list[int] = []
        with self._ledger.reading() as state:
            held_out, theirs = state.reserve, {*state.leases.pending(), *state.leases.requests}
            self._reserved = deque(
                row
                for row in held_out.tolist()
                if row not in theirs
                and (again or ("judge", who) not in state.consensus.votes.get(row, ()))
            )
            judged = [
                row for row in state.consensus.votes if again and row in state.consensus.judged
            ]
            redone = np.setdiff1d(np.array(judged, np.int64), [*held_out, *theirs]).astype(np.int64)
            self._redone = deque(shuffled(redone, state).tolist())
            self._rows = state.rows

    @property
    def largest_batch(self) -> int:
        """A model should not pick many more rows than it has learnt from."""
        taught = len(self._ledger.state.labels) // 2
        return LARGEST_BATCH if self._strategy is None else min(taught, LARGEST_BATCH)

    def remaining(self, budget: int | None) -> np.ndarray:
        """Where the questions are very many, no more are listed than the budget needs."""
        return np.array([*self._reserved, *self._redone, *self._open(budget)], np.int64)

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
        is_behind = bool(self._reserved) and self._reserved[0] in state.audit.rows
        self._owed += k * max(state.settings.audit, CATCHING_UP * is_behind)
        self._owed -= (due := min(math.floor(self._owed), k))
        return _first(self._reserved, due)

    def _closed(self) -> np.ndarray:
        with self._ledger.reading() as state:
            # Rows added meanwhile wait for the next run.
            late = self._trainer.questions.added_since(self._rows)
            others = np.array([*state.leases.requests, *self._leased, *late], np.int64)
            return np.union1d(closed_rows(state), others)

    def _open(self, most: int | None) -> np.ndarray:
        return self._trainer.questions.for_a_judge(self._closed(), most)

    def _lease(self, k: int) -> list[int]:
        while k and (asks := self._choose(k)):
            with self._ledger.writing() as state:
                taken = state.taken()  # another process may have taken some meanwhile
                asks = [ask for ask in asks if ask.row not in taken]
                self._leased += (rows := [ask.row for ask in asks])
                self._ledger.add_asks(asks, JUDGES_LEASE + self._who, LEASE_SECONDS)
            if rows:
                return rows
        return []

    def _choose(self, k: int) -> list[Ask]:
        closed = self._closed()
        if self._strategy is None or k >= self._ledger.state.questions - len(closed):
            return [Ask(row, "train", "random") for row in self._open(k)[:k].tolist()]
        return self._trainer.pick(self._strategy, closed, k)

    def close(self) -> None:
        """Return the rows that got no answer to the pool."""
        with self._ledger.writing() as state:
            self._ledger.give_back(
                r for r in self._leased if state.leases.holders.get(r) == JUDGES_LEASE + self._who
            )


def _first(rows: deque[int], k: int) -> list[int]:
    return [rows.popleft() for _ in range(min(k, len(rows)))]
