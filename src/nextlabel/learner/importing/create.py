"""Make a project from a file or a pool, go on with one that was made before, or change its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import as_list, id_text
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.choice import check_encoder
from nextlabel.features.plan import require_some
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.folder import root_of
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.changes import image_digests, record_images
from nextlabel.learner.importing.incoming import incoming, read_large, roles_in
from nextlabel.notes import counted, detail, note
from nextlabel.project import Answer, Capability, Settings
from nextlabel.project.answers import record_answers
from nextlabel.project.class_changes import seek, with_its_opposite
from nextlabel.project.groups import first_rows, grouping, record_groups
from nextlabel.project.history import last_read
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.parts import as_stored, container_of, same_rows
from nextlabel.project.settings import FILE
from nextlabel.tasks.base import Task, new_task
from nextlabel.tasks.project import Project, check_free
from nextlabel.tasks.questions import QuestionSource
from nextlabel.tasks.registry import DEFAULT_TASK, implied_task


@dataclass(frozen=True)
class ProjectConfig:
    """What the user says of a project that is to be made."""

    file: Path
    folder: Path
    classes: Sequence[Any] = ()
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    reading: ReadOptions = field(default_factory=ReadOptions)
    features: Path | None = None
    encoder: str | None = None
    find: str | None = None
    audit: float = 0.15
    seed: int = 0
    task: str = DEFAULT_TASK
    scale: str | None = None
    pair: Sequence[str] = ()
    """The two columns that hold the items, if the file's rows are pairs."""

    @property
    def lacks_classes(self) -> bool:
        """Whether its answers would name classes, and nothing says which."""
        takes_classes = new_task(self.task).can(Capability.CLASS_CHANGES)
        return takes_classes and not (self.classes or self.roles.label or self.find)

    def read(self) -> Table:
        check_free(self.folder)
        return read_large(self.file, self.reading)


def create_project(config: ProjectConfig, table: Table, *, fetch: bool = True) -> Project:
    """The project appears whole or not at all; its features are computed afterwards.

    Unless `fetch`, the default encoder too is left until the features are first needed.
    """
    file, classes = config.file, config.classes
    task = new_task(config.task, classes, config.scale)
    source = source_of(task, file, table, config.roles, config.pair, config.features)
    table, roles = source.table, source.roles
    if config.find and not classes and not roles.label:
        task.require(Capability.SCREENING)
        classes = with_its_opposite(config.find)
    rows = incoming(
        file, table, task.columns_class(task), roles.id, roles.label, config.features, classes
    )
    settings = replace(task.settings, audit=config.audit, seed=config.seed, encoder=config.encoder)
    settings = replace(settings, container=FILE, given_features=rows.given is not None, roles=roles)
    with Project.creating(config.folder, settings, rows.classes, root_of(file)) as draft:
        positions = np.arange(len(rows.frame))
        draft.store.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        record_images(draft.store, image_digests(rows.frame, str(root_of(file))))
        like = Answer(0, "label", None, "import", origin=file.name)
        draft.questions.record_source(source, like)
        if rows.labels is not None:
            record_answers(draft.ledger, range(len(positions)), rows.labels, table.place, like)
            if len(draft.ledger.state.classes.names) > 1:
                draft.ledger.set(closed_classes=True)
        if config.find:
            seek(draft.ledger, config.find)
        if fetch or config.encoder:
            draft.store.replan()
        elif rows.given is None:
            require_some(draft.store.corpus.plan(), roles)
    return Project.open(config.folder)


def source_of(
    task: Task,
    file: Path,
    table: Table,
    roles: ColumnRoles,
    pair: Sequence[str],
    features: Path | None,
) -> QuestionSource:
    if pair:
        task.require(Capability.PAIRS, "--pair goes with the task preference.")
    if pair and features:
        raise NextlabelError("--pair does not go with --features: its items are not the rows.")
    return task.questions_class.source(table, roles_in(file, table, roles), pair)


def change_columns(project: Project, encoder: str | None, **changes: Any) -> None:
    """Learn from other columns, or with another encoder. Labels are not touched."""
    check_encoder(encoder)
    with project.ledger.writing() as state:
        if not project.store.corpus.from_file or project.store.corpus.given is not None:
            raise NextlabelError(
                "This project's features were given to it, or it was made in Python."
            )
        if state.settings.given_pairs and changes.keys() - {"dates"}:
            raise NextlabelError("A project made with --pair has no other columns to choose from.")
        asked = ColumnRoles(**changes).resolved(project.store.corpus.rows.columns)
        roles = replace(state.settings.roles, **{name: getattr(asked, name) for name in changes})
        project.ledger.outdate_fits()
        project.ledger.set(roles=roles, encoder=encoder or state.settings.encoder)
        project.store.replan(keep_encoders=not encoder)


def resumed(config: ProjectConfig) -> Project | None:
    """The project that the config names or would make, if it is there."""
    file = config.file
    is_project = (file / FILE_NAME).is_file() or file.suffix == ".nextlabel"
    if not is_project and not (config.folder / FILE_NAME).is_file():
        return None
    project = Project.open(folder := file if is_project else config.folder)
    state = project.ledger.state
    if not is_project:
        if (read_at := last_read(project.ledger, file.name)) is None:
            raise NextlabelError(
                f"{folder} is a project of another file. To go on with it, give its name in place "
                "of the file's. To make a new one, name it with -p."
            )
        if file.exists() and file.stat().st_mtime > read_at:
            note(f"{file} was saved after the project read it. `nextlabel add` takes in changes.")
    detail(
        f"Going on with {folder}: {len(state.labels):,} of {counted(state.rows, 'row')} labelled."
    )
    if unmet := _unmet(config, project):
        note(
            f"The project keeps its own settings, so these are passed over: {', '.join(unmet)}. "
            "`nextlabel classes` and `nextlabel columns` change them."
        )
    return project


def _unmet(config: ProjectConfig, project: Project) -> list[str]:
    state, usual = project.ledger.state, ProjectConfig(config.file, config.folder)
    has = (
        vars(state.settings)
        | vars(state.settings.roles)
        | {"find": state.sought and str(state.sought)}
    )
    roles = config.roles
    if config.pair:
        roles = ColumnRoles()
    elif roles != ColumnRoles() and project.store.corpus.from_file:
        roles = roles.resolved(project.store.corpus.rows.columns)
    given = {name: value for name, value in vars(roles).items() if value}
    for name in ("encoder", "find", "audit", "seed", "task"):
        if getattr(config, name) != getattr(usual, name):
            given[name] = getattr(config, name)
    if config.scale:
        given["scale"] = new_task(implied_task(has_numbers=True), (), config.scale).settings.scale
    unmet = [f"--{name}" for name, value in given.items() if value != has.get(name)]
    new = [name for name in config.classes if state.classes.find(name) is None]
    return unmet + [f"--classes {listed(new)}"] * bool(new)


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
    wanted = {"audit": audit, "seed": seed, "task": settings.task, "scale": settings.scale}
    settings = replace(settings, audit=audit or 0.0, seed=seed or 0, encoder=corpus.encoder)
    settings = replace(settings, roles=corpus.roles, given_features=corpus.given is not None)

    def relate_rows(project: Project) -> Project:
        # Groups that are a column have come with the rows.
        if groups is not None and not len(project.ledger.state.groups):
            record_groups(project.ledger, groups)
        if pairs is not None:
            project.questions.restrict_to(pairs)
        return project

    if folder is None:
        return relate_rows(Project.in_memory(corpus, settings, classes))
    if is_new := not (folder / FILE_NAME).exists():
        settings = replace(settings, container=container_of(corpus.rows))
        with Project.creating(folder, settings, classes, Path.cwd()) as draft:
            ids = None if corpus.ids.values is None else as_list(corpus.ids.values)
            draft.store.add_rows(corpus.rows, np.arange(len(corpus)), ids, corpus.given, None)
            relate_rows(draft)
    project = Project.open(folder)
    if not is_new:
        _check_same(project, corpus, classes, groups, pairs, wanted)
    project.store.adopt(corpus.rows, corpus.ids, corpus.given)
    return project


def _check_same(
    project: Project,
    corpus: Corpus,
    classes: Sequence[Any],
    groups: pl.Series | None,
    pairs: Any,
    wanted: dict[str, Any],
) -> None:
    def id_texts(of: Corpus) -> list[str] | None:
        return None if of.ids.values is None else [id_text(value) for value in of.ids.values]

    stored, state = project.store.corpus, project.ledger.state
    differs = None
    if id_texts(stored) != id_texts(corpus) or not same_rows(stored.rows, corpus.rows):
        differs = "other rows"
    elif (stored.given is None) != (corpus.given is None) or (
        stored.given is not None and not same_rows(stored.given, as_stored(corpus.given))
    ):
        differs = "other features"
    if groups is not None and not np.array_equal(first_rows(groups), state.groups):
        differs = "other groups"
    for name, kept in vars(state.settings).items():
        if wanted.get(name) not in (None, kept):
            differs = f"{name}={kept}"
    for name in classes:
        if state.classes.find(name) is None:
            differs = f"no class {quoted(name)}"
    if not differs and pairs is not None and not project.questions.is_restricted_to(pairs):
        differs = "other pairs"
    if differs:
        raise NextlabelError(
            f"{project.store.folder} is a project with {differs}. "
            "Open it with nl.open, or choose another path."
        )
