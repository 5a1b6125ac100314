"""Fetch replies from several threads: each at most once, and never past the cap."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.prompts import Prompt, least_tokens, most_tokens
from nextlabel.llm.replies import Reply, verdict_on
from nextlabel.llm.reply_cache import CachedReply, earlier_replies, last_reply, reusable
from nextlabel.llm.server import Failure, Server
from nextlabel.llm.truncation import ContextWindow
from nextlabel.notes import detail, note
from nextlabel.project import Ledger
from nextlabel.project.charges import Charge, Charges
from nextlabel.tasks.forms import NO_ANSWER, Form, Verdict

RUNAWAY_TOKENS = 32_768
"""What a call is taken to come to, if the server stops keeping to its limits."""
REPLIES_PER_STEP = 2
TRIES, PAID_TRIES = 10, 3
FIRST_WAIT, USUAL_LONGEST_WAIT, LONGEST_WAIT = 0.5, 30.0, 300.0
POLL = 0.02
GRACE = 120.0
"""For a busy machine to end an attempt, before it is taken to have crashed."""
FAILURES_IN_A_ROW = 5


class SpendingGuard:
    """What to set aside for a call, and how many may be out, with a server that may break its limits."""

    def __init__(self, config: JudgeConfig) -> None:
        self._config = config
        self._extra_in = self._extra_out = 0
        self.replies = 0
        """In this run."""

    @property
    def calls(self) -> int:
        """How many may be out at once. It starts at one, and grows with the replies."""
        return 1 + self.replies // REPLIES_PER_STEP

    def worst(self, prompt: Prompt) -> float:
        return self._config.cost(
            prompt.most_tokens + self._extra_in, self._config.max_tokens + self._extra_out
        )

    def headroom(self, others: int) -> float:
        """What the cap must have to spare for a call to join others: enough for all to run away.

        So the cap can be passed only by a call that is out alone.
        """
        runaway = max(self._config.cost(RUNAWAY_TOKENS, 0), self._config.cost(0, RUNAWAY_TOKENS))
        return (others + 1) * runaway if others else 0.0

    def learn(self, excess_in: int, excess_out: int) -> bool:
        """Set aside twice what a call was billed past its limits. True if more must be for prompts."""
        if excess_out > self._extra_out:
            self._extra_out = 2 * excess_out
        if is_more := excess_in > self._extra_in:
            self._extra_in = 2 * excess_in
        return is_more


class Judgement(NamedTuple):
    verdict: Verdict
    cost: float = 0.0
    """Of all the attempts that it took."""
    is_new: bool = False
    why: str = ""
    """What went wrong, if there is no answer."""
    prompt_tokens: int | None = None
    """By the server's count."""
    voids_earlier: bool = False
    """Whether it shows that the last answer to this prompt came from a cut one."""

    @classmethod
    def of(cls, cached: CachedReply, cost: float = 0.0, *, is_new: bool = False) -> "Judgement":
        tokens = cached.usage[0] if cached.usage else None
        return cls(cached.verdict, cost, is_new, cached.why_no_answer, tokens)


Keep = Callable[[Judgement], None]


class Client:
    """Its counts change inside the ledger's transactions, which one thread holds at a time."""

    def __init__(
        self, config: JudgeConfig, form: Form, ledger: Ledger, charges: Charges, *, strict: bool
    ) -> None:
        self._config, self._form, self._ledger, self._charges = config, form, ledger, charges
        self._strict, self._guard = strict, SpendingGuard(config)
        self.window = ContextWindow()
        for past in earlier_replies(charges, config):
            if past.usage and past.length:
                self._guard.learn(past.usage[0] - past.most, past.usage[1] - past.max_tokens)
                if past.server:
                    self.window.observe(past.length)
        self.stopped = threading.Event()
        self.unaffordable = 0.0
        """The worst case of the call that the cap kept back, if any."""
        self.error: str | None = None
        self.spent = 0.0
        self._queue, self._call_ended = threading.Lock(), threading.Event()
        self._admitted: set[int] = set()
        """The rows whose turn has come. Each keeps its place through its tries."""
        self._failures, self._quiet_until = 0, 0.0
        self._said: set[str] = set()
        self._server = Server(config)
        self.close = self._server.close

    def fetch(self, row: int, prompt: Prompt, keep: Keep) -> None:
        """Call `keep` in the transaction that settles the charge, unless the run stops first."""
        try:
            self._try(row, prompt, keep)
        finally:
            self._admitted.discard(row)
            self._call_ended.set()

    def stop(self, error: str | None = None) -> None:
        """Send nothing more. Replies on their way are still kept."""
        self.error = self.error or error
        self.stopped.set()

    def say_once(self, message: str, say: Callable[[str], None] = note) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message)

    def _try(self, row: int, prompt: Prompt, keep: Keep) -> None:
        wasted, tries, paid_tries, replies, options = 0.0, 0, 0, self._guard.replies, None
        while charge := self._reserve(row, prompt, keep):
            options = options or self._server.options_for(prompt)
            result = self._server.send(prompt, options)
            with self._ledger.writing():
                cost = self._cost(charge, prompt, result)
                self.spent += cost
                if isinstance(result, Reply):
                    cached = self._cached(prompt, result)
                    voids = self._voids_earlier(prompt, cached)
                    self._charges.settle(charge, cost, cached._asdict())
                    self._guard.replies += 1
                    judgement = Judgement.of(cached, wasted + cost, is_new=True)
                    self._finish(prompt, judgement._replace(voids_earlier=voids), keep)
                    return
                self._charges.settle(charge, cost)
                wasted, paid_tries = wasted + cost, paid_tries + result.billed
                # Under a rate limit one row can lose its turn many times while others get through.
                tries = (result.then != "resend") + tries * (replies == self._guard.replies)
                replies = self._guard.replies
                is_last = result.then == "next row" or tries == TRIES or paid_tries == PAID_TRIES
                if result.then == "stop" or (tries == TRIES and result.then == "slow down"):
                    self.stop(result.why)
                elif is_last:
                    failed = Judgement(Verdict("failed"), wasted, True, result.why)
                    self._finish(prompt, failed, keep)
                    return
                pause = self._back_off(result, tries)
            self.stopped.wait(pause)

    def _reserve(self, row: int, prompt: Prompt, keep: Keep) -> Charge | None:
        """None if there is nothing to send: the reply was there already, or the run has stopped."""
        while True:
            # Rows wait in a queue, or one could be passed over until the money has run out.
            with nullcontext() if row in self._admitted else self._queue:
                while not self.stopped.wait(max(0.0, self._quiet_until - time.monotonic())):
                    with self._ledger.writing():
                        self._call_ended.clear()
                        if self.stopped.is_set() or self._reuse(prompt, keep):
                            return None
                        flying = self._charges.in_flight(self._config.timeout + GRACE)
                        if prompt.digest in flying:
                            break
                        if charge := self._admit(row, prompt, len(flying)):
                            return charge
                    self._call_ended.wait(POLL)  # another process's calls end unannounced
            if self.stopped.wait(POLL):
                return None

    def _reuse(self, prompt: Prompt, keep: Keep) -> bool:
        cached = reusable(self._charges, prompt, self._config, strict=self._strict)
        if cached is None or (cached.length and self.window.is_cut(cached.length)):
            return False
        keep(Judgement.of(cached))
        return True

    def _admit(self, row: int, prompt: Prompt, flying: int) -> Charge | None:
        """Charge a call its worst case, if it may go now."""
        if row not in self._admitted and len(self._admitted) >= self._guard.calls:
            return None
        worst, headroom = self._guard.worst(prompt), self._guard.headroom(flying)
        charge = self._charges.reserve(row, prompt.digest, worst, self._config.max_cost - headroom)
        if charge:
            self._admitted.add(row)
            if self._strict and self._charges.reply(prompt.content_digest):
                self.say_once(
                    "Replies that nextlabel 0.2.0 stored do not name their server, so the pilot "
                    "and --again (again=True) fetch them once more."
                )
        elif flying:  # their settling may free enough
            self.say_once(
                "Little is left under the cost limit, so fewer calls are sent at once.", detail
            )
        else:
            self.unaffordable = worst
            self.stop()
        return charge

    def _cost(self, charge: Charge, prompt: Prompt, result: Reply | Failure) -> float:
        """By the server's count, or else the most that it can be."""
        if result.usage:
            self._check_limits(prompt, *result.usage)
            return self._config.cost(*result.usage)
        if isinstance(result, Failure):
            return charge.cost * result.billed
        if not result.refused:
            self.say_once(
                "The server counts no tokens. Each such call is charged its worst case, and a "
                "prompt that the server cuts would go unnoticed."
            )
            written = result.thoughts + result.text
            if (least := least_tokens(written)) > self._config.max_tokens:
                self._check_limits(prompt, 0, least)
                return charge.cost + self._config.cost(0, most_tokens(written))
        return charge.cost

    def _check_limits(self, prompt: Prompt, tokens_in: int, tokens_out: int) -> None:
        limit = self._config.max_tokens
        if self._guard.learn(tokens_in - prompt.most_tokens, tokens_out - limit):
            self.say_once(
                "The server bills more tokens than it is sent, so the cap now allows for costlier calls."
            )
        if tokens_out > limit and self._config.price_out:
            self.stop(
                f"A reply limited to {limit:,} tokens came to {tokens_out:,}. "
                "No cap can be kept with a server that ignores the limit."
            )

    def _cached(self, prompt: Prompt, reply: Reply) -> CachedReply:
        cached = CachedReply(
            self._config.model,
            verdict_on(reply, self._form),
            self._server.printable(reply.text),
            reply.usage,
            prompt.most_tokens,
            prompt.usual_tokens,
            int(self._config.max_tokens),
            prompt.least_tokens,
            self._config.server,
        )
        if length := cached.length:
            self.window.observe(length)
            if self.window.is_cut(length):
                return cached._replace(verdict=Verdict("prompt cut"))
        return cached

    def _voids_earlier(self, prompt: Prompt, cached: CachedReply) -> bool:
        if cached.verdict.outcome != "prompt cut":
            return False
        earlier = last_reply(self._charges, prompt, strict=False)
        return earlier is not None and earlier.length == cached.length

    def _finish(self, prompt: Prompt, judgement: Judgement, keep: Keep) -> None:
        keep(judgement)
        outcome = judgement.verdict.outcome
        if outcome == "prompt cut" and self.window.longest_whole > prompt.system.usual_tokens:
            return  # the fault is this row's length, and shorter rows will fit
        self._failures = self._failures + 1 if outcome in NO_ANSWER else 0
        if self._failures >= FAILURES_IN_A_ROW:
            self.stop(f"{self._failures} rows in succession got no answer. {judgement.why}")

    def _back_off(self, failure: Failure, tries: int) -> float:
        """How long this thread waits. A rate limit holds back the others too."""
        usual = min(FIRST_WAIT * 2 ** (tries - 1), USUAL_LONGEST_WAIT) * random.uniform(0.75, 1)
        # A server's word on how long to wait is taken alone only until it has proved too short.
        wait = usual if failure.wait is None else max(failure.wait, usual * (tries > 2))
        if wait > LONGEST_WAIT:
            self.stop(f"The server asks for a wait of {wait / 60:,.0f} minutes. {failure.why}")
        elif failure.then == "slow down":
            self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        return wait if failure.then == "retry" else 0.0
