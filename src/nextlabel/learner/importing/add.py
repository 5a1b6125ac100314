"""Add a file's rows to a project."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, as_matrix, take
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.columns import DATE
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST, date_order
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.roles import ColumnRoles, columns_named
from nextlabel.io.cells import as_text, find_column, match_column
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.changes import (
    image_digests,
    keep_the_audit_fair,
    record_images,
    recorded_images,
    refuse_wholesale,
    revisions_of,
)
from nextlabel.learner.importing.incoming import incoming, read_to_add
from nextlabel.learner.importing.match_rows import match_rows
from nextlabel.learner.sheets.corrections import ReturnedFile, find_corrections
from nextlabel.project import Answer
from nextlabel.project.answers import Replays, Told, record_answers
from nextlabel.project.frames import LABEL, texts_in, with_own_paths
from nextlabel.tasks.project import Project


@dataclass(frozen=True)
class Added:
    new: int
    changed: int
    known: int
    changed_labelled: list[Any]
    """The ids of the rows that lost a label by changing."""
    told: Told


def add_file(
    project: Project,
    file: Path,
    reading: ReadOptions,
    id_column: str | None,
    label: str | None,
    features: Path | None,
    *,
    may_replace: bool = False,
) -> Added:
    """Match rows on the id, or else on their content, so that adding a file twice is harmless."""
    table, newer_files = read_to_add(project.store, file, reading)
    if not len(table.frame):
        return Added(0, 0, 0, [], Told())
    if not project.store.corpus.from_file:
        raise NextlabelError("Rows can be added only to a project that was made from a file.")
    project.questions.check_addition(has_labels=bool(label))
    project.store.keep_recipe()
    with project.ledger.writing() as state:
        corpus, roles = project.store.corpus, state.settings.roles
        if (features is None) != (corpus.given is None):
            made = "with" if features is None else "without"
            raise NextlabelError(
                f"This project was made {made} --features, so add {made} them too."
            )
        if id_column and not roles.id:
            raise NextlabelError(
                "This project was made without --id, so rows are matched by content."
            )
        if id_column and roles.id:
            table = replace(
                table,
                frame=table.frame.rename({find_column(id_column, table.frame.columns): roles.id}),
            )
        table = _with_known_names(table, corpus.rows.columns, roles)
        table = replace(table, frame=with_own_paths(table.frame, file, corpus))
        labels = columns_named(label, table.frame.columns) if label else roles.label_columns
        labels = labels if any(match_column(name, table.frame.columns) for name in labels) else []
        rows = incoming(
            file, table, project.columns, roles.id, labels, features, state.classes.listed
        )
        if others := [name for name in labels if name not in roles.label_columns]:
            rows = replace(rows, frame=rows.frame.drop(others, strict=False))  # never to learn from
        if rows.given is not None and as_matrix(rows.given[:0]).shape[1] != corpus.given.shape[1]:
            raise NextlabelError(f"The project has {corpus.given.shape[1]} features for each row.")
        _refuse_other_date_order(rows.frame, state.settings.recipe)
        positions, changed = match_rows(project.store, rows, roles)
        is_new = positions >= len(corpus)
        if match_column(LABEL, labels):
            _refuse_corrections(project, file, table, positions)
        images = np.array([image_digests(rows.frame, corpus.root)] * 2)
        if images.any():  # a file that cannot be read, then or now, has not changed
            before = np.where(
                is_new, 0, recorded_images(project.store).take(positions, mode="clip")
            )
            images[:] = np.where(before, before, images[1]), np.where(images[1], images[1], before)
            changed |= images[0] != images[1]
        lacking = set(state.consensus.changed_rows())
        if len(stored := np.flatnonzero(is_new | changed)):
            frame = _keeping_old_cells(rows.frame[stored], corpus.rows, positions[stored])
            known, cells = positions[changed], frame.filter(~is_new[stored])
            revisions = revisions_of(project.store, known, cells, images[:, changed])
            if not may_replace:
                refuse_wholesale(project.store, revisions, known, cells, int((~is_new).sum()))
            ids = (
                None
                if rows.ids is None
                else [
                    rows.ids[at] if is_new[at] else corpus.ids.at([positions[at]]).tolist()[0]
                    for at in stored.tolist()
                ]
            )
            given = None if rows.given is None else take(rows.given, stored)
            project.store.add_rows(frame, positions[stored], ids, given, file.name)
            record_images(project.store, images[1, stored])
            if len(revisions):
                project.ledger.add_revisions(revisions)
            if asked_about := state.task.single_rows(known.tolist()):
                keep_the_audit_fair(project.store, asked_about)
        told = Told()
        if rows.labels is not None:
            if state.audit.rows and not is_new.all():
                # Which known rows get a label may depend on the audit, so none leaves it.
                late = [project.ledger.last_answer, len(corpus)]
                project.ledger.set(late_imports=[*state.settings.late_imports, late])
            like = Answer(0, "label", None, "import", origin=file.name, seen=state.on_show)
            told = record_answers(
                project.ledger,
                positions.tolist(),
                rows.labels,
                table.place,
                like,
                replays=Replays("origin"),
            )
        if newer_files:
            project.ledger.set(added_files=[*state.settings.added_files, *newer_files])
        if len(stored):
            project.store.replan()
        lost = project.questions.written_ids(
            np.array(sorted({*state.consensus.changed_rows()} - lacking), np.int64)
        )
    return Added(int(is_new.sum()), int(changed.sum()), len(positions) - len(stored), lost, told)


def _refuse_corrections(project: Project, file: Path, table: Table, positions: np.ndarray) -> None:
    """As imports, the corrections in this project's own export would be outranked or passed over."""
    labels = texts_in(table.frame, LABEL)
    lines = np.flatnonzero(
        labels.is_not_null().to_numpy() & (positions < len(project.store.corpus))
    )
    some = table.frame[lines], positions[lines], labels[lines].to_list()
    found = None
    with suppress(NextlabelError):
        if len(lines):
            found = find_corrections(ReturnedFile(project, file, *some, {}, str), None)
    if found and found.exports[0] and not found.unchanged.all():
        raise NextlabelError(
            f"{file} is an export of this project, with corrections. Record them with `nextlabel "
            "tell`. To add its rows, leave out --label. Nothing was added."
        )


def _with_known_names(table: Table, columns: list[str], roles: ColumnRoles) -> Table:
    found = {name: match_column(name, table.frame.columns) for name in columns}
    if missing := [name for name in columns if found[name] is None and roles.needs(name)]:
        raise NextlabelError(
            f"The file lacks columns that the project has: {listed(missing)}. "
            "To do without one, first leave it out with `nextlabel columns --ignore`."
        )
    return replace(table, frame=table.frame.rename({new: old for old, new in found.items() if new}))


def _refuse_other_date_order(frame: pl.DataFrame, recipe: Any) -> None:
    """A column has one order, so 01/02/2024 would be misread in one file or the other."""
    for column in TableRecipe.from_json(recipe).of_kind(DATE) if recipe else ():
        order = column.spelling
        if (
            order in (DAY_FIRST, MONTH_FIRST)
            and date_order(as_text(frame[column.name]), order) != order
        ):
            raise NextlabelError(
                f"The project's dates in {quoted(column.name)} are {order}, and this file's are not. "
                "Save them in that order, or as 2024-01-31."
            )


def _keeping_old_cells(frame: pl.DataFrame, old: Rows, positions: np.ndarray) -> pl.DataFrame:
    """A changed row keeps its cells in the columns that the new file lacks."""
    absent = [name for name in old.columns if name not in frame.columns]
    if not absent:
        return frame
    is_new = positions >= len(old)
    before = take(old, np.where(is_new, 0, positions))
    places = pl.int_range(len(positions), eager=True).set(pl.Series(is_new), None)
    return frame.hstack([before[name].gather(places) for name in absent])
