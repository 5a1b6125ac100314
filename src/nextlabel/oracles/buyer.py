"""Buy replies from several threads: each at most once, and never past the cap."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nextlabel.ledger.charges import Charge, Charges
from nextlabel.ledger.ledger import Ledger
from nextlabel.notes import note
from nextlabel.oracles.forms import NO_ANSWER, Form, Verdict, verdict_on
from nextlabel.oracles.prompts import Prompt
from nextlabel.oracles.replies import Reply
from nextlabel.oracles.server import Failure, Server
from nextlabel.oracles.terms import Terms

TRIES, PAID_TRIES = 10, 3
FIRST_WAIT, USUAL_LONGEST_WAIT, LONGEST_WAIT = 0.5, 30.0, 300.0
POLL = 0.02
GRACE = 120.0
"""For a busy machine to end an attempt, before it is taken to have crashed."""
FAILURES_IN_A_ROW = 5
REMEMBERED = 200


class Purchase(NamedTuple):
    verdict: Verdict
    cost: float = 0.0
    """Of all the attempts that it took."""
    is_new: bool = False
    why: str = ""
    """What went wrong, if there is no answer."""


def earlier_usage(charges: Charges, model: str) -> list[dict[str, Any]]:
    """The model's latest replies that came with a count of tokens."""
    replies = charges.latest_replies(REMEMBERED)
    return [reply for reply in replies if reply["model"] == model and reply["usage"]]


def stored(charges: Charges, prompt: Prompt, terms: Terms) -> Purchase | None:
    """A reply bought before. One with no answer in it may do better under another limit."""
    if (reply := charges.reply(prompt.digest)) is None:
        return None
    verdict = Verdict(*reply["verdict"])
    if verdict.outcome in NO_ANSWER and reply["max_tokens"] != terms.max_tokens:
        return None
    return Purchase(verdict, why=_why_no_answer(reply))


def _why_no_answer(reply: dict[str, Any]) -> str:
    if reply["verdict"][0] == "cut off":
        return (
            f"The reply was cut off at {reply['max_tokens']:,} tokens. A model that reasons "
            "needs a higher --max-tokens (max_tokens=)."
        )
    return f"The reply held no answer: {reply['text']!r}"


class Buyer:
    def __init__(self, terms: Terms, form: Form, ledger: Ledger, charges: Charges) -> None:
        self._terms, self._form, self._ledger, self._charges = terms, form, ledger, charges
        self._server = Server(terms)
        self.close = self._server.close
        self.stopped = threading.Event()
        self.unaffordable = 0.0
        """The worst case of the call that the cap kept back, if any."""
        self.error: str | None = None
        self.spent = 0.0
        self._first, self._is_proven = threading.Lock(), False
        self._replies, self._failures, self._quiet_until = 0, 0, 0.0
        hidden = (past["usage"][0] - past["most"] for past in earlier_usage(charges, terms.model))
        self._hidden_tokens = max(0, 2 * max(hidden, default=0))

    def buy(self, row: int, prompt: Prompt, keep: Callable[[Purchase], None]) -> None:
        """Call `keep` in the transaction that settles the charge, unless the run stops first."""
        wasted, tries, paid_tries, replies = 0.0, 0, 0, self._replies
        while True:
            with self._alone_at_first():
                if (charge := self._reserve(row, prompt, keep)) is None:
                    return
                result = self._server.send(prompt)
                if isinstance(result, Reply):
                    self._settle(charge, prompt, result, wasted, keep)
                    return
                cost, paid_tries = charge.cost * result.billed, paid_tries + result.billed
                wasted += cost
                # Under a rate limit one row can lose its turn many times while others get through.
                tries, replies = 1 + tries * (replies == self._replies), self._replies
                is_last = result.then == "next row" or tries == TRIES or paid_tries == PAID_TRIES
                with self._ledger.writing():
                    self._charges.settle(charge, cost)
                    self.spent += cost
                    if result.then == "stop" or (is_last and result.then == "slow down"):
                        self.stop(result.why)
                    elif is_last:
                        self._finish(Purchase(Verdict("failed"), wasted, True, result.why), keep)
                        return
                self._back_off(result, tries)

    def stop(self, error: str | None = None) -> None:
        """Send nothing more. Replies on their way are still kept."""
        self.error = self.error or error
        self.stopped.set()

    @contextmanager
    def _alone_at_first(self) -> Iterator[None]:
        """One call at a time until one succeeds, so a server that breaks its limits shows it once."""
        with self._first:
            if not self._is_proven:
                yield
                return
        yield

    def _reserve(self, row: int, prompt: Prompt, keep: Callable[[Purchase], None]) -> Charge | None:
        """None if there is nothing to send: the reply was there already, or the run has stopped."""
        terms, charges = self._terms, self._charges
        while not self.stopped.wait(max(0.0, self._quiet_until - time.monotonic())):
            with self._ledger.writing():
                if self.stopped.is_set():
                    break
                if purchase := stored(charges, prompt, terms):
                    keep(purchase)
                    break
                flying = charges.in_flight(2 * terms.timeout + GRACE)
                worst = terms.cost(prompt.most_tokens + self._hidden_tokens, terms.max_tokens)
                if prompt.digest not in flying:
                    cap = terms.max_cost
                    if charge := charges.reserve(row, prompt.digest, worst, cap):
                        return charge
                    if not flying:  # or else their settling may free enough
                        self.unaffordable = worst
                        self.stop()
            self.stopped.wait(POLL)
        return None

    def _settle(
        self,
        charge: Charge,
        prompt: Prompt,
        reply: Reply,
        wasted: float,
        keep: Callable[[Purchase], None],
    ) -> None:
        cost = self._terms.cost(*reply.usage) if reply.usage else charge.cost
        verdict = verdict_on(reply, self._form)
        record = {
            "model": self._terms.model,
            "verdict": verdict,
            "text": self._server.printable(reply.text),
            "usage": reply.usage,
            "most": prompt.most_tokens,
            "usual": prompt.usual_tokens,
            "max_tokens": int(self._terms.max_tokens),
        }
        with self._ledger.writing():
            self._charges.settle(charge, cost, record)
            self.spent, self._replies = self.spent + cost, self._replies + 1
            if reply.usage:
                self._check_limits(prompt, *reply.usage)
            self._is_proven = self._server.has_replied
            self._finish(Purchase(verdict, wasted + cost, True, _why_no_answer(record)), keep)

    def _check_limits(self, prompt: Prompt, tokens_in: int, tokens_out: int) -> None:
        if tokens_in > prompt.most_tokens + self._hidden_tokens:
            self._hidden_tokens = 2 * (tokens_in - prompt.most_tokens)
            note(
                "The server bills more tokens than it is sent. More is now reserved for each call."
            )
        if tokens_out > self._terms.max_tokens and self._terms.price_out:
            self.stop(
                f"The server billed {tokens_out:,} tokens for a reply limited to "
                f"{self._terms.max_tokens:,}. No cap can be kept with a server that ignores the limit."
            )

    def _finish(self, purchase: Purchase, keep: Callable[[Purchase], None]) -> None:
        keep(purchase)
        self._failures = self._failures + 1 if purchase.verdict.outcome in NO_ANSWER else 0
        if self._failures >= FAILURES_IN_A_ROW:
            self.stop(f"{self._failures} rows running got no answer. {purchase.why}")

    def _back_off(self, failure: Failure, tries: int) -> None:
        usual = min(FIRST_WAIT * 2 ** (tries - 1), USUAL_LONGEST_WAIT) * random.uniform(0.75, 1)
        # A server's word on how long to wait is taken alone only until it has proved too short.
        wait = usual if failure.wait is None else max(failure.wait, usual * (tries > 2))
        if wait > LONGEST_WAIT:
            self.stop(f"The server asks for a wait of {wait / 60:,.0f} minutes. {failure.why}")
        elif failure.then == "slow down":  # for every thread
            self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        elif failure.then == "retry":
            self.stopped.wait(wait)
