"""Test a frozen model on its sample, and ask for the answers that the test still needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from nextlabel.errors import MoreAnswersNeeded, NextlabelError
from nextlabel.evaluation.statistics import thresholds
from nextlabel.notes import counted
from nextlabel.project import Ask, Ledger
from nextlabel.project.records import PROMISE, TOP_UP
from nextlabel.shipping.attempts import Frozen
from nextlabel.tasks.lesson import Lesson, Levels, Said

FORECAST_WEIGHT, FEWEST_ASKED = 60, 10
"""A level's forecast counts for so many answers, beside those that the sample has."""
HOPES = 0.4, 0.2
"""Shares of the forecast errors. Too few asks cost only a rerun, and too many cost people's time."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Where the sample's answers stand. Arrays are `(levels, rows)`, in the order drawn."""

    sample: np.ndarray
    truths: list[Any]
    is_answered: np.ndarray
    is_seen: np.ndarray
    """Whether a row's answer may have steered the model's training, and so may flatter it."""
    given: np.ndarray
    wrong: np.ndarray
    levels: Levels
    precision: float
    risk: float

    @classmethod
    def of(
        cls, lesson: Lesson, sample: np.ndarray, said: Said, frozen: Frozen, precision: float
    ) -> "Trial":
        with lesson.trainer.ledger.reading() as state:
            rows, audit, disputed = sample.tolist(), state.audit, state.consensus.conflicts
            truths = [None if row in disputed else audit.truth(row) for row in rows]
            is_answered = np.array(list(map(audit.is_answered, rows)), bool)
        is_seen, risk = np.isin(sample, frozen.seen), thresholds.risk_of(frozen.number)
        trials = lesson.trials(said, truths, frozen.levels.values)
        return cls(sample, truths, is_answered, is_seen, *trials, frozen.levels, precision, risk)

    @property
    def parts(self) -> list[np.ndarray]:
        """The whole sample is like the file, and the rows that steered nothing flatter nothing."""
        return [np.ones_like(self.is_seen), *[~self.is_seen] * bool(self.is_seen.any())]

    @cached_property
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
        counts = counts & is_borne_out[:, None]
        return thresholds.loosest_passed(counts, self.wrong, risks, allowed, self.parts)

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
        starts = np.flatnonzero(self.levels.shares)[::-1].tolist()
        for at, rates in product(starts, map(self.error_rates, HOPES)):
            ends = [self._end(at, rates[at], part) for part in self.parts]
            if None not in ends and len(
                rows := self.unanswered(at, max(filter(None, ends), default=0))
            ):
                return rows
        return None

    def _end(self, level: int, rate: float, part: np.ndarray) -> int | None:
        """How far down the sample a part must be answered to pass, if errors go on at that rate."""
        errors, allowed = self.wrong[level, self.counts[level] & part], 1 - self.precision
        risk, wrong = self.risk * self.levels.shares[level], int(errors.sum())
        best = thresholds.best_evidence(errors, allowed)
        if best >= -np.log(risk) and wrong <= allowed * len(errors):
            return 0
        left = np.flatnonzero(self.given[level] & part)[len(errors) :]
        terms = len(errors) - wrong, wrong, rate, allowed, risk, len(left)
        if not (more := thresholds.answers_to_pass(*terms)):
            return None
        return int(left[: max(more, FEWEST_ASKED)][-1]) + 1


def request(ledger: Ledger, rows: Sequence[int], strategy: str = PROMISE) -> None:
    """They go ahead of any pick, even when a goal is met, in place of those requested before.

    No model trains on their answers, so that they can test the next attempt too.
    """
    with ledger.writing() as state:
        answered = filter(state.audit.is_answered, state.settings.promise_rows)
        if (kept := sorted({*answered, *rows})) != list(state.settings.promise_rows):
            ledger.set(promise_rows=kept)
        standing = state.leases.requests.keys() - state.leases.requested_for(PROMISE, TOP_UP)
        standing.update(state.leases.requested_for(strategy))
        ledger.add_requests(
            Ask(row, "certify", strategy, draw_order=order)
            for order, row in enumerate(rows)
            if row not in standing
        )


def drop_promise(ledger: Ledger) -> int:
    """Withdraw its requests, and say how many there were. The model may learn from its answers."""
    with ledger.writing() as state:
        waiting = len(state.leases.requested_for(PROMISE, TOP_UP))
        if state.settings.promise_rows:
            ledger.set(promise_rows=[])
    return waiting


def shortfall(ledger: Ledger, trial: Trial, top_up: int) -> NextlabelError:
    """Why nothing can be promised yet. Any rows that may change that are requested."""
    precision, rows = f"a precision of {trial.precision:g}", trial.wanted()
    if top_up and len(more := trial.unanswered(int(np.argmax(trial.levels.shares)))[:top_up]):
        rows = more
    request(ledger, [] if rows is None else rows.tolist())
    if rows is not None:
        return MoreAnswersNeeded(
            f"To promise {precision} takes about {counted(len(rows), 'more answer')} on random "
            "rows. They come first in `ask` and in the page. Answer them, and run this again. To "
            "give up instead, use `model --drop` (drop_promise).",
            len(rows),
        )
    unlikely = (
        f"This model is unlikely to show {precision} on the {len(trial.sample):,} random rows "
        "that the file can spare."
    )
    if unsettled := sum(trial.truths[at] is None for at in np.flatnonzero(trial.is_answered)):
        unlikely += (
            f" It counts {counted(unsettled, 'skipped or disputed row')} as wrong, which you can "
            "settle with `ask --skipped` and `ask --conflicts`."
        )
    whole = replace(trial, is_seen=np.zeros_like(trial.is_seen))
    if whole.passed() is not None or whole.wanted() is not None:
        return NextlabelError(
            f"{unlikely} Answers to {trial.is_seen.sum():,} of them helped to choose the rows that "
            "it learnt from, and the others are too few to prove it. Add rows, label all the rest "
            "of the file, or choose a lower precision."
        )
    return NextlabelError(
        f"{unlikely} Label more rows and try again, or choose a lower precision. To test this "
        "model further all the same, give --top-up."
    )
