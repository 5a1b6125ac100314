"""Where things stand, worked out by replaying the ledger."""

import time
from collections import Counter
from typing import Any

import numpy as np

from nextlabel.ledger.attempts import Attempt
from nextlabel.ledger.records import Arrival, Ask
from nextlabel.tasks.classes import Classes

SOURCES_BY_RANK = ("person", "import", "judge")
DRAWN = ("audit", "certify")
Voice = tuple[str, str | None]
"""An answer's source and who gave it. Only a voice's latest answer on a row stands."""


class State:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.arrivals: list[Arrival] = []
        self.classes = Classes()
        self.labels: dict[int, int] = {}
        self.sources: dict[int, str] = {}
        self.skipped: set[int] = set()
        self.conflicts: set[int] = set()
        self.imported: set[int] = set()
        self.standing: dict[int, dict[Voice, int | None]] = {}
        """Each voice's class for a row, oldest first; None is a skip."""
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
        self.judges: dict[str | None, dict[int, int | None]] = {}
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
        self.rounds = 0
        self.released_rows = 0
        self.frozen_estimate: dict[str, Any] | None = None
        self.leases: dict[int, float] = {}
        self._requested_after: dict[int, int] = {}

    @property
    def rows(self) -> int:
        return self.arrivals[-1].total_rows if self.arrivals else 0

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

    def is_heard(self, row: int) -> bool:
        """Whether a person has labelled or skipped a row."""
        return any(source == "person" for source, _ in self.standing.get(row, ()))

    def truth(self, row: int) -> int | None:
        """The class that people give a row. Nothing else can stand as the truth in a sample."""
        return self.labels[row] if self.sources.get(row) == "person" else None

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
            who: self.classes.names[key]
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
        if ask is not None:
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
        voices = self.standing.setdefault(row, {})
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

    def _has_last_word(self, row: int, voice: Voice | None) -> bool:
        voices = self.standing[row].items()
        people = [who for who, key in voices if who[0] == "person" and key is not None]
        return people[-1:] == [voice]

    def _settle(self, row: int) -> None:
        voices = self.standing[row]
        said: dict[str, list[int]] = {}
        for voice, key in list(voices.items()):
            if key is not None and (current := self.classes.current(key)) is None:
                del voices[voice]
            elif key is not None and current is not None:
                voices[voice] = current
                said.setdefault(voice[0], []).append(current)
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
            self.labels[row] = keys[0] if len(keys) == 1 else self.classes.merge_answers(keys)
            if len(set(keys)) > 1 and source != "judge":
                self.conflicts.add(row)
            return
        self.labels.pop(row, None)
        self.sources.pop(row, None)
        if voices:
            self.skipped.add(row)
        else:
            del self.standing[row]
