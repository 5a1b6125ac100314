"""What paid calls have cost, kept so that their total never passes a cap.

An attempt is charged its worst case before it is sent, and charged again when it ends. Its last
charge stands, so one that a crash cuts short stays at its worst case.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from nextlabel.project.connection import BUSY_SECONDS, explained
from nextlabel.project.ledger import Ledger

COLUMNS = ("attempt", "row", "prompt", "cost", "at", "reply")
PER_DOLLAR = 10**12
"""Sums are whole numbers of these, so that no rounding builds up."""


class Charge(NamedTuple):
    attempt: str
    row: int
    prompt: str
    cost: float
    at: float


class Charges:
    """A running total, which reads only the charges that it has not seen.

    Read before you append within a transaction: what is read must not be rolled back.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seen = self._total = 0
        self._open: dict[str, Charge] = {}
        self._replies: dict[str, int] = {}

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        query = f"SELECT id, {', '.join(COLUMNS)} IS NOT NULL FROM charges WHERE id > ? ORDER BY id"
        with self._ledger.reading():
            for number, *fields, has_reply in self._ledger.query(query, self._seen):
                charge, self._seen = Charge(*fields), number
                self._total += _whole(charge.cost)
                if (reserved := self._open.pop(charge.attempt, None)) is None:
                    self._open[charge.attempt] = charge
                else:
                    self._total -= _whole(reserved.cost)
                if has_reply:
                    self._replies[charge.prompt] = number
            yield

    @property
    def total(self) -> float:
        """The most that the project can have been billed."""
        with self._caught_up():
            return self._total / PER_DOLLAR

    def reply(self, prompt: str) -> dict[str, Any] | None:
        """The latest reply to a prompt."""
        with self._caught_up():
            if prompt not in self._replies:
                return None
            query = "SELECT reply FROM charges WHERE id = ?"
            return json.loads(self._ledger.query(query, self._replies[prompt])[0][0])

    def latest_replies(self, most: int) -> list[dict[str, Any]]:
        query = "SELECT reply FROM charges WHERE reply IS NOT NULL ORDER BY id DESC LIMIT ?"
        return [json.loads(reply) for (reply,) in self._ledger.query(query, most)]

    def in_flight(self, seconds: float) -> set[str]:
        """The prompts of the attempts, by any process, that began that recently and go on."""
        with self._caught_up():
            since = time.time() - seconds
            return {charge.prompt for charge in self._open.values() if charge.at > since}

    def reserve(self, row: int, prompt: str, worst: float, cap: float) -> Charge | None:
        """Charge an attempt its worst case, unless that would pass the cap."""
        with self._ledger.writing(), self._caught_up():
            if worst and self._total + _whole(worst) > _whole(cap):
                return None
            charge = Charge(secrets.token_hex(8), row, prompt, worst, time.time())
            self._ledger.append("charges", COLUMNS, [(*charge, None)])
            return charge

    def settle(self, reserved: Charge, cost: float, reply: dict[str, Any] | None = None) -> None:
        record = (*reserved._replace(cost=cost, at=time.time()), reply and json.dumps(reply))
        self._ledger.append("charges", COLUMNS, [record])

    def amend(self, row: int, prompt: str, changes: dict[str, Any]) -> None:
        """Store the latest reply to a prompt again with some fields changed, at no cost."""
        with self._ledger.writing():
            if (reply := self.reply(prompt)) and (charge := self.reserve(row, prompt, 0, 0)):
                self.settle(charge, 0, reply | changes)

    def write_off(self) -> None:
        """End every open attempt at its worst case. Only for when nobody else is spending."""
        with self._ledger.writing(), self._caught_up():
            for charge in self._open.values():
                self.settle(charge, charge.cost)


def _whole(dollars: float) -> int:
    return round(dollars * PER_DOLLAR)


@contextmanager
def spending(ledger: Ledger, clear_up: Callable[[], None]) -> Iterator[None]:
    """Count as a spender. If there is no other, first clear up after any that crashed.

    Each spender holds a shared lock on an empty database, which the system frees however it ends.
    """
    if ledger.path is None:
        yield
        return
    path = ledger.path.with_name("spending.lock")
    with explained(path), closing(sqlite3.connect(path, 0, isolation_level=None)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            pass  # another is at work
        else:
            clear_up()
            lock.rollback()
        lock.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
        lock.execute("BEGIN")
        lock.execute("SELECT * FROM sqlite_master").fetchall()
        yield
