"""Which questions are out, with whom, and which wait to go out next."""

import time
from collections.abc import Iterable

from nextlabel.project.records import CHANGED, JUDGES_LEASE, PROMISE, TOP_UP, UNTICKED, Ask, Seen


class Leases:
    def __init__(self) -> None:
        self.rounds = 0
        self.until: dict[int, float] = {}
        """When the lease ends, for each row that is not yet answered or given back."""
        self.last_ask: dict[int, int] = {}
        self.asked_as: dict[int, Seen] = {}
        self.holders: dict[int, str | None] = {}
        self.requests: dict[int, Ask] = {}
        """Rows that wait for a person ahead of any strategy's picks, oldest first."""
        self._requested_after: dict[int, int] = {}

    def __contains__(self, row: int) -> bool:
        """Whether a row is out, even if its lease has run out."""
        return row in self.until

    def is_held(self, row: int) -> bool:
        return self.until.get(row, 0) > time.time()

    def pending(self) -> list[int]:
        """Rows asked for and not yet answered, whose lease still runs, in the order asked."""
        now = time.time()
        return [row for row, until in self.until.items() if until > now]

    def is_with_a_judge(self, row: int) -> bool:
        return (self.holders[row] or "").startswith(JUDGES_LEASE)

    def awaits_second_look(self, row: int) -> bool:
        return row in self.requests and self.requests[row].purpose == "recheck"

    def is_unticked(self, row: int) -> bool:
        return row in self.requests and self.requests[row].strategy == UNTICKED

    def kept_through_a_change(self) -> list[int]:
        """Rows that changed before format 3, and kept their labels pending a second look."""
        return [row for row, ask in self.requests.items() if ask.strategy == CHANGED]

    def start(
        self, ask: int, round_: int, row: int, until: float, who: str | None, seen: Seen
    ) -> None:
        self.rounds, self.last_ask[row], self.asked_as[row] = max(self.rounds, round_), ask, seen
        self.until.pop(row, None)
        self.until[row], self.holders[row] = until, who

    def renew(self, ask: int, row: int, until: float) -> None:
        if self.last_ask[row] == ask and row in self.until:
            self.until[row] = until

    def end(self, ask: int, row: int) -> None:
        if self.last_ask[row] == ask:
            self.until.pop(row, None)

    def request(self, ask: Ask, last_answer: int) -> None:
        self.requests[ask.row], self._requested_after[ask.row] = ask, last_answer

    def requested_for(self, *strategies: str) -> list[int]:
        return [row for row, ask in self.requests.items() if ask.strategy in strategies]

    def keep_for_a_promise(self, rows: Iterable[int]) -> None:
        """Withdraw a promise's requests for any other rows."""
        for row in {*self.requested_for(PROMISE, TOP_UP)}.difference(rows):
            del self.requests[row]

    def fulfil(self, row: int, answer: int) -> Ask | None:
        """The request that a person's answer closes, if it came after one."""
        is_later = row in self.requests and answer > self._requested_after[row]
        return self.requests.pop(row) if is_later else None
