"""Replay the ledger, and append to it. Several threads and processes can share one."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any
from weakref import finalize

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.project.connection import Unwritable, connect, explained, replaced
from nextlabel.project.people import Member
from nextlabel.project.records import (
    BULK,
    SETTLING,
    Answer,
    Arrival,
    Ask,
    Attempt,
    Fit,
    Release,
    Seen,
)
from nextlabel.project.settings import Settings, taking_fields_of
from nextlabel.project.state import State
from nextlabel.project.sweeps import Guesses, Terms
from nextlabel.project.task import TaskFactory

FILE_NAME = "ledger.sqlite"
OF_ASK = "JOIN asks ON asks.id = ask"
SEEN = "arrival, classes, coalesce(guideline, 0) AS guideline"
STEP = ("terms", "guesses", "arrival", "classes", "labels")
Placer = Callable[[int, Any], Any]
"""From a row and an answer to it, that answer as the task parses it, or an error if it cannot fit."""


class Ledger:
    def __init__(
        self, folder: Path | None, make_task: TaskFactory, *, create: bool = False
    ) -> None:
        """In memory if there is no folder."""
        self._make_task = make_task
        self.placer: Callable[[Sequence[int]], Placer] = lambda rows: lambda row, answer: answer
        """For some rows. Questions whose answers point into their row put their own here."""
        self.path = folder and folder / FILE_NAME
        if folder and not create and not (folder / FILE_NAME).is_file():
            cause = f"it has no {FILE_NAME}" if folder.is_dir() else "there is no such folder"
            raise NextlabelError(f"{folder} is not a project: {cause}. `nextlabel init` makes one.")
        self._db = connect(self.path, create=create)
        self.close = finalize(self, self._db.close)
        self._lock = threading.RLock()
        self._readers = self._most_answers = 0
        self._unsaved_fit: Fit | None = None
        self._forget()

    def _forget(self) -> None:
        self._state = State(self._make_task)
        self._seen: dict[str, int] = {}
        self._data_version: int | None = None

    @contextmanager
    def reading(self) -> Iterator[State]:
        """The state, caught up with the file. Until the block ends, only its own writes change it."""
        with self._lock:
            if not self._db.in_transaction and not (self._readers and self._data_version):
                with self._transaction("BEGIN"):
                    self._catch_up_with_others()
            self._readers += 1
            try:
                yield self._state
            finally:
                self._readers -= 1

    @contextmanager
    def writing(self) -> Iterator[State]:
        """One transaction, on disk when the block ends. Each append shows in the state at once."""
        with self._lock:
            if self._db.in_transaction:
                yield self._state
                return
            with self._transaction("BEGIN IMMEDIATE"):
                self._catch_up_with_others()
                yield self._state

    @property
    def state(self) -> State:
        with self.reading() as state:
            return state

    @property
    def last_answer(self) -> int:
        return self._seen.get("answers", 0)

    @property
    def version(self) -> tuple[int, ...]:
        """Changes whenever a model fitted now could differ from the last."""
        tables = ("settings", "arrivals", "class_changes", "answers", "releases")
        return tuple(self._seen.get(table, 0) for table in tables)

    @property
    def setup_version(self) -> tuple[int, ...]:
        """Changes with anything but asks, answers and what is worked out from them."""
        tables = ("settings", "arrivals", "class_changes", "guidelines", "releases", "requests")
        return tuple(self._seen.get(table, 0) for table in tables)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with explained(self.path):
            try:
                self._db.execute(begin)
                yield
                self._db.commit()
                self._most_answers = self.last_answer
            except BaseException:
                self._db.rollback()
                self._forget()  # the state may hold what was never committed
                raise

    def _new(self, table: str, columns: str, joined: str = "") -> list[Any]:
        query = (
            f"SELECT {table}.id, {columns} FROM {table} {joined} WHERE {table}.id > ? ORDER BY 1"
        )
        found = self._db.execute(query, (self._seen.get(table, 0),)).fetchall()
        if found:
            self._seen[table] = found[-1][0]
        return found

    def _catch_up_with_others(self) -> None:
        (last_answer,) = self._db.execute("SELECT coalesce(max(id), 0) FROM answers").fetchone()
        if last_answer < self._most_answers:
            raise replaced(self.path)
        (version,) = self._db.execute("PRAGMA data_version").fetchone()
        if version != self._data_version:
            self._catch_up()
            self._data_version = version

    def _catch_up(self) -> None:
        state = self._state
        revisions = self._new("revisions", "arrival, changes")
        if revisions and self.last_answer:  # which answers stand depends on every revision
            state.clear()
            self._seen = {}
            revisions = self._new("revisions", "arrival, changes")
        for _, *revision in revisions:
            state.revisions.add(*revision)
        if changes := {name: value for _, name, value in self._new("settings", "name, value")}:
            state.configured({name: json.loads(value) for name, value in changes.items()})
        for _, *arrival in self._new("arrivals", "total_rows, part, origin"):
            state.arrivals.append(Arrival(*arrival))
        edits = self._new("class_changes", "action, class, value, answers, by_answer")
        for _, action, key, value, *when in edits:
            state.class_changed(action, key, json.loads(value), *when)
        for _, firsts in self._new("groups", "firsts"):
            state.groups = np.append(state.groups, np.frombuffer(firsts, "<i4"))
        for _, kind, value in self._new("findings", "kind, value"):
            state.findings[kind] = json.loads(value)
        for number, terms, frozen in self._new("attempts", "terms, frozen"):
            state.attempts.append(Attempt.stored(number, json.loads(terms), frozen))
        for version, text in self._new("guidelines", "text"):
            state.guidelines[version] = text
        for _, who, name, owner, token in self._new("people", ", ".join(Member._fields)):
            state.people.apply(Member(who, name, bool(owner), token))
        for number, terms, guesses, *when in self._new("sweeps", ", ".join(STEP)):
            step = Terms(**json.loads(terms)), Guesses.from_bytes(guesses)
            state.sweeps.step(number, state.settings.seed, *step, *when)
        self._catch_up_on_labelling(state)
        state.worked_out.clear()
        state.releases += (Release(*one[1:]) for one in self._new("releases", "total_rows, fit"))

    def _catch_up_on_labelling(self, state: State) -> None:
        leases, seen_as, value_of = state.leases, cache(Seen), cache(json.loads)  # many share one
        asks = self._new("asks", f"round, row, purpose, strategy, lease_until, who, {SEEN}")
        for ask, round_, row, purpose, strategy, until, who, *shown in asks:
            leases.start(ask, round_, row, until, who, seen_as(*shown))
            state.people.meet(who)
            state.audit.asked(row, purpose, strategy)
        for _, *renewal in self._new("renewals", "ask, row, renewals.lease_until", OF_ASK):
            leases.renew(*renewal)
        for _, ask, row in self._new("returns", "ask, row", OF_ASK):
            leases.end(ask, row)
        requests = self._new("requests", ", ".join(("last_answer", *Ask._fields)))
        for _, last_answer, *ask in requests:
            leases.request(Ask(*ask), last_answer)
        if requests:
            leases.keep_for_a_promise(state.settings.promise_rows)
        columns = f"row, ask, kind, value, source, who, origin, {SEEN}, guess, label, bulk"
        answers = self._new("answers", columns)
        for number, row, ask, kind, value, source, who, origin, *shown in answers:
            seen = seen_as(*shown)
            if source in ("person", BULK):
                state.people.meet(who)
            state.answered(number, row, ask, kind, value_of(value), (source, who), seen)
            if origin == SETTLING and state.is_current(row, seen.arrival):
                state.consensus.settled.add(row)
        state.consensus.weigh_panel()

    def append(self, table: str, columns: Sequence[str], records: Iterable[Sequence[Any]]) -> None:
        marks = ", ".join("?" * len(columns))
        with self.writing():
            self._db.executemany(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING",
                records,
            )
            self._catch_up()

    @taking_fields_of(Settings)
    def set(self, **changes: Any) -> None:
        """Change some fields of the settings."""
        records = [(name, json.dumps(value, default=asdict)) for name, value in changes.items()]
        self.append("settings", ("name", "value"), records)

    def add_arrival(self, arrival: Arrival) -> None:
        self.append("arrivals", (*Arrival._fields, "at"), [(*arrival, time.time())])

    def add_revisions(self, changes: np.ndarray) -> None:
        """The rows whose shown cells the last arrival changed."""
        with self.writing() as state:
            record = (len(state.arrivals), changes.tobytes())
            self.append("revisions", ("arrival", "changes"), [record])

    def change_classes(
        self, changes: Iterable[tuple[str, int, Any]], *, by_answer: bool = False
    ) -> None:
        if not (changes := list(changes)):
            return
        with self.writing():
            (answers,) = self.query("SELECT count(*) FROM answers WHERE source = 'person'")[0]
            when = answers, by_answer, time.time()
            records = [(action, key, json.dumps(value), *when) for action, key, value in changes]
            columns = ("action", "class", "value", "answers", "by_answer", "at")
            self.append("class_changes", columns, records)

    def add_asks(self, asks: Sequence[Ask], who: str | None, lease: float) -> None:
        """Ask for rows and lease them, as one round. An audit's volunteered answers need no lease."""
        with self.writing() as state:
            now, round_, seen = time.time(), state.leases.rounds + 1, state.on_show[:3]
            who = state.people.identify(who)
            records = [
                (*ask, round_, who, now + lease * state.audit.awaits_answer(ask), *seen, now)
                for ask in asks
            ]
            columns = (*Ask._fields, "round", "who", "lease_until", *Seen._fields[:3], "at")
            self.append("asks", columns, records)

    def add_requests(self, asks: Iterable[Ask]) -> None:
        """Put rows, even labelled ones, ahead of any strategy's picks until a person answers."""
        with self.writing():
            records = [(*ask, self.last_answer, time.time()) for ask in asks]
            self.append("requests", (*Ask._fields, "last_answer", "at"), records)

    def add_guidelines(self, text: str) -> None:
        """A new version, if the text is new."""
        with self.writing() as state:
            if text.strip() != state.guidelines.get(state.guideline, ""):
                self.append("guidelines", ("text", "at"), [(text.strip(), time.time())])

    def add_member(self, member: Member) -> None:
        self.append("people", (*Member._fields, "at"), [(*member, time.time())])

    def renew(self, rows: Iterable[int], lease: float) -> None:
        with self.writing() as state:
            records = [
                (state.leases.last_ask[row], time.time() + lease, time.time()) for row in rows
            ]
            self.append("renewals", ("ask", "lease_until", "at"), records)

    def give_back(self, rows: Iterable[int]) -> None:
        with self.writing() as state:
            pending = set(state.leases.pending())
            records = [(state.leases.last_ask[row], time.time()) for row in rows if row in pending]
            self.append("returns", ("ask", "at"), records)

    def add_answers(self, answers: Iterable[Answer]) -> None:
        """Append answers. One whose key is already there is a resend, and is passed over."""
        with self.writing() as state:
            now, records = time.time(), []
            for one in answers:
                seen = one.seen or state.seen_for(one.row)
                if one.source == "person" and state.settings.roles.shows_a_guess:
                    seen = seen._replace(guess=True)
                shown = *seen[:2], seen.guideline or None, *seen[3:]
                said = one.row, one.kind, json.dumps(one.value), *one[3:-1]
                records.append((*said, *shown, state.ask_behind(one, seen), now))
            self.append("answers", (*Answer._fields[:-1], *Seen._fields, "ask", "at"), records)

    def add_groups(self, firsts: np.ndarray) -> None:
        self.append("groups", ("firsts",), [(firsts.astype("<i4").tobytes(),)])

    def add_finding(self, kind: str, value: Any) -> None:
        """Keep what was worked out at some cost, if it is news."""
        if self.state.findings.get(kind) == value:
            return
        with suppress(Unwritable), self.writing():
            self.append(
                "findings", ("kind", "value", "at"), [(kind, json.dumps(value), time.time())]
            )
            older = "DELETE FROM findings WHERE kind = ? AND id < (SELECT max(id) FROM findings)"
            self._db.execute(older, (kind,))
            return
        self.state.findings[kind] = json.loads(json.dumps(value))

    def add_attempt(self, attempt: Attempt) -> None:
        record = (json.dumps(attempt.terms), attempt.frozen.tobytes(), time.time())
        self.append("attempts", ("terms", "frozen", "at"), [record])

    def add_step(self, terms: Terms, guesses: Guesses) -> None:
        with self.writing() as state:
            step = json.dumps(asdict(terms)), guesses.to_bytes()
            when = *state.on_show[:2], len(state.labels), time.time()
            self.append("sweeps", (*STEP, "at"), [(*step, *when)])

    def add_fit(self, fit: Fit, arrival: int) -> Fit:
        """Gives it with its id."""
        said = {"rows": [*fit.predictions], "classes": [*fit.predictions.values()]}
        audit = json.dumps(said | {"confidence": [*fit.confidence.values()]})
        record = fit.last_answer, arrival, fit.labels, json.dumps(fit.settings), audit, time.time()
        columns = ("last_answer", "arrival", "labels", "settings", "audit", "at")
        try:
            with self.writing():
                self.append("fits", columns, [record])
                (number,) = self._db.execute("SELECT max(id) FROM fits").fetchone()
        except Unwritable:  # a full disk must not keep anyone from their export
            self._unsaved_fit = fit
            return fit
        self._unsaved_fit = None
        return fit._replace(id=number)

    def add_release(self, fit: int | None) -> None:
        with self.writing() as state:
            record = (state.rows, fit, "null", time.time())
            self.append("releases", ("total_rows", "fit", "estimate", "at"), [record])

    def outdate_fits(self) -> None:
        """The features have changed, so no model so far says what the next will do."""
        self.set(outdated_fit=self.query("SELECT coalesce(max(id), 0) FROM fits")[0][0])

    def last_fit(self) -> Fit | None:
        outdated = self.state.settings.outdated_fit
        (number,) = self.query("SELECT max(id) FROM fits WHERE id > ?", outdated)[0]
        return self._unsaved_fit or (None if number is None else self.fit(number))

    def fit(self, number: int) -> Fit:
        """Without its predictions for rows that have changed since."""
        query = "SELECT last_answer, arrival, labels, settings, audit FROM fits WHERE id = ?"
        last_answer, arrival, labels, settings, audit = self.query(query, number)[0]
        audit, is_current = json.loads(audit), self.state.is_current
        said = zip(audit["rows"], audit["classes"], strict=True)
        predictions = {row: value for row, value in said if is_current(row, arrival)}
        confidence = dict(zip(audit["rows"], audit.get("confidence", ()), strict=False))
        return Fit(number, last_answer, labels, json.loads(settings), predictions, confidence)

    def query(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock, explained(self.path):
            cursor = self._db.execute(query, values)
            cursor.row_factory = sqlite3.Row
            return cursor.fetchall()
