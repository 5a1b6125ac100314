"""The figures as labellers see them.

They move only every so many answers. Figures that moved with each would show which rows are
audits, and which answer agrees with the model.
"""

from typing import Any

from nextlabel.evaluation.certificate import open_attempt
from nextlabel.learner.overview import overview
from nextlabel.web.refit_scheduler import RefitScheduler

STEP = 20


class ProgressCache:
    def __init__(self, scheduler: RefitScheduler) -> None:
        self._scheduler, self._ledger = scheduler, scheduler.ledger
        self._shown: dict[str, Any] = {}
        self._answered = -STEP
        self._basis: object = None

    def figures(self) -> dict[str, Any]:
        with self._ledger.reading() as state:
            answered = len(state.standing) - len(state.judged)
            is_due = abs(answered - self._answered) >= STEP
            basis = (
                (self._scheduler.reviews, self._ledger.setup_version, len(state.judged) // STEP),
                (len(state.attempts), open_attempt(state), len(state.standing) >= state.questions),
            )
            if is_due or basis != self._basis or not state.settings["audit"]:
                self._shown, self._basis = overview(self._ledger), basis
            if is_due:
                self._answered = answered
                self._scheduler.review_wanted.set()
            return self._shown
