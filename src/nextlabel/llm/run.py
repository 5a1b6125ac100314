"""A judge at work on one project: rows go in, and each answer is stored as it arrives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.llm.client import Client, Judgement
from nextlabel.llm.config import JudgeConfig, dollars
from nextlabel.llm.prompts import RowViewer, SystemPrompt
from nextlabel.llm.reply_cache import why_cut
from nextlabel.notes import counted, note
from nextlabel.project import Answer, Ask, Seen, State
from nextlabel.project.charges import Charges, spending
from nextlabel.tasks.base import task_of
from nextlabel.tasks.forms import NO_ANSWER, Shown, Verdict
from nextlabel.tasks.questions import Questions

DOUBT = "judge-doubt"
PROMPTS_ARE_CUT = "The server cuts prompts that are too long for it. Such rows get no label."
TOO_LONG = "The row is longer than --max-characters (max_characters=), and must be read whole."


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
    judgement: Judgement


class JudgeContext:
    """What a judge works from. Making one sends nothing and spends nothing."""

    def __init__(self, config: JudgeConfig, questions: Questions) -> None:
        self.config, self.ledger, self.charges = config, questions.ledger, Charges(questions.ledger)
        with self.ledger.reading() as state:
            self.form = task_of(state).form_class(state)
            self.system, self.prompted_on = SystemPrompt(config, self.form, state), state.on_show
        self.view = RowViewer(questions, self.form, config.max_characters)


class JudgeRun:
    def __init__(
        self, context: JudgeContext, client: Client, threads: ThreadPoolExecutor, who: str
    ) -> None:
        self._context, self._client, self._threads, self._who = context, client, threads, who
        self._ledger, self._config = context.ledger, context.config
        self._reserved = set(context.ledger.state.reserve.tolist())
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
        return self._client.stopped.is_set()

    @property
    def has_spare_threads(self) -> bool:
        return self._waiting - self._done.qsize() < self._config.concurrency

    def submit(self, rows: Sequence[int]) -> None:
        with self._ledger.reading() as state:
            seen = self._context.prompted_on._replace(arrival=state.on_show.arrival)
            views = self._context.view(rows)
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
        form = self._context.form

        def keep(judgement: Judgement) -> None:
            if judgement.verdict.outcome == "answered":
                judgement = _placed(judgement, form.placed(judgement.verdict, shown))
            with self._ledger.writing() as state:
                self._cut += shown.is_cut and not form.needs_whole_rows
                self._keep(state, Kept(row, prompt.digest, judgement))
                if (limit := self._client.window.limit) is not None:
                    self._withdraw(state, limit)

        if self.has_stopped:
            return
        prompt = self._context.system.prompt(shown)
        if shown.is_empty:
            keep(Judgement(Verdict("failed"), is_new=True, why="The row holds nothing to read."))
        elif shown.is_cut and form.needs_whole_rows:
            keep(Judgement(Verdict("failed"), is_new=True, why=TOO_LONG))
        else:
            self._client.fetch(row, prompt, keep)

    def _keep(self, state: State, kept: Kept) -> None:
        row, _, judgement = kept
        verdict = self.verdicts[row] = judgement.verdict
        is_label = verdict.outcome == "answered"
        value = self._context.form.value(verdict.answer, state) if is_label else None
        self.tally.rows += 1
        if verdict.outcome in NO_ANSWER:
            self._leave(judgement.why)
            if verdict.outcome == "prompt cut":
                self._client.say_once(PROMPTS_ARE_CUT)
            if judgement.voids_earlier:
                self._retract(state, row)
        elif is_label and value is None:
            self._leave("Its class has been removed.")
        else:
            self._count(judgement, 1)
            self._record(state, row, value, judgement)
            if judgement.prompt_tokens:
                self._by_count[judgement.prompt_tokens].append(kept)

    def _count(self, judgement: Judgement, step: int) -> None:
        self.tally.reused += step * (not judgement.is_new)
        if judgement.verdict.outcome != "answered":
            return
        self.tally.labelled += step
        is_needed = self._context.form.has_probabilities and self._config.doubt
        if is_needed and judgement.verdict.probability is None:
            self.tally.without_probability += step
            self._client.say_once(
                "The server gave no usable log-probabilities, and --doubt (doubt=) needs them. "
                "Without them, a row goes to people only if the judge is unsure or refuses."
            )

    def _withdraw(self, state: State, limit: int) -> None:
        """Take back the answers whose prompts have since been shown to be cut at `limit` tokens."""
        for row, digest, judgement in self._by_count.pop(limit, ()):
            verdict = self.verdicts[row] = Verdict("prompt cut")
            self._retract(state, row)
            self._context.charges.amend(row, digest, {"verdict": verdict, "usage": None})
            self._count(judgement, -1)
            self._leave(why_cut(limit))

    def _retract(self, state: State, row: int) -> None:
        if (annotator := ("judge", self._who)) in state.consensus.votes.get(row, ()):
            self._ledger.add_answers([Answer(row, "retract", None, *annotator)])

    def _record(self, state: State, row: int, value: Any, judgement: Judgement) -> None:
        verdict, annotator = judgement.verdict, ("judge", self._who)
        votes = state.consensus.votes.get(row, {})
        judged = [(voter, vote) for voter, vote in votes.items() if voter[0] == "judge"]
        if judgement.is_new or judged[-1:] != [(annotator, value)]:
            kind = "skip" if value is None else "label"
            answer = Answer(
                row, kind, value, *annotator, note=_remark(verdict), cost=judgement.cost
            )
            self._ledger.add_answers([answer._replace(seen=self._seen[row])])
        if value is None:
            self._refer(state, row, 1.0)
        elif verdict.probability is not None and verdict.probability < self._config.doubt:
            self._refer(state, row, 1 - verdict.probability)

    def _leave(self, why: str) -> None:
        self.tally.unanswered += 1
        self._last_trouble = why

    def _refer(self, state: State, row: int, doubt: float) -> None:
        """Send a row to people. A reserved one reaches them in its turn, whatever the judge says."""
        is_coming = row in self._reserved or row in state.leases.requests
        if not is_coming and state.consensus.needs_a_person(row):
            self._ledger.add_requests([Ask(row, "recheck", DOUBT, score=doubt)])
            self.tally.doubtful += 1

    def finish(self) -> None:
        """Keep the replies that are on their way, which are paid for, and add up."""
        self._client.stop()
        self._threads.shutdown(cancel_futures=True)
        self.tally.cost, self.tally.at_cap = self._client.spent, self._client.unaffordable > 0
        self.tally.total_cost = self._context.charges.total

    def report(self) -> None:
        """Raise what went wrong, and note what is worth knowing."""
        while not self._done.empty():
            if not (future := self._done.get()).cancelled():
                future.result()
        config, tally = self._config, self.tally
        if self._cut:
            note(
                f"{counted(self._cut, 'row')} had a cell cut to {config.max_characters:,} characters. "
                "To send more, raise --max-characters (max_characters=)."
            )
        if self._client.error:
            raise NextlabelError(
                f"{self._client.error}\n{tally}" if tally.rows or tally.cost else self._client.error
            )
        if tally.unanswered:
            note(
                f"{counted(tally.unanswered, 'row')} got no answer. The last: {self._last_trouble}"
            )
        if tally.at_cap:
            note(
                f"Stopped at the cap: the project has spent {dollars(tally.total_cost)} of "
                f"{dollars(config.max_cost)}, and one more call could cost "
                f"{dollars(self._client.unaffordable)}."
            )


def _placed(judgement: Judgement, verdict: Verdict) -> Judgement:
    why = judgement.why if verdict.outcome == "answered" else "The reply does not fit the row."
    return judgement._replace(verdict=verdict, why=why)


def _remark(verdict: Verdict) -> str | None:
    if verdict.outcome != "answered":
        return verdict.outcome
    return None if verdict.probability is None else f"probability {verdict.probability:.3f}"


@contextmanager
def judge_run(context: JudgeContext, who: str, *, strict: bool) -> Iterator[JudgeRun]:
    """If `strict`, a stored reply is reused only if it is known to be this server's."""
    ledger = context.ledger

    def clear_up() -> None:
        context.charges.write_off()
        leases = ledger.state.leases
        ledger.give_back(filter(leases.is_with_a_judge, leases.pending()))

    client = Client(context.config, context.form, ledger, context.charges, strict=strict)
    with closing(client), spending(ledger, clear_up):
        run = JudgeRun(context, client, ThreadPoolExecutor(context.config.concurrency), who)
        try:
            yield run
        except KeyboardInterrupt:
            note("Stopping once the replies that are on their way are stored.")
            raise
        finally:
            run.finish()
    run.report()
