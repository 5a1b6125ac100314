"""Freeze labels, say what it will cost to test them, and draw the rows."""

from dataclasses import asdict, dataclass, replace
from math import floor
from typing import Any

import numpy as np

from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.errors import NextlabelError, number_between
from nextlabel.evaluation.audit import HINT_ON_SHOW
from nextlabel.evaluation.certificate import (
    ACCURACY,
    RECALL,
    Certificate,
    bet_of,
    certificate_of,
    claim,
    open_attempt,
    shown_attempt,
)
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.learner.ask import drawn_asks
from nextlabel.notes import counted
from nextlabel.project import Attempt, Capability, Ledger, State
from nextlabel.project.records import FROZEN
from nextlabel.tasks.trainer import Trainer

MOST_DRAWN, ORACLE_LEASE = 20_000, 3600


@dataclass(frozen=True, repr=False)
class Plan:
    """What an attempt would claim and cost. Nothing is drawn until it is started."""

    attempt: Attempt
    fewest: int
    """The answers that it takes if none is against the claim."""
    expected: Interval | None = None
    """The audit's accuracy on such rows."""
    answers: int | None = None
    """The median number of answers to a verdict, to judge by the audit."""
    success: float | None = None
    """How often that verdict is a success."""

    def to_json(self) -> dict[str, Any]:
        return {
            "attempt": self.attempt.number,
            "rows": len(self.attempt.covered),
            "rest": len(self.attempt.rest),
            "fewest": self.fewest,
            "expected": self.expected and asdict(self.expected),
            "answers": self.answers,
            "success": self.success,
            "sentence": str(self),
        }

    def __repr__(self) -> str:
        one = self.attempt
        what = claim(one.measure, one.target, one.above, len(one.covered))
        cost = (
            f"Success takes {counted(self.fewest, 'answer')} if all of them support the claim, "
            "and more if not."
        )
        if self.expected:
            cost = (
                f"Going by the audit's {self.expected.spelt(brief=True)}, expect a verdict "
                f"after about {counted(self.answers or 0, 'answer')}, with a chance of success "
                f"of about {self.success:.0%}. {cost}"
            )
        rest = f" That leaves {counted(len(one.rest), 'row')} for people." * (one.above is not None)
        return f"Attempt {one.number} tests whether {what}.{rest} {cost}"


def terms_of(
    state: State, accuracy: float | None, recall: float | None, above: float | None
) -> tuple[str, float, float | None]:
    state.task.require(Capability.CERTIFY)
    if state.settings.goal is not None:
        raise NextlabelError(
            "This project has a goal, which checks the labels by itself. Go on answering until it "
            "says Done, or remove it with `nextlabel goal PROJECT none` (goal = None)."
        )
    if state.settings.roles.shows_a_guess:
        raise NextlabelError(HINT_ON_SHOW)
    if (accuracy is None) == (recall is None):
        raise NextlabelError("Give either an accuracy or a recall to certify.")
    if accuracy is not None:
        target = number_between(ACCURACY, accuracy, 0, 1)
        return ACCURACY, target, None if above is None else number_between("above", above, 0, 1)
    if state.sought is None:
        raise NextlabelError(
            "Recall is certified in a screening project, which --find (find=) makes."
        )
    if above is not None:
        raise NextlabelError("A confidence goes with an accuracy, not with a recall.")
    return RECALL, number_between(RECALL, recall, 0, 1), None


def same_attempt(state: State, terms: tuple[str, float, float | None]) -> Certificate | None:
    """An attempt on these terms that is open or has succeeded, so that asking twice costs nothing."""
    is_open = open_attempt(state)
    held = [last for last in state.attempts[-1:] if certificate_of(state, last).awaits_skipped]
    for one in filter(None, (is_open, *held, shown_attempt(state))):
        is_current = one is is_open or one.arrivals == len(state.arrivals)
        if is_current and (one.measure, one.target, one.above) == terms:
            return certificate_of(state, one)
    if is_open:
        raise NextlabelError(
            f"Attempt {is_open.number} is still open. Answer its rows, or end it with "
            "`certify --drop` (drop_certificate). It still counts as an attempt."
        )
    return None


def plan(trainer: Trainer, measure: str, target: float, above: float | None) -> Plan:
    ledger = trainer.ledger
    with ledger.reading() as state:
        number, arrivals = len(state.attempts) + 1, len(state.arrivals)
        next_class, merges = state.classes.next_key, state.classes.merges
    frozen, expected = _unread(ledger) if measure == RECALL else trainer.freeze_labels(above)
    covered, state = np.flatnonzero(frozen["covered"]), ledger.state
    if not len(covered):
        are_too_doubtful = above and (frozen["key"] >= 0).any()
        why = "None is that confident." if are_too_doubtful else "All are labelled."
        raise NextlabelError(f"No row is left to certify. {why}")
    allowed = floor(len(covered) * (1 - target) + 1e-9)
    if measure == RECALL:
        sought, judged = state.sought_key, state.consensus.judged
        found = sum(key == sought and row not in judged for row, key in state.labels.items())
        if not found:
            raise NextlabelError("Nothing has been found yet, so there is no recall to certify.")
        allowed = floor(found * (1 - target) / target + 1e-9)
    keys = uniform_keys(covered, state.settings.seed, number, "certify")
    draw = covered[smallest(keys, MOST_DRAWN)].tolist()
    attempt = Attempt(
        number, measure, target, above, allowed, draw, arrivals, next_class, merges, frozen
    )
    if (fewest := bet_of(attempt).fewest(MOST_DRAWN)) is None:
        raise NextlabelError(f"That would take over {MOST_DRAWN:,} answers. Choose a lower target.")
    proposal = Plan(attempt, fewest)
    if expected is None:
        return proposal
    right = expected.value * expected.n
    answers, success = bet_of(attempt).cost(right, expected.n - right, MOST_DRAWN)
    return replace(proposal, expected=expected, answers=answers, success=success)


def _unread(ledger: Ledger) -> tuple[np.ndarray, None]:
    with ledger.reading() as state:
        frozen = np.zeros(state.rows, FROZEN)
        frozen["key"], frozen["covered"] = -1, True
        frozen["covered"][list(state.labels.keys() - state.consensus.judged)] = False
    return frozen, None


def start(ledger: Ledger, proposal: Plan) -> Certificate:
    with ledger.writing() as state:
        if len(state.attempts) + 1 != proposal.attempt.number:
            raise NextlabelError("Another attempt to certify was started meanwhile.")
        ledger.add_attempt(proposal.attempt)
        return certificate_of(state, state.attempts[-1])


def lease_next(ledger: Ledger) -> int | None:
    """The row that the verdict waits for, even if it is out on a sheet."""
    with ledger.writing() as state:
        if (attempt := open_attempt(state)) is None:
            return None
        ledger.add_asks([ask := next(drawn_asks(state, attempt))], None, ORACLE_LEASE)
        return ask.row


def drop(ledger: Ledger) -> Certificate:
    """End the open attempt, or else give up the success that stands."""
    with ledger.writing() as state:
        if (attempt := open_attempt(state) or shown_attempt(state)) is None:
            raise NextlabelError("No attempt to certify is open, and none has succeeded.")
        ledger.set(dropped_attempts=[*state.settings.dropped_attempts, attempt.number])
        return certificate_of(state, attempt)
