"""Where things stand, worked out by replaying the ledger."""

from copy import copy
from typing import Any

import numpy as np

from nextlabel.data.sampling import shuffled
from nextlabel.project.audit import Audit
from nextlabel.project.classes import Classes, NewClasses
from nextlabel.project.consensus import Consensus
from nextlabel.project.leases import Leases
from nextlabel.project.people import People
from nextlabel.project.records import (
    BULK,
    Annotator,
    Answer,
    Arrival,
    Attempt,
    Release,
    Revisions,
    Seen,
)
from nextlabel.project.settings import Settings
from nextlabel.project.sweeps import Sweeps
from nextlabel.project.task import TaskFactory


class State:
    """A `row`, here and in the parts, is any question's number."""

    def __init__(self, make_task: TaskFactory) -> None:
        self._make_task = make_task
        self.clear()

    def clear(self) -> None:
        self.settings, self.classes, self.new_classes = Settings(), Classes(), NewClasses()
        self.task = self._make_task(self.settings, self.classes)
        self.leases, self.people = Leases(), People()
        self.consensus = Consensus(self.task, self.new_classes)
        self.audit = Audit(self.consensus, self.leases)
        self.arrivals: list[Arrival] = []
        self.revisions = Revisions()
        self.groups = np.zeros(0, np.int64)
        """The first row of each row's group. It is empty where rows are not grouped."""
        self.releases: list[Release] = []
        self.attempts: list[Attempt] = []
        self.sweeps = Sweeps()
        self.worked_out: dict[str, Any] = {}
        """What was worked out from the state. It is emptied at every change."""
        self.findings: dict[str, Any] = {}
        self.guidelines: dict[int, str] = {}
        self._set_aside: tuple[object, np.ndarray, np.ndarray] | None = None

    @property
    def labels(self) -> dict[int, Any]:
        """The value that stands, by question."""
        return self.consensus.labels

    @property
    def rows(self) -> int:
        return self.arrivals[-1].total_rows if self.arrivals else 0

    @property
    def first_added(self) -> int | None:
        """Where the rows that were added last begin, if any were."""
        ends = {arrival.total_rows for arrival in self.arrivals}
        return max(ends - {self.rows}, default=None)

    @property
    def questions(self) -> int:
        """How many may be asked."""
        return self.task.count_questions(self.rows, self.groups)

    @property
    def sought_key(self) -> int | None:
        """The class that a screening project looks for."""
        return None if self.settings.find is None else self.classes.current(self.settings.find)

    @property
    def sought(self) -> Any:
        return self.classes.name_of(self.sought_key)

    @property
    def guideline(self) -> int:
        """The version in force, or 0."""
        return len(self.guidelines)

    @property
    def on_show(self) -> Seen:
        """What someone would see who looked now."""
        return Seen(len(self.arrivals), self.classes.version, self.guideline)

    @property
    def is_team(self) -> bool:
        """Whether several people have answered, or anyone has been invited."""
        invited = any(member.token for member in self.people.members.values())
        return invited or len(self.consensus.people) > 1

    def opinions(self, row: int) -> dict[str | None, Any]:
        """Who gives a labelled row which answer, among the votes of its best source."""
        return {
            self.people.name_of(who) if source == "person" else who: self.task.name_of(value)
            for (source, who), value in self.consensus.votes[row].items()
            if value is not None and source == self.consensus.sources[row]
        }

    def seen_for(self, row: int) -> Seen:
        """What an answer is taken to have seen, unless it says: the ask, while that is out."""
        return self.leases.asked_as[row] if row in self.leases else self.on_show

    def last_change(self, question: int) -> int:
        """The arrival that last changed what a question shows, or 0."""
        return max(map(self.revisions.last_change, self.task.rows_shown(question)))

    def is_current(self, question: int, arrival: int) -> bool:
        """Whether a question reads now as it did after that arrival."""
        return not self.revisions or all(
            self.revisions.is_current(row, arrival) for row in self.task.rows_shown(question)
        )

    def taken(self) -> set[int]:
        """Rows that must not be asked for."""
        return {*self.consensus.votes, *self.leases.pending()}

    def ask_behind(self, answer: Answer, seen: Seen) -> int | None:
        """A judge leaves a person's lease alone, and an answer to an older ask a newer one's."""
        row, leases = answer.row, self.leases
        if row not in leases.last_ask or answer.source == BULK:
            return None
        if answer.source == "judge" and not leases.is_with_a_judge(row):
            return None
        is_older = self.is_current(row, seen.arrival) < self.is_current(
            row, leases.asked_as[row][0]
        )
        return None if is_older else leases.last_ask[row]

    @property
    def reserve(self) -> np.ndarray:
        """What no strategy picks, in random order, so that any first few are a random sample."""
        return self._reserved()[0]

    @property
    def withheld(self) -> np.ndarray:
        """What no scored model trains on: the reserve, its groups' imported rows, and a promise's."""
        rows, promised = self._reserved()[1], self.settings.promise_rows
        return np.union1d(rows, promised) if promised else rows

    @property
    def released_rows(self) -> int:
        return self.releases[-1].total_rows if self.releases else 0

    def before_release(self) -> "State":
        """Today's answers, with the rows and the reserve of the audit that ended last."""
        earlier = copy(self)
        earlier.releases, end = self.releases[:-1], self.released_rows
        earlier.arrivals = [arrival for arrival in self.arrivals if arrival.total_rows <= end]
        earlier.groups = self.groups[:end]
        return earlier

    def _reserved(self) -> tuple[np.ndarray, np.ndarray]:
        imported, settings = self.consensus.imported, self.settings
        basis = self.task, self.released_rows, self.rows, len(self.groups), len(imported)
        if self._set_aside is None or self._set_aside[0] != basis:
            rows = self.task.reserve(self.released_rows, self.rows, self.groups)
            if 0 < settings.audit_order <= len(self.arrivals):
                rows = shuffled(rows, settings.seed, "audit", settings.audit_order)
            reserved = rows[~np.isin(rows, list(imported))] if imported else rows
            self._set_aside = basis, reserved, rows if len(self.groups) else reserved
        return self._set_aside[1:]

    # The ledger's records, as they are replayed

    def configured(self, changes: dict[str, Any]) -> None:
        self.settings = self.settings.updated(changes)
        self.task = self.consensus.task = self._make_task(self.settings, self.classes)
        self.leases.keep_for_a_promise(self.settings.promise_rows)

    def class_changed(
        self, action: str, key: int, value: Any, answers: int, by_answer: bool
    ) -> None:
        self.classes.apply(action, key, value)
        self.new_classes.apply(self.classes.version, action, key, value, answers, by_answer)
        for row in list(self.consensus.votes) if action in ("merge", "remove") else ():
            self.consensus.settle(row)
            if row in self.leases.last_ask:
                self.audit.pace(row)

    def answered(
        self,
        number: int,
        row: int,
        ask: int | None,
        kind: str,
        value: Any,
        annotator: Annotator,
        seen: Seen,
    ) -> None:
        (source, who), leases, consensus = annotator, self.leases, self.consensus
        # A row's holder keeps it while someone else corrects an answer.
        if ask is not None and (
            who == leases.holders[row]
            or source == "judge"
            or annotator not in consensus.votes.get(row, ())
        ):
            leases.end(ask, row)
        if source == "import" and not (self.settings.only_estimates or self._is_late(number, row)):
            consensus.imported.add(row)
        if source == BULK and leases.is_unticked(row):
            leases.fulfil(row, number)  # the screenful that left it out was undone
        if kind == "retract":
            consensus.outdated.get(row, set()).discard(annotator)
        elif not self.is_current(row, seen.arrival):
            if kind == "label":
                consensus.outdated.setdefault(row, set()).add(annotator)
                if source == "person" and not seen.guess:
                    self.audit.outdated[row] = value, seen
            return
        elif source == "person":
            request = leases.fulfil(row, number)
            if request and request.purpose == "recheck" and row in consensus.labels:
                consensus.rechecked[row] = annotator if kind == "label" else None
                if kind == "skip":
                    return  # passing on a second look must not cost the label
        if source != "person" or not self.audit.takes_as_pass(row, kind, ask, seen):
            consensus.vote(row, annotator, kind, value, seen)
        if consensus.judges and row in leases.last_ask:
            self.audit.pace(row)

    def _is_late(self, number: int, row: int) -> bool:
        """Whether an imported label came for a row that the audit was already sampling."""
        late = self.settings.late_imports
        return bool(late) and any(number > answer and row < rows for answer, rows in late)
