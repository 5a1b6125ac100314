"""A program's pool: make its project, go on with one, and give more rows the pool's own form."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import (
    OutOfCore,
    Rows,
    as_dense,
    as_matrix,
    compact,
    form_of,
    is_frame,
    is_matrix,
    is_numeric,
    is_sparse,
    take,
)
from nextlabel.data.ids import Ids, as_list, id_text
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.learner.importing.incoming import GivenTable, ids_in
from nextlabel.project import Settings
from nextlabel.project.frames import SAMPLE_ROWS
from nextlabel.project.groups import cells_by_row, first_rows, grouping, record_groups
from nextlabel.project.hints import check_hints
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.parts import as_stored, container_of, restore, same_rows
from nextlabel.project.store import Store
from nextlabel.tasks.project import Project
from nextlabel.tasks.registry import task_class


def with_id_column(corpus: Corpus, name: str | None) -> Corpus:
    if name is None:
        return corpus
    cells = cells_by_row(corpus, name, "id")
    ids = Ids.trusted(ids_in(GivenTable(cells.to_frame()), cells.name).to_list())
    return replace(corpus, ids=ids, roles=replace(corpus.roles, id=cells.name))


def project_of_pool(
    folder: Path | None,
    corpus: Corpus,
    settings: Settings,
    classes: Sequence[Any],
    group: Any,
    pairs: Any,
    audit: float | None,
    seed: int | None,
) -> Project:
    """With a folder, running the same program again goes on where it stopped."""
    groups = grouping(corpus, group)
    corpus.roles.check_hints()
    if folder and (folder / FILE_NAME).exists():
        wanted = {"audit": audit, "seed": seed, "task": settings.task, "scale": settings.scale}
        _check_settings(project := Project.open(folder), wanted, classes, pairs)
        _resume(project, corpus, groups)
        return project
    corpus.roles = task_class(settings.task).questions_class.checked_roles(
        corpus.rows, corpus.roles
    )
    settings = replace(settings, audit=audit or 0.0, seed=seed or 0, encoder=corpus.encoder)
    settings = replace(settings, roles=corpus.roles, given_features=corpus.given is not None)

    def relate_rows(project: Project) -> Project:
        # Groups that are a column have come with the rows.
        if groups is not None and not len(project.ledger.state.groups):
            record_groups(project.ledger, groups)
        if pairs is not None:
            project.questions.restrict_to(pairs)
        check_hints(project.ledger, corpus)
        return project

    if folder is None:
        return relate_rows(Project.in_memory(corpus, settings, classes))
    settings = replace(settings, container=container_of(corpus.rows))
    with Project.creating(folder, settings, classes, Path.cwd()) as draft:
        ids = None if corpus.ids.values is None else as_list(corpus.ids.values)
        draft.store.add_rows(corpus.rows, np.arange(len(corpus)), ids, corpus.given, None)
        relate_rows(draft)
    (project := Project.open(folder)).store.adopt(corpus.rows, corpus.ids, corpus.given)
    return project


def _refuse_if(differs: Any, project: Project, what: str) -> None:
    if differs:
        raise NextlabelError(
            f"{project.store.folder} is a project with {what}. "
            "Open it with nl.open, or choose another path."
        )


def _check_settings(
    project: Project, wanted: dict[str, Any], classes: Sequence[Any], pairs: Any
) -> None:
    state = project.ledger.state
    for name, kept in vars(state.settings).items():
        _refuse_if(wanted.get(name) not in (None, kept), project, f"{name}={kept}")
    for name in classes:
        _refuse_if(state.classes.find(name) is None, project, f"no class {quoted(name)}")
    _refuse_if(
        pairs is not None and not project.questions.is_restricted_to(pairs), project, "other pairs"
    )


def _resume(project: Project, pool: Corpus, groups: pl.Series | None) -> None:
    """The pool has every row that the project began with, and those that it shares are unchanged."""
    store, stored, state = project.store, project.store.corpus, project.ledger.state
    order = _positions(stored.ids, pool.ids)
    known, new = np.flatnonzero(order < len(stored)), np.flatnonzero(order >= len(stored))
    is_in_order = np.array_equal(order, np.arange(len(order)))

    def are_alike(ours: Rows, theirs: Rows) -> bool:
        if is_in_order and len(pool) == len(stored):
            return same_rows(ours, theirs)
        return not isinstance(theirs, OutOfCore) and same_rows(
            take(ours, compact(order[known])), take(theirs, compact(known))
        )

    has_the_first = (order < state.arrivals[0].total_rows).sum() == state.arrivals[0].total_rows
    _refuse_if(not has_the_first, project, "other rows")
    if not are_alike(stored.rows, pool.rows):
        raise NextlabelError(
            f"{store.folder} is a project with other rows, or other cells in them. To take in changes, "
            "such as new hints, open it with nl.open and call add. For a new project, choose another path."
        )
    _refuse_if((stored.given is None) != (pool.given is None), project, "other features")
    if pool.given is not None:
        _refuse_if(not are_alike(stored.given, as_stored(pool.given)), project, "other features")
    if groups is not None:
        kept = first_rows(pl.Series(state.groups[order[known]])) if len(state.groups) else ()
        _refuse_if(not np.array_equal(first_rows(groups[known]), kept), project, "other groups")
    has_all, inverse = len(known) == len(stored), order.argsort()
    with project.ledger.writing() if len(new) else project.ledger.reading():
        _refuse_if(len(store.corpus) != len(stored), project, "rows that were added just now")
        if len(new):
            check_growth(project, has_groups=has_all and groups is not None)
            rows, ids = take(pool.rows, new), pool.ids.at(new).tolist()
            rows, ids = as_the_pool(stored, rows, rows, order[new], ids)
            given = None if pool.given is None else take(pool.given, new)
            store.add_rows(rows, order[new], ids, given, None)
            if groups is not None and len(state.groups) < state.rows:
                record_groups(project.ledger, groups[inverse])
            replan_if_planned(store)
        if has_all:
            rows, given = (
                part if is_in_order or part is None else take(part, inverse)
                for part in (pool.rows, pool.given)
            )
            store.adopt(rows, pool.ids if is_in_order else store.ids, given)
    store.order = None if is_in_order else order


def _positions(stored: Ids, ids: Ids) -> np.ndarray:
    """Where a pool's rows are in the project. New ones go past the end."""
    if not (stored.are_given or ids.are_given):
        return np.arange(ids.size)
    places = {id_text(name): at for at, name in enumerate(stored.at(range(stored.size)))}
    names = map(id_text, ids.at(range(ids.size)))
    return np.array([places.setdefault(name, len(places)) for name in names], np.int64)


def check_growth(project: Project, *, has_groups: bool = False, has_labels: bool = False) -> None:
    """Refuse more rows, if the project could not take them."""
    corpus, state = project.store.corpus, project.ledger.state
    project.questions.check_addition(has_labels=has_labels)
    if len(state.groups) and not (corpus.roles.group or has_groups):
        raise NextlabelError(
            "This project's groups were given row by row, so those of new rows are unknown. "
            "Give nl.Learner the whole, grown pool, with its group= and this project's path=."
        )
    is_lazy = isinstance(corpus.rows, OutOfCore) and not isinstance(
        form_of(corpus.rows), pl.DataFrame
    )
    if is_lazy or isinstance(corpus.given, OutOfCore):
        raise NextlabelError(
            "Rows cannot be added to a pool that is in Dask, or is read from Parquet as an array. "
            "Give it a path=, and add them to the project that nl.open gives."
        )


def replan_if_planned(store: Store) -> None:
    """After rows are added. A program's own model may never need a plan of the columns."""
    check_hints(store.ledger, store.corpus)
    if store.corpus.from_file or store.ledger.state.settings.recipe:
        store.replan()


def as_the_pool(
    corpus: Corpus, cells: Rows, own: Rows, positions: np.ndarray, ids: list[Any] | None
) -> tuple[Rows, list[Any] | None]:
    """Rows in the pool's container, and their ids unless the project goes on with row numbers.

    `own` are the program's objects for the `cells`, if it gave any. They are kept if they suit.
    """
    pool, places = form_of(corpus.rows), positions.tolist()
    if not corpus.ids.are_given and ids == places:
        ids = None
    if is_matrix(pool):
        return cells, ids
    if corpus.from_file or isinstance(pool, pl.DataFrame):
        return as_frame(cells), ids
    cells, names = as_frame(cells), as_frame(take(pool, slice(SAMPLE_ROWS))).columns
    if type(own) is type(pool) and hasattr(pool, "select_dtypes") and {*pool} <= {*own}:
        rows = own[list(pool)]
    elif type(own) is type(pool) and as_frame(own).columns == names:
        rows = own
    else:
        rows = restore(cells[names], container_of(pool) | {"types": ()}, Ids(len(cells)))
    if hasattr(rows, "iloc") and not (corpus.roles.id and hasattr(own, "iloc")):
        rows = rows.set_axis(ids or places)
    return rows, ids


def as_the_matrix(rows: Rows, old: Rows) -> Rows:
    """More rows for an array, a sparse matrix or a frame of features."""
    width = prod(old.shape[1:])
    if not is_numeric(rows) or prod(rows.shape[1:]) != width:
        raise NextlabelError(f"The project has {width} features for each row, all numbers.")
    if is_frame(rows) and is_frame(old):
        if list(rows.columns) != list(old.columns):
            raise NextlabelError("The new features need the project's columns, in its order.")
        return rows
    rows = as_matrix(rows) if is_frame(rows) else rows
    return sparse.csr_array(rows) if is_sparse(old) else as_dense(rows).reshape(-1, *old.shape[1:])
