"""A judge at work on one project: rows go in, and each answer is stored as it arrives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.evaluation.reserve import reserve
from nextlabel.llm.client import Buyer, Purchase
from nextlabel.llm.config import Terms, dollars
from nextlabel.llm.prompts import Briefing
from nextlabel.llm.reply_cache import why_cut
from nextlabel.llm.row_order import is_judges
from nextlabel.llm.row_view import Shown, Viewer
from nextlabel.notes import counted, note
from nextlabel.project.charges import Charges, spending
from nextlabel.project.records import Answer, Ask, Seen
from nextlabel.project.state import State
from nextlabel.project.store import Store
from nextlabel.tasks.forms import NO_ANSWER, Verdict, form_for

DOUBT = "judge-doubt"
PROMPTS_ARE_CUT = "The server cuts prompts that are too long for it. Such rows get no label."


@dataclass
class Tally:
    """What a judge did in one run."""

    rows: int = 0
    labelled: int = 0
    doubtful: int = 0
    """Rows sent to people: labels of low probability, refusals and "unsure"."""
    unanswered: int = 0
    """Rows left in the pool, since no reply came or it could not be read."""
    without_probability: int = 0
    """Labels that `doubt` could not be applied to, as the server did not say how sure it was."""
    reused: int = 0
    """Rows whose reply had been bought before."""
    cost: float = 0.0
    total_cost: float = 0.0
    """The project's, over every run. A call whose bill is not known counts at its worst case."""
    at_cap: bool = False

    def __str__(self) -> str:
        others = {
            "from replies already paid for": self.reused,
            "with no probability": self.without_probability,
            "sent to people as doubtful": self.doubtful,
            "left with no answer": self.unanswered,
        }
        rest = "".join(f", {number:,} {what}" for what, number in others.items() if number)
        return (
            f"The judge saw {counted(self.rows, 'row')}: {self.labelled:,} labelled{rest}. "
            f"That cost {dollars(self.cost)}, and the project's total is {dollars(self.total_cost)}."
        )


class Kept(NamedTuple):
    row: int
    digest: str
    purchase: Purchase


class Desk:
    """What a judge works from. Making one sends nothing and spends nothing."""

    def __init__(self, terms: Terms, store: Store) -> None:
        self.terms, self.ledger, self.charges = terms, store.ledger, Charges(store.ledger)
        with store.ledger.reading() as state:
            self.form = form_for(state)
            self.briefing, self.briefed_on = Briefing(terms, self.form, state), state.on_show
        self.view = Viewer(store, terms.max_characters)


class JudgeRun:
    def __init__(self, desk: Desk, buyer: Buyer, threads: ThreadPoolExecutor, who: str) -> None:
        self._desk, self._buyer, self._threads, self._who = desk, buyer, threads, who
        self._reserved = set(reserve(desk.ledger.state).tolist())
        self._done: SimpleQueue[Future[None]] = SimpleQueue()
        self._waiting = self._cut = 0
        self._last_trouble = ""
        self._seen: dict[int, Seen] = {}
        self._by_count: defaultdict[int, list[Kept]] = defaultdict(list)
        """The answers stored so far, by the tokens that the server counted in their prompts."""
        self.verdicts: dict[int, Verdict] = {}
        self.tally = Tally()

    @property
    def has_stopped(self) -> bool:
        return self._buyer.stopped.is_set()

    @property
    def has_spare_threads(self) -> bool:
        return self._waiting - self._done.qsize() < self._desk.terms.concurrency

    def submit(self, rows: Sequence[int]) -> None:
        with self._desk.ledger.reading() as state:
            seen = self._desk.briefed_on._replace(arrival=state.on_show.arrival)
            views = self._desk.view(rows)
        for row, shown in zip(rows, views, strict=True):
            self._waiting, self._seen[row] = self._waiting + 1, seen
            self._threads.submit(self._judge, row, shown).add_done_callback(self._done.put)

    def wait(self, advance: Callable[[int], None], *, until: int = 0) -> None:
        """Until that few rows are left. A thread's error is raised here."""
        while self._waiting > until and not self.has_stopped:
            with suppress(Empty):  # an endless wait would not hear Ctrl-C on Windows
                self._done.get(timeout=0.2).result()
                self._waiting -= 1
                advance(1)

    def _judge(self, row: int, shown: Shown) -> None:
        def keep(purchase: Purchase) -> None:
            with self._desk.ledger.writing() as state:
                self._cut += shown.is_cut
                self._keep(state, Kept(row, prompt.digest, purchase))
                if (limit := self._buyer.window.limit) is not None:
                    self._withdraw(state, limit)

        if self.has_stopped:
            return
        prompt = self._desk.briefing.prompt(shown)
        if shown.is_empty:
            keep(Purchase(Verdict("failed"), is_new=True, why="The row holds nothing to read."))
        else:
            self._buyer.buy(row, prompt, keep)

    def _keep(self, state: State, kept: Kept) -> None:
        row, _, purchase = kept
        verdict = self.verdicts[row] = purchase.verdict
        is_label = verdict.outcome == "answered"
        value = self._desk.form.value(verdict.answer, state) if is_label else None
        self.tally.rows += 1
        if verdict.outcome in NO_ANSWER:
            self._leave(purchase.why)
            if verdict.outcome == "prompt cut":
                self._buyer.say_once(PROMPTS_ARE_CUT)
            if purchase.voids_earlier:
                self._retract(state, row)
        elif is_label and value is None:
            self._leave("Its class has been removed.")
        else:
            self._count(purchase, 1)
            self._record(state, row, value, purchase)
            if purchase.prompt_tokens:
                self._by_count[purchase.prompt_tokens].append(kept)

    def _count(self, purchase: Purchase, step: int) -> None:
        self.tally.reused += step * (not purchase.is_new)
        if purchase.verdict.outcome != "answered":
            return
        self.tally.labelled += step
        is_needed = self._desk.form.has_probabilities and self._desk.terms.doubt
        if is_needed and purchase.verdict.probability is None:
            self.tally.without_probability += step
            self._buyer.say_once(
                "The server gave no usable log-probabilities, and --doubt (doubt=) needs them. "
                "Without them, a row goes to people only if the judge is unsure or refuses."
            )

    def _withdraw(self, state: State, limit: int) -> None:
        """Take back the answers whose prompts have since been shown to be cut at `limit` tokens."""
        for row, digest, purchase in self._by_count.pop(limit, ()):
            verdict = self.verdicts[row] = Verdict("prompt cut")
            self._retract(state, row)
            self._desk.charges.amend(row, digest, {"verdict": verdict, "usage": None})
            self._count(purchase, -1)
            self._leave(why_cut(limit))

    def _retract(self, state: State, row: int) -> None:
        if (voice := ("judge", self._who)) in state.standing.get(row, ()):
            self._desk.ledger.add_answers([Answer(row, "retract", None, *voice)])

    def _record(self, state: State, row: int, value: Any, purchase: Purchase) -> None:
        verdict, voice = purchase.verdict, ("judge", self._who)
        judged = [said for said in state.standing.get(row, {}).items() if said[0][0] == "judge"]
        if purchase.is_new or judged[-1:] != [(voice, value)]:
            kind = "skip" if value is None else "label"
            answer = Answer(row, kind, value, *voice, note=_remark(verdict), cost=purchase.cost)
            self._desk.ledger.add_answers([answer._replace(seen=self._seen[row])])
        if value is None:
            self._refer(state, row, 1.0)
        elif verdict.probability is not None and verdict.probability < self._desk.terms.doubt:
            self._refer(state, row, 1 - verdict.probability)

    def _leave(self, why: str) -> None:
        self.tally.unanswered += 1
        self._last_trouble = why

    def _refer(self, state: State, row: int, doubt: float) -> None:
        """Send a row to people. A reserved one reaches them in its turn, whatever the judge says."""
        if not (row in self._reserved or row in state.requests or not state.needs_a_person(row)):
            self._desk.ledger.add_requests([Ask(row, "recheck", DOUBT, score=doubt)])
            self.tally.doubtful += 1

    def finish(self) -> None:
        """Keep the replies that are on their way, which are paid for, and add up."""
        self._buyer.stop()
        self._threads.shutdown(cancel_futures=True)
        self.tally.cost, self.tally.at_cap = self._buyer.spent, self._buyer.unaffordable > 0
        self.tally.total_cost = self._desk.charges.total

    def report(self) -> None:
        """Raise what went wrong, and note what is worth knowing."""
        while not self._done.empty():
            if not (future := self._done.get()).cancelled():
                future.result()
        terms, tally = self._desk.terms, self.tally
        if self._cut:
            note(
                f"{counted(self._cut, 'row')} had a cell cut to {terms.max_characters:,} characters. "
                "To send more, raise --max-characters (max_characters=)."
            )
        if self._buyer.error:
            raise NextlabelError(
                f"{self._buyer.error}\n{tally}" if tally.rows or tally.cost else self._buyer.error
            )
        if tally.unanswered:
            note(
                f"{counted(tally.unanswered, 'row')} got no answer. The last: {self._last_trouble}"
            )
        if tally.at_cap:
            note(
                f"Stopped at the cap: the project has spent {dollars(tally.total_cost)} of "
                f"{dollars(terms.max_cost)}, and one more call could cost "
                f"{dollars(self._buyer.unaffordable)}."
            )


def _remark(verdict: Verdict) -> str | None:
    if verdict.outcome != "answered":
        return verdict.outcome
    return None if verdict.probability is None else f"probability {verdict.probability:.3f}"


@contextmanager
def sitting(desk: Desk, who: str, *, strict: bool) -> Iterator[JudgeRun]:
    """If `strict`, a stored reply is reused only if it is known to be this server's."""
    ledger = desk.ledger

    def clear_up() -> None:
        desk.charges.write_off()
        ledger.give_back(
            row for row in ledger.state.pending() if is_judges(ledger.state.holders[row])
        )

    buyer = Buyer(desk.terms, desk.form, ledger, desk.charges, strict=strict)
    with closing(buyer), spending(ledger, clear_up):
        at_work = JudgeRun(desk, buyer, ThreadPoolExecutor(desk.terms.concurrency), who)
        try:
            yield at_work
        except KeyboardInterrupt:
            note("Stopping once the replies that are on their way are stored.")
            raise
        finally:
            at_work.finish()
    at_work.report()
