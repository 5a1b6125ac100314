"""Where each attempt to certify stands, worked out from people's answers as they are now."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from nextlabel.data.labels import has_value, objects
from nextlabel.evaluation.statistics.sequential import OPEN, REFUTED, SHOWN, Bet
from nextlabel.notes import counted
from nextlabel.project import Attempt, State

UNDECIDED, DROPPED, LAPSED = "undecided", "dropped", "lapsed"
ACCURACY, RECALL = "accuracy", "recall"


@dataclass(frozen=True)
class Certificate:
    """The state of one attempt to certify."""

    attempt: int
    measure: str
    target: float
    above: float | None
    state: str
    """open, shown or refuted; undecided if the draw ran out or skips hold it up; dropped; or lapsed."""
    rows: int
    """How many rows the claim is about."""
    answers: int
    wrong: int
    """How many of those answers count against the claim, skips included."""
    risk: float
    rest: int
    """How many rows that it does not cover still lack a person's answer."""
    has_newer_rows: bool
    has_newer_classes: bool
    skipped: int
    """How many of the answers are skips."""

    @property
    def awaits_skipped(self) -> bool:
        return self.state == UNDECIDED and self.skipped > 0

    @property
    def shown(self) -> bool:
        return self.state == SHOWN


def bet_of(attempt: Attempt) -> Bet:
    return Bet(len(attempt.covered), attempt.allowed, attempt.risk, attempt.measure == RECALL)


class _Verdict(NamedTuple):
    state: str
    wrong: np.ndarray
    """Which of the answers that led to it count against the claim."""
    skipped: int


def _verdict(state: State, attempt: Attempt) -> _Verdict:
    """A skipped or changed row can prevent a success, but cannot refute the claim."""
    current, is_accuracy = state.task.current, attempt.measure == ACCURACY

    def has_changed(row: int) -> bool:
        return not state.is_current(row, attempt.arrivals)

    rows = list(
        takewhile(lambda row: state.audit.is_answered(row) or has_changed(row), attempt.draw)
    )
    changed = np.array(list(map(has_changed, rows)), bool)
    truths, frozen = objects(map(state.audit.truth, rows)), attempt.frozen["key"][rows]
    skipped = ~changed & ~has_value(truths)
    unknown = changed | skipped
    if is_accuracy:
        wrong = unknown | (truths != objects(map(current, frozen.tolist())))
    else:
        wrong = unknown | (truths == state.sought_key)
    # Merging the classes that the draw saw confused would change the claim to suit the evidence.
    if has_merged := is_accuracy and state.classes.merges > attempt.merges:
        wrong |= objects(map(state.consensus.as_given.get, rows)) != frozen
    verdict, used = (bet := bet_of(attempt)).verdict(wrong)
    if verdict == REFUTED and unknown.any():
        at_best, answers = bet.verdict(wrong & ~unknown)
        if at_best == REFUTED:
            used, wrong = answers, wrong & ~unknown
        else:
            verdict, used = UNDECIDED if skipped.any() else LAPSED, len(rows)
    if verdict == SHOWN and is_accuracy and _known_wrong(state, attempt) > attempt.allowed:
        verdict = REFUTED
    if attempt.number in state.settings.dropped_attempts:
        verdict = DROPPED
    elif _classes_differ(state, attempt) or (has_merged and verdict != SHOWN):
        verdict = LAPSED
    elif verdict == OPEN and (used == len(attempt.draw) or attempt is not state.attempts[-1]):
        verdict = UNDECIDED
    return _Verdict(verdict, wrong[:used], int(skipped[:used].sum()))


def _known_wrong(state: State, attempt: Attempt) -> int:
    """How many of the frozen labels people have corrected, in the draw or outside it."""
    if len(state.labels) <= attempt.allowed:
        return 0
    rows = np.fromiter(state.labels, np.int64)
    rows = rows[rows < len(attempt.frozen)]
    rows = rows[attempt.frozen["covered"][rows]]
    return sum(
        state.consensus.peoples_label(row) not in (None, state.task.current(key))
        and state.is_current(row, attempt.arrivals)
        for row, key in zip(rows.tolist(), attempt.frozen["key"][rows].tolist(), strict=True)
    )


def _classes_differ(state: State, attempt: Attempt) -> bool:
    """Whether a class has come that people could not name then, or one that it uses has gone."""
    is_new = state.new_classes.version_of(range(attempt.next_class, state.classes.next_key))
    is_gone = attempt.measure == ACCURACY and None in map(state.classes.current, attempt.keys)
    return is_gone or is_new > 0


def certificate_of(state: State, attempt: Attempt) -> Certificate:
    verdict, wrong, skipped = _verdict(state, attempt)
    is_answered = np.isin(
        _uncovered(state, attempt), list(state.consensus.votes.keys() - state.consensus.judged)
    )
    return Certificate(
        attempt.number,
        attempt.measure,
        attempt.target,
        attempt.above,
        verdict,
        len(attempt.covered),
        len(wrong),
        int(wrong.sum()),
        attempt.risk,
        int((~is_answered).sum()),
        len(state.arrivals) > attempt.arrivals,
        max(state.classes.names, default=0) >= attempt.next_class,
        skipped,
    )


def _uncovered(state: State, attempt: Attempt) -> np.ndarray:
    added = np.arange(len(attempt.frozen), state.rows)
    changed = np.array(state.revisions.changed_since(attempt.arrivals), np.int64)
    newer = np.union1d(added, np.setdiff1d(changed, attempt.rest))
    return np.append(attempt.rest, newer) if len(newer) else attempt.rest


def left_to_people(state: State, attempt: Attempt) -> Iterator[int]:
    return filter(state.consensus.needs_a_person, map(int, _uncovered(state, attempt)))


def _attempts(state: State) -> list[Attempt]:
    """A goal sets them aside, as an export can hold only one set of frozen labels."""
    return state.attempts if state.settings.goal is None else []


def open_attempt(state: State) -> Attempt | None:
    return next((last for last in _attempts(state)[-1:] if _verdict(state, last)[0] == OPEN), None)


def shown_attempt(state: State) -> Attempt | None:
    """The latest success. A later attempt that fails takes nothing from it."""
    return next((one for one in _attempts(state)[::-1] if _verdict(state, one)[0] == SHOWN), None)


def exported_attempt(state: State) -> Attempt | None:
    """The attempt whose frozen labels an export has."""
    attempt = shown_attempt(state) or open_attempt(state)
    return attempt if attempt and attempt.measure == ACCURACY else None


def claim(measure: str, target: float, above: float | None, rows: int) -> str:
    if measure == RECALL:
        return f"recall is at least {100 * target:g}%, even if {counted(rows, 'row')} went unread"
    confident = "" if above is None else f" of confidence {above:g} or more"
    return f"at least {100 * target:g}% of {counted(rows, 'model label')}{confident} are right"


def of_certificate(one: Certificate) -> str:
    what = claim(one.measure, one.target, one.above, one.rows)
    evidence = f"{counted(one.answers, 'random answer')}, {one.wrong:,} against"
    said = {
        OPEN: f"Attempt {one.attempt} is testing whether {what}: {evidence} so far. Its rows are "
        "asked for first, and it waits for any that is left blank.",
        SHOWN: f"Certified: {what} ({evidence}; attempt {one.attempt}). "
        "The chance that any attempt certifies something false is under 5%.",
        REFUTED: f"Refuted: the answers contradict the claim that {what} ({evidence}; attempt "
        f"{one.attempt}).",
        UNDECIDED: f"Attempt {one.attempt} could not tell whether {what} ({evidence}).",
        DROPPED: f"Attempt {one.attempt} to certify was dropped.",
        LAPSED: f"Attempt {one.attempt} to certify no longer holds, because the classes or its rows "
        "changed.",
    }[one.state]
    if one.awaits_skipped:
        return (
            f"Cannot tell until {counted(one.skipped, 'skipped row')} "
            f"{'is' if one.skipped == 1 else 'are'} answered: see `ask --skipped`. "
            f"Attempt {one.attempt} is testing whether {what}."
        )
    if not one.shown:
        return said
    return (
        said
        + f" People have {counted(one.rest, 'other row')} left to label." * (one.above is not None)
        + " Rows added or changed since are not covered." * one.has_newer_rows
        + " The tested labels do not use the classes that were added since."
        * (one.has_newer_classes and one.measure != RECALL)
    )
