"""Where each attempt to certify stands, worked out from people's answers as they are now."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from nextlabel.ledger.attempts import Attempt
from nextlabel.ledger.state import State
from nextlabel.statistics.sequential import OPEN, SHOWN, Bet

UNDECIDED, DROPPED, LAPSED = "undecided", "dropped", "lapsed"
ACCURACY, RECALL = "accuracy", "recall"


@dataclass(frozen=True)
class Certificate:
    attempt: int
    measure: str
    target: float
    above: float | None
    state: str
    """open, shown or refuted; undecided if the draw ran out; dropped; or lapsed."""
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

    @property
    def shown(self) -> bool:
        return self.state == SHOWN


def bet_of(attempt: Attempt) -> Bet:
    return Bet(len(attempt.covered), attempt.allowed, attempt.risk, attempt.measure == RECALL)


def _verdict(state: State, attempt: Attempt) -> tuple[str, np.ndarray]:
    """The attempt's state, and which of the answers that led to it count against the claim."""
    current, rows = state.classes.current, list(takewhile(state.is_heard, attempt.draw))
    truths = map(state.truth, rows)
    if attempt.measure == RECALL:
        wrong = np.array([key in (None, current(state.settings["find"])) for key in truths], bool)
    else:
        frozen = map(current, attempt.frozen["key"][rows].tolist())
        wrong = np.array([a is None or a != b for a, b in zip(truths, frozen, strict=True)], bool)
    # Merging the classes that the draw saw confused would change the claim to suit the evidence.
    if has_merged := attempt.measure == ACCURACY and state.merges > attempt.merges:
        wrong |= np.array([state.as_given[row] for row in rows]) != attempt.frozen["key"][rows]
    verdict, used = bet_of(attempt).verdict(wrong)
    if attempt.number in state.settings.get("dropped_attempts", ()):
        verdict = DROPPED
    elif (attempt.measure == ACCURACY and None in map(current, attempt.keys)) or (
        has_merged and verdict != SHOWN
    ):
        verdict = LAPSED
    elif verdict == OPEN and (used == len(attempt.draw) or attempt is not state.attempts[-1]):
        verdict = UNDECIDED
    return verdict, wrong[:used]


def certificate_of(state: State, attempt: Attempt) -> Certificate:
    verdict, wrong = _verdict(state, attempt)
    is_answered = np.isin(_uncovered(state, attempt), list(state.standing.keys() - state.judged))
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
    )


def _uncovered(state: State, attempt: Attempt) -> np.ndarray:
    added = np.arange(len(attempt.frozen), state.rows)
    return np.append(attempt.rest, added) if len(added) else attempt.rest


def left_to_people(state: State, attempt: Attempt) -> Iterator[int]:
    return filter(state.needs_a_person, map(int, _uncovered(state, attempt)))


def open_attempt(state: State) -> Attempt | None:
    return next((last for last in state.attempts[-1:] if _verdict(state, last)[0] == OPEN), None)


def shown_attempt(state: State) -> Attempt | None:
    """The latest success. A later attempt that fails takes nothing from it."""
    return next((one for one in reversed(state.attempts) if _verdict(state, one)[0] == SHOWN), None)


def exported_attempt(state: State) -> Attempt | None:
    """The attempt whose frozen labels an export has."""
    attempt = shown_attempt(state) or open_attempt(state)
    return attempt if attempt and attempt.measure == ACCURACY else None
