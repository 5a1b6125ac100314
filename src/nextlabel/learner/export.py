"""A project's results as tables: its rows with labels, the labels alone, or another file's rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from nextlabel.data.containers import is_series, take
from nextlabel.data.parquet_rows import stamp_of
from nextlabel.errors import NextlabelError, one_of
from nextlabel.features.frames import TEXT
from nextlabel.io import conll
from nextlabel.io.cells import MIXED, cells_of, column_of
from nextlabel.io.nested import as_native
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import (
    FORMATS,
    check_holds,
    check_writable,
    holds_lists,
    write_bytes,
    write_table,
)
from nextlabel.learner.importing.incoming import Incoming, incoming, note_newer_files, read_large
from nextlabel.learner.importing.layouts import Question, with_hints
from nextlabel.learner.importing.match_rows import known_rows
from nextlabel.learner.sheets import to_tools
from nextlabel.learner.sheets.write import check_replaceable, remember_written
from nextlabel.project import Capability, Ledger, Seen
from nextlabel.project.export_log import Exported, remember
from nextlabel.project.frames import (
    ID,
    LABEL,
    LABELS,
    MODEL,
    OWN_COLUMNS,
    SHEET,
    SOURCE,
    SOURCES,
    STAMP,
    sheet_stamp,
    stored_frame,
    with_own_paths,
)
from nextlabel.project.store import Store
from nextlabel.tasks.export import Exporter, Labels, Output
from nextlabel.tasks.project import Project
from nextlabel.tasks.provenance import Provenance

CONLL = "conll"
SHEET_FORMATS = (*FORMATS, *(suffixes[0] for suffixes in to_tools.SUFFIXES.values()))


def export(project: Project, guesses: bool, labels_only: bool, ranking: bool, name: str) -> Output:
    """For a file of that name. Without `guesses`, nothing is fitted."""
    if labels_only and ranking:
        raise NextlabelError("Give only one of --labels-only and --ranking.")
    if labels_only:
        return _labels_alone(project, name)
    check_holds(Path(name), project.ledger.state.rows)
    note_newer_files(project.store)
    if ranking:
        project.task.require(Capability.RANKING, "A ranking goes with the task preference.")
    if guesses:
        project.trainer.release_if_done()
        project.trainer.fit_for_the_audit()  # for `status`
    found = _ranked(project) if ranking else _exporter(project).table(name, guesses=guesses)
    return replace(found, null_keys=project.ledger.state.settings.null_keys)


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
    frame = pl.DataFrame([*stored_frame(corpus, np.arange(len(corpus))), ids, *figures])
    return Output([frame], Counter({"model": len(frame)}), has_every_row=True)


def _labels_alone(project: Project, name: str) -> Output:
    """The labels that stand, by id. It reads no row."""
    with project.ledger.reading() as state:
        rows, when = np.sort(np.fromiter(state.labels, np.int64)), _when(project.ledger)
        values = [state.labels[row] for row in rows.tolist()]
        sources = [*map(state.consensus.sources.get, rows.tolist())]
        people = Provenance(state).columns(rows.tolist())
    places = np.array([*map(SOURCES.index, sources)])
    said = np.fromiter(values, state.task.dtype), np.full(len(rows), np.nan), places
    remember(project.store, Exported(name, *when, *said), rows)
    labels = project.columns.cells(said[0], np.ones(len(rows), bool))
    stamps = [f"{state.settings.project}-{LABELS}"] * len(rows)
    ids = column_of(ID, project.questions.written_ids(rows))
    frame = pl.DataFrame(
        [ids, labels, column_of(SOURCE, sources), column_of(STAMP, stamps), *people]
    )
    return Output([frame], Counter(sources))


def _when(ledger: Ledger) -> tuple[Seen, int]:
    return ledger.state.on_show, ledger.last_answer


def predict_file(
    project: Project, file: Path, reading: ReadOptions, features: Any, name: str
) -> Output:
    """Another file's rows with the model's labels. The project does not keep them."""
    project.task.require(Capability.PREDICT_FILE)
    state = project.ledger.state
    question = Question(project.columns.shape, state.classes.listed, state.sought)
    table = with_hints(read_large(file, reading), state.settings.roles.hints, question)
    rows = incoming(file, table, project.columns, features=features)
    snapshot, exporter = project.trainer.final(), _exporter(project)
    if snapshot.corpus.given is not None and rows.given is None:
        raise NextlabelError("This project was made with --features, so predict with them too.")
    given = rows.given if snapshot.corpus.given is not None else None
    others = snapshot.corpus.like(with_own_paths(rows.frame, file, snapshot.corpus), given)
    tops = [file, *([Path(features)] if isinstance(features, str | Path) else [])]
    paths = sorted(path for top in tops for path in (top, *top.rglob("*")))
    # Features in memory and a query's rows have no stamp, so their predictions are never resumed.
    stamps = (
        [(path.resolve(), stamp_of(path)) for path in paths] if reading.query is None else uuid4(),
        given is None or tops[1:] or uuid4(),
    )
    guessed = exporter.predictions(snapshot, others, (stamps, reading))
    found = Labels(guessed["value"], guessed["certainty"], np.full(len(guessed), MODEL, np.int8))
    remember_guesses(project, rows, found, name)
    output = exporter.output(found, rows.frame, lambda span: take(rows.frame, span))
    return replace(output, null_keys=table.null_keys)


def remember_guesses(project: Project, rows: Incoming, found: Labels, name: str) -> None:
    """Guesses at the project's own rows could come back to `tell`, as an export's do."""
    exporter = _exporter(project)
    own, lines = np.unique(known_rows(project.store, rows), return_index=True)
    if len(lines := lines[own >= 0]):
        said = Exported(
            name, *_when(project.ledger), *exporter.as_written(found, lines), found.sources[lines]
        )
        remember(project.store, said, own[own >= 0])


def output_path(
    project: Project, path: Any, force: bool, suffixes: tuple[str, ...] = FORMATS
) -> Path | None:
    """Check where a file is to go, before any work is done for it. "-" is standard output."""
    check_writable(path := None if path in (None, "-") else Path(path), suffixes)
    if not force:
        check_replaceable(project, path)
    return path


def deliver(
    project: Project,
    make: Callable[[str], Output],
    path: Any,
    exact: bool,
    force: bool,
    format: str | None = None,
    picks: Callable[[], list[int]] | None = None,
) -> Any:
    """A table as a frame, or else written to `path`, and then its labels' count by source."""
    one_of("The format", format, (None, CONLL, *to_tools.SUFFIXES))
    if (tool := format or to_tools.format_of(path)) in to_tools.SUFFIXES:
        return _deliver_to_tool(project, make, path, force, tool, picks)
    if is_conll := format == CONLL or Path(path or "").suffix.lower() in conll.SUFFIXES:
        project.task.require(Capability.CONLL)
    suffixes = (*conll.SUFFIXES, ".txt") if is_conll else FORMATS
    store, file = project.store, output_path(project, path, force, suffixes)
    found = make(file.name if file else "")
    frames, order = found.frames, store.pool_order() if found.has_every_row else None
    if path is None or order is not None:
        frames = [whole := pl.concat(frames)[slice(None) if order is None else order]]
    if is_conll:
        lines = conll.conll_lines(_exporter(project).sentences(frames))
        if path is None:
            return b"".join(lines).decode()
        write_bytes(lines, file)
        del found.sources[None]  # rows without a label are left out
    elif path is None:
        return _in_the_pools_library(whole, store, found.has_every_row)
    else:
        check_holds(file, found.sources.total())
        frames = frames if holds_lists(file) else map(partial(_flat, project), frames)
        write_table(frames, file, exact=exact, null_keys=found.null_keys)
    remember_written(store, file)
    return found.sources


def _deliver_to_tool(
    project: Project,
    make: Callable[[str], Output],
    path: Any,
    force: bool,
    format: str,
    picks: Callable[[], list[int]] | None,
) -> Any:
    to_tools.check_format(project, format)
    file = output_path(project, path, force, to_tools.SUFFIXES[format])
    # Before the rows are read, so that it is never newer than they are.
    stamp = sheet_stamp(project.ledger, range(project.ledger.state.rows), SHEET)
    frame = pl.concat((found := make(file.name if file else "")).frames)
    if not found.has_every_row:
        raise NextlabelError(
            f"The format {format} is only for an export of every row of the project."
        )
    if format == to_tools.LABEL_STUDIO:
        frame = to_tools.in_order_of_work(
            frame, picks() if picks else [], project.columns.certainty
        )
    written = to_tools.for_tool(project, frame, stamp, format, file, returns=path is None)
    remember_written(project.store, file)
    return written if path is None else found.sources


def _flat(project: Project, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(project.columns.as_text(frame)) if LABEL in frame else frame


def _in_the_pools_library(frame: pl.DataFrame, store: Store, has_every_row: bool) -> Any:
    """A pandas pool keeps its own index and types. Any other gives a Polars frame."""
    if store.ledger.state.settings.from_file or not hasattr(store.corpus.rows, "iloc"):
        return frame.with_columns(as_native(column) for column in frame if column.dtype == MIXED)
    import pandas as pd

    if not has_every_row:
        return pd.DataFrame({column.name: cells_of(column) for column in frame})
    rows, order = store.corpus.rows, store.pool_order()
    rows = (rows if order is None else take(rows, order)).iloc[: len(frame)]
    rows = rows.to_frame(rows.name or TEXT) if is_series(rows) else rows
    added = {c.name: cells_of(c) for c in frame if c.name.startswith("nl_")}
    return rows.drop(columns=list(OWN_COLUMNS), errors="ignore").assign(**added)
