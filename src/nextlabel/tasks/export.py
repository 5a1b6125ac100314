"""Rows with their labels: people's where there are any, and the model's for the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.column_ids import ColumnIds
from nextlabel.data.containers import Rows, Where
from nextlabel.data.duplicates import distinct_rows
from nextlabel.data.ids import Ids
from nextlabel.data.labels import has_value, map_distinct, objects, packed, unpacked
from nextlabel.data.lazy import LazyRows
from nextlabel.data.parallel import waves
from nextlabel.data.pool import Pool
from nextlabel.evaluation.certificate import exported_attempt, shown_attempt
from nextlabel.evaluation.goal import coverage
from nextlabel.features.archive import load_object, save_object
from nextlabel.features.cache import digest, drop_outdated
from nextlabel.features.columns import IMAGE, TEXT, VECTOR
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.shelf import code_version
from nextlabel.io.cells import column_of
from nextlabel.io.conll import Sentence
from nextlabel.notes import counted, detail, note, progress
from nextlabel.project import Attempt
from nextlabel.project.export_log import Exported, remember
from nextlabel.project.frames import (
    CERTIFIED,
    CHANGED,
    HINT_SCORE,
    ID,
    JUDGE,
    MODEL,
    NONE,
    PERSON,
    SOURCE,
    SOURCES,
    stored_frame,
)
from nextlabel.project.sweeps import Guesses
from nextlabel.tasks.columns import Columns
from nextlabel.tasks.estimator import EstimatorTrainer
from nextlabel.tasks.provenance import Provenance
from nextlabel.tasks.trainer import Snapshot, Trainer, as_predictions

SHOWN_FROM_ROWS = 10**6


@dataclass(frozen=True)
class Output:
    frames: Iterable[pl.DataFrame]
    """The table, a block of rows at a time."""
    sources: Counter[str | None]
    has_every_row: bool = False
    """Whether it has a line for each of the project's rows, in the stored order."""
    null_keys: Sequence[str] | None = None
    """Of the file that its rows came from."""


@dataclass
class Labels:
    """One for every row."""

    values: np.ndarray
    """Where there is a source."""
    certainty: np.ndarray
    sources: np.ndarray
    """As places in SOURCES."""
    certified: np.ndarray | None = None
    """Once a claim is shown: 1 if it vouches for a guess, 0 if not, and -1 for any other label."""
    provenance: Provenance | None = None
    hint: Hint | None = None
    """Each row's first hint, if the project has hints."""
    hint_chances: np.ndarray | None = None
    """The model's probability that it is right."""


class Exporter:
    def __init__(self, trainer: Trainer, columns: Columns) -> None:
        self.trainer, self.columns, self.store = trainer, columns, trainer.store

    def table(self, name: str, *, guesses: bool) -> Output:
        """Every row, in order, for a file of that name. Without `guesses`, nothing is fitted."""
        with self.store.ledger.reading() as state:
            when = state.on_show, self.store.ledger.last_answer
            corpus, attempt, rows = self.store.corpus, exported_attempt(state), list(state.labels)
            size, dtype = len(corpus), state.task.dtype
            found = Labels(np.zeros(size, dtype), np.full(size, np.nan), np.zeros(size, np.int8))
            found.values[rows] = np.fromiter(state.labels.values(), dtype)
            found.sources[rows] = [SOURCES.index(state.consensus.sources[row]) for row in rows]
            found.provenance = Provenance(state)
            cover = coverage(state)
            accepted, current = cover.accepted, state.task.current
            if guesses and cover.is_done:
                found.certified = -(cover.heard & (found.sources == PERSON)).astype(np.int8)
        if guesses and state.settings.goal is not None:
            _add_accepted(found, accepted, current)
        if guesses and attempt is not None:
            self._add_frozen(found, attempt)
        if guesses and (found.sources == NONE).any():
            self._add_guesses(found)
        if corpus.roles.hints:
            found.hint = Hint.first_of(self.columns.task.hints_of(corpus).values())
            if guesses and (snapshot := self.trainer.fit()).model is not None:
                found.hint_chances = self.trainer.chances_of(snapshot, found.hint)
        remember(self.store, Exported(name, *when, *self.as_written(found), found.sources))

        def cells(span: slice) -> list[pl.Series]:
            return [*stored_frame(corpus, span), _id_cells(corpus.ids, span)]

        return replace(self.output(found, corpus.rows, cells), has_every_row=True)

    def as_written(
        self, found: Labels, where: Where = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        is_guess = found.sources[where] == MODEL
        return self.columns.rounded(found.values[where], found.certainty[where], is_guess)

    def output(
        self, found: Labels, rows: Rows, cells: Callable[[slice], Iterable[pl.Series]]
    ) -> Output:
        """`cells(span)` gives the columns that come before the labels."""

        def frames() -> Iterator[pl.DataFrame]:
            size = len(found.values)
            spans = Pool(rows).spans() if isinstance(rows, LazyRows) else [slice(0, size)]
            with progress("Writing", len(spans), shown=size > SHOWN_FROM_ROWS) as advance:
                for span in spans:
                    yield pl.DataFrame([*cells(span), *self._label_columns(found, span)])
                    advance(1)

        counts = zip(SOURCES, np.bincount(found.sources).tolist(), strict=False)
        return Output(frames(), Counter({source: count for source, count in counts if count}))

    def sentences(self, frames: Iterable[pl.DataFrame]) -> Iterator[Sentence]:
        """An output's rows, for `Capability.CONLL`."""
        raise NotImplementedError

    def predictions(self, snapshot: Snapshot, corpus: Corpus, of: object) -> np.ndarray:
        """Kept a span at a time, so that an interrupted pass can go on. `of` must differ with the rows."""
        pool, cache = self.trainer.predictions(snapshot, corpus), snapshot.corpus.cache
        self.trainer.keep(snapshot)  # with what it worked out only now, such as its calibration
        pool.prepare()
        spans = pool.spans()
        if len(spans) == 1 or cache is None or snapshot.record is None:
            return pool.map(np.asarray)
        model = snapshot.basis, snapshot.stage, snapshot.record.settings
        key = digest(code_version(), model, pool.span, of)
        drop_outdated(folder := cache / f"predicted-{key}")
        found = as_predictions(
            np.empty(len(corpus), self.columns.task.dtype), np.empty(len(corpus))
        )
        left = [span for span in spans if not _restored(folder, span, found)]
        if done := len(corpus) - sum(span.stop - span.start for span in left):
            detail(f"This model has predicted {counted(done, 'row')} before.")
        title = f"Predicting {counted(len(corpus) - done, 'row')}"
        work = partial(_within, pool, _deciding_cells(self.trainer, snapshot, corpus))
        with progress(title, len(left), shown=bool(left)) as advance:
            for some in waves(left):
                for span, part in zip(some, pool.visit(some, work), strict=True):
                    found[span] = part
                    columns = {name: packed(part[name]) for name in part.dtype.names}
                    save_object(folder / str(span.start), columns)
                advance(len(some))
        return found

    def _label_columns(self, found: Labels, span: slice) -> Iterator[pl.Series]:
        (values, certainty), sources = self.as_written(found, span), found.sources[span]
        yield self.columns.cells(values, sources != NONE)
        yield pl.Series(SOURCE, SOURCES, pl.String).gather(sources)
        yield pl.Series(self.columns.certainty, certainty).fill_nan(None)
        if found.certified is not None:
            marks = found.certified[span]
            yield pl.Series(CERTIFIED, marks > 0).set(pl.Series(marks < 0), None)
        if found.provenance is not None:
            yield from found.provenance.columns(range(span.start, span.stop))
        if found.hint is not None:
            yield from self._hint_columns(found, found.hint, span)

    def _hint_columns(self, found: Labels, hint: Hint, span: slice) -> Iterator[pl.Series]:
        """Where a person has answered, the hint is right or wrong for certain."""
        said, sources = objects(hint.at(span)), found.sources[span]
        is_same = self.columns.compare(said, found.values[span].astype(object))[0]
        is_unknown = pl.Series(~has_value(said) | (sources == NONE))
        yield pl.Series(CHANGED, ~is_same).set(is_unknown, None)
        chances = np.nan if found.hint_chances is None else found.hint_chances[span].round(4)
        scores = np.where(sources == PERSON, is_same, chances)
        yield pl.Series(HINT_SCORE, scores, nan_to_null=True).set(is_unknown, None)

    def _add_guesses(self, found: Labels) -> None:
        snapshot, rest = self.trainer.fit(), np.flatnonzero(found.sources == NONE)
        if snapshot.model is None:
            note(f"{self.trainer.why_no_model(snapshot)} Rows without a label are left blank.")
            return
        guessed = self.predictions(snapshot, snapshot.corpus, "the project")[rest]
        found.values[rest], found.certainty[rest] = guessed["value"], guessed["certainty"]
        found.sources[rest] = MODEL

    def _add_frozen(self, found: Labels, attempt: Attempt) -> None:
        """On the covered rows that are unchanged and still no person's."""
        with self.store.ledger.reading() as state:
            theirs = [row for row, source in state.consensus.sources.items() if source != "judge"]
            stored = self.store.rows_stored_since(attempt.arrivals)
            today = np.array(
                [state.classes.current(key) or 0 for key in range(state.classes.next_key)]
            )
        rows = attempt.covered[~np.isin(attempt.covered, np.append(stored, theirs))]
        frozen = attempt.frozen[rows]
        detail(f"Using the {counted(len(rows), 'label')} from attempt {attempt.number} to certify.")
        found.values[rows], found.certainty[rows] = today[frozen["key"]], frozen["confidence"]
        found.sources[rows] = np.where(frozen["by_judge"], JUDGE, MODEL)
        if attempt is shown_attempt(state):
            found.certified = -np.isin(np.arange(len(found.values)), theirs).astype(np.int8)
            found.certified[rows] = 1


def _add_accepted(found: Labels, accepted: list[Guesses], current: Callable[[Any], Any]) -> None:
    """The guesses that a goal has frozen. A label that was swept as one stands as it is."""
    for guesses in accepted:
        if found.certified is not None:
            found.certified[guesses.rows] = 1
        rows, values, doubts, _ = guesses.at(found.sources[guesses.rows] == NONE)
        today = map_distinct(current, values.tolist())
        found.values[rows] = np.fromiter(today, found.values.dtype)
        found.certainty[rows], found.sources[rows] = 1 - doubts, MODEL


def _id_cells(ids: Ids, span: slice) -> pl.Series:
    if isinstance(ids, ColumnIds):
        return ids.column[span].alias(ID)
    numbers = np.arange(span.start, span.stop)
    return column_of(ID, ids.at(numbers).tolist()) if ids.are_given else pl.Series(ID, numbers)


def _deciding_cells(trainer: Trainer, snapshot: Snapshot, corpus: Corpus) -> Pool | None:
    """If rows that are equal in some cells must get the same prediction, a pool of those."""
    if trainer.estimator is not None or corpus.given is not None:
        return None
    if snapshot.judges or corpus.roles.hints or not isinstance(corpus.recipe, TableRecipe):
        return None
    if corpus.recipe.of_kind(TEXT, IMAGE, VECTOR) or not isinstance(trainer, EstimatorTrainer):
        return None
    return Pool(corpus.rows).through(corpus.recipe.used)


def _within(pool: Pool, cells: Pool | None, span: slice) -> np.ndarray:
    """A large table often repeats its rows, which are then predicted once."""
    rows, copies = np.arange(span.start, span.stop), None
    if cells is not None and (found := distinct_rows(cells.take(span))):
        rows, copies = rows[found[0]], found[1]
    predicted = np.concatenate(pool.subset(rows).each_block(lambda some, _: some))
    return predicted if copies is None else predicted[copies]


def _restored(folder: Path, span: slice, found: np.ndarray) -> bool:
    stored = load_object(folder / str(span.start)) or {}
    for name, column in stored.items():
        found[name][span] = unpacked(column)
    return bool(stored)
