"""The audit: which reserved rows it asks for next, and its answers as a random sample."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nextlabel.data.labels import has_value, objects
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.goal import coverage
from nextlabel.notes import counted
from nextlabel.project import Ask, Fit, Ledger, State
from nextlabel.project.records import LATE_AUDIT

HINT_ON_SHOW = (
    "Labellers can see a hint, which sways their answers, so the answers cannot measure the "
    "model. Hide it with `nextlabel columns --show`."
)
MOST_FOR_A_JUDGE = 100
"""A judge's labels are owed their share of audit rows too, up to this many."""
FEWEST_ANSWERS, FEWEST_GROUPS, FEW_SKIPPED = 10, 8, 0.05
FEWEST_FOR_A_SHARE = 5
"""With fewer audit rows of a class, one more would move its share so far that only the ends are shown."""


def closed_rows(state: State) -> np.ndarray:
    """The questions that no strategy may pick, in order."""
    closed = np.append(np.fromiter(state.taken(), np.int64), state.reserve)
    if (cover := coverage(state)).replays:
        closed = np.append(closed, np.flatnonzero(cover.closed))
    if closed.max(initial=0) >= state.rows:
        return np.unique(closed)
    is_closed = np.zeros(state.rows, bool)  # quicker than sorting, where the numbers are small
    is_closed[closed] = True
    return np.flatnonzero(is_closed)


def audits_due(state: State, k: int) -> int:
    """How many of the next `k` asks keep the audit at its share of what people are asked."""
    share = state.settings.audit
    for_a_judge = min(share * len(state.consensus.judged), MOST_FOR_A_JUDGE)
    owed = share * (len(state.audit.paced) + k) + for_a_judge
    return min(max(round(owed) - len(state.audit.turns), 0), k)


def _openness(state: State) -> Callable[[int], bool]:
    """Whether the audit may ask for a row. It is open until a person answers it."""
    held = set(state.leases.pending())
    return lambda row: row not in held and not state.audit.is_answered(row)


def _turns_taken(state: State) -> int:
    """How far down the reserve's order the audit should be answered by now."""
    if not state.releases:
        return len(state.audit.turns)
    return sum(row >= state.released_rows for row in state.audit.turns)


def _audit_asks(state: State, rows: np.ndarray, start: int, strategy: str) -> Iterator[Ask]:
    """For open rows, and for those that a person answered before their turn."""
    is_open, share = _openness(state), state.settings.audit
    for order, row in enumerate(map(int, rows), start):
        if is_open(row) or (row not in state.audit.rows and state.audit.is_answered(row)):
            yield Ask(row, "audit", strategy, probability=share, draw_order=order)


def first_asks(state: State, asks: Iterable[Ask], wanted: int) -> list[Ask]:
    """The first `wanted` that need an answer, with any on the way that have one."""
    found = []
    for ask in asks if wanted else ():
        if state.audit.awaits_answer(ask) and (wanted := wanted - 1) < 0:
            break
        found.append(ask)
    return found


def next_audits(state: State, wanted: int) -> list[Ask]:
    """The audit's next turns. It pauses while a hint is on show, as no answer would count."""
    if state.settings.roles.shows_a_guess:
        return []
    start = _turns_taken(state)
    return first_asks(state, _audit_asks(state, state.reserve[start:], start, "audit"), wanted)


def audit_gaps(state: State) -> list[Ask]:
    """Rows whose turn has passed and that lack an answer, in order. Each holds up all behind it.

    They were left blank, or added later, or have changed, or were answered before a class existed.
    """
    if state.settings.roles.shows_a_guess:
        return []
    gaps = list(_audit_asks(state, state.reserve[: _turns_taken(state)], 0, LATE_AUDIT))
    if state.releases:  # its figures are still on show
        ended = state.before_release().reserve[: len(state.audit.rows)]
        gaps += (
            ask
            for ask in _audit_asks(state, ended, 0, LATE_AUDIT)
            if ask.row in state.audit.rows and state.consensus.has_a_person(ask.row)
        )
    return gaps


def still_open(state: State, asks: list[Ask]) -> list[Ask]:
    """Those of some asks whose rows can still be handed out."""
    is_open, cover = _openness(state), coverage(state)

    def is_taken(row: int) -> bool:
        return row in state.consensus.votes or bool(cover.replays and cover.closed[row])

    return [
        ask
        for ask in asks
        if is_open(ask.row) and not (ask.purpose == "train" and is_taken(ask.row))
    ]


class NoEstimate(NextlabelError):
    """There is no random sample to estimate from, or not yet."""

    def __init__(self, reason: str, needed: int | None = None) -> None:
        super().__init__(reason)
        self.needed = needed
        """How many more audit answers it takes, where that is all that it takes."""


@dataclass(frozen=True, eq=False)
class Sample:
    rows: np.ndarray
    truth: np.ndarray
    """Each row's value, or None if it was skipped."""
    groups: np.ndarray | None = None
    end: int = 0
    """The rows from here on were added later, and are not sampled yet."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, where: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[where]
        return type(self)(self.rows[where], self.truth[where], groups, self.end)

    @property
    def known(self) -> np.ndarray:
        return has_value(self.truth)


def are_many_skipped(skipped: int, size: int) -> bool:
    """Whether any one figure would mislead, as people skip the hard rows. Then a range is given."""
    return skipped > FEW_SKIPPED * size


def resolved_run(state: State, predicted: Container[int] | None = None) -> Sample:
    """The longest run of keys that people have answered.

    Added rows join once their own audit has caught up, which is when they make the run no shorter.
    The run also ends at the first row that is not `predicted`.
    """
    order, rows = state.reserve, state.rows
    answered = [row for row in state.audit.rows if state.audit.is_answered(row) and row < rows]
    answered = [row for row in answered if predicted is None or row in predicted]
    is_waiting = np.ones(state.rows, bool)
    is_waiting[answered] = False
    waiting = is_waiting[order]
    best, best_end = order[:0], state.rows
    for end in dict.fromkeys(arrival.total_rows for arrival in state.arrivals):
        within = order < end
        run = order[within][: int(np.append(waiting[within], True).argmax())]
        if len(run) >= len(best):
            best, best_end = run, end
    groups = state.groups[best] if len(state.groups) else None
    return Sample(best, objects(map(state.audit.truth, best.tolist())), groups, best_end)


def described_rows(state: State, end: int) -> np.ndarray:
    """The rows that a sample stands for: those that could have been reserved."""
    firsts = state.groups[:end] if len(state.groups) else np.arange(end)
    is_described = firsts >= state.released_rows
    is_described[[row for row in state.consensus.imported if row < end]] = False
    return np.flatnonzero(is_described)


def unlabelled_from(state: State, start: int) -> int:
    """How many rows from `start` on have no label from a person or a file."""
    if start == state.rows:
        return 0
    return (
        state.rows
        - start
        - sum(start <= row < state.rows for row in state.labels.keys() - state.consensus.judged)
    )


def enough_answers(state: State, fewest: int = FEWEST_ANSWERS) -> Sample:
    """The resolved run, or else the reason why it gives no figures."""
    if state.sought is not None:
        raise NoEstimate(
            "A screening project has no audit, because rows set aside for one could be relevant."
        )
    if not state.settings.audit:
        raise NoEstimate(
            "No rows are set aside for an audit, and the rows that the model chose are not a "
            "random sample. Start with audit=0.15, or pass test=(X, y)."
        )
    if state.released_rows == state.rows > 0:
        if audit_gaps(state) or not state.audit.rows.isdisjoint(state.leases.pending()):
            raise NoEstimate("Not yet: some audit rows are pending, or will be asked again.")
        raise NoEstimate("The audit has ended, and had too few answers for an estimate.")
    if len(order := state.reserve) < fewest:
        raise NoEstimate(
            f"There are too few unlabelled rows for an audit, which needs {fewest} set aside."
        )
    sample = resolved_run(state)
    short = fewest - int(sample.known.sum())
    if len(state.groups):
        firsts = np.sort(np.unique(state.groups[order], return_index=True)[1])
        if len(firsts) < FEWEST_GROUPS:
            raise NoEstimate(f"There are too few groups for an audit: {len(firsts)} are set aside.")
        if len(np.unique(state.groups[sample.rows])) < FEWEST_GROUPS:
            short = max(short, int(firsts[FEWEST_GROUPS - 1]) + 1 - len(sample), 1)
    if short > 0 and state.settings.roles.shows_a_guess:
        raise NoEstimate(HINT_ON_SHOW)
    if short > 0:
        advice = "Keep labelling."
        if any(
            state.consensus.has_a_person(row) and not state.audit.is_answered(row)
            for row in state.audit.rows
        ):
            advice = (
                "Audit rows that were answered before a class was added will be asked again first."
            )
        elif not state.audit.rows.isdisjoint(state.leases.pending()):
            advice = "Some of the pending rows count towards it."
        elif state.consensus.judged:
            advice = "They must come from people: a judge's do not count."
        raise NoEstimate(
            f"Not yet: the audit needs {counted(short, 'more answer')}. {advice}", short
        )
    return sample


def latest_estimate(
    ledger: Ledger, fit: Fit | None, estimate: Callable[[State, Fit | None], Any]
) -> tuple[Any, State, Fit | None]:
    """From the running audit, or else the last that ended. Also that audit's state and model.

    Once an audit has ended, its last model is still scored, on its answers as they are today.
    """
    with ledger.reading() as state:
        try:
            return estimate(state, fit), state, fit
        except NoEstimate:
            while state.releases:
                number, state = state.releases[-1].fit, state.before_release()
                fit = None if number is None else ledger.fit(number)
                with suppress(NoEstimate):
                    found = estimate(state, fit)
                    later = found.unmeasured + unlabelled_from(ledger.state, state.rows)
                    return replace(found, frozen=True, unmeasured=later), state, fit
            raise
