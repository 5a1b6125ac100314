"""Test a frozen model on its sample, and ask for the answers that the test still needs."""

from dataclasses import dataclass
from itertools import product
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
HOPES = 0.6, 0.2
"""Shares of the forecast errors. Too few asks cost only a rerun, and too many cost people's time."""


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

    def unanswered(self, level: int, end: int | None = None) -> np.ndarray:
        """The sample's rows that a level still needs. One on which it abstains needs no answer."""
        return self.sample[:end][(self.given[level] & ~self.is_answered)[:end]]

    def wanted(self) -> np.ndarray | None:
        """The rows with which the loosest start is forecast to pass, of those that can.

        They include the rows of any looser level that may pass, or the search could not reach it.
        """
        counts, allowed = self.counts, 1 - self.precision
        seen, wrong = counts.sum(axis=1), (counts & self.wrong).sum(axis=1)
        forecast, weight = FORECAST_WEIGHT * np.array(self.levels.errors), seen + FORECAST_WEIGHT
        # A forecast alone never ends an attempt: only answers can show that it is hopeless.
        estimates = [(wrong + hope * forecast) / weight for hope in HOPES]
        for at, rates in product(np.flatnonzero(self.levels.shares)[::-1].tolist(), estimates):
            left = np.flatnonzero(self.given[at])[seen[at] :]
            terms = rates[at], allowed, self.risk * self.levels.shares[at], len(left)
            if more := thresholds.answers_to_pass(seen[at] - wrong[at], wrong[at], *terms):
                end = left[: max(ceil(MARGIN * more), FEWEST_ASKED)][-1] + 1
                return self.unanswered(np.flatnonzero(estimates[0] < allowed).max(initial=at), end)
        return None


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
    if top_up and len(more := trial.unanswered(-1)[:top_up]):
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
