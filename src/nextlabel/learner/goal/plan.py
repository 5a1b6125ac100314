"""Choose the cheapest way to a goal: how long to teach, and how densely to check.

The choice rests on forecasts, which may be far off. That costs answers, and never the guarantee.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from nextlabel.project.sweeps import Level, Terms

FIRST_RISKS = (0.037, 0.006, 0.002)
"""The chance that each level of a project's first sweep lets too many wrong guesses through."""
LATER_RISK = 0.005
"""All later sweeps share it, so that a project's risks add up to 5% at most."""
LEARNING = 0.4
"""More labels shrink the model's errors on other rows by this power of their number."""
FEE = 5
"""A new sweep uses up risk, so it must save that many answers."""
MARGIN = 0.5
"""A sweep is planned to end this many catches short of its limit."""


def risks_of(sweep: int) -> tuple[float, ...]:
    """
    >>> round(sum(sum(risks_of(sweep)) for sweep in range(1, 10**4)), 5)
    0.05
    """
    share = 1 if sweep == 1 else LATER_RISK / (sweep * (sweep - 1)) / sum(FIRST_RISKS)
    return tuple(share * risk for risk in FIRST_RISKS)


def check_rate(catches: np.ndarray | int, allowance: int, risk: float) -> np.ndarray:
    """The rate at which `allowance + 1` misses come before that many catches with chance `risk`."""
    return betaincinv(catches, allowance + 1, 1 - risk)


def new_terms(sweep: int, allowance: int, catches: int, restarts: bool) -> Terms:
    """Each level of the ladder bears about twice as many catches as the last."""
    limits = (catches, 2 * catches + 1, 4 * catches + 3)
    ladder = [
        Level(limit, float(check_rate(limit, allowance, risk)))
        for limit, risk in zip(limits, risks_of(sweep), strict=True)
    ]
    return Terms(sweep, allowance, ladder, 0, restarts)


class Running(NamedTuple):
    """The latest sweep."""

    terms: Terms
    caught: float
    """With those expected of the checks that await an answer."""
    is_over: bool
    doubts: np.ndarray
    """Of its guesses that are no checks and have no answer."""


@dataclass(frozen=True)
class Position:
    doubts: np.ndarray
    """Of the rows that are neither answered, out nor in a sweep, least first."""
    labels: int
    allowance: int
    """How many wrong guesses the whole export can bear."""
    spare: int
    """How many of those no sweep has been promised."""
    started: int = 0
    running: Running | None = None
    swept: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The doubts of the guesses in every sweep that stands, but for checks."""
    skip_rate: float = 0


@dataclass(frozen=True)
class Plan:
    terms: Terms | None
    """None if people answer the rows that are left."""
    teach: int
    """How many of the doubtful rows people must answer."""
    checks: float = 0
    room: float = 0
    """How many more catches the sweep can bear."""
    hunt: int = 0
    """How many swept rows people must answer, where the sweeps were promised too much."""

    @property
    def cost(self) -> float:
        return self.teach + self.checks + self.hunt


def best_plan(position: Position, learning: float = LEARNING) -> Plan:
    def with_fee(plan: Plan) -> float:
        return plan.cost + FEE * bool(plan.terms and plan.terms.sweep > position.started)

    return min(_plans(position, learning), key=with_fee)


def _plans(at: Position, learning: float) -> Iterator[Plan]:
    running, hunt = at.running, 0
    if at.spare < 0:
        found = np.cumsum(np.sort(at.swept)[::-1])
        hunt = min(int(found.searchsorted(-at.spare)) + 1, len(found))
    yield Plan(None, max(len(at.doubts) - max(at.spare, 0), 0), hunt=hunt)
    if running:
        yield from (replace(plan, hunt=hunt) for plan in _going_on(at, running, learning))
    # A small gain in allowance is not worth the end of a sweep that can go on.
    least = running.terms.allowance / 4 + 1 if running and not running.is_over else 0
    if len(at.doubts) and at.spare >= least:
        yield _new_sweep(at.doubts, at, at.spare, learning, restarts=False)
    if len(at.swept) and (hunt or not least):
        everything = np.sort(np.append(at.doubts, at.swept))
        yield _new_sweep(everything, at, at.allowance, learning, restarts=True)


def _going_on(at: Position, running: Running, learning: float) -> Iterator[Plan]:
    """At today's rate, or once the catches have run out, at the next level's."""
    terms, doubts = running.terms, at.doubts[: max(len(at.doubts) - max(at.spare, 0), 0)]
    if (level := terms.level + running.is_over) == len(terms.ladder):
        return
    (catches, rate), (_, before) = terms.ladder[level], terms.ladder[terms.level]
    more = (rate - before) / (1 - before)
    room = max(catches - running.caught - more * running.doubts.sum(), 0)
    teach, checks, _ = _cheapest(doubts, at.labels, np.array([room]), np.array([rate]), learning)
    if teach < len(doubts):
        yield Plan(replace(terms, level=level), teach, checks + more * len(running.doubts), room)


def _new_sweep(
    doubts: np.ndarray, at: Position, allowance: int, learning: float, *, restarts: bool
) -> Plan:
    """It leaves part of the allowance for the skips that are still to come."""
    skips = ceil(at.skip_rate * min(at.labels, len(doubts)))
    allowance = max(allowance - min(skips, allowance // 2), 0)
    limits = np.unique(np.geomspace(1, 4 * allowance + 4, 80).round())
    rates = check_rate(limits, allowance, risks_of(at.started + 1)[0])
    teach, checks, best = _cheapest(doubts, at.labels, limits, rates, learning)
    terms = new_terms(at.started + 1, allowance, int(limits[best]), restarts)
    return Plan(terms, teach, checks, limits[best])


def _cheapest(
    doubts: np.ndarray, labels: int, rooms: np.ndarray, rates: np.ndarray, learning: float
) -> tuple[int, float, int]:
    """The answers to teach and to check, and the place of the best of some ways to sweep."""
    size, errors = len(doubts), np.cumsum(doubts)
    taught = np.unique(np.geomspace(1, size + 1, 120).round())[:, None] - 1
    gain = (1 + taught / max(labels, 1)) ** learning
    borne = gain * np.maximum(rooms - MARGIN, rooms / 2) / rates
    reach = np.minimum(errors.searchsorted(borne), size - taught)
    costs = size - reach + rates * reach
    when, best = np.unravel_index(costs.argmin(), costs.shape)
    return int(size - reach[when, best]), float(rates[best] * reach[when, best]), int(best)
