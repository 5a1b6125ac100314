"""Add rows to a project, from a file or from a program."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, count, is_matrix, take
from nextlabel.data.ids import Ids
from nextlabel.data.pool import as_pool
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.evaluation.figures import new_rows_notice
from nextlabel.evaluation.rows import compare_new_rows
from nextlabel.features.columns import DATE
from nextlabel.features.corpus import Corpus
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST, date_order
from nextlabel.features.fields import FieldFinder
from nextlabel.features.frames import as_frame, whole_column, without_fields
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.cells import as_text, match_column
from nextlabel.io.database import located
from nextlabel.io.hugging_face import is_dataset, table_of
from nextlabel.io.layout import TICKET, Layout
from nextlabel.io.nested import has_field, starts_of
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.changes import (
    image_digests,
    keep_the_audit_fair,
    record_images,
    recorded_images,
    refuse_wholesale,
    revisions_of,
)
from nextlabel.learner.importing.incoming import (
    IN_PYTHON,
    GivenTable,
    Incoming,
    ids_in,
    incoming,
    read_to_add,
)
from nextlabel.learner.importing.layouts import (
    AS_HINT,
    Question,
    in_its_terms,
    record_imports,
    usual_field,
    with_hints,
)
from nextlabel.learner.importing.match_rows import match_rows
from nextlabel.learner.importing.pool import (
    as_the_matrix,
    as_the_pool,
    check_growth,
    replan_if_planned,
)
from nextlabel.learner.sheets.corrections import ReturnedFile, find_corrections
from nextlabel.notes import counted, note
from nextlabel.project import Answer
from nextlabel.project.answers import Replays, Told
from nextlabel.project.connection import Unavailable
from nextlabel.project.frames import (
    LABEL,
    SAMPLE_ROWS,
    column_names,
    project_frame,
    stored_frame,
    texts_in,
    with_own_paths,
)
from nextlabel.project.groups import cells_by_row
from nextlabel.project.store import Store
from nextlabel.tasks.project import Project

ROW, GIVEN_LABEL = "nl_row", "nl_given_label"


@dataclass(frozen=True)
class Added:
    new: int
    changed: int
    known: int
    changed_labelled: list[Any]
    """The ids of the rows that lost a label by changing."""
    told: Told


def add_rows(
    project: Project,
    source: Any,
    reading: ReadOptions,
    id_column: str | None,
    label: Any,
    features: Any,
    may_replace: bool,
) -> Added:
    """Match rows on the id, or else on their content, so that adding them twice is harmless."""
    store, own, newer_files = project.store, None, list[str]()
    if isinstance(source, str | Path) and not is_matrix(store.corpus.rows):
        file, reading = located(source, reading)
        table, newer_files = read_to_add(store, file, reading)
    elif is_dataset(source):
        file, table = IN_PYTHON, table_of(source)
    else:
        file, own = IN_PYTHON, take(as_pool(source), slice(None))
        is_bare = is_matrix(own) or is_matrix(store.corpus.rows)
        table = GivenTable(pl.DataFrame({ROW: range(count(own))}) if is_bare else as_frame(own))
    if not len(table.frame):
        return Added(0, 0, 0, [], Told())
    check_growth(project, has_labels=label is not None)
    if not store.ledger.state.settings.only_estimates:  # which needs no encoder
        store.keep_recipe()
    with project.ledger.writing() as state:
        corpus, lacking = store.corpus, set(state.consensus.changed_rows())
        table, label = _with_label(project, table, own, label)
        table, label = _as_laid_out(project, table, label, file)
        table, labels = _with_known_names(corpus, table, label, id_column, file)
        classes = state.classes.as_of(version := project.columns.list_seen(labels)).listed
        is_nested = corpus.roles.id and corpus.roles.id not in table.frame.columns
        id_name = (id_column if is_nested else None) or corpus.roles.id
        rows = incoming(file, table, project.columns, id_name, labels, features, classes)
        rows = _suited(corpus, rows, own, labels, table, id_column, may_replace)
        _refuse_other_date_order(rows.frame, state.settings.recipe)
        positions, changed = match_rows(store, rows)
        is_new = positions >= len(corpus)
        if match_column(LABEL, labels):
            _refuse_corrections(project, file, table, positions)
        if changed.any() and not may_replace and _are_row_numbers(corpus, rows, own):
            raise NextlabelError(
                f"Going by the index, this would change {counted(int(changed.sum()), 'known row')}. If "
                "these are other rows, give them an index of their own. To change the rows, pass "
                "replace=True. Nothing was added."
            )
        changed = _store(store, rows, own, positions, changed, file.name, may_replace)
        told = Told()
        if rows.labels is not None:
            if state.audit.rows and not is_new.all():
                # Which known rows get a label may depend on the audit, so none leaves it.
                late = [project.ledger.last_answer, len(corpus)]
                project.ledger.set(late_imports=[*state.settings.late_imports, late])
            seen = state.on_show._replace(classes=version)
            like = Answer(0, "label", None, "import", origin=file.name, seen=seen)
            said = positions.tolist(), rows.labels, rows.votes, table
            told = record_imports(project.ledger, *said, like, Replays("origin"))
        if (nulls := state.settings.null_keys) is not None and (
            new := {*(table.null_keys or ())} - {*nulls}
        ):
            project.ledger.set(null_keys=sorted({*nulls, *new}))
        if newer_files:
            project.ledger.set(added_files=[*state.settings.added_files, *newer_files])
        if stored := int((is_new | changed).sum()):
            replan_if_planned(store)
        lost = np.array(sorted({*state.consensus.changed_rows()} - lacking), np.int64)
    counts = int(is_new.sum()), int(changed.sum()), len(positions) - stored
    return _reviewed(store, Added(*counts, project.questions.written_ids(lost), told))


def _store(
    store: Store,
    rows: Incoming,
    own: Rows,
    positions: np.ndarray,
    changed: np.ndarray,
    origin: str,
    may_replace: bool,
) -> np.ndarray:
    """Keep the rows that are new or changed. Gives which changed, in a cell or in an image file."""
    corpus, images = store.corpus, np.zeros((2, len(positions)), np.uint64)
    is_new, is_table = positions >= len(corpus), not is_matrix(corpus.rows)
    if is_table:
        images[:] = image_digests(rows.frame, corpus.root)
    if images.any():  # a file that cannot be read, then or now, has not changed
        before = np.where(is_new, 0, recorded_images(store).take(positions, mode="clip"))
        images[:] = np.where(before, before, images[1]), np.where(images[1], images[1], before)
        changed = changed | (images[0] != images[1])
    if not len(stored := np.flatnonzero(is_new | changed)):
        return changed
    frame, known, revisions = rows.frame[stored], positions[changed], np.arange(0)
    if is_table:
        frame = _keeping_old_cells(frame, corpus, positions[stored])
        cells = corpus.fields.read(frame.filter(~is_new[stored]))
        revisions = revisions_of(store, known, cells, images[:, changed])
        if not may_replace:
            refuse_wholesale(store, revisions, known, cells, int((~is_new).sum()))
    ids = None
    if rows.ids is not None:
        old_ids = iter(corpus.ids.at(known).tolist())
        ids = [rows.ids[at] if is_new[at] else next(old_ids) for at in stored.tolist()]
    own, given = (None if part is None else take(part, stored) for part in (own, rows.given))
    frame, ids = as_the_pool(corpus, frame, own, positions[stored], ids)
    store.add_rows(frame, positions[stored], ids, given, origin)
    record_images(store, images[1, stored])
    if len(revisions):
        store.ledger.add_revisions(revisions)
    if asked_about := store.ledger.state.task.single_rows(known.tolist()):
        keep_the_audit_fair(store, asked_about)
    return changed


def _reviewed(store: Store, added: Added) -> Added:
    """Say what follows from it. A program's features are left until a model needs them."""
    if store.corpus.from_file and not store.ledger.state.settings.only_estimates:
        store.prepare_features()
        with suppress(Unavailable):  # the rows are in, and the next review compares them
            compare_new_rows(store)
    if added.new and (notice := new_rows_notice(store.ledger.state)):
        note(notice)
    if added.changed_labelled:
        note(
            "These rows changed, so their labels do not count until they are given again: "
            f"{listed(added.changed_labelled, 20)}."
        )
    return added


def _with_label(project: Project, table: Table, own: Rows, label: Any) -> tuple[Table, str | None]:
    """Labels that are given row by row become a column. An export's keeps its name, and so is known."""
    if label is None or isinstance(label, str):
        return table, label
    ids = Ids(len(table.frame)) if own is None else Ids.of(own)
    cells = cells_by_row(Corpus(own, ids), project.task.answers_in(label), "label")
    name = LABEL if getattr(label, "name", None) == LABEL else GIVEN_LABEL
    table.frame = table.frame.with_columns(cells.alias(name))
    return table, name


def _as_laid_out(
    project: Project, table: Table, label: str | None, file: Path
) -> tuple[Table, str | None]:
    """With the format's own labels, and without its other answers and records that the project lacks."""
    state, corpus = project.ledger.state, project.store.corpus
    own = corpus.roles.label_columns
    if table.layout == Layout():
        return table, label
    question = Question(project.columns.shape, state.classes.listed, state.sought)
    table = with_hints(table, corpus.roles.hints, question)
    is_known = own or not {*column_names(corpus)}.isdisjoint(table.layout.fields)
    if not table.layout.is_certain and (label or (is_known and not corpus.roles.withheld)):
        return replace(table, layout=Layout()), label
    if texts_in(table.frame, TICKET).str.starts_with(state.settings.project).any():
        raise NextlabelError(
            f"{file} comes from this project. Record its answers with `nextlabel tell`. Nothing was added."
        )
    layout = in_its_terms(table.layout, question)
    if label is None and not any(name in table.frame.columns for name in own):
        hints = [name.removesuffix(AS_HINT) for name in corpus.roles.hint_columns]
        label = usual_field(layout, question, [*hints, *corpus.roles.named])
    label = label and layout.aliases.get(label, label)
    kept = [*column_names(corpus), *filter(None, [label])]
    unknown = [
        n for n in layout.set_aside if n in table.frame.columns and not match_column(n, kept)
    ]
    return replace(table, frame=table.frame.drop(unknown), layout=layout), label


def _suited(
    corpus: Corpus,
    rows: Incoming,
    own: Rows,
    labels: list[str],
    table: Table,
    id_column: str | None,
    may_replace: bool,
) -> Incoming:
    """With the pool's columns, ids and features."""
    if (rows.given is None) != (corpus.given is None):
        made = "with" if rows.given is None else "without"
        raise NextlabelError(
            f"This project was made {made} --features (features=), so add {made} them too."
        )
    given = None if rows.given is None else as_the_matrix(rows.given, corpus.given)
    frame, ids, roles = rows.frame, rows.ids, corpus.roles
    if is_matrix(corpus.rows):
        frame = as_the_matrix(own, corpus.rows)
    elif others := [name for name in labels if name not in roles.label_columns]:
        frame = without_fields(frame, others)  # labels must not become a column to learn from
    if not roles.id and (hasattr(corpus.rows, "iloc") or corpus.ids.are_given):
        index = Ids.of(own) if hasattr(own, "iloc") else None
        if id_column:
            ids = ids_in(table, id_column)
        elif index and (index.are_given or corpus.ids.are_given or may_replace):
            ids = index.at(range(index.size)).tolist()
        elif corpus.ids.are_given:
            raise NextlabelError(
                "This project's ids are a pandas index. Name the column that has them with --id (id=)."
            )
    elif id_column and not roles.id:
        raise NextlabelError("This project was made without --id, so rows are matched by content.")
    if own is not None and given is None:
        check_finite(own)
    return replace(rows, frame=frame, ids=ids, given=given)


def _are_row_numbers(corpus: Corpus, rows: Incoming, own: Rows) -> bool:
    """Whether rows were matched by an index that may only count them, here or in the project."""
    is_index = hasattr(own, "iloc") and isinstance(rows.ids, list)
    return is_index and not (corpus.ids.are_given and Ids.of(own).are_given)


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


def _with_known_names(
    corpus: Corpus, table: Table, label: str | None, id_column: str | None, file: Path
) -> tuple[Table, list[str]]:
    """The table as the project would spell its columns and paths, and its columns of labels."""
    frame, roles = table.frame, corpus.roles
    if id_column and roles.id in column_names(corpus):
        ids = whole_column(frame, FieldFinder(frame).find(id_column))
        has_it = ids.name in frame.columns
        frame = (
            frame.rename({ids.name: roles.id}) if has_it else frame.hstack([ids.alias(roles.id)])
        )
    found = {name: match_column(name, frame.columns) for name in column_names(corpus)}
    if missing := _lacking(corpus, frame, has_other_ids=bool(id_column)):
        raise NextlabelError(
            f"The new table lacks columns that the project has: {listed(missing)}. "
            "To do without one, first leave it out with `nextlabel columns --ignore`."
        )
    table.frame = frame.rename({new: old for old, new in found.items() if new})
    if corpus.from_file or file != IN_PYTHON:
        table.frame = with_own_paths(table.frame, file, corpus)
    if not corpus.from_file:
        table.frame = _typed_like(table.frame, stored_frame(corpus, slice(1)))
    if label:
        return table, FieldFinder(table.frame).several(label)
    has_labels = any(has_field(table.frame, name) for name in roles.label_columns)
    return table, roles.label_columns * (has_labels and label is None)


def _lacking(corpus: Corpus, frame: pl.DataFrame, *, has_other_ids: bool) -> list[str]:
    """The columns that the project needs, and the nested fields that all of its first rows have."""
    own, some = column_names(corpus), project_frame(corpus, slice(SAMPLE_ROWS))
    lacking = []
    for name in filter(corpus.roles.needs, some.columns):
        if name == corpus.roles.id and has_other_ids:
            continue
        start = starts_of(name, own)[0][0]
        if match_column(start, frame.columns) is None:
            lacking.append(start)
        elif not (some[name].has_nulls() or has_field(frame, name)):
            lacking.append(name)
    return list(dict.fromkeys(lacking))


def _typed_like(frame: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """A CSV file has only text, and a program's model expects its numbers."""
    for name, kind in old.schema.items():
        if kind.is_numeric() and frame.schema.get(name) == pl.String:
            with suppress(pl.exceptions.InvalidOperationError):
                frame = frame.with_columns(frame[name].replace("", None).cast(kind))
    return frame


def _refuse_other_date_order(frame: pl.DataFrame, recipe: Any) -> None:
    """A column has one order, so 01/02/2024 would be misread in one file or the other."""
    for column in TableRecipe.from_json(recipe).of_kind(DATE) if recipe else ():
        order = column.spelling
        if (
            order in (DAY_FIRST, MONTH_FIRST)
            and date_order(as_text(whole_column(frame, column.name)), order) != order
        ):
            raise NextlabelError(
                f"The project's dates in {quoted(column.name)} are {order}, and this file's are not. "
                "Save them in that order, or as 2024-01-31."
            )


def _keeping_old_cells(frame: pl.DataFrame, old: Corpus, positions: np.ndarray) -> pl.DataFrame:
    """A changed row keeps its cells in the columns that the new file lacks."""
    absent = [name for name in column_names(old) if name not in frame.columns]
    if not absent:
        return frame
    is_new = positions >= len(old)
    before = stored_frame(old, np.where(is_new, 0, positions))
    places = pl.int_range(len(positions), eager=True).set(pl.Series(is_new), None)
    return frame.hstack([before[name].gather(places) for name in absent])
