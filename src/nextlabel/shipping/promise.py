"""Test a frozen model on its sample, and ask for the answers that the test still needs."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from nextlabel.errors import MoreAnswersNeeded, NextlabelError
from nextlabel.evaluation.statistics import thresholds
from nextlabel.notes import counted
from nextlabel.project import Ask, Ledger
from nextlabel.tasks.lesson import Lesson, Levels, Said

FORECAST_WEIGHT, MARGIN, FEWEST_ASKED = 60, 1.15, 10
"""A level's forecast counts for so many answers, beside those that the sample has."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Where the sample's answers stand. Arrays are `(levels, rows)`, in the order drawn."""

    sample: np.ndarray
    said: Said
    truths: list[Any]
    is_answered: np.ndarray
    given: np.ndarray
    wrong: np.ndarray
    levels: Levels
    precision: float
    risk: float

    @classmethod
    def of(
        cls, lesson: Lesson, sample: np.ndarray, said: Said, levels: Levels, *terms: float
    ) -> "Trial":
        with lesson.trainer.ledger.reading() as state:
            rows, audit, disputed = sample.tolist(), state.audit, state.consensus.conflicts
            truths = [None if row in disputed else audit.truth(row) for row in rows]
            is_answered = np.array(list(map(audit.is_answered, rows)), bool)
        trials = lesson.trials(said, truths, levels.values)
        return cls(sample, said, truths, is_answered, *trials, levels, *terms)

    @property
    def counts(self) -> np.ndarray:
        return thresholds.counted(self.given, self.is_answered)

    def passed(self) -> int | None:
        risks = self.risk * np.array(self.levels.shares)
        return thresholds.loosest_passed(self.counts, self.wrong, risks, 1 - self.precision)

    def unanswered(self, level: int) -> np.ndarray:
        """The sample's rows that a level still needs. One on which it abstains needs no answer."""
        return self.sample[self.given[level] & ~self.is_answered]

    def wanted(self) -> np.ndarray | None:
        """The fewest rows with which some level is forecast to pass, if any is."""
        options, counts = [], self.counts
        for at in np.flatnonzero(self.levels.shares).tolist():
            seen, wrong = int(counts[at].sum()), int((counts[at] & self.wrong[at]).sum())
            rate = (wrong + FORECAST_WEIGHT * self.levels.errors[at]) / (seen + FORECAST_WEIGHT)
            left, risk = np.flatnonzero(self.given[at])[seen:], self.risk * self.levels.shares[at]
            terms = rate, 1 - self.precision, risk, len(left)
            if more := thresholds.answers_to_pass(seen - wrong, wrong, *terms):
                left = left[: max(ceil(MARGIN * more), FEWEST_ASKED)]
                options.append(self.sample[left[~self.is_answered[left]]])
        return min(options, key=len, default=None)


def request(ledger: Ledger, rows: np.ndarray) -> None:
    """They go ahead of any pick, in this order, even when a goal is met."""
    with ledger.writing() as state:
        ledger.add_requests(
            Ask(row, "certify", "model", draw_order=order)
            for order, row in enumerate(rows.tolist())
            if row not in state.leases.requests
        )


def shortfall(ledger: Ledger, trial: Trial, top_up: int) -> NextlabelError:
    """Why nothing can be promised yet. Any rows that may change that are requested."""
    precision, rows = f"a precision of {trial.precision:g}", trial.wanted()
    if top_up and len(more := trial.unanswered(int(np.argmax(trial.levels.shares)))[:top_up]):
        rows = more
    if rows is None:
        return NextlabelError(
            f"This model is unlikely to show {precision} on the {len(trial.sample):,} random rows "
            "that the file can spare. Label more rows and try again, or choose a lower precision. "
            "To test this model further all the same, give --top-up."
        )
    request(ledger, rows)
    return MoreAnswersNeeded(
        f"To promise {precision} takes about {counted(len(rows), 'more answer')} on random rows. "
        "They come first in `ask` and in the page. Answer them, and run this again.",
        len(rows),
    )
