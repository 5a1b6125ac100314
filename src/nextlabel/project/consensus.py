"""Each annotator's vote on a question, and the label that the votes come to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from math import inf
from typing import Any

from nextlabel.project.classes import NewClasses
from nextlabel.project.records import BULK, Annotator, Seen
from nextlabel.project.task import LedgerTask

RANKS = {"person": 0, "import": 1, BULK: 2, "judge": 3}
"""A label comes from the votes of its best source."""
FEWEST_IN_PANEL, FEWEST_SHARED = 3, 10


class Consensus:
    def __init__(self, task: LedgerTask, new_classes: NewClasses) -> None:
        self.task, self.new_classes = task, new_classes
        self.votes: dict[int, dict[Annotator, Any]] = {}
        """Each annotator's value, oldest first; None is a skip. The last row answered is last."""
        self.seen: defaultdict[Annotator, dict[int, Seen]] = defaultdict(dict)
        """What was on show for each vote."""
        self.outdated: dict[int, set[Annotator]] = {}
        """Who labelled a row as it no longer reads. Those labels are no votes."""
        self.labels: dict[int, Any] = {}
        self.sources: dict[int, str] = {}
        self.skipped: set[int] = set()
        self.conflicts: set[int] = set()
        self.settled: set[int] = set()
        self.heard: dict[int, int] = {}
        """For rows that a person took one by one, the latest class list that one of them had."""
        self.imported: set[int] = set()
        self.judged: set[int] = set()
        """Rows that only a judge has answered."""
        self.judges: dict[str | None, dict[int, Any]] = {}
        """What each judge says of each row that it read, whatever people say."""
        self.people: set[str | None] = set()
        self.rechecked: dict[int, Annotator | None] = {}
        """Who took a second look at a row. Theirs is its label until someone else answers."""
        self.as_given: dict[int, Any] = {}
        """A person's last answer on a row, untouched by later merges."""
        self._oldest_list = inf
        self._shared: set[int] = set()
        self._panel_is_stale = False

    def has_a_person(self, row: int) -> bool:
        """Whether a person has labelled or skipped a row as it now reads."""
        return any(source == "person" for source, _ in self.votes.get(row, ()))

    def needs_a_person(self, row: int) -> bool:
        """Whether a row has no answer, or only a judge's."""
        return row not in self.votes or row in self.judged

    def peoples_label(self, row: int) -> Any:
        return self.labels[row] if self.sources.get(row) == "person" else None

    def in_bulk(self) -> list[int]:
        """The rows whose label was only confirmed among many."""
        return [row for row, source in self.sources.items() if source == BULK]

    def peoples_votes(self, row: int) -> list[tuple[str | None, Any]]:
        """Who labels a row, and with what value."""
        votes = self.votes.get(row, {}).items()
        return [
            (who, one) for (source, who), one in votes if source == "person" and one is not None
        ]

    def judgements(self) -> dict[int, Any]:
        """The answers of the judge that has given most; None where it was unsure."""
        return max(self.judges.values(), key=len, default={})

    def class_counts(self) -> Counter[int]:
        return Counter(chain.from_iterable(map(self.task.classes_in, self.labels.values())))

    def changed_rows(self) -> list[int]:
        """Rows that lost a person's label, or an imported one, when they changed, and still lack it."""

        def rank(annotators: Iterable[Annotator]) -> int:
            return min((RANKS[source] for source, _ in annotators), default=RANKS["judge"])

        return [
            row for row, lost in self.outdated.items() if rank(lost) < rank(self.votes.get(row, ()))
        ]

    def before_newest_class(self) -> set[int]:
        """The rows whose label was chosen from a list that lacked one of today's classes."""
        if self._oldest_list >= (newest := self.new_classes.newest):
            return set()
        listed = (
            row for row, source in self.sources.items() if source != BULK
        )  # chosen from no list
        return {row for row in listed if self.list_seen(row) < newest}

    def list_seen(self, row: int) -> int:
        """The latest class list from which a row's label was chosen.

        That a label lacks a class says nothing, if `new_classes.version_of` it is later.
        """
        voters = (one for one in self.votes[row] if one[0] == self.sources[row])
        return max(self.seen[one][row].classes for one in voters)

    def list_needed(self, values: Iterable[Any]) -> int:
        """The first class list from which all of some values could have been chosen."""
        keys = (self.task.classes_in(value) for value in values if value is not None)
        return self.new_classes.version_of(set(chain.from_iterable(keys)))

    def vote(self, row: int, annotator: Annotator, kind: str, value: Any, seen: Seen) -> None:
        source, who = annotator
        is_first = kind == "label" and source in ("person", "import") and row not in self.votes
        if is_first and (current := self.task.current(value)) is not None:
            self._first_vote(row, annotator, value, current, seen)
            return
        votes = self.votes[row] = self.votes.pop(row, {})
        votes.pop(annotator, None)
        if kind != "retract":
            votes[annotator], self.seen[annotator][row] = value, seen
            self._oldest_list = min(self._oldest_list, seen.classes)
        if source == "person":
            self.people.add(who)
            self.as_given[row] = value
        elif source == "judge":
            self.judges.setdefault(who, {})[row] = value
            if kind == "retract":
                del self.judges[who][row]
        self.settle(row)

    def _first_vote(
        self, row: int, annotator: Annotator, value: Any, current: Any, seen: Seen
    ) -> None:
        """What `vote` comes to for a row's only label. Most are, and a replay has many."""
        source, who = annotator
        self.votes[row], self.seen[annotator][row] = {annotator: current}, seen
        self.labels[row], self.sources[row] = current, source
        if seen.classes < self._oldest_list:
            self._oldest_list = seen.classes
        if source == "person":
            self.people.add(who)
            self.as_given[row] = value
            if not seen.bulk:
                self.heard[row] = seen.classes

    def settle(self, row: int) -> None:
        """Work out a row's label from its votes, under today's classes."""
        votes, said = self.votes[row], self._by_source(row)
        if (is_shared := len(said.get("person", ())) > 1) or row in self._shared:
            self._panel_is_stale = True
            (self._shared.add if is_shared else self._shared.discard)(row)
        self._hear(row, "person" in said)
        self.skipped.discard(row)
        self.conflicts.discard(row)
        self.judged.discard(row)
        if self.judges and votes and all(source == "judge" for source, _ in votes):
            self.judged.add(row)
        if said:
            source = self.sources[row] = min(said, key=RANKS.__getitem__)
            values = said[source]
            if row in self.rechecked and self._has_last_word(row, self.rechecked[row]):
                values = values[-1:]
            self.labels[row] = values[0] if len(values) == 1 else self.task.merge(values)
            if len(values) > 1 and self.task.differ(values) and source not in (BULK, "judge"):
                self.conflicts.add(row)
            return
        self.labels.pop(row, None)
        self.sources.pop(row, None)
        if votes:
            self.skipped.add(row)
        else:
            del self.votes[row]

    def _hear(self, row: int, has_label: bool) -> None:
        """A skip does not vouch for a label that a person gave otherwise."""
        self.heard.pop(row, None)
        for annotator, value in self.votes[row].items():
            if annotator[0] == "person" and (value is not None or not has_label):
                seen = self.seen[annotator][row]
                if not seen.bulk and seen.classes >= self.heard.get(row, 0):
                    self.heard[row] = seen.classes

    def weigh_panel(self) -> None:
        """Where three or more people share rows, settle their conflicts by each one's reliability."""
        if not self._panel_is_stale:
            return
        disputed = sorted(self.conflicts & self._shared)
        for row in disputed:
            self.settle(row)
        self._panel_is_stale = False
        raters: dict[str | None, int] = {}
        votes = [
            (row, raters.setdefault(who, len(raters)), value)
            for row in sorted(self._shared)
            for (source, who), value in self.votes[row].items()
            if source == "person" and value is not None
        ]
        is_panel = len(raters) >= FEWEST_IN_PANEL and len(self._shared) >= FEWEST_SHARED
        if is_panel and (panel := self.task.weigh_votes(votes)):
            self.labels.update((row, panel.values[row]) for row in disputed)

    def _by_source(self, row: int) -> dict[str, list[Any]]:
        """Bring a row's votes up to today's classes, and give the values that count."""
        votes, said = self.votes[row], dict[str, list[Any]]()
        giving_way = self._giving_way(row) if len(votes) > 1 else ()
        for annotator, value in list(votes.items()):
            if value is None:
                continue
            if (value := self.task.current(value)) is None:
                del votes[annotator]
                continue
            votes[annotator] = value
            if annotator not in giving_way:
                said.setdefault(annotator[0], []).append(value)
        return said

    def _giving_way(self, row: int) -> list[Annotator]:
        """An answer gives way to a person who names a class that it could not have named, and one
        that was given in bulk to one that was not."""
        votes = self.votes[row]
        people = {one: value for one, value in votes.items() if one[0] == "person"}
        in_bulk = [one for one in people if self.seen[one][row].bulk]
        if in_bulk and any(people[one] is not None for one in people.keys() - in_bulk):
            return in_bulk
        people |= {one: value for one, value in votes.items() if one[0] == BULK}
        needed = {
            one: self.list_needed([self.task.current(value)])
            for one, value in people.items()
            if value is not None
        }
        newest = max(
            (at for one, at in needed.items() if at <= self.seen[one][row].classes), default=0
        )
        lacking = [one for one in votes if self.seen[one][row].classes < newest]
        return lacking if people.keys() - lacking else []

    def _has_last_word(self, row: int, annotator: Annotator | None) -> bool:
        votes = self.votes[row].items()
        people = [one for one, value in votes if one[0] == "person" and value is not None]
        return people[-1:] == [annotator]
