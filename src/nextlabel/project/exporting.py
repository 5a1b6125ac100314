"""Rows with their labels: people's where there are any, and the model's for the rest."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.audit.certificate import exported_attempt
from nextlabel.errors import NextlabelError
from nextlabel.files.cells import column_of
from nextlabel.files.read import read_table
from nextlabel.files.table import ReadOptions
from nextlabel.learner import Learner
from nextlabel.ledger.attempts import Attempt
from nextlabel.loop.fitting import NO_MODEL, likeliest
from nextlabel.loop.release import release_if_done
from nextlabel.notes import counted, detail, note
from nextlabel.project.frames import project_frame, with_own_paths
from nextlabel.project.guesses import remember_guesses
from nextlabel.project.importing import CONFIDENCE, ID, LABEL, SOURCE, incoming
from nextlabel.store.store import Store


def export_frame(learner: Learner, *, guesses: bool = True) -> pl.DataFrame:
    """Every row, in order. Without `guesses`, nothing is fitted."""
    if guesses:
        release_if_done(learner.fitter)
    with learner.ledger.reading() as state:
        corpus, labels, sources = learner.store.corpus, dict(state.labels), dict(state.sources)
        names, attempt = dict(state.classes.names), exported_attempt(state)
    size = len(corpus)
    keys, confidence = np.full(size, -1), np.full(size, np.nan)
    keys[list(labels)] = list(labels.values())
    source = np.full(size, None)
    source[list(sources)] = list(sources.values())
    if guesses and attempt is not None:
        rows, keys[rows], confidence[rows], source[rows] = _frozen(learner.store, attempt)
    if guesses and len(rest := np.flatnonzero(keys < 0)):
        snapshot = learner.fitter.current()
        if snapshot.trained is None:
            note(f"{NO_MODEL} Rows without a label are left blank.")
        else:
            places, confidence[rest] = likeliest(snapshot.trained, snapshot.corpus, rest)
            keys[rest], source[rest] = np.array(snapshot.keys)[places], "model"
            names = dict(zip(snapshot.keys, snapshot.names, strict=True)) | names
    if (source == "model").any():
        remember_guesses(learner.store, keys, confidence.round(4))
    ids = column_of(ID, corpus.ids.at(range(size)).tolist())
    return pl.DataFrame(
        [*project_frame(corpus), ids, *_verdicts(names, keys, source.tolist(), confidence)]
    )


def _frozen(store: Store, attempt: Attempt) -> tuple[np.ndarray, ...]:
    """The covered rows that are unchanged and still no person's, with class, confidence and source."""
    with store.ledger.reading() as state:
        theirs = [row for row, source in state.sources.items() if source != "judge"]
        stored = store.rows_stored_since(attempt.arrivals)
        today = np.array([state.classes.current(key) or 0 for key in range(state.classes.next_key)])
    rows = attempt.covered[~np.isin(attempt.covered, np.append(stored, theirs))]
    frozen = attempt.frozen[rows]
    detail(f"Using {counted(len(rows), 'label')} as frozen by attempt {attempt.number} to certify.")
    sources = np.where(frozen["by_judge"], "judge", "model").astype(object)
    return rows, today[frozen["key"]], frozen["confidence"], sources


def predict_frame(
    learner: Learner, file: Path, reading: ReadOptions, features: Path | None
) -> pl.DataFrame:
    """Another file's rows with the model's labels. The project does not keep them."""
    rows = incoming(read_table(file, reading), None, None, features)
    release_if_done(learner.fitter)
    snapshot = learner.fitter.current()
    if snapshot.trained is None:
        raise NextlabelError(NO_MODEL)
    if snapshot.corpus.given is not None and rows.given is None:
        raise NextlabelError("This project was made with --features, so predict with them too.")
    given = rows.given if snapshot.corpus.given is not None else None
    others = snapshot.corpus.like(with_own_paths(rows.frame, file, snapshot.corpus), given)
    places, confidence = likeliest(snapshot.trained, others)
    verdicts = _verdicts(
        dict(enumerate(snapshot.names)), places, ["model"] * len(places), confidence
    )
    return rows.frame.hstack(verdicts)


def _verdicts(
    names: dict[int, Any], keys: np.ndarray, sources: list[str | None], confidence: np.ndarray
) -> list[pl.Series]:
    by_key = column_of(LABEL, [names.get(key) for key in range(-1, max(names, default=-1) + 1)])
    return [
        by_key.gather(keys + 1),
        pl.Series(SOURCE, sources, pl.String),
        pl.Series(CONFIDENCE, confidence.round(4), nan_to_null=True),
    ]
