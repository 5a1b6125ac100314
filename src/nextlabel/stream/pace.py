"""Give each row its chance of being asked about, so that labels are spent at the wanted pace.

A row above the bar is asked about for certain, and one below it with the floor's chance. The bar is
a quantile of recent scores, moved by how far spending is behind or ahead. A row's chance depends
only on its score and on earlier rows, which is what makes weighting by it fair.
"""

from bisect import bisect_left, bisect_right
from copy import copy, deepcopy
from dataclasses import asdict, dataclass, field, fields, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.errors import NextlabelError, number_within, whole_number
from nextlabel.stream.clock import Traffic, period_seconds

LEAST_EXPLORE, USUAL_EXPLORE, MOST_EXPLORE = 0.2, 0.6, 0.9
SLACK_ROWS, BUDGET_SLACK, LEAST_SLACK = 70, 0.01, 1.25
"""Spending may stray by the labels of this many rows, or this share of a period's budget."""
WINDOW_LABELS, WINDOW_ROWS = 12, (128, 1024)
LONGEST_STEP, DRAWS = 64, 2048


def default_explore(threshold: float | None) -> float:
    """Random asks are what shows a drift among confident rows. With a threshold they cost extra."""
    return USUAL_EXPLORE if threshold is None else LEAST_EXPLORE


@dataclass(frozen=True, slots=True)
class Target:
    """What the user wants spent."""

    rate: float | None = None
    threshold: float | None = None
    budget: int | None = None
    period: float | None = None
    explore: float = USUAL_EXPLORE
    focus: float | None = None
    seed: int = 0

    def checked(self) -> "Target":
        rate, threshold, budget, period = self.rate, self.threshold, self.budget, self.period
        if rate is not None and threshold is not None:
            raise NextlabelError("Give a rate or a threshold, not both.")
        if period is not None and budget is None:
            raise NextlabelError("A period needs a budget: the most labels to ask for in each.")
        if rate is None and threshold is None and period is None:
            raise NextlabelError(
                "Say how much to ask: a rate such as 0.05, a budget and a period, or a threshold."
            )
        return Target(
            None if rate is None else number_within("rate", rate, 1e-9, 1),
            None if threshold is None else number_within("threshold", threshold, -inf, inf),
            None if budget is None else whole_number("budget", budget),
            None if period is None else period_seconds(period),
            number_within("explore", self.explore, LEAST_EXPLORE, MOST_EXPLORE),
            None if self.focus is None else number_within("focus", self.focus, 1.5, 1e9),
            whole_number("seed", self.seed),
        )


class Mark(NamedTuple):
    """A place in the stream, as running totals. Two marks describe the rows between them."""

    rows: int = 0
    uncovered: int = 0
    weights: float = 0.0
    squares: float = 0.0
    """Sums over the covered rows of one over the floor, and of its square."""


@dataclass(slots=True)
class Pace:
    target: Target
    traffic: Traffic | None = None
    seen: int = 0
    asked: int = 0
    spent: int = 0
    """What counts against the budget: this period's asks, or else all."""
    balance: float = 0.0
    """Labels earned by the rows so far, less those asked for."""
    now: float | None = None

    # The plan, which holds from row `since` to row `due`, an ask or the end of a slot.
    since: int = 0
    due: int = 0
    rate: float = 0.0
    floor: float = 0.0
    bar: float = inf
    tied: float = 0.0
    top: float = 1.0
    uncovered: int = 0
    weights: float = 0.0
    squares: float = 0.0

    scores: list[float] = field(default_factory=list)
    """The latest scores in order of arrival. `ranked` holds those up to row `ranked_at`, sorted."""
    ranked: list[float] = field(default_factory=list)
    ranked_at: int = 0
    window: int = WINDOW_ROWS[0]
    _slot_end: float = field(default=inf, init=False)
    _draws: list[float] = field(default_factory=list, init=False)
    chosen: list[tuple[Mark, float]] = field(default_factory=list, init=False)
    """Each ask's place and chance, until the caller takes them."""

    def __post_init__(self) -> None:
        period = self.target.period
        if self.traffic is None or self.traffic.period != period:
            self.traffic = None if period is None else Traffic(period)
        if self.traffic:
            self._slot_end = self.traffic.slot_end

    def offer(self, score: float, at: float) -> float:
        """Decide on one row, and return the chance that it had."""
        if self.seen >= self.due or at >= self._slot_end:
            self._plan(at)
        if not self._draws:
            self._draws = self._next_draws(DRAWS)[::-1].tolist()
        self.seen += 1
        self.scores.append(score)
        chance = self.floor if score < self.bar else self.tied if score == self.bar else self.top
        if self._draws.pop() < chance:
            self._ask(chance)
        return chance

    def offer_many(self, block: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The same as `offer` for each row, but each plan's rows are only searched for an ask."""
        self._draws, size, start, plans = [], len(block), 0, list[float]()
        scores, draws, clock = block.tolist(), self._next_draws(size).tolist(), times.tolist()
        while start < size:
            if self.seen >= self.due or clock[start] >= self._slot_end:
                self._plan(clock[start])
            floor, bar, tied, top, chance = self.floor, self.bar, self.tied, self.top, 0.0
            if (stop := start + self.due - self.seen) > size:
                stop = size
            if clock[stop - 1] >= self._slot_end:
                stop = bisect_left(clock, self._slot_end, start + 1, stop)
            for row in range(start, stop):
                if scores[row] >= bar or draws[row] < floor:
                    its = floor if scores[row] < bar else tied if scores[row] == bar else top
                    if draws[row] < its:
                        chance, stop = its, row + 1
                        break
            self.seen += stop - start
            self.scores += scores[start:stop]
            plans += (floor, bar, tied, top, stop - start)
            start = stop
            if chance:
                self._ask(chance)
        *levels, lengths = np.reshape(plans, (-1, 5)).T
        floors, bars, ties, tops = np.repeat(levels, lengths.astype(int), axis=1)
        return np.where(block < bars, floors, np.where(block == bars, ties, tops))

    def _next_draws(self, rows: int) -> np.ndarray:
        return uniform_keys(np.arange(self.seen, self.seen + rows), self.target.seed, "stream")

    def _ask(self, chance: float) -> None:
        self.asked += 1
        self.spent += 1
        self.balance -= 1
        self.due = self.seen
        self._account()
        self.chosen.append((Mark(self.seen, self.uncovered, self.weights, self.squares), chance))

    @property
    def mark(self) -> Mark:
        books = replace(self, traffic=None)  # a look must not change how later sums round
        books._account()
        return Mark(books.seen, books.uncovered, books.weights, books.squares)

    def _plan(self, at: float) -> None:
        if self.seen > self.since:
            self._account()
        if at >= self._slot_end and self.traffic:
            if self.traffic.move_to(at):
                self.spent, self.balance = 0, 0.0
            self._slot_end = self.traffic.slot_end
        if (stale := self.seen - self.ranked_at) * 2 >= self.window or stale >= self.ranked_at:
            del self.scores[: -self.window]
            self.ranked, self.ranked_at = sorted(self.scores), self.seen
            wanted = WINDOW_LABELS / self.rate if self.rate else self.window
            self.window = int(min(max(wanted, WINDOW_ROWS[0]), WINDOW_ROWS[1]))
        target = self.target
        left = inf if target.budget is None else target.budget - self.spent
        if left <= 0:
            self.rate = self.floor = self.tied = 0.0
            self.bar, self.due = inf, self.seen + LONGEST_STEP
        elif target.threshold is not None:
            self._use_threshold(target.threshold)
        elif target.rate is not None:
            self._steer(target.rate, SLACK_ROWS * target.rate)
        else:
            assert self.traffic
            rows = self.traffic.rows_to_come(at)
            slack = min(BUDGET_SLACK * (left + self.spent), left / 4)
            self._steer(left / rows if rows > left else 1.0, slack)
            self.due = min(self.due, self.seen + 1 + self.traffic.rows // 8)

    def _account(self) -> None:
        """Close the books on the rows since the last plan."""
        rows = self.seen - self.since
        if self.floor:
            self.weights += (weights := rows / self.floor)
            self.squares += weights / self.floor
            self.balance += rows * self.rate
        else:
            self.uncovered += rows
        self.since = self.seen
        if self.traffic:
            self.traffic.rows += rows

    def _use_threshold(self, threshold: float) -> None:
        size, explore = len(self.ranked), self.target.explore
        above = (size - bisect_left(self.ranked, threshold) + 1) / (size + 1)
        self.rate = min(above / (1 - explore), 1)
        self.floor, self.bar, self.tied, self.top = explore * self.rate, threshold, 1.0, 1.0
        self.balance, self.due = 0.0, self.seen + min(self.seen + 1, LONGEST_STEP)

    def _steer(self, rate: float, slack: float) -> None:
        """The odds of clearing the bar go to 0 or to infinity as the balance nears the slack."""
        self.rate, self.floor = rate, (floor := self.target.explore * rate)
        slack = slack if slack > LEAST_SLACK else LEAST_SLACK
        step = int(slack / 2 / rate) + 1
        self.due = self.seen + (step if step < LONGEST_STEP else LONGEST_STEP)
        behind, ranked = (self.balance - 0.5) / slack, self.ranked  # an ask then takes it to -0.5
        focus = self.target.focus
        self.top = top = focus * rate if focus and focus * rate < 1 and behind < 1 else 1.0
        if behind >= 1 or rate == 1:
            self.bar, self.floor = -inf, 1.0
        elif behind <= -1 or not ranked:
            self.bar = inf
        else:
            pull = (rate - floor) * (1 + behind)
            clearing = len(ranked) * pull / (pull + (top - rate) * (1 - behind))
            self.bar = bar = ranked[int(len(ranked) - clearing - 1e-9)]
            end = bisect_right(ranked, bar)
            of_ties = (clearing - len(ranked) + end) / (end - bisect_left(ranked, bar, 0, end))
            self.tied = floor + (top - floor) * of_ties if of_ties < 1 else top

    def to_json(self) -> dict[str, Any]:
        state = {one.name: copy(getattr(self, one.name)) for one in fields(self)[1:] if one.init}
        traffic = self.traffic and asdict(self.traffic)
        return state | {"traffic": traffic, "bar": repr(self.bar)}  # JSON has no infinity

    @classmethod
    def from_json(cls, target: Target, state: dict[str, Any]) -> "Pace":
        state = deepcopy(state)
        state["traffic"] = state["traffic"] and Traffic(**state["traffic"])
        state["bar"] = float(state["bar"])
        return cls(target, **state)
