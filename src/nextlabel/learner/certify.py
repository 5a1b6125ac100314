"""Freeze labels, say what it will cost to test them, and draw the rows."""

from dataclasses import asdict, dataclass, replace
from math import floor
from typing import Any

import numpy as np

from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.certificate import (
    ACCURACY,
    RECALL,
    Certificate,
    bet_of,
    certificate_of,
    open_attempt,
    shown_attempt,
)
from nextlabel.evaluation.metrics import accuracy
from nextlabel.evaluation.sample import FEWEST_ANSWERS, classes_at, resolved_run
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.wording import claim
from nextlabel.learner.release import release_if_done
from nextlabel.notes import counted
from nextlabel.project.certificates import FROZEN, Attempt
from nextlabel.project.ledger import Ledger
from nextlabel.project.state import State
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.kinds import require_classes

MOST_DRAWN = 20_000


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
        cost = f"Success takes {counted(self.fewest, 'answer')} if none is against it, and more if any is."
        if self.expected:
            cost = (
                f"At the audit's {self.expected.spelt(brief=True)}, expect a verdict after about "
                f"{counted(self.answers or 0, 'answer')}, with a chance of success of about "
                f"{self.success:.0%}. {cost}"
            )
        rest = f" That leaves {counted(len(one.rest), 'row')} for people." * (one.above is not None)
        return f"Attempt {one.number} tests whether {what}.{rest} {cost}"


def _share(name: str, value: Any) -> float:
    if not isinstance(value, float | np.floating) or not 0 < value < 1:
        raise NextlabelError(
            f"{name} is a share between 0 and 1, such as 0.9: got {quoted(value)}."
        )
    return float(value)


def terms_of(
    state: State, accuracy: float | None, recall: float | None, above: float | None
) -> tuple[str, float, float | None]:
    require_classes(state.kind, "A certificate")
    if (accuracy is None) == (recall is None):
        raise NextlabelError("Give either an accuracy or a recall to certify.")
    if accuracy is not None:
        target = _share(ACCURACY, accuracy)
        return ACCURACY, target, None if above is None else _share("above", above)
    if state.sought is None:
        raise NextlabelError(
            "Recall is certified in a screening project, which --find (find=) makes."
        )
    if above is not None:
        raise NextlabelError("A confidence goes with an accuracy, not with a recall.")
    return RECALL, _share(RECALL, recall), None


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
    ledger = trainer.store.ledger
    with ledger.reading() as state:
        number, arrivals = len(state.attempts) + 1, len(state.arrivals)
        next_class, merges = state.classes.next_key, state.merges
    frozen, expected = _unread(ledger) if measure == RECALL else _machine_labels(trainer, above)
    covered, state = np.flatnonzero(frozen["covered"]), ledger.state
    if not len(covered):
        are_too_doubtful = above and (frozen["key"] >= 0).any()
        why = "None is that confident." if are_too_doubtful else "All are labelled."
        raise NextlabelError(f"No row is left to certify. {why}")
    allowed = floor(len(covered) * (1 - target) + 1e-9)
    if measure == RECALL:
        sought = state.classes.current(state.settings["find"])
        found = sum(key == sought and row not in state.judged for row, key in state.labels.items())
        if not found:
            raise NextlabelError("Nothing has been found yet, so there is no recall to certify.")
        allowed = floor(found * (1 - target) / target + 1e-9)
    keys = uniform_keys(covered, state.settings["seed"], number, "certify")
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
        frozen["covered"][list(state.labels.keys() - state.judged)] = False
    return frozen, None


def _machine_labels(trainer: Trainer, above: float | None) -> tuple[np.ndarray, Interval | None]:
    """What an export would say of each row that no person labelled, and how the audit rates it."""
    release_if_done(trainer)
    snapshot = trainer.current()
    if snapshot.trained is None:
        raise NextlabelError(snapshot.failure or trainer.no_model)
    if above is not None and not snapshot.trained.model.gives_probabilities:
        raise NextlabelError("This model gives decision scores, which are no confidence.")
    frozen = np.zeros(len(snapshot.corpus), FROZEN)
    keys, confidence = trainer.verdicts(snapshot, snapshot.corpus).map(np.asarray).T
    frozen["key"], confidence = keys, confidence.round(4)
    with trainer.store.ledger.reading() as state:
        if state.rows != len(frozen):
            raise NextlabelError("Rows were added meanwhile. Try again.")
        sample, sources = resolved_run(state), state.sources
        judged = {row: state.labels[row] for row in sources if sources[row] == "judge"}
        labelled = [row for row in sources if sources[row] != "judge"]
        if 2 * len(judged) > state.rows - len(labelled):  # so rate the judge, and not the model
            said = classes_at(state, state.judgements(), sample.rows)
            judged |= dict(zip(sample.rows[said >= 0].tolist(), said[said >= 0], strict=True))
    rows = list(judged)
    frozen["key"][rows] = list(judged.values())
    frozen["by_judge"][rows], confidence[rows] = True, np.nan
    frozen["confidence"], frozen["covered"] = confidence, above is None or confidence >= above
    sample = sample[frozen["covered"][sample.rows]]
    expected = accuracy(sample, frozen["key"][sample.rows])
    frozen["key"][labelled], frozen["covered"][labelled] = -1, False
    return frozen, expected if len(sample) >= FEWEST_ANSWERS else None


def start(ledger: Ledger, proposal: Plan) -> Certificate:
    with ledger.writing() as state:
        if len(state.attempts) + 1 != proposal.attempt.number:
            raise NextlabelError("Another attempt to certify was started meanwhile.")
        ledger.add_attempt(proposal.attempt)
        return certificate_of(state, state.attempts[-1])


def drop(ledger: Ledger) -> Certificate:
    """End the open attempt, or else give up the success that stands."""
    with ledger.writing() as state:
        if (attempt := open_attempt(state) or shown_attempt(state)) is None:
            raise NextlabelError("No attempt to certify is open, and none has succeeded.")
        ledger.set(dropped_attempts=[*state.settings.get("dropped_attempts", ()), attempt.number])
        return certificate_of(state, attempt)
