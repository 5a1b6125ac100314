"""Feed a project with the rows that a stream's sampler chooses."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.ids import id_text
from nextlabel.errors import NextlabelError, listed
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import column_of
from nextlabel.io.nested import leaves
from nextlabel.io.paths import ABSENT, is_under, overlap, value_at
from nextlabel.notes import note
from nextlabel.project import Ask, Settings
from nextlabel.project.class_changes import add_classes
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.settings import FILE
from nextlabel.project.store import Store
from nextlabel.stream.bookmarks import Bookmarks
from nextlabel.stream.columns import with_new_columns
from nextlabel.stream.pace import Mark
from nextlabel.stream.piping import lock_state
from nextlabel.stream.recorded import record_asks, recorded_mark
from nextlabel.stream.records import Fields, Record
from nextlabel.stream.sampler import Decision, StreamSampler, read_state, write_state
from nextlabel.stream.tally import Tally
from nextlabel.tasks.project import Project, check_free

STATE_FILE = "stream.json"
PARTS_A_SECOND, LONGEST_GATHER = 10, 300
ENOUGH_WAITING, UNHURRIED = 20, 30
MOST_GATHERED, MOST_GATHERED_BYTES = 5000, 2**22
REPORT_SECONDS = 300


class Chosen(NamedTuple):
    record: Record
    id: Any
    score: float
    chance: float
    mark: Sequence[Any]
    guess: Any


class Feed:
    """A sink into a project, which is made when the first row is chosen.

    Each addition is a part that every reader must load, so rows are gathered: for longer as parts
    mount up, and while people have enough to label. Meanwhile they wait in the sampler's state file.
    """

    def __init__(
        self,
        folder: Path,
        settings: dict[str, Any],
        fields: Fields,
        roles: ColumnRoles,
        encoder: str | None,
        stack: ExitStack,
    ) -> None:
        self._folder, self.fields, self._roles, self._encoder = folder, fields, roles, encoder
        self._stack = stack
        self._store: Store | None = None
        self._gathered: list[Chosen] = []
        self._positions: dict[str, int] = {}
        self._bytes, self._added_at = 0, 0.0
        if not (folder / FILE_NAME).exists():
            check_free(folder)
            self.sampler, self.bookmarks = StreamSampler(**settings), Bookmarks()
            return
        store = self._open()
        if roles not in (ColumnRoles(), self._roles):
            raise NextlabelError(
                f"{folder} was made with another --show or --ignore. Leave them out here, and "
                "change them with `nextlabel columns`."
            )
        state = read_state(folder / STATE_FILE)
        self.sampler, self.fields = StreamSampler.from_json(state, **settings), fields.after(state)
        self.bookmarks = Bookmarks(state.get("bookmarks", ()))
        if (made := store.ledger.state.settings.roles.id) != self.fields.id:
            raise NextlabelError(
                f"{folder} was made " + (f"with --id {made}." if made else "without --id.")
            )
        shown = set(store.ledger.state.settings.roles.show) - set(self._roles.show)
        named = (self.fields.proba, self.fields.score, self.fields.guess)
        if outputs := [name for name in named if name and any(overlap(name, s) for s in shown)]:
            raise NextlabelError(
                f"{folder} shows {listed(outputs)} to labellers, and a model's output would sway "
                "them. First hide it with `nextlabel columns --show`."
            )
        recorded = recorded_mark(store.ledger).rows
        waiting = [Chosen(*chosen) for chosen in state["gathered"]]
        self._gathered = [chosen for chosen in waiting if chosen.mark[0] > recorded]

    def _open(self) -> Store:
        store = self._store = Project.open(self._folder).store
        settings = store.ledger.state.settings
        if settings.stream is None:
            raise NextlabelError(
                f"{self._folder} was not made by a stream, whose rows would bias its figures. "
                "Name a new project."
            )
        self._roles = settings.stream_roles
        lock_state(self._stack, self._folder / STATE_FILE)
        return store

    def take(self, line: bytes, record: Record, decision: Decision) -> None:
        sampler = self.sampler
        _, ask = sampler.tally.pending[sampler.seen]
        sampler.tally = Tally(sampler.tally.window)  # the ledger keeps a project's asks
        guess = sampler.names.classes.name_of(ask.guess)
        self._gathered.append(
            Chosen(record, decision.id, decision.score, ask.chance, ask.mark, guess)
        )
        self._bytes += len(line)

    def tell(self, record: Record) -> None:
        raise NextlabelError("It is an answer, and a project takes those from `nextlabel tell`.")

    def save(self) -> None:
        if self._store:
            self._write_state(self._folder)

    def _write_state(self, folder: Path) -> None:
        own = {
            "fields": vars(self.fields),
            "gathered": self._gathered,
            "bookmarks": self.bookmarks.to_json(),
        }
        write_state(folder / STATE_FILE, self.sampler.to_json() | own)

    def flush(self, *, last: bool) -> None:
        if self._store is None:
            if self._gathered:
                self._create()
        elif (last or self._is_due(self._store)) and (
            self.sampler.seen > recorded_mark(self._store.ledger).rows
        ):
            self.save()  # the ledger must never be ahead of the state
            self._add(self._store)
            self.save()

    def _is_due(self, store: Store) -> bool:
        waited = time.monotonic() - self._added_at
        if not self._gathered:
            return waited > REPORT_SECONDS
        if len(self._gathered) >= MOST_GATHERED or self._bytes >= MOST_GATHERED_BYTES:
            return True
        with store.ledger.reading() as state:
            wait = min(1 + len(state.arrivals) / PARTS_A_SECOND, LONGEST_GATHER)
            has_enough = len(state.leases.requests) >= ENOUGH_WAITING
            return waited > wait * (UNHURRIED if has_enough else 1)

    def _create(self) -> None:
        names, roles = self.sampler.names, self._roles
        present = {name for one in self._gathered for name in one.record}
        named = roles.show + roles.ignore
        if absent := [
            n for n in named if all(value_at(o.record, n) is ABSENT for o in self._gathered)
        ]:
            note(f"The first rows have no {listed(absent)}. Their fields are {listed(present)}.")
        settings = Settings(
            seed=self.sampler.pace.target.seed,
            container=FILE,
            encoder=self._encoder,
            stream_roles=self._roles,
            roles=ColumnRoles(self.fields.id),
        )
        with Project.creating(self._folder, settings, names.columns or (), Path.cwd()) as made:
            draft = made.store
            if names.columns is None:
                add_classes(draft.ledger, list(names.classes.listed))
            self._add(draft)
            assert draft.folder is not None
            self._write_state(draft.folder)
        self._open()

    def _add(self, store: Store) -> None:
        ledger = store.ledger
        with ledger.writing() as state:
            before, (positions, new) = state.rows, self._placed(store)
            if new:
                self._add_rows(store, new)
            ledger.add_requests(
                Ask(row, "train", "stream", None, one.score, one.chance, one.mark[0] - 1)
                for row, one in enumerate(new, before)
            )
            asks = [
                (row, Mark(*one.mark), one.chance, one.guess)
                for row, one in zip(positions, self._gathered, strict=True)
            ]
            record_asks(ledger, asks, self.sampler.pace.mark)
        self._gathered, self._bytes, self._added_at = [], 0, time.monotonic()

    def _placed(self, store: Store) -> tuple[list[int], list[Chosen]]:
        """Each gathered row's position, and those that are new. A known id is labelled once."""
        rows = store.ledger.state.rows
        if self.fields.id is None:
            return list(range(rows, rows + len(self._gathered))), self._gathered
        if len(self._positions) != rows:
            ids = store.corpus.ids.at(range(rows))
            self._positions = {id_text(name): row for row, name in enumerate(ids)}
        new = []
        for one in self._gathered:
            if id_text(one.id) not in self._positions:
                self._positions[id_text(one.id)] = len(self._positions)
                new.append(one)
        return [self._positions[id_text(one.id)] for one in self._gathered], new

    def _add_rows(self, store: Store, new: list[Chosen]) -> None:
        state = store.ledger.state
        names = list(dict.fromkeys(name for one in new for name in one.record))
        frame = pl.DataFrame(
            {name: column_of(name, [one.record.get(name) for one in new]) for name in names}
        )
        before, ids = state.rows, [one.id for one in new] if self.fields.id else None
        store.add_rows(frame, np.arange(before, before + len(new)), ids, None, "stream")
        known = list(state.settings.stream_columns)
        paths = (path for column in frame for path in leaves(column))
        if fresh := [path for path in paths if not is_under(path, known)]:
            so_far = state.settings.roles
            seen = [(one.record, one.guess) for one in new]
            roles = with_new_columns(so_far, self._roles, self.fields, fresh, seen)
            store.ledger.set(roles=roles, stream_columns=known + fresh)
        has_doubled = before.bit_length() < state.rows.bit_length()
        if (fresh or has_doubled) and (recipe := state.settings.recipe):
            # Whoever next needs features plans the columns afresh.
            store.ledger.set(recipe=None, outdated_recipe=recipe)
