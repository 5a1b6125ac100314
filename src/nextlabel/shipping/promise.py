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
        """A level that its first answers proved must still be borne out by all of them."""
        risks, counts, allowed = (
            self.risk * np.array(self.levels.shares),
            self.counts,
            1 - self.precision,
        )
        is_borne_out = (counts & self.wrong).sum(axis=1) <= allowed * counts.sum(axis=1)
        return thresholds.loosest_passed(counts & is_borne_out[:, None], self.wrong, risks, allowed)

    def error_rates(self, hope: float) -> np.ndarray:
        """Each level's, from its answers and that share of its forecast."""
        counts, forecast = self.counts, hope * FORECAST_WEIGHT * np.array(self.levels.errors)
        wrong = (counts & self.wrong).sum(axis=1)
        return (wrong + forecast) / (counts.sum(axis=1) + FORECAST_WEIGHT)

    def unanswered(self, level: int, end: int | None = None) -> np.ndarray:
        """Of the sample's rows up to `end`, those that this level needs, or a looser one that may
        pass. A row on which they all abstain needs no answer."""
        may_pass = np.flatnonzero(self.error_rates(HOPES[0]) < 1 - self.precision)
        is_needed = self.given[may_pass.max(initial=level)] & ~self.is_answered
        return self.sample[:end][is_needed[:end]]

    def wanted(self) -> np.ndarray | None:
        """The rows with which the loosest start is forecast to pass, of those that can."""
        counts, starts = self.counts, np.flatnonzero(self.levels.shares)[::-1].tolist()
        seen, wrong = counts.sum(axis=1), (counts & self.wrong).sum(axis=1)
        for at, rates in product(starts, map(self.error_rates, HOPES)):
            left = np.flatnonzero(self.given[at])[seen[at] :]
            terms = rates[at], 1 - self.precision, self.risk * self.levels.shares[at], len(left)
            if more := thresholds.answers_to_pass(seen[at] - wrong[at], wrong[at], *terms):
                return self.unanswered(at, left[: max(ceil(MARGIN * more), FEWEST_ASKED)][-1] + 1)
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
    if top_up and len(more := trial.unanswered(int(np.argmax(trial.levels.shares)))[:top_up]):
        rows = more
    if rows is None:
        unsettled = sum(trial.truths[at] is None for at in np.flatnonzero(trial.is_answered))
        cause = f" It counts {counted(unsettled, 'skipped or disputed row')} as wrong." * bool(
            unsettled
        )
        return NextlabelError(
            f"This model is unlikely to show {precision} on the {len(trial.sample):,} random rows "
            f"that the file can spare.{cause} Label more rows and try again, or choose a lower "
            "precision. To test this model further all the same, give --top-up."
        )
    request(ledger, rows)
    return MoreAnswersNeeded(
        f"To promise {precision} takes about {counted(len(rows), 'more answer')} on random rows. "
        "They come first in `ask` and in the page. Answer them, and run this again.",
        len(rows),
    )
