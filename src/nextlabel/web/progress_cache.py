"""The figures as the page and its report show them.

They move only every so many answers, or once people have stopped.
Figures that moved with each would show which rows are audits, and which agree with the model.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.evaluation.certificate import open_attempt
from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.goal import coverage
from nextlabel.evaluation.progress import basis_of
from nextlabel.learner.overview import figures_of, overview_of
from nextlabel.project import State
from nextlabel.project.history import last_answered_at
from nextlabel.web.refit_scheduler import LOOK_SECONDS, RefitScheduler

STEP, RESTED_SECONDS = 20, 30


@dataclass(frozen=True)
class Covered:
    """The rows, by how a goal counts them."""

    answered: int
    accepted: int
    """Guesses that the checks vouch for."""
    open: int


@dataclass(frozen=True)
class Shown:
    figures: Figures
    overview: dict[str, Any]
    answers: int
    truths: dict[int, Any]
    """The audit's answers that they rest on."""
    covered: Covered | None
    basis: object


class ProgressCache:
    def __init__(self, scheduler: RefitScheduler) -> None:
        self._scheduler, self._ledger = scheduler, scheduler.ledger
        self._shown: Shown | None = None
        self._reviewed_at = (-STEP, 0)
        """The answers, and the last one's number, when a review was last asked for."""
        self._reviewed_for: object = None

    def now(self) -> Shown:
        with self._ledger.reading() as state:
            answers = len(state.consensus.votes) - len(state.consensus.judged)
            shown, basis, last = self._shown, self._basis(state), self._ledger.last_answer
            is_rested = (
                last != self._reviewed_at[1]
                and time.time() > last_answered_at(self._ledger) + RESTED_SECONDS
            )
            # Another goal, new rows or a change of classes leave the forecast void.
            subject = basis_of(state), state.classes.version
            has_moved = abs(answers - self._reviewed_at[0]) >= STEP
            is_due = has_moved or is_rested or subject != self._reviewed_for
            if is_due:
                self._reviewed_at, self._reviewed_for = (answers, last), subject
                self._scheduler.review_wanted.set()
            if is_due or not shown or basis != shown.basis or _is_outdated(shown, state):
                audit, figures = state.audit, figures_of(self._scheduler.queue.questions.store)
                truths = {row: audit.truth(row) for row in audit.rows if audit.is_answered(row)}
                said = overview_of(self._ledger, figures)
                shown = self._shown = Shown(figures, said, answers, truths, _covered(state), basis)
            return shown

    def reviewed(self) -> Shown:
        """Once the work that they are waiting for is done."""
        self.now()
        while self._scheduler.owes_a_review:
            time.sleep(LOOK_SECONDS)
        return self.now()

    def _basis(self, state: State) -> object:
        return (
            self._scheduler.reviews,
            self._ledger.setup_version,
            state.settings.only_estimates and self._ledger.last_answer,  # it has nothing to hide
            len(state.consensus.judged) // STEP,
            len(state.attempts),
            open_attempt(state),
            len(state.consensus.votes) >= state.questions,
            state.settings.goal and coverage(state).is_done,
        )


def _covered(state: State) -> Covered | None:
    if state.settings.goal is None or state.sought is not None:
        return None
    cover = coverage(state)
    answered, is_accepted = int(cover.heard.sum()) - len(cover.stuck), np.zeros(state.rows, bool)
    for promised, guesses in zip(cover.promised, cover.accepted, strict=True):
        is_accepted[guesses.rows] |= promised >= 0
    accepted = int(is_accepted.sum())
    return Covered(answered, accepted, state.rows - answered - accepted)


def _is_outdated(shown: Shown, state: State) -> bool:
    """Without an audit or a goal there is nothing to give away. No figure outlasts its answers."""
    corrected = (state.audit.truth(row) != truth for row, truth in shown.truths.items())
    return not (state.settings.audit or state.settings.goal) or any(corrected)
