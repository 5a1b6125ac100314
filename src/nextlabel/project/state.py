"""Where things stand, worked out by replaying the ledger."""

import time
from collections import Counter
from copy import copy
from math import inf
from typing import Any

import numpy as np

from nextlabel.data.pairs import MOST_ITEMS
from nextlabel.evaluation.statistics.dawid_skene import merge_votes
from nextlabel.project.certificates import Attempt
from nextlabel.project.new_classes import NewClasses
from nextlabel.project.records import (
    CHANGED,
    JUDGES_LEASE,
    LATE_AUDIT,
    Answer,
    Arrival,
    Ask,
    Release,
    Seen,
)
from nextlabel.project.revisions import Revisions
from nextlabel.tasks.classification.classes import Classes
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE, Task
from nextlabel.tasks.preference.answers import Outcomes
from nextlabel.tasks.regression.answers import Numbers

SOURCES_BY_RANK = ("person", "import", "judge")
FEWEST_IN_PANEL, FEWEST_SHARED = 3, 10
DRAWN = ("audit", "certify")
Voice = tuple[str, str | None]
"""An answer's source and who gave it. Only a voice's latest answer on a row stands."""


class State:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.settings: dict[str, Any] = {}
        self.arrivals: list[Arrival] = []
        self.revisions = Revisions()
        self.kind = CLASSES
        self.classes = Classes()
        self.new_classes = NewClasses()
        self.task: Task = self.classes
        self.labels: dict[int, Any] = {}
        """A class's key or a number, by question: a row's position, or the number of a pair."""
        self.sources: dict[int, str] = {}
        self.skipped: set[int] = set()
        self.conflicts: set[int] = set()
        self.settled: set[int] = set()
        self.people: set[str | None] = set()
        self.imported: set[int] = set()
        self.standing: dict[int, dict[Voice, Any]] = {}
        """Each voice's class for a row, oldest first; None is a skip. The last row answered is last."""
        self.outdated: dict[int, set[Voice]] = {}
        """The voices that labelled a row as it no longer reads. Those labels do not stand."""
        self.last_ask: dict[int, int] = {}
        self.asked_as: dict[int, Seen] = {}
        self.holders: dict[int, str | None] = {}
        self.audited: set[int] = set()
        """Reserved rows whose turn has come."""
        self.audit_turns: set[int] = set()
        """Those of them that came up as the audit's share of the asks, and not to fill a gap."""
        self.requests: dict[int, Ask] = {}
        """Rows that wait for a person ahead of any strategy's picks, oldest first."""
        self.certifying: set[int] = set()
        """Rows that were drawn to certify."""
        self.judged: set[int] = set()
        """Rows that only a judge has answered."""
        self.judges: dict[str | None, dict[int, Any]] = {}
        """The class that each judge gives each row that it read, whatever people say."""
        self.paced: set[int] = set()
        """The asked rows of which the audit is a share: not certify's, and not a judge's."""
        self.rechecked: dict[int, Voice | None] = {}
        """Who took a second look at a row. Theirs is its label until someone else answers."""
        self.groups = np.zeros(0, np.int64)
        """The first row of each row's group. It is empty where rows are not grouped."""
        self.attempts: list[Attempt] = []
        self.findings: dict[str, Any] = {}
        self.guidelines: dict[int, str] = {}
        self.merges = 0
        self.as_given: dict[int, Any] = {}
        """A person's last answer on a row, untouched by later merges."""
        self.rounds = 0
        self.releases: list[Release] = []
        self.leases: dict[int, float] = {}
        self._seen_by: dict[Voice, dict[int, Seen]] = {}
        self._heard_as_of: dict[int, int] = {}
        """The latest class list from which a person answered a row, with no guess on show."""
        self._labelled_as_of: dict[int, int] = {}
        """The same, leaving out skips."""
        self._passed_as_of: dict[int, int] = {}
        """The class list at which a labelled row was drawn again, and skipped."""
        self._label_asks: dict[int, int | None] = {}
        self._oldest_list = inf
        self._requested_after: dict[int, int] = {}
        self._shared: set[int] = set()
        self._panel_is_stale = False

    def changed(self, name: str, value: Any) -> None:
        self.settings[name] = value
        if name == "task" and value == PREFERENCE:
            self.task = self.classes = Outcomes()
        self.kind = self.settings.get("task", CLASSES)
        if self.kind == NUMBER:
            self.task = Numbers(self.settings.get("scale"))

    @property
    def rows(self) -> int:
        return self.arrivals[-1].total_rows if self.arrivals else 0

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

    @property
    def guideline(self) -> int:
        """The version in force, or 0."""
        return len(self.guidelines)

    @property
    def on_show(self) -> Seen:
        """What someone would see who looked now."""
        return Seen(len(self.arrivals), self.classes.version, self.guideline)

    def seen_for(self, row: int) -> Seen:
        """What an answer is taken to have seen, unless it says: the ask, while that is out."""
        return self.asked_as[row] if row in self.leases else self.on_show

    def items(self, question: int) -> tuple[int, ...]:
        """The rows that a question shows."""
        return divmod(question, MOST_ITEMS) if self.kind == PREFERENCE else (question,)

    def last_change(self, question: int) -> int:
        """The arrival that last changed what a question shows, or 0."""
        return max(map(self.revisions.last_change, self.items(question)))

    def is_current(self, question: int, arrival: int) -> bool:
        """Whether a question reads now as it did after that arrival."""
        revisions = self.revisions
        return not revisions or all(revisions.is_current(i, arrival) for i in self.items(question))

    def changed_rows(self) -> list[int]:
        """Rows that lost a person's label, or an imported one, when they changed, and still lack it."""

        def rank(voices: Any) -> int:
            return min((SOURCES_BY_RANK.index(source) for source, _ in voices), default=2)

        lost = self.outdated.items()
        return [row for row, voices in lost if rank(voices) < rank(self.standing.get(row, ()))]

    def kept_through_a_change(self) -> list[int]:
        """Rows that changed before format 3, and kept their labels pending a second look."""
        return [row for row, ask in self.requests.items() if ask.strategy == CHANGED]

    def before_newest_class(self) -> set[int]:
        """The rows whose label was chosen from a list that lacked one of today's classes."""
        if self._oldest_list >= (newest := self.new_classes.newest):
            return set()
        return {
            row
            for row, source in self.sources.items()
            if all(
                voice[0] != source or self._seen_by[voice][row].classes < newest
                for voice in self.standing[row]
            )
        }

    @property
    def questions(self) -> int:
        """How many rows there are, or how many pairs that may be asked for."""
        if self.kind != PREFERENCE:
            return self.rows
        sizes = np.bincount(self.groups) if len(self.groups) else np.array([self.rows])
        return int(self.settings.get("given_pairs") or (sizes * (sizes - 1) // 2).sum())

    def pending(self) -> list[int]:
        """Rows asked for and not yet answered, whose lease still runs, in the order asked."""
        now = time.time()
        return [row for row, until in self.leases.items() if until > now]

    def taken(self) -> set[int]:
        """Rows that must not be asked for."""
        return {*self.standing, *self.pending()}

    def awaits_answer(self, ask: Ask) -> bool:
        """False for a randomly drawn row that a person answered before its turn came."""
        return ask.purpose not in DRAWN or not self.is_heard(ask.row)

    def ask_behind(self, answer: Answer, seen: Seen) -> int | None:
        """A judge leaves a person's lease alone, and an answer to an older ask a newer one's."""
        if (row := answer.row) not in self.last_ask:
            return None
        if answer.source == "judge" and not (self.holders[row] or "").startswith(JUDGES_LEASE):
            return None
        is_older = self.is_current(row, seen.arrival) < self.is_current(row, self.asked_as[row][0])
        return None if is_older else self.last_ask[row]

    def is_heard(self, row: int) -> bool:
        """Whether a row has an answer or a skip that a random sample can count.

        That is a person's, to today's content, from every class, and with no guess on show.
        """
        if row in self.requests and self.requests[row].strategy == CHANGED:
            return False
        return self._heard_as_of.get(row, -1) >= self.new_classes.newest

    def skips(self) -> set[int]:
        """The skipped rows, with those that kept their label when they were drawn again and skipped."""
        passed = (row for row in self._passed_as_of if self.truth(row) is None)
        return self.skipped.union(passed)

    def has_a_person(self, row: int) -> bool:
        """Whether a person has labelled or skipped a row as it now reads."""
        return any(source == "person" for source, _ in self.standing.get(row, ()))

    def truth(self, row: int) -> Any:
        """The class that people give a row, if a random sample can count it."""
        is_sound = self._labelled_as_of.get(row, -1) >= self.new_classes.newest
        return self.peoples_label(row) if is_sound else None

    def peoples_label(self, row: int) -> Any:
        return self.labels[row] if self.sources.get(row) == "person" else None

    def judgements(self) -> dict[int, Any]:
        """The answers of the judge that has given most; None where it was unsure."""
        return max(self.judges.values(), key=len, default={})

    def needs_a_person(self, row: int) -> bool:
        """Whether a row has no answer, or only a judge's."""
        return row not in self.standing or row in self.judged

    def awaits_second_look(self, row: int) -> bool:
        return row in self.requests and self.requests[row].purpose == "recheck"

    @property
    def sought(self) -> Any:
        """The class that a screening project looks for, or None."""
        key = self.settings.get("find")
        return None if key is None else self.classes.names.get(self.classes.current(key))  # type: ignore[arg-type]

    def class_counts(self) -> Counter[int]:
        return Counter(self.labels.values())

    def opinions(self, row: int) -> dict[str | None, Any]:
        """Who gives a labelled row which class, among the answers of its best source."""
        return {
            who: self.task.name_of(key)
            for (source, who), key in self.standing[row].items()
            if key is not None and source == self.sources[row]
        }

    def asked(
        self,
        ask: int,
        round_: int,
        row: int,
        purpose: str,
        strategy: str,
        lease_until: float,
        who: str | None,
        seen: Seen,
    ) -> None:
        self.rounds, self.last_ask[row], self.asked_as[row] = max(self.rounds, round_), ask, seen
        self.leases.pop(row, None)
        self.leases[row], self.holders[row] = lease_until, who
        if purpose == "audit":
            self.audited.add(row)
            if strategy != LATE_AUDIT:
                self.audit_turns.add(row)
        elif purpose == "certify":
            self.certifying.add(row)
        self._pace(row)

    def renewed(self, ask: int, row: int, lease_until: float) -> None:
        if self.last_ask[row] == ask and row in self.leases:
            self.leases[row] = lease_until

    def requested(self, ask: Ask, last_answer: int) -> None:
        self.requests[ask.row], self._requested_after[ask.row] = ask, last_answer

    def returned(self, ask: int, row: int) -> None:
        if self.last_ask[row] == ask:
            self.leases.pop(row, None)

    def answered(
        self,
        number: int,
        row: int,
        ask: int | None,
        kind: str,
        value: int | None,
        voice: Voice,
        seen: Seen,
    ) -> None:
        # A row's holder keeps it while someone else corrects an answer.
        is_aside = voice[0] != "judge" and voice in self.standing.get(row, ())
        if ask is not None and (not is_aside or voice[1] == self.holders[row]):
            self.returned(ask, row)
        if voice[0] == "import" and not self._is_late(number, row):
            self.imported.add(row)
        if kind == "retract":
            self.outdated.get(row, set()).discard(voice)
        elif not self.is_current(row, seen.arrival):
            if kind == "label":
                self.outdated.setdefault(row, set()).add(voice)
            return
        is_later = row in self.requests and number > self._requested_after[row]
        if is_later and voice[0] == "person" and kind != "retract":
            is_second_look = self.requests.pop(row).purpose == "recheck" and row in self.labels
            if is_second_look:
                self.rechecked[row] = voice if kind == "label" else None
            if is_second_look and kind == "skip":
                return  # passing on a second look must not cost the label
        if voice[0] == "person":
            self._passed_as_of.pop(row, None)
            if kind == "skip" and self._is_drawn_again(row, ask, seen):
                self._passed_as_of[row] = seen.classes
                self._settle(row)
                return
            self._label_asks[row] = ask
            self.people.add(voice[1])
            self.as_given[row] = value
        voices = self.standing[row] = self.standing.pop(row, {})
        voices.pop(voice, None)
        if kind != "retract":
            voices[voice], self._seen_by.setdefault(voice, {})[row] = value, seen
            self._oldest_list = min(self._oldest_list, seen.classes)
        if voice[0] == "judge":
            self.judges.setdefault(voice[1], {})[row] = value
            if kind == "retract":
                del self.judges[voice[1]][row]
        self._settle(row)

    def class_changed(
        self, action: str, key: int, value: Any, answers: int, by_answer: bool
    ) -> None:
        self.classes.apply(action, key, value)
        self.new_classes.apply(self.classes.version, action, key, value, answers, by_answer)
        self.merges += action == "merge"
        if action in ("merge", "remove"):
            for row in list(self.standing):
                self._settle(row)

    def _is_drawn_again(self, row: int, ask: int | None, seen: Seen) -> bool:
        """Whether a sample has asked anew for a row whose label it cannot count."""
        return (
            (row in self.audited or row in self.certifying)
            and self.peoples_label(row) is not None
            and ask != self._label_asks[row]
            and self._labelled_as_of.get(row, -1) < seen.classes
        )

    def _is_late(self, number: int, row: int) -> bool:
        """Whether an imported label came for a row that the audit was already sampling."""
        late = self.settings.get("late_imports", ())
        return bool(late) and any(number > answer and row < rows for answer, rows in late)

    def _pace(self, row: int) -> None:
        is_aside = (row in self.judged or row in self.certifying) and row not in self.audited
        (self.paced.discard if is_aside else self.paced.add)(row)

    def weigh_panel(self) -> None:
        """Where three or more people share rows, settle their conflicts by each one's reliability."""
        if not self._panel_is_stale or self.kind == NUMBER:
            return
        disputed = sorted(self.conflicts & self._shared)
        for row in disputed:
            self._settle(row)
        self._panel_is_stale = False
        raters: dict[str | None, int] = {}
        votes = [
            (row, raters.setdefault(who, len(raters)), key)
            for row in sorted(self._shared)
            for (source, who), key in self.standing[row].items()
            if source == "person" and key is not None
        ]
        if len(raters) >= FEWEST_IN_PANEL and len(self._shared) >= FEWEST_SHARED:
            merged = merge_votes(*np.array(votes).T)
            keys = merged.classes[merged.items.searchsorted(disputed)].tolist()
            self.labels.update(zip(disputed, keys, strict=True))

    def _has_last_word(self, row: int, voice: Voice | None) -> bool:
        voices = self.standing[row].items()
        people = [who for who, key in voices if who[0] == "person" and key is not None]
        return people[-1:] == [voice]

    def _giving_way(self, row: int) -> list[Voice]:
        """An answer gives way to a person who names a class that it could not have named."""
        people = {voice: key for voice, key in self.standing[row].items() if voice[0] == "person"}
        named = [self.task.current(key) for key in people.values() if key is not None]
        newest = max(map(self.new_classes.version_of, named), default=0)
        lacking = [voice for voice in people if self._seen_by[voice][row].classes < newest]
        return lacking if len(lacking) < len(people) else []

    def _note_hearing(self, row: int) -> None:
        heard, labelled = self._passed_as_of.get(row, -1), -1
        for voice, key in self.standing[row].items():
            if voice[0] == "person" and not (seen := self._seen_by[voice][row]).guess:
                heard = max(heard, seen.classes)
                labelled = labelled if key is None else max(labelled, seen.classes)
        self._heard_as_of[row], self._labelled_as_of[row] = heard, labelled

    def _settle(self, row: int) -> None:
        voices = self.standing[row]
        giving_way = self._giving_way(row) if len(voices) > 1 else ()
        said: dict[str, list[int]] = {}
        for voice, key in list(voices.items()):
            if key is not None and (current := self.task.current(key)) is None:
                del voices[voice]
            elif key is not None and current is not None:
                voices[voice] = current
                if voice not in giving_way:
                    said.setdefault(voice[0], []).append(current)
        if len(said.get("person", ())) > 1 or row in self._shared:
            self._panel_is_stale = True
            (self._shared.add if len(said.get("person", ())) > 1 else self._shared.discard)(row)
        if self.people:
            self._note_hearing(row)
        self.skipped.discard(row)
        self.conflicts.discard(row)
        self.judged.discard(row)
        if self.judges and voices and all(source == "judge" for source, _ in voices):
            self.judged.add(row)
        if row in self.last_ask:
            self._pace(row)
        if said:
            source = self.sources[row] = min(said, key=SOURCES_BY_RANK.index)
            keys = said[source]
            if row in self.rechecked and self._has_last_word(row, self.rechecked[row]):
                keys = keys[-1:]
            self.labels[row] = keys[0] if len(keys) == 1 else self.task.merge_answers(keys)
            if len(keys) > 1 and self.task.differ(keys) and source != "judge":
                self.conflicts.add(row)
            return
        self.labels.pop(row, None)
        self.sources.pop(row, None)
        if voices:
            self.skipped.add(row)
        else:
            del self.standing[row]
