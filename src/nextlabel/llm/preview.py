"""Before a run: what it is likely to cost, and how the judge does on rows whose labels are known."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import Any

import numpy as np

from nextlabel.data.labels import label_codes
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.llm.config import dollars
from nextlabel.llm.reply_cache import earlier_replies, reusable
from nextlabel.llm.row_order import shuffled
from nextlabel.llm.run import JudgeContext, judge_run
from nextlabel.notes import counted, progress
from nextlabel.project import State

SAMPLE, IMAGE_SAMPLE = 20_000, 100
USUAL_REPLY_TOKENS = 10
FEWEST_FROM_AUDIT = 20


@dataclass(frozen=True)
class Bill:
    rows: int
    likely: float
    worst: float
    """If every call used all the tokens that it could, and none were repeated."""
    left: float
    """Under the cap."""
    is_measured: bool
    """Whether `likely` rests on the server's own counts for earlier replies."""
    example: str
    """One row's prompt."""

    def __str__(self) -> str:
        basis = (
            "by the server's counts for earlier replies"
            if self.is_measured
            else "by the length of the text, and if the model does not reason"
        )
        enough = ""
        if self.likely > self.left:
            affordable = int(self.rows * self.left / self.likely)
            enough = f", enough for about {counted(affordable, 'row')}"
        return (
            f"{counted(self.rows, 'row')} would cost about {dollars(self.likely)} ({basis}), and at "
            f"worst about {dollars(self.worst)}. The cap leaves {dollars(self.left)}{enough}."
        )


def estimate_bill(
    context: JudgeContext, first: list[int], rows: np.ndarray, budget: int | None, *, again: bool
) -> Bill:
    """For the pilot's `first` rows, and then as many of `rows` as the budget allows."""
    config, past = context.config, earlier_replies(context.charges, context.config)
    rows = rows[~np.isin(rows, first)]
    wanted = len(rows) if budget is None else min(budget, len(rows))
    most = min(wanted, IMAGE_SAMPLE if context.view.images else SAMPLE)
    sample = shuffled(rows, context.ledger.state)[:most].tolist()
    usages = [one.usage for one in past if one.usage]
    scale = sum(sent for sent, _ in usages) / sum(one.usual for one in past) if past else 1.0
    reply = fmean(made for _, made in usages) if past else USUAL_REPLY_TOKENS
    reply = min(reply, config.max_tokens)
    likely = worst = 0.0
    seen, example = set(), ""
    with context.ledger.reading():
        for at, shown in enumerate(context.view(first + sample)):
            is_pilot = at < len(first)
            prompt = context.system.prompt(shown)
            example = example or f"{context.system.text}\n\n{prompt.text}"
            is_bought = reusable(context.charges, prompt, config, strict=again or is_pilot)
            if not (shown.is_empty or prompt.digest in seen or is_bought):
                seen.add(prompt.digest)
                weight = 1.0 if is_pilot else wanted / most
                likely += weight * config.cost(scale * prompt.usual_tokens, reply)
                worst += weight * config.cost(prompt.most_tokens, config.max_tokens)
    left = max(0.0, config.max_cost - context.charges.total)
    return Bill(len(first) + wanted, likely, max(worst, likely), left, bool(past), example)


@dataclass(frozen=True)
class Pilot:
    """How a judge's answers compare with people's."""

    agreement: Interval | None
    """Over the rows that it labelled, or None if it labelled none."""
    is_fair: bool
    """Whether the rows came from the audit, and so are a random sample."""
    unanswered: int
    baseline: float
    """The agreement that always giving the commonest label would have had."""
    differences: list[tuple[Any, Any, int]]
    """People's label, the judge's and how often, commonest first."""
    cost: float
    error: float | None = None
    """Of numbers, the mean absolute one."""
    remarks: Sequence[str] = ()

    def __str__(self) -> str:
        if (found := self.agreement) is None:
            return f"Pilot: the judge labelled no row. That cost {dollars(self.cost)}."
        sample = (
            "These are audit rows, a random sample."
            if self.is_fair
            else "These rows are not a random sample, so agreement on the others may differ."
        )
        lines = [
            f"Pilot: the judge agrees with people on {found.value:.0%} of {counted(found.n, 'row')} "
            f"(95% interval {found.low:.0%} to {found.high:.0%}). That cost {dollars(self.cost)}.",
            f"{sample} Always giving the commonest label would agree on {self.baseline:.0%}.",
            *self.remarks,
        ]
        if found.value <= self.baseline < 1:
            lines.append(
                "The judge does no better than that. Clearer guidelines or another model may."
            )
        if self.unanswered:
            lines.append(f"It gave no label for {counted(self.unanswered, 'other row')}.")
        for theirs, its, times in self.differences[:3]:
            lines.append(f"  people {theirs!r}, judge {its!r}: {counted(times, 'row')}")
        return "\n".join(lines)


def pilot_rows(state: State, most: int) -> tuple[list[int], bool]:
    """The audit's first rows if there are enough, or else any that people have labelled."""
    run = takewhile(lambda row: not state.consensus.needs_a_person(row), state.reserve.tolist())
    known = {row for row, source in state.consensus.sources.items() if source != "judge"}
    audited = [row for row in run if row in known]
    if len(audited) >= min(most, FEWEST_FROM_AUDIT):
        return audited[:most], True
    return shuffled(np.fromiter(known, np.int64), state)[:most].tolist(), False


def run_pilot(context: JudgeContext, who: str, most: int) -> Pilot | None:
    with context.ledger.reading() as state:
        rows, is_fair = pilot_rows(state, most)
    if not rows:
        return None
    with judge_run(context, who, strict=True) as run, progress("Pilot", len(rows)) as advance:
        run.submit(rows)
        run.wait(advance)
    with context.ledger.reading() as state:
        form, name = context.form, state.task.name_of
        pairs = [
            (state.labels[row], form.value(verdict.answer, state))
            for row in rows
            if (verdict := run.verdicts.get(row))
            and verdict.outcome == "answered"
            and row in state.labels
        ]
    pairs = [pair for pair in pairs if pair[1] is not None]
    wrong = [[*map(name, pair)] for pair in pairs if not form.agree(*pair)]
    truth = _commonest(theirs for theirs, _ in pairs)
    baseline = max(
        (sum(n for one, n in truth if form.agree(one, said)) for said, _ in truth[:100]), default=0
    )
    return Pilot(
        proportion(len(pairs) - len(wrong), len(wrong)) if pairs else None,
        is_fair,
        run.tally.rows - len(pairs),
        baseline / max(len(pairs), 1),
        [(theirs, its, times) for (theirs, its), times in _commonest(wrong)],
        run.tally.cost,
        *(form.error(pairs) if pairs else (None, [])),
    )


def _commonest(values: Iterable[Any]) -> list[tuple[Any, int]]:
    """Each distinct one and how often it comes, commonest first."""
    codes = label_codes(values := list(values))
    examples = dict(zip(codes, values, strict=True))
    return [(examples[code], times) for code, times in Counter(codes).most_common()]
