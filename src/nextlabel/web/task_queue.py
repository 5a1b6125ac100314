"""Assign rows to people one at a time, from the ledger and a queue that the model refills."""

import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from nextlabel.evaluation.audit import audits_due, closed_rows, first_asks, next_audits, still_open
from nextlabel.evaluation.goal import coverage
from nextlabel.learner.ask import only_waiting, overdue_asks, waiting_asks
from nextlabel.learner.relabel import second_opinions
from nextlabel.project import Ask, State
from nextlabel.project.history import last_ask_for
from nextlabel.tasks.questions import Questions

LEASE_SECONDS = 15 * 60
UNCLAIMED_SECONDS = 20
"""After this long, a closed or hidden tab's rows go to the same person's other tabs."""
UNHINTED = 1 / 3
"""The share of the model's picks assigned without its guesses, as every audit row is."""
AUDIT_JITTER = 3
MOST_QUEUED, SPARES = 1000, 200


class Pick(NamedTuple):
    ask: Ask
    guesses: Sequence[Any] = ()
    """The likeliest values, best first."""


class Encoded(NamedTuple):
    """How far the worker has come."""

    has_more: bool = True
    stage: object = None
    """The model is fitted again when this changes."""
    part: int | None = None
    """How many rows the model picks from, if that is not all."""
    strong: float | None = None
    """The share of the rows that the strong encoder has read, while it is at work."""


class TaskQueue:
    """Its own state is only ever touched under the ledger's lock."""

    def __init__(self, questions: Questions, lease: float = LEASE_SECONDS) -> None:
        self.questions, self.ledger, self.lease = questions, questions.ledger, lease
        self.assigned, self.has_run_dry = 0, False
        self._queue: deque[Pick] = deque(maxlen=MOST_QUEUED)
        self._spares: deque[Pick] = deque()
        self._claimed: dict[int, float] = {}
        self._guesses: dict[int, Sequence[Any]] = {}
        self._random = random.Random()

    def refill(self, picks: Sequence[Pick]) -> None:
        """Earlier picks stay behind the new ones: they are still better than random rows."""
        with self.ledger.reading():
            self._queue.extendleft(reversed(picks))

    def assign(
        self, who: str | None, holding: Sequence[int], size: int
    ) -> dict[int, Sequence[Any]]:
        """Keep what `who` still can of `holding`, and add rows up to `size`. Gives their guesses."""
        self.questions.prepare()
        with self.ledger.writing() as state:
            held = [row for row in dict.fromkeys(holding) if self._keep(state, row, who)]
            self._claim(held)
            held += self._unclaimed(state, who)[: max(size - len(held), 0)]
            while len(held) < size and (row := self._lease_one(state, who)) is not None:
                held.append(row)
            self._claim(held)
            self.has_run_dry = len(held) < size
            return {row: self._guesses.get(row, ()) for row in held}

    def assign_again(self, row: int, who: str | None) -> None:
        """Lease a row once more, as it was last asked for."""
        with self.ledger.writing():
            self.ledger.add_asks([last_ask_for(self.ledger, row)], who, self.lease)
            self._claim([row])

    def give_back(self) -> None:
        with self.ledger.writing() as state:
            soon = time.time() + self.lease  # a longer lease is a sheet's
            self.ledger.give_back(
                row for row in self._claimed if state.leases.until.get(row, 0) < soon
            )

    def _claim(self, rows: Sequence[int]) -> None:
        self._claimed.update(dict.fromkeys(rows, time.monotonic()))

    def _keep(self, state: State, row: int, who: str | None) -> bool:
        if row not in state.leases.last_ask or state.leases.holders[row] != who:
            return False
        left = state.leases.until.get(row, 0) - time.time()
        if left <= 0:
            if not (row in state.leases.requests or state.consensus.needs_a_person(row)):
                return False
            self.assign_again(row, who)
        elif left < self.lease / 2:
            self.ledger.renew([row], self.lease)
        return True

    def _unclaimed(self, state: State, who: str | None) -> list[int]:
        now = time.monotonic()
        self._claimed = {row: at for row, at in self._claimed.items() if row in state.leases}
        stale = [row for row, at in self._claimed.items() if at < now - UNCLAIMED_SECONDS]
        return [row for row in stale if self._keep(state, row, who)]

    def _lease_one(self, state: State, who: str | None) -> int | None:
        for picks in self._sources(state, who):
            if open_ := [pick for pick in picks if state.audit.awaits_answer(pick.ask)]:
                self.ledger.add_asks([pick.ask for pick in picks], who, self.lease)
                row, is_hinted = open_[0].ask.row, self._random.random() > UNHINTED
                self._guesses[row] = open_[0].guesses if is_hinted else ()
                self.assigned += 1
                return row
        return None

    def _sources(self, state: State, who: str | None) -> Iterator[list[Pick]]:
        """What to lease next, in order of preference: a row, and any audit turns that it passes."""
        yield [Pick(ask) for ask in waiting_asks(state, 1)]
        if coverage(state).is_done:
            return
        if not only_waiting(state):
            yield from self._open_rows(state, who)
        yield [Pick(ask) for ask in first_asks(state, overdue_asks(state), 1)]

    def _open_rows(self, state: State, who: str | None) -> Iterator[list[Pick]]:
        is_mixed = not state.settings.only_estimates
        if is_mixed and self._audit_is_next(state):
            yield [Pick(ask) for ask in next_audits(state, 1)]
        if self._random.random() < 0.5 + state.settings.overlap / 2:
            yield _second_opinion(state, who)
        if is_mixed:
            yield self._next_pick(state)
        yield [Pick(ask) for ask in next_audits(state, 1)]
        yield _second_opinion(state, who)

    def _audit_is_next(self, state: State) -> bool:
        """By chance, or else every seventh row would be known for an audit."""
        return self._random.random() * AUDIT_JITTER < audits_due(state, AUDIT_JITTER)

    def _next_pick(self, state: State) -> list[Pick]:
        def drained(queue: deque[Pick]) -> Iterator[Pick]:
            while queue:
                yield queue.popleft()

        def redrawn() -> Iterator[Pick]:
            drawn = self.questions.draw(closed_rows(state), SPARES).tolist()
            self._random.shuffle(drawn)
            self._spares.extend(Pick(Ask(row, "train", "random")) for row in drawn)
            yield from drained(self._spares)

        for pick in chain(drained(self._queue), drained(self._spares), redrawn()):
            if still_open(state, [pick.ask]):
                return [pick]
        return []


def _second_opinion(state: State, who: str | None) -> list[Pick]:
    return [Pick(ask) for ask in islice(second_opinions(state, who), 1)]
