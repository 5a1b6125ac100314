"""Try a judge on rows whose labels are known."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from nextlabel.audit.reserve import reserve
from nextlabel.ledger.state import State
from nextlabel.notes import counted, progress
from nextlabel.oracles.order import has_human_answer, shuffled
from nextlabel.oracles.sitting import Desk, sitting
from nextlabel.oracles.terms import dollars
from nextlabel.statistics.intervals import Interval, proportion

FEWEST_FROM_AUDIT = 20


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
    run = takewhile(lambda row: has_human_answer(state, row), reserve(state).tolist())
    known = {row for row, source in state.sources.items() if source != "judge"}
    audited = [row for row in run if row in known]
    if len(audited) >= min(most, FEWEST_FROM_AUDIT):
        return audited[:most], True
    return shuffled(np.fromiter(known, np.int64), state)[:most].tolist(), False


def run_pilot(desk: Desk, who: str, most: int) -> Pilot | None:
    with desk.ledger.reading() as state:
        rows, is_fair = pilot_rows(state, most)
    if not rows:
        return None
    with sitting(desk, who) as at_work, progress("Pilot", len(rows)) as advance:
        at_work.submit(rows)
        at_work.wait(advance)
    with desk.ledger.reading() as state:
        name = state.classes.name_of
        pairs = [
            (name(state.labels[row]), name(desk.form.value(verdict.answer, state)))
            for row in rows
            if (verdict := at_work.verdicts.get(row))
            and verdict.outcome == "answered"
            and row in state.labels
        ]
    wrong = Counter(pair for pair in pairs if pair[0] != pair[1])
    commonest = max(Counter(theirs for theirs, _ in pairs).values(), default=0)
    return Pilot(
        proportion(len(pairs) - wrong.total(), wrong.total()) if pairs else None,
        is_fair,
        at_work.tally.rows - len(pairs),
        commonest / max(len(pairs), 1),
        [(*pair, times) for pair, times in wrong.most_common()],
        at_work.tally.cost,
    )
