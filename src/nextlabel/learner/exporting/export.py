"""Rows with their labels: people's where there are any, and the model's for the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, take
from nextlabel.data.lazy import LazyRows
from nextlabel.data.parquet_rows import stamp_of
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.certificate import exported_attempt, shown_attempt
from nextlabel.io.cells import column_of
from nextlabel.io.table import ReadOptions
from nextlabel.learner.exporting.export_log import Exported, remember
from nextlabel.learner.exporting.predictions import predictions
from nextlabel.learner.importing.incoming import Incoming, incoming
from nextlabel.learner.importing.large_files import read_large
from nextlabel.learner.importing.match_rows import known_rows
from nextlabel.learner.release import release_if_done
from nextlabel.notes import counted, detail, note, progress
from nextlabel.project.certificates import Attempt
from nextlabel.project.frames import project_frame, with_own_paths
from nextlabel.project.ledger import Ledger
from nextlabel.project.own_columns import (
    CERTIFIED,
    CONFIDENCE,
    DEVIATION,
    ID,
    JUDGE,
    LABEL,
    LABELS,
    MODEL,
    NONE,
    SOURCE,
    SOURCES,
    STAMP,
)
from nextlabel.project.records import Seen
from nextlabel.project.store import Store
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.kinds import CLASSES
from nextlabel.tasks.preference.export import pairs_frame, ranking_frame
from nextlabel.tasks.preference.fitting import PairTrainer

SHOWN_FROM_ROWS = 10**6


@dataclass(frozen=True)
class Output:
    frames: Iterable[pl.DataFrame]
    """The table, a block of rows at a time."""
    sources: Counter[str | None]


@dataclass
class Verdicts:
    """For every row."""

    values: np.ndarray
    """A class's key or a number; NaN where there is neither."""
    certainty: np.ndarray
    """The model's confidence in a class, or the deviation of its number."""
    sources: np.ndarray
    """As places in SOURCES."""
    names: dict[int, Any] | None
    """Of the classes, if there are classes."""
    certified: np.ndarray | None = None
    """Whether a certificate covers the label, if one has been shown."""

    def as_written(self, span: slice) -> tuple[np.ndarray, np.ndarray]:
        """The values and their certainties, without needless digits."""
        values, certainty = self.values[span], self.certainty[span].astype(float)
        if self.names is not None:
            return values, certainty.round(4)
        numbers = np.where(self.sources[span] == MODEL, _short(values, certainty), values)
        return numbers, _short(certainty, certainty)

    def columns(self, span: slice) -> list[pl.Series]:
        values, certainty = self.as_written(span)
        sources = pl.Series(SOURCE, SOURCES, pl.String).gather(self.sources[span])
        if self.names is None:
            found = pl.Series(LABEL, values), pl.Series(DEVIATION, certainty)
        else:
            by_key = [self.names.get(key) for key in range(-1, max(self.names, default=-1) + 1)]
            labels = column_of(LABEL, by_key).gather(np.nan_to_num(values, nan=-1).astype(int) + 1)
            found = labels, pl.Series(CONFIDENCE, certainty)
        first, last = (one.fill_nan(None) if one.dtype.is_float() else one for one in found)
        if self.certified is None:
            return [first, sources, last]
        is_peoples = pl.Series(self.sources[span] < JUDGE)
        return [
            first,
            sources,
            last,
            pl.Series(CERTIFIED, self.certified[span]).set(is_peoples, None),
        ]

    def output(self, rows: Rows, cells: Any) -> Output:
        """`cells(span)` gives the columns that come before the verdicts."""

        def frames() -> Iterator[pl.DataFrame]:
            size = len(self.values)
            spans = Pool(rows).spans() if isinstance(rows, LazyRows) else [slice(0, size)]
            with progress("Writing", len(spans), shown=size > SHOWN_FROM_ROWS) as advance:
                for span in spans:
                    yield pl.DataFrame([*cells(span), *self.columns(span)])
                    advance(1)

        counts = zip(SOURCES, np.bincount(self.sources).tolist(), strict=False)
        return Output(frames(), Counter({source: count for source, count in counts if count}))


def _short(numbers: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Without the digits that lie far below the deviation."""
    digits = 2 - np.floor(np.log10(np.where(deviations > 0, deviations, 1e-9)))
    rounded = numbers.copy()
    for kept in np.unique(digits):
        rounded[digits == kept] = numbers[digits == kept].round(int(kept))
    return rounded


def labels_alone(store: Store, name: str = "") -> Output:
    """The labels that stand, by id. It reads no row."""
    with store.ledger.reading() as state:
        rows = np.sort(np.fromiter(state.labels, np.int64))
        labels = [state.task.name_of(state.labels[row]) for row in rows.tolist()]
        sources = [state.sources[row] for row in rows.tolist()]
        values = np.array([state.labels[row] for row in rows.tolist()], float)
        codes, when = np.array(list(map(SOURCES.index, sources))), _when(store.ledger)
    remember(store, Exported(name, *when, values, np.full(len(rows), np.nan), codes), rows)
    columns = {ID: store.written_ids(rows), LABEL: labels, SOURCE: sources}
    columns[STAMP] = [f"{state.settings['project']}-{LABELS}"] * len(rows)
    return Output(
        [pl.DataFrame([column_of(*column) for column in columns.items()])], Counter(sources)
    )


def _when(ledger: Ledger) -> tuple[Seen, int]:
    return ledger.state.on_show, ledger.last_answer


def export(
    trainer: Trainer, name: str = "", *, guesses: bool = True, ranking: bool = False
) -> Output:
    """Every row, in order, for a file of that name. Without `guesses`, nothing is fitted."""
    if guesses:
        release_if_done(trainer)
        trainer.current(fit=bool(trainer.store.ledger.state.settings["audit"]))  # for `status`
    if isinstance(trainer, PairTrainer):
        frame = ranking_frame(trainer) if ranking else pairs_frame(trainer, guesses=guesses)
        sources = ["model"] * len(frame) if ranking else frame[SOURCE].to_list()
        return Output([frame], Counter(sources))
    if ranking:
        raise NextlabelError("A ranking goes with the task preference.")
    store = trainer.store
    with store.ledger.reading() as state:
        when = _when(store.ledger)
        corpus, attempt, rows = store.corpus, exported_attempt(state), list(state.labels)
        size, names = len(corpus), dict(state.classes.names) if state.kind == CLASSES else None
        found = Verdicts(
            np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, np.int8), names
        )
        found.values[rows] = list(state.labels.values())
        found.sources[rows] = [SOURCES.index(state.sources[row]) for row in rows]
    if guesses and attempt is not None:
        _add_frozen(found, store, attempt)
    if guesses and (found.sources == NONE).any():
        _add_guesses(found, trainer)
    remember(store, Exported(name, *when, *found.as_written(slice(None)), found.sources))

    def cells(span: slice) -> list[pl.Series]:
        ids = corpus.ids.at(range(span.start, span.stop)).tolist()
        return [*project_frame(corpus, span), column_of(ID, ids)]

    return found.output(corpus.rows, cells)


def _add_guesses(found: Verdicts, trainer: Trainer) -> None:
    snapshot, rest = trainer.current(), np.flatnonzero(found.sources == NONE)
    if snapshot.trained is None:
        note(f"{trainer.no_model} Rows without a label are left blank.")
        return
    values, certainty = predictions(trainer, snapshot, snapshot.corpus, "the project")
    found.values[rest], found.certainty[rest] = values[rest], certainty[rest]
    found.sources[rest] = MODEL
    if found.names is not None:
        found.names = dict(zip(snapshot.keys, snapshot.names, strict=True)) | found.names


def _add_frozen(found: Verdicts, store: Store, attempt: Attempt) -> None:
    """On the covered rows that are unchanged and still no person's."""
    with store.ledger.reading() as state:
        theirs = [row for row, source in state.sources.items() if source != "judge"]
        stored = store.rows_stored_since(attempt.arrivals)
        today = np.array([state.classes.current(key) or 0 for key in range(state.classes.next_key)])
    rows = attempt.covered[~np.isin(attempt.covered, np.append(stored, theirs))]
    frozen = attempt.frozen[rows]
    detail(f"Using {counted(len(rows), 'label')} as frozen by attempt {attempt.number} to certify.")
    found.values[rows], found.certainty[rows] = today[frozen["key"]], frozen["confidence"]
    found.sources[rows] = np.where(frozen["by_judge"], JUDGE, MODEL)
    if attempt is shown_attempt(state):
        found.certified = np.zeros(len(found.values), bool)
        found.certified[rows] = True


def predict(
    trainer: Trainer, file: Path, reading: ReadOptions, features: Path | None, name: str = ""
) -> Output:
    """Another file's rows with the model's labels. The project does not keep them."""
    if isinstance(trainer, PairTrainer):
        raise NextlabelError("To score other items, `add` them, and then `export --ranking`.")
    rows = incoming(file, read_large(file, reading), None, None, features)
    release_if_done(trainer)
    snapshot = trainer.current()
    if snapshot.trained is None:
        raise NextlabelError(trainer.no_model)
    if snapshot.corpus.given is not None and rows.given is None:
        raise NextlabelError("This project was made with --features, so predict with them too.")
    given = rows.given if snapshot.corpus.given is not None else None
    others = snapshot.corpus.like(with_own_paths(rows.frame, file, snapshot.corpus), given)
    paths = sorted(path for top in (file, features) if top for path in (top, *top.rglob("*")))
    stamps = [(path.resolve(), stamp_of(path)) for path in paths]
    values, certainty = predictions(trainer, snapshot, others, (stamps, reading))
    names = dict(zip(snapshot.keys, snapshot.names, strict=True)) or None
    found = Verdicts(values, certainty, np.full(len(values), MODEL, np.int8), names)
    _remember_own_rows(trainer.store, rows, found, name)
    return found.output(rows.frame, lambda span: take(rows.frame, span))


def _remember_own_rows(store: Store, rows: Incoming, found: Verdicts, name: str) -> None:
    """Guesses at the project's own rows could come back to `tell`, as an export's do."""
    positions = known_rows(store, rows)
    own, lines = np.unique(positions, return_index=True)
    if len(lines := lines[own >= 0]):
        values, certainty = (column[lines] for column in found.as_written(slice(None)))
        said = Exported(name, *_when(store.ledger), values, certainty, found.sources[lines])
        remember(store, said, own[own >= 0])
