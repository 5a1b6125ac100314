"""A project's results as tables: its rows with labels, the labels alone, or another file's rows."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from nextlabel.data.containers import take
from nextlabel.data.parquet_rows import stamp_of
from nextlabel.errors import NextlabelError
from nextlabel.io.cells import column_of
from nextlabel.io.table import ReadOptions
from nextlabel.learner.importing.incoming import incoming, read_large
from nextlabel.learner.importing.match_rows import known_rows
from nextlabel.project import Capability, Ledger, Seen
from nextlabel.project.export_log import Exported, remember
from nextlabel.project.frames import (
    ID,
    LABEL,
    LABELS,
    MODEL,
    SOURCE,
    SOURCES,
    STAMP,
    project_frame,
    with_own_paths,
)
from nextlabel.tasks.export import Exporter, Labels, Output
from nextlabel.tasks.project import Project


def export(
    project: Project, name: str = "", *, guesses: bool = True, ranking: bool = False
) -> Output:
    """For a file of that name. Without `guesses`, nothing is fitted."""
    if ranking:
        project.task.require(Capability.RANKING, "A ranking goes with the task preference.")
    if guesses:
        project.trainer.release_if_done()
        project.trainer.fit_for_the_audit()  # for `status`
    return _ranked(project) if ranking else _exporter(project).table(name, guesses=guesses)


def _exporter(project: Project) -> Exporter:
    return project.task.exporter_class(project.trainer, project.columns)


def _ranked(project: Project) -> Output:
    corpus, ranking = project.store.corpus, project.trainer.ranking()
    figures = [
        pl.Series(
            f"nl_{name}", values if values.dtype.kind == "i" else values.astype(float).round(4)
        )
        for name, values in ranking.items()
    ]
    ids = column_of(ID, corpus.ids.at(range(len(corpus))).tolist())
    frame = pl.DataFrame([*project_frame(corpus, np.arange(len(corpus))), ids, *figures])
    return Output([frame], Counter({"model": len(frame)}))


def labels_alone(project: Project, name: str = "") -> Output:
    """The labels that stand, by id. It reads no row."""
    with project.ledger.reading() as state:
        rows, when = np.sort(np.fromiter(state.labels, np.int64)), _when(project.ledger)
        values = [state.labels[row] for row in rows.tolist()]
        labels, sources = (
            [*map(state.task.name_of, values)],
            [*map(state.consensus.sources.get, rows.tolist())],
        )
    said = (
        np.fromiter(values, state.task.dtype),
        np.full(len(rows), np.nan),
        np.array([*map(SOURCES.index, sources)]),
    )
    remember(project.store, Exported(name, *when, *said), rows)
    columns = {ID: project.questions.written_ids(rows), LABEL: labels, SOURCE: sources}
    columns[STAMP] = [f"{state.settings.project}-{LABELS}"] * len(rows)
    return Output(
        [pl.DataFrame([column_of(*column) for column in columns.items()])], Counter(sources)
    )


def _when(ledger: Ledger) -> tuple[Seen, int]:
    return ledger.state.on_show, ledger.last_answer


def predict_file(
    project: Project, file: Path, reading: ReadOptions, features: Path | None, name: str = ""
) -> Output:
    """Another file's rows with the model's labels. The project does not keep them."""
    project.task.require(Capability.PREDICT_FILE)
    rows = incoming(file, read_large(file, reading), project.columns, features=features)
    snapshot, exporter = project.trainer.final(), _exporter(project)
    if snapshot.corpus.given is not None and rows.given is None:
        raise NextlabelError("This project was made with --features, so predict with them too.")
    given = rows.given if snapshot.corpus.given is not None else None
    others = snapshot.corpus.like(with_own_paths(rows.frame, file, snapshot.corpus), given)
    paths = sorted(path for top in (file, features) if top for path in (top, *top.rglob("*")))
    stamps = [(path.resolve(), stamp_of(path)) for path in paths]
    guessed = exporter.predictions(snapshot, others, (stamps, reading))
    found = Labels(guessed["value"], guessed["certainty"], np.full(len(guessed), MODEL, np.int8))
    # Guesses at the project's own rows could come back to `tell`, as an export's do.
    own, lines = np.unique(known_rows(project.store, rows), return_index=True)
    if len(lines := lines[own >= 0]):
        said = Exported(
            name, *_when(project.ledger), *exporter.as_written(found, lines), found.sources[lines]
        )
        remember(project.store, said, own[own >= 0])
    return exporter.output(found, rows.frame, lambda span: take(rows.frame, span))
