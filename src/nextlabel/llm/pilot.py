"""Try a judge on rows whose labels are known."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from nextlabel.evaluation.reserve import reserve
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.llm.config import dollars
from nextlabel.llm.row_order import shuffled
from nextlabel.llm.run import JudgeContext, judge_run
from nextlabel.notes import counted, progress
from nextlabel.project.state import State
from nextlabel.tasks.kinds import NUMBER
from nextlabel.tasks.regression.answers import Numbers

FEWEST_FROM_AUDIT = 20
NEAR = 0.05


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

    def __str__(self) -> str:
        if (found := self.agreement) is None:
            return f"Pilot: the judge labelled no row. That cost {dollars(self.cost)}."
        sample = (
            "These are audit rows, a random sample."
            if self.is_fair
            else "These rows are no random sample, so agreement on the others may differ."
        )
        lines = [
            f"Pilot: the judge agrees with people on {found.value:.0%} of {counted(found.n, 'row')} "
            f"(95% interval {found.low:.0%} to {found.high:.0%}). That cost {dollars(self.cost)}.",
            f"{sample} Always giving the commonest label would agree on {self.baseline:.0%}.",
        ]
        if self.error is not None:
            lines.append(
                f"Numbers agree if they are within {NEAR:.0%} of the scale, or else of their size."
            )
            lines.append(f"On these rows the judge is off by {self.error:.3g} on average.")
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
    run = takewhile(lambda row: not state.needs_a_person(row), reserve(state).tolist())
    known = {row for row, source in state.sources.items() if source != "judge"}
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
        name, differ = state.task.name_of, state.task.differ
        if isinstance(state.task, Numbers):
            differ = partial(state.task.differ, share=NEAR)
        pairs = [
            (state.labels[row], context.form.value(verdict.answer, state))
            for row in rows
            if (verdict := run.verdicts.get(row))
            and verdict.outcome == "answered"
            and row in state.labels
        ]
    pairs = [pair for pair in pairs if pair[1] is not None]
    wrong = Counter(tuple(map(name, pair)) for pair in pairs if differ(pair))
    truth = Counter(theirs for theirs, _ in pairs)
    commonest = max(
        (
            sum(n for one, n in truth.items() if not differ([one, said]))
            for said, _ in truth.most_common(100)
        ),
        default=0,
    )
    return Pilot(
        proportion(len(pairs) - wrong.total(), wrong.total()) if pairs else None,
        is_fair,
        run.tally.rows - len(pairs),
        commonest / max(len(pairs), 1),
        [(theirs, its, times) for (theirs, its), times in wrong.most_common()],
        run.tally.cost,
        float(np.abs(np.diff(pairs)).mean()) if pairs and state.kind == NUMBER else None,
    )
