"""The figures as the page and its report show them.

They move only every so many answers, or once people have stopped.
Figures that moved with each would show which rows are audits, and which agree with the model.
"""

import time
from dataclasses import dataclass
from typing import Any

from nextlabel.evaluation.certificate import open_attempt
from nextlabel.evaluation.figures import Figures
from nextlabel.learner.overview import overview_of, recorded_figures
from nextlabel.project import State
from nextlabel.project.history import last_answered_at
from nextlabel.web.refit_scheduler import LOOK_SECONDS, RefitScheduler

STEP, RESTED_SECONDS = 20, 30


@dataclass(frozen=True)
class Shown:
    figures: Figures
    overview: dict[str, Any]
    answers: int
    truths: dict[int, Any]
    """The audit's answers that they rest on."""
    basis: object


class ProgressCache:
    def __init__(self, scheduler: RefitScheduler) -> None:
        self._scheduler, self._ledger = scheduler, scheduler.ledger
        self._shown: Shown | None = None
        self._reviewed_at = (-STEP, 0)
        """The answers, and the last one's number, when a review was last asked for."""

    def now(self) -> Shown:
        with self._ledger.reading() as state:
            answers = len(state.consensus.votes) - len(state.consensus.judged)
            shown, basis, last = self._shown, self._basis(state), self._ledger.last_answer
            is_due = abs(answers - self._reviewed_at[0]) >= STEP or (
                last != self._reviewed_at[1]
                and time.time() > last_answered_at(self._ledger) + RESTED_SECONDS
            )
            if is_due:
                self._reviewed_at = answers, last
                self._scheduler.review_wanted.set()
            if is_due or not shown or basis != shown.basis or _is_outdated(shown, state):
                audit, figures = state.audit, recorded_figures(self._ledger)
                truths = {row: audit.truth(row) for row in audit.rows if audit.is_answered(row)}
                said = overview_of(self._ledger, figures)
                shown = self._shown = Shown(figures, said, answers, truths, basis)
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
            len(state.consensus.judged) // STEP,
            len(state.attempts),
            open_attempt(state),
            len(state.consensus.votes) >= state.questions,
        )


def _is_outdated(shown: Shown, state: State) -> bool:
    """Without an audit there is nothing to give away. With one, no figure outlasts its answers."""
    corrected = (state.audit.truth(row) != truth for row, truth in shown.truths.items())
    return not state.settings.audit or any(corrected)
