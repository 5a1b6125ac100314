"""How much of an export is shown to be right, worked out from the sweeps and today's answers.

A sweep freezes guesses, most confident first. Only then does each get a random key, and those whose
key is under the rate are checked by a person. So every wrong guess is caught with the same chance,
whatever the model and the order. The rate is set so that, but for a small risk, the sweep meets its
limit of catches before more than its allowance of wrong guesses has gone by. Guesses are accepted up
to that last catch. The risks of all sweeps add up to 5%, so every allowance holds at once, and any of
them may be added up to meet any goal.
"""

from dataclasses import dataclass
from functools import cached_property
from math import floor
from typing import Any

import numpy as np

from nextlabel.data.labels import has_value, map_distinct, objects
from nextlabel.project import Ask, State
from nextlabel.project.sweeps import Guesses, Sweep

CHECK = "check"
"""In place of a strategy."""


def is_wrong(state: State, guess: Any, value: Any) -> bool:
    """In a screening, only a missed find is."""
    if state.sought_key is not None:
        return value == state.sought_key
    return not state.task.same(state.task.current(guess), value)


class Replay:
    """Where one sweep stands."""

    def __init__(self, state: State, sweep: Sweep) -> None:
        self.state, self.sweep, self.rows = state, sweep, sweep.guesses.rows
        self.caught, self.end = 0, len(self.rows)
        """It goes no further than its last catch."""
        self.due: list[int] = []
        """The places of the checks that await an answer."""
        then = state.classes.as_of(sweep.classes).names
        self._lost_a_class = not then.keys() <= state.classes.names.keys()
        for place in sweep.checks:
            if (is_catch := self._is_catch(place)) is None:
                self.due.append(place)
            self.caught += bool(is_catch)
            if self.is_over:
                self.end = place + 1
                break

    @property
    def is_over(self) -> bool:
        return self.caught >= self.sweep.level.catches

    @property
    def accepted_end(self) -> int:
        """Guesses are accepted only up to the first check that awaits an answer."""
        return min(self.due, default=self.end)

    def _is_catch(self, place: int) -> bool | None:
        """None while a check awaits an answer. Whatever cannot be shown to match is a catch."""
        state, row = self.state, int(self.rows[place])
        guess, arrival = self.sweep.guesses.values.item(place), int(self.sweep.arrivals[place])
        if not state.is_current(row, arrival):
            value, seen = state.audit.outdated.get(row, (None, None))
            is_of_it = seen and state.revisions.are_alike(row, seen.arrival, arrival)
            return not (seen and is_of_it) or self._differed(guess, value, seen.classes)
        if not state.audit.is_answered(row):
            return None if state.task.current(guess) is not None else False
        if (truth := state.audit.truth(row)) is None or row in state.consensus.conflicts:
            return True
        version = state.audit.list_used(row)
        if state.task.current(guess) is None:
            return self._differed(guess, truth, version)
        # To merge or remove the classes that checks saw confused must not take those catches back.
        return is_wrong(state, guess, truth) or (
            self._lost_a_class and self._differed(guess, state.consensus.as_given[row], version)
        )

    def _differed(self, guess: Any, value: Any, version: int) -> bool:
        """By the classes that the person had. A guess whose class had gone is never accepted."""
        task = self.state.task
        if self.state.sought_key is not None:
            return task.current(value) == self.state.sought_key
        then = task.as_of(max(version, self.sweep.classes)).current(guess)
        return then is not None and not task.same(then, value)


@dataclass(frozen=True, eq=False)
class Coverage:
    """Each row is answered, stuck, accepted or open. All that are stuck or open count as wrong."""

    state: State
    replays: list[Replay]
    """Of the sweeps that stand."""

    @cached_property
    def heard(self) -> np.ndarray:
        """Whether a person has labelled or skipped each row by itself, from today's classes."""
        state, heard = self.state, self.state.consensus.heard
        rows, lists = (np.fromiter(one, np.int64, len(heard)) for one in (heard, heard.values()))
        found = np.zeros(state.rows, bool)
        found[rows[lists >= state.new_classes.newest]] = True
        found[state.leases.kept_through_a_change()] = False
        found[self._passed] = True
        return found

    @cached_property
    def _passed(self) -> list[int]:
        return list(self.state.audit.skips() - self.state.consensus.skipped)

    @cached_property
    def stuck(self) -> list[int]:
        """The rows that were skipped, or on which people differ."""
        consensus = self.state.consensus
        skipped = (row for row in consensus.heard if consensus.peoples_label(row) is None)
        return sorted(filter(self.heard.item, consensus.conflicts.union(skipped, self._passed)))

    @cached_property
    def finds(self) -> np.ndarray:
        """In a screening, the rows that an export gives as finds."""
        sought, labels = self.state.sought_key, self.state.labels
        found = () if sought is None else (row for row in labels if labels[row] == sought)
        return np.fromiter(found, np.int64)

    @cached_property
    def found(self) -> int:
        """The finds that count: those that people made or confirmed, and agree on."""
        people_say, sought = self.state.consensus.peoples_label, self.state.sought_key
        heard = {*self.finds[self.heard[self.finds]].tolist()} - {*self.stuck}
        return sum(people_say(row) == sought for row in heard)

    @cached_property
    def unconfirmed(self) -> list[int]:
        return self.finds[~self.heard[self.finds]].tolist()

    @cached_property
    def allowance(self) -> int:
        """How many rows may be wrong, or in a screening missed, with the goal still met."""
        goal = self.state.settings.goal or 1
        size = self.state.rows if self.state.sought_key is None else self.found / goal
        return floor((1 - goal) * size + 1e-9)

    @cached_property
    def settled(self) -> np.ndarray:
        """Whether each row needs no guess. A find cannot be missed, whoever made it."""
        found = self.heard.copy()
        found[self.finds] = True
        return found

    def _standing(self, replay: Replay) -> np.ndarray:
        """The places of a sweep's guesses that an export could still have."""
        state, sweep, end = self.state, replay.sweep, replay.end
        rows, values = replay.rows[:end], sweep.guesses.values[:end]
        stands = ~self.settled[rows]
        if state.revisions:
            changed = np.flatnonzero(np.isin(rows, state.revisions.rows))
            arrivals = sweep.arrivals[changed].tolist()
            stands[changed] &= np.array(
                [*map(state.is_current, rows[changed].tolist(), arrivals)], bool
            )
        if state.classes.version > sweep.classes:
            stands &= has_value(objects(map_distinct(state.task.current, values.tolist())))
        for place in np.flatnonzero(stands & self._has_label[rows]).tolist():
            stands[place] = not is_wrong(state, values.item(place), state.labels[rows.item(place)])
        return np.flatnonzero(stands)

    @cached_property
    def _has_label(self) -> np.ndarray:
        found = np.zeros(self.state.rows, bool)
        found[list(self.state.labels)] = True
        return found

    @cached_property
    def in_play(self) -> list[np.ndarray]:
        """For each sweep, the places of the guesses that are accepted, or will be if checks allow."""
        return list(map(self._standing, self.replays))

    @cached_property
    def accepted(self) -> list[Guesses]:
        """For each sweep, those before the first check that awaits an answer."""
        return [
            replay.sweep.guesses.at(places[places < replay.accepted_end])
            for replay, places in zip(self.replays, self.in_play, strict=True)
        ]

    @cached_property
    def closed(self) -> np.ndarray:
        """Whether each row is settled or in a sweep, so that people need not be asked."""
        found = self.settled.copy()
        for replay, places in zip(self.replays, self.in_play, strict=True):
            found[replay.rows[places]] = True
        return found

    @cached_property
    def promised(self) -> list[int]:
        """Each sweep's allowance, less the wrong guesses that it let through and people put right."""
        return [replay.sweep.terms.allowance - self._put_right(replay) for replay in self.replays]

    def _put_right(self, replay: Replay) -> int:
        state, sweep, end = self.state, replay.sweep, replay.accepted_end
        is_answered = self.heard[replay.rows[:end]] & (sweep.keys[:end] >= sweep.level.rate)
        return sum(
            (value := state.consensus.peoples_label(row := replay.rows.item(place))) is not None
            and row not in state.consensus.conflicts
            and state.is_current(row, sweep.arrivals.item(place))
            and state.task.current(guess := sweep.guesses.values.item(place)) is not None
            and is_wrong(state, guess, value)
            for place in np.flatnonzero(is_answered).tolist()
        )

    @cached_property
    def most_wrong(self) -> int:
        """How many rows of an export may be wrong, with 95% confidence."""
        is_open, missed = ~self.settled, 0
        for promised, accepted in zip(self.promised, self.accepted, strict=True):
            is_open[accepted.rows] = False
            # A sweep that is known to have let too many through vouches for none.
            missed += len(accepted.rows) if promised < 0 else min(promised, len(accepted.rows))
        return missed + int(is_open.sum()) + len(self.blocking)

    @cached_property
    def blocking(self) -> list[int]:
        """The stuck rows that may be wrong in a way that matters."""
        return np.setdiff1d(self.stuck, self.finds).astype(int).tolist()

    @cached_property
    def held_up_by(self) -> list[int]:
        """Disputed checks that ended the last sweep. To settle them costs less than to check on."""
        ended = [one for one in self.replays[-1:] if one.is_over]
        checks = (one.rows.item(at) for one in ended for at in one.sweep.checks if at < one.end)
        return [row for row in checks if row in self.state.consensus.conflicts]

    @property
    def is_done(self) -> bool:
        state = self.state
        return (
            state.settings.goal is not None and state.rows > 0 and self.most_wrong <= self.allowance
        )

    def checks(self) -> list[Ask]:
        """Those that await an answer, in the order in which they count."""
        return [
            Ask(replay.rows.item(place), "certify", CHECK, probability=replay.sweep.level.rate)
            for replay in self.replays
            for place in replay.due
        ]


def _replay(state: State, sweep: Sweep) -> Replay:
    """A lower level will do again once its catches are gone, as when conflicts are settled."""
    lower = (Replay(state, one) for one in sweep.lower_levels)
    return next((one for one in lower if not one.is_over), None) or Replay(state, sweep)


def coverage(state: State) -> Coverage:
    if "coverage" not in state.worked_out:
        sweeps = state.sweeps.standing(state.new_classes.newest) if state.settings.goal else []
        state.worked_out["coverage"] = Coverage(state, [_replay(state, one) for one in sweeps])
    return state.worked_out["coverage"]


def free_checks(state: State) -> list[Ask]:
    """Those that are due and that nobody holds. Once the goal is met, none is needed."""
    free = [ask for ask in coverage(state).checks() if not state.leases.is_held(ask.row)]
    return [] if free and coverage(state).is_done else free
