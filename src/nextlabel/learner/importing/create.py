"""Make a project from a file, go on with one that was made before, or change its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import is_matrix
from nextlabel.data.ids import as_list
from nextlabel.errors import NextlabelError, listed, one_of
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST
from nextlabel.features.encoders.choice import check_encoder
from nextlabel.features.fields import FieldFinder
from nextlabel.features.likely_hints import SAMPLE, likely_hints
from nextlabel.features.plan import offer_hints, require_some
from nextlabel.features.roles import ColumnRoles, hint_roles
from nextlabel.io.database import located
from nextlabel.io.folder import root_of
from nextlabel.io.layout import Layout, Shape
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import is_gzip
from nextlabel.learner.goal.setting import AUDIT_WITH_A_GOAL, check_blind, checked_goal, set_goal
from nextlabel.learner.importing.changes import image_digests, record_images
from nextlabel.learner.importing.incoming import incoming, read_large, roles_in
from nextlabel.learner.importing.layouts import (
    Question,
    hinted,
    in_its_terms,
    laid_out,
    record_imports,
    unaliased,
    usual_field,
)
from nextlabel.notes import counted, detail, note
from nextlabel.project import Answer, Capability
from nextlabel.project.class_changes import seek, with_its_opposite
from nextlabel.project.frames import project_frame
from nextlabel.project.hints import check_hints, record_exposure
from nextlabel.project.history import last_read
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.settings import FILE
from nextlabel.tasks.base import Task, new_task
from nextlabel.tasks.project import Project, check_free
from nextlabel.tasks.questions import QuestionSource
from nextlabel.tasks.registry import DEFAULT_TASK, implied_task, task_class

USUAL_AUDIT = 0.15


@dataclass(frozen=True)
class ProjectConfig:
    """What the user says of a project that is to be made."""

    file: Path
    folder: Path
    classes: Sequence[Any] = ()
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    reading: ReadOptions = field(default_factory=ReadOptions)
    features: Any = None
    encoder: str | None = None
    find: str | None = None
    goal: float | None = None
    audit: float | None = None
    seed: int = 0
    task: str = DEFAULT_TASK
    scale: Any = None
    pair: Sequence[str] = ()
    """The two columns that hold the items, if the file's rows are pairs."""
    is_task_open: bool = False
    """Whether nothing that the user said implies a task, so that the file's answers may."""

    @classmethod
    def of(cls, file: Any, path: Any = None, **options: Any) -> "ProjectConfig":
        """From the options of `nextlabel init`. None is the default."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"classes", "use", "ignore", "show", "pair"}:
            given[name] = as_list(given[name])
        if given.pop("estimate", False) and given.setdefault("audit", 1.0) != 1:
            raise NextlabelError("Give only one of --estimate and --audit.")
        given["hints"] = hint_roles(given.get("hints"))
        roles = ColumnRoles(
            **{name: given.pop(name) for name in given.keys() & vars(ColumnRoles())}
        )
        reading = ReadOptions(
            **{name: given.pop(name) for name in given.keys() & vars(ReadOptions())}
        )
        has_pairs, has_numbers = bool(given.get("pair")), bool(given.get("scale"))
        given["is_task_open"] = not ("task" in given or has_pairs or has_numbers or "find" in given)
        given.setdefault("task", implied_task(has_pairs=has_pairs, has_numbers=has_numbers))
        file, reading = located(file, reading)
        named = file.resolve() if file.name in ("", "..") else file
        named = named.with_suffix("") if is_gzip(named) else named
        folder = Path(path or named.with_name(f"{named.stem}.nextlabel"))
        return cls(file, folder, roles=roles, reading=reading, **given)

    @property
    def lacks_classes(self) -> bool:
        """Whether its answers would name classes, and nothing says which."""
        takes_classes = new_task(self.task).can(Capability.CLASS_CHANGES)
        return takes_classes and not (
            self.classes or self.roles.label or self.roles.hints or self.find
        )

    def read(self) -> Table:
        check_free(self.folder)
        return read_large(self.file, self.reading)

    def suited_to(self, table: Table) -> tuple["ProjectConfig", Table]:
        """With what the file's format says of its columns, wherever the user has said nothing."""
        is_hint = not self.is_task_open and self.roles.hints.keys() & table.layout.fields
        is_explained = self.roles.label or is_hint
        if table.layout == Layout() or self.pair or (is_explained and not table.layout.is_certain):
            return self, replace(table, layout=Layout())
        roles = roles_in(table, unaliased(self.roles, table.layout.aliases))
        shape = None if self.is_task_open else task_class(self.task).columns_class.shape
        question = Question(shape, self.classes or [*filter(None, [self.find])], self.find)
        table = replace(table, layout=(layout := in_its_terms(table.layout, question)))
        name = roles.label if roles.label in layout.fields else None
        doubted = next((layout.fields[one] for one in roles.hints if one in layout.fields), None)
        if self.roles.label is None:
            asked = question
            if doubted:  # labels must answer the same question as the hints
                asked = Question(shape or doubted.shape, question.classes or doubted.classes)
            name = usual_field(layout, asked, {*roles.named, *roles.ignore})
        field = layout.fields[name] if name else None if roles.label else doubted
        task, classes = self.task, self.classes
        if field and not name and not question.classes and len(field.classes) > 1:
            classes = list(field.classes)
        if field and self.is_task_open:
            shape = field.shape
            task = implied_task(
                has_numbers=shape is Shape.NUMBER,
                has_lists=shape is Shape.CLASSES,
                has_spans=shape is Shape.SPANS,
            )
        table, roles = hinted(table, roles, question._replace(shape=shape))
        roles = laid_out(roles, layout, name, field)
        return replace(self, roles=roles, task=task, classes=classes), table


def create_project(config: ProjectConfig, table: Table, *, fetch: bool = True) -> Project:
    """The project appears whole or not at all; its features are computed afterwards.

    Unless `fetch`, the default encoder too is left until the features are first needed.
    """
    file, classes = config.file, config.classes
    task = new_task(config.task, classes, config.scale, config.audit)
    checked_goal(task, config.goal)
    usual = USUAL_AUDIT if config.goal is None else AUDIT_WITH_A_GOAL
    audit = usual if config.audit is None else config.audit
    source = source_of(task, table, config.roles, config.pair, config.features)
    table, roles = source.table, source.roles
    if config.find and not classes and not roles.label:
        task.require(Capability.SCREENING)
        classes = with_its_opposite(config.find)
    rows = incoming(
        file,
        table,
        task.columns_class(task),
        roles.id,
        roles.label_columns,
        config.features,
        classes,
    )
    settings = replace(task.settings, audit=audit, seed=config.seed, encoder=config.encoder)
    settings = replace(settings, container=FILE, given_features=rows.given is not None, roles=roles)
    settings = replace(settings, null_keys=table.null_keys)
    with Project.creating(config.folder, settings, rows.classes, root_of(file)) as draft:
        positions = np.arange(len(rows.frame))
        draft.store.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        record_images(draft.store, image_digests(rows.frame, str(root_of(file))))
        like = Answer(0, "label", None, "import", origin=file.name)
        draft.questions.record_source(source, like)
        if rows.labels is not None:
            record_imports(
                draft.ledger, range(len(positions)), rows.labels, rows.votes, table, like
            )
            if len(draft.ledger.state.classes.names) > 1:
                draft.ledger.set(closed_classes=True)
        check_hints(draft.ledger, draft.store.corpus)
        if config.find:
            seek(draft.ledger, config.find)
        set_goal(draft.ledger, config.goal)
        check_blind(draft.ledger.state.settings)
        if (fetch and not settings.only_estimates) or config.encoder:
            draft.store.plan_afresh()
        elif settings.only_estimates:  # a grade that labellers see would sway the shares
            first = project_frame(draft.store.corpus, slice(SAMPLE))
            offer_hints([], likely_hints(first, roles, draft.ledger.state.task.row_classes))
        elif rows.given is None:
            require_some(draft.store.corpus.plan(), roles)
    return Project.open(config.folder)


def source_of(
    task: Task, table: Table, roles: ColumnRoles, pair: Sequence[str], features: Any
) -> QuestionSource:
    if roles.hints:
        task.require(Capability.HINTS)
    if pair:
        task.require(Capability.PAIRS, "--pair goes with the task preference.")
    if pair and features is not None:
        raise NextlabelError("--pair does not go with --features: its items are not the rows.")
    roles = task.questions_class.checked_roles(table.frame, roles_in(table, roles))
    task.settings = replace(task.settings, roles=roles)  # its columns may read by them
    return task.questions_class.source(table, roles, pair)


def change_columns(project: Project, encoder: str | None, changes: dict[str, Any]) -> None:
    """Learn from other columns, or with another encoder. None keeps a choice as it is."""
    check_encoder(encoder)
    changes = {name: value for name, value in changes.items() if value is not None}
    one_of("dates", changes.get("dates"), (None, DAY_FIRST, MONTH_FIRST))
    for name in changes.keys() - {"dates"}:
        changes[name] = (hint_roles if name == "hints" else _names)(changes[name])
    if not (changes or encoder):
        return
    with project.ledger.writing() as state:
        corpus, settings = project.store.corpus, state.settings
        if is_matrix(corpus.rows) or (
            corpus.given is not None and (encoder or changes.keys() - {"show", "hints"})
        ):
            raise NextlabelError("This project's features were given to it.")
        if settings.given_pairs and corpus.from_file and changes.keys() - {"dates"}:
            raise NextlabelError("A project made with --pair has no other columns to choose from.")
        asked = FieldFinder(corpus.rows).resolved(ColumnRoles(**changes), settings.roles)
        roles = replace(settings.roles, **{name: getattr(asked, name) for name in changes})
        if "show" not in changes:  # a column that becomes a hint goes out of sight
            new = {*roles.hint_columns} - {*settings.roles.hint_columns}
            roles = replace(roles, show=[name for name in roles.show if name not in new])
        roles.check_hints()
        roles = project.questions.checked_roles(corpus.rows, roles, settings.roles)
        if roles == settings.roles and not encoder and not corpus.from_file:
            return
        project.ledger.outdate_fits()
        record_exposure(project.ledger, roles)
        project.ledger.set(roles=roles, encoder=encoder or settings.encoder, strong_retry=0)
        check_blind(state.settings)
        check_hints(project.ledger, project.store.corpus)
        project.store.replan(keep_encoders=not encoder)


def _names(columns: Any) -> list[str]:
    return list(map(str, as_list(columns)))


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
        if config.reading.query:
            note(
                "The project has its own copy of the rows. For newer ones, run the query with `add`."
            )
        elif file.exists() and file.stat().st_mtime > read_at:
            note(f"{file} was saved after the project read it. `nextlabel add` takes in changes.")
    detail(
        f"Going on with {folder}: {len(state.labels):,} of {counted(state.rows, 'row')} labelled."
    )
    if config.goal is not None:
        set_goal(project.ledger, config.goal)
    if unmet := _unmet(config, project):
        note(
            f"The project keeps its own settings, so these are ignored: {', '.join(unmet)}. "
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
        finder = FieldFinder(project.store.corpus.rows)
        within_data = {f"data.{name}": name for name in finder.names if "data" not in finder.names}
        roles = finder.resolved(unaliased(roles, within_data))  # as Label Studio's file names them
    given = {name: value for name, value in vars(roles).items() if value}
    for name in ("encoder", "find", "audit", "seed", "task"):
        if getattr(config, name) != getattr(usual, name):
            given[name] = getattr(config, name)
    if config.scale:
        given["scale"] = new_task(implied_task(has_numbers=True), (), config.scale).settings.scale
    unmet = [
        f"--{name.replace('hints', 'hint')}"
        for name, value in given.items()
        if value != has.get(name)
    ]
    new = [name for name in config.classes if state.classes.find(name) is None]
    return unmet + [f"--classes {listed(new)}"] * bool(new)
