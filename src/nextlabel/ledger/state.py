"""Where things stand, worked out by replaying the ledger."""

import time
from collections import Counter
from typing import Any

import numpy as np

from nextlabel.ledger.attempts import Attempt
from nextlabel.ledger.records import JUDGES_LEASE, Answer, Arrival, Ask
from nextlabel.statistics.raters import merge_votes
from nextlabel.tasks.classes import Classes
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE, Task
from nextlabel.tasks.numbers import Numbers
from nextlabel.tasks.preferences import Outcomes

SOURCES_BY_RANK = ("person", "import", "judge")
FEWEST_IN_PANEL, FEWEST_SHARED = 3, 10
DRAWN = ("audit", "certify")
Voice = tuple[str, str | None]
"""An answer's source and who gave it. Only a voice's latest answer on a row stands."""


class State:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.arrivals: list[Arrival] = []
        self.kind = CLASSES
        self.classes = Classes()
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
        self.last_ask: dict[int, int] = {}
        self.holders: dict[int, str | None] = {}
        self.audited: set[int] = set()
        """Reserved rows whose turn has come."""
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
        self.released_rows = 0
        self.frozen_estimate: dict[str, Any] | None = None
        self.leases: dict[int, float] = {}
        self.reliability: dict[str | None, float] = {}
        """Each person's estimated accuracy, once there is a panel."""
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

    def ask_behind(self, answer: Answer) -> int | None:
        """A judge does not answer what a person was asked, and so leaves that person's lease alone."""
        is_for_a_judge = (self.holders.get(answer.row) or "").startswith(JUDGES_LEASE)
        return (
            None
            if answer.source == "judge" and not is_for_a_judge
            else self.last_ask.get(answer.row)
        )

    def is_heard(self, row: int) -> bool:
        """Whether a person has labelled or skipped a row."""
        return any(source == "person" for source, _ in self.standing.get(row, ()))

    def truth(self, row: int) -> Any:
        """The class that people give a row. Nothing else can stand as the truth in a sample."""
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
        self, ask: int, round_: int, row: int, purpose: str, lease_until: float, who: str | None
    ) -> None:
        self.rounds, self.last_ask[row] = max(self.rounds, round_), ask
        self.leases.pop(row, None)
        self.leases[row], self.holders[row] = lease_until, who
        if purpose == "audit":
            self.audited.add(row)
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
        self, number: int, row: int, ask: int | None, kind: str, value: int | None, voice: Voice
    ) -> None:
        # A row's holder keeps it while someone else corrects an answer.
        is_aside = voice[0] != "judge" and voice in self.standing.get(row, ())
        if ask is not None and (not is_aside or voice[1] == self.holders[row]):
            self.returned(ask, row)
        is_later = row in self.requests and number > self._requested_after[row]
        if is_later and voice[0] == "person" and kind != "retract":
            is_second_look = self.requests.pop(row).purpose == "recheck" and row in self.labels
            if is_second_look:
                self.rechecked[row] = voice if kind == "label" else None
            if is_second_look and kind == "skip":
                return  # passing on a second look must not cost the label
        if voice[0] == "import" and not self._is_late(number, row):
            self.imported.add(row)
        elif voice[0] == "person":
            self.people.add(voice[1])
            self.as_given[row] = value
        voices = self.standing[row] = self.standing.pop(row, {})
        voices.pop(voice, None)
        if kind != "retract":
            voices[voice] = value
        if voice[0] == "judge":
            self.judges.setdefault(voice[1], {})[row] = value
            if kind == "retract":
                del self.judges[voice[1]][row]
        self._settle(row)

    def class_changed(self, action: str, key: int, value: Any) -> None:
        self.classes.apply(action, key, value)
        self.merges += action == "merge"
        if action in ("merge", "remove"):
            for row in list(self.standing):
                self._settle(row)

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
        self._panel_is_stale, self.reliability = False, {}
        raters: dict[str | None, int] = {}
        votes = [
            (row, raters.setdefault(who, len(raters)), key)
            for row in sorted(self._shared)
            for (source, who), key in self.standing[row].items()
            if source == "person" and key is not None
        ]
        if len(raters) >= FEWEST_IN_PANEL and len(self._shared) >= FEWEST_SHARED:
            merged = merge_votes(*np.array(votes).T)
            self.reliability = dict(zip(raters, merged.accuracy.tolist(), strict=True))
            keys = merged.classes[merged.items.searchsorted(disputed)].tolist()
            self.labels.update(zip(disputed, keys, strict=True))

    def _has_last_word(self, row: int, voice: Voice | None) -> bool:
        voices = self.standing[row].items()
        people = [who for who, key in voices if who[0] == "person" and key is not None]
        return people[-1:] == [voice]

    def _settle(self, row: int) -> None:
        voices = self.standing[row]
        said: dict[str, list[int]] = {}
        for voice, key in list(voices.items()):
            if key is not None and (current := self.task.current(key)) is None:
                del voices[voice]
            elif key is not None and current is not None:
                voices[voice] = current
                said.setdefault(voice[0], []).append(current)
        if len(said.get("person", ())) > 1 or row in self._shared:
            self._panel_is_stale = True
            (self._shared.add if len(said.get("person", ())) > 1 else self._shared.discard)(row)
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
