"""What the model expects of the rows that are left, and so how many answers a goal still takes."""

from functools import cached_property

import numpy as np

from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.evaluation.goal import Coverage, coverage
from nextlabel.evaluation.progress import FORECAST, basis_of, borne_by
from nextlabel.learner.goal.doubts import correction
from nextlabel.learner.goal.plan import LEARNING, Plan, Position, Running, best_plan
from nextlabel.project.sweeps import Guesses
from nextlabel.tasks.trainer import Trainer

MOST_SAMPLED = 20_000
"""Of more unlabelled rows, a sample stands for all until they are swept."""
FEWEST_ANSWERS = 40
"""Before so many, the model's doubts say too little to plan by."""
LUCKY, UNLUCKY = (-1.3, 0.9), (1.3, 0.1)
"""The ends of the forecast's range: how many deviations the doubts are off, and the pace of learning."""
SLACK = (0.07, 0.25)
"""The range is widened by these shares of all the answers, for the luck of the checks."""


class Outlook:
    """It copies what it needs of the ledger, so that no lock is held while the model works."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        with trainer.ledger.reading() as state:
            cover, pending = coverage(state), state.leases.pending()
            self.basis, self.seen, self.steps = basis_of(state), state.on_show, state.sweeps.steps
            self.started, self.reserve = state.sweeps.started, state.reserve
            self.heard, self.correction = int(cover.heard.sum()), correction(cover)
            is_open, self.unconfirmed = ~cover.closed, len(cover.unconfirmed)
            self.awaited = int(is_open[pending].sum()) + len(cover.checks()) + self.unconfirmed
            is_open[pending] = False
            self.rows = np.flatnonzero(is_open)
            """Those that are neither settled, out nor in a sweep."""
            self.labels = {
                row: label for row, label in state.labels.items() if not cover.settled[row]
            }
            self.allowance = cover.allowance - min(len(cover.blocking), borne_by(cover))
            self.skip_rate = len(cover.blocking) / max(self.heard, 1)
            self._read_sweeps(cover, pending)

    def _read_sweeps(self, cover: Coverage, pending: list[int]) -> None:
        self.spare, self.swept = self.allowance, list[Guesses]()
        """For each sweep, the guesses that stand and that nobody is to answer."""
        self.last = cover.replays[-1] if cover.replays else None
        for replay, places, promised in zip(
            cover.replays, cover.in_play, cover.promised, strict=True
        ):
            sweep, may_grow = replay.sweep, replay is self.last and not replay.is_over
            is_left = (sweep.keys[places] >= sweep.level.rate) & ~np.isin(
                replay.rows[places], pending
            )
            self.swept.append(sweep.guesses.at(places[is_left]))
            if promised < 0:
                self.spare -= len(places)
            else:
                self.spare -= promised if may_grow else min(promised, len(places))

    def guesses(self, rows: np.ndarray) -> Guesses | None:
        """Least doubtful first. None without a model."""
        found = self.trainer.guesses(self.trainer.fit(), rows, self.labels)
        return found and found.at(np.lexsort([found.doubts, self.correction.doubts(found)]))

    @cached_property
    def sample(self) -> Guesses | None:
        is_labelled = np.isin(self.rows, list(self.labels))
        rest = self.rows[~is_labelled]
        # By the row, so that an answer leaves the others in the sample, where they are encoded.
        some = rest[
            smallest(uniform_keys(rest, "goal"), self.trainer.fit().affordable(MOST_SAMPLED))
        ]
        return self.guesses(np.union1d(self.rows[is_labelled], some))

    @cached_property
    def copies(self) -> np.ndarray:
        """How many rows each of the sample stands for."""
        assert self.sample is not None
        is_label = self.sample.are_labels
        each = (len(self.rows) - is_label.sum()) / max((~is_label).sum(), 1)
        return np.diff(np.cumsum(np.where(is_label, 1, each)).round().astype(int), prepend=0)

    def plan_if(self, deviations: float = 0, learning: float = LEARNING, gain: int = 0) -> Plan:
        """If the doubts are off by so many deviations, and the allowance is to `gain` so many rows."""
        assert self.sample is not None

        def doubts(guesses: Guesses) -> np.ndarray:
            return self.correction.doubts(guesses, deviations)

        running, swept = None, [np.zeros(0), *map(doubts, self.swept)]
        if last := self.last:
            due = doubts(last.sweep.guesses.at(np.array(last.due, int))).sum()
            running = Running(last.sweep.terms, last.caught + due, last.is_over, swept[-1])
        position = Position(
            np.sort(doubts(self.sample).repeat(self.copies)),
            max(self.heard, len(self.trainer.fit().rows)),
            self.allowance + gain,
            self.spare + gain,
            self.started,
            running,
            np.concatenate(swept),
            self.skip_rate,
        )
        return best_plan(position, learning)

    @cached_property
    def plan(self) -> Plan | None:
        """None while it is too early to make one."""
        is_early = self.heard < FEWEST_ANSWERS and not self.started
        return None if is_early or self.sample is None else self.plan_if()

    def record_forecast(self) -> None:
        if self.plan is None:
            return
        state, gain = self.trainer.ledger.state, 0
        # In a screening, the finds that are still to come allow more misses.
        if state.sought is not None and (goal := state.settings.goal):
            gain = int((self._expected_finds() * goal + self.unconfirmed) * (1 - goal) / goal)
        plans = [self.plan_if(gain=gain) if gain else self.plan]
        plans += [self.plan_if(off, pace, gain) for off, pace in (LUCKY, UNLUCKY)]
        middle, low, high = (self.awaited + plan.cost for plan in plans)
        is_uncertain = plans[0].terms is not None or self.awaited > 0
        below, above = (share * (self.heard + middle) * is_uncertain for share in SLACK)
        most = self.awaited + len(self.rows) + sum(len(some.rows) for some in self.swept)
        left = [middle, max(min(low, middle) - below, 0), min(max(high, middle) + above, most)]
        found = {"basis": self.basis, "heard": self.heard, "left": [*map(round, left)]}
        self.trainer.ledger.add_finding(FORECAST, found)

    def _expected_finds(self) -> float:
        assert self.sample is not None
        return float(self.correction.doubts(self.sample) @ self.copies)
