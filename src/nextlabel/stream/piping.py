"""Run a sampler over arriving lines, and hand the chosen rows to a sink."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from nextlabel.errors import NextlabelError
from nextlabel.io.atomic import writing
from nextlabel.io.lines import Line
from nextlabel.notes import note
from nextlabel.stream.bookmarks import Bookmarks
from nextlabel.stream.records import ID, LABEL, Fields, Record, field, marked, parse
from nextlabel.stream.sampler import Decision, StreamSampler, read_state, write_state

SAVE_SECONDS = 1.0
Watch = Callable[[Record], Record]
"""Adds a model's outputs to a raw row."""


class Sink(Protocol):
    sampler: StreamSampler
    fields: Fields
    bookmarks: Bookmarks

    def take(self, line: bytes, record: Record, decision: Decision) -> None:
        """Hold a chosen row until the next `flush`."""

    def tell(self, record: Record) -> None: ...

    def save(self) -> None: ...

    def flush(self, *, last: bool) -> None:
        """Pass held rows on. It follows `save`, so that no crash can forget what was spent."""


def lock_state(stack: ExitStack, state: Path) -> None:
    """Two streams on one state would each spend the whole budget."""
    state = state.resolve()
    try:
        with writing(state):
            stack.enter_context(FileLock(state.with_name(f".{state.name}.lock"), timeout=0))
    except Timeout:
        raise NextlabelError(f"Another stream is running on {state}.") from None


class Printer:
    """Chosen rows go to standard output, and answers come back as lines."""

    def __init__(
        self, state: Path | None, settings: dict[str, Any], fields: Fields, stack: ExitStack
    ) -> None:
        self.fields, self._state, self._lines = fields, state, list[bytes]()
        if state:
            lock_state(stack, state)
        if state and state.exists():
            self.sampler = StreamSampler.from_json(earlier := read_state(state), **settings)
            self.fields = fields.after(earlier)
            self.bookmarks = Bookmarks(earlier.get("bookmarks", ()))
        else:
            self.sampler, self.bookmarks = StreamSampler(**settings), Bookmarks()

    def take(self, line: bytes, record: Record, decision: Decision) -> None:
        self._lines.append(marked(line, record, decision))

    def tell(self, record: Record) -> None:
        if record[LABEL] not in (None, ""):
            self.sampler.tell(field(record, ID), record[LABEL])

    def save(self) -> None:
        if self._state:
            own = {"fields": vars(self.fields), "bookmarks": self.bookmarks.to_json()}
            write_state(self._state, self.sampler.to_json() | own)

    def flush(self, *, last: bool) -> None:
        sys.stdout.buffer.writelines(self._lines)
        sys.stdout.buffer.flush()
        self._lines.clear()


@dataclass
class Counts:
    rows: int = 0
    asked: int = 0
    uncovered: int = 0
    answers: int = 0
    bad: int = 0


def pipe(batches: Iterable[list[Line]], sink: Sink, watch: Watch | None = None) -> Counts:
    counts, saved, saved_at = Counts(), Counts(), time.monotonic()
    for batch in batches:
        for number, line in batch:
            if not sink.bookmarks.is_new(number, line) or line == b"":
                continue
            try:
                _read(line, sink, counts, watch)
                sink.bookmarks.move_to(number)
            except NextlabelError as error:
                counts.bad += 1
                note(f"Line {number} is ignored. {error}")
        is_late = counts != saved and time.monotonic() - saved_at > SAVE_SECONDS
        if counts.asked > saved.asked or is_late:
            sink.save()
            saved, saved_at = replace(counts), time.monotonic()
        sink.flush(last=False)
    if counts.rows or counts.answers:
        sink.save()
    sink.flush(last=True)
    return counts


def _read(line: bytes | None, sink: Sink, counts: Counts, watch: Watch | None) -> None:
    if LABEL in (record := parse(line)):
        sink.tell(record)
        counts.answers += 1
        return
    record = watch(record) if watch else record
    decision = sink.fields.offer(sink.sampler, record)
    counts.rows += 1
    counts.uncovered += not decision.probability
    if decision.ask:
        assert line is not None
        sink.take(line, record, decision)
        counts.asked += 1
