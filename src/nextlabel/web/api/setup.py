"""The first run: show the file, and make its project."""

from dataclasses import dataclass, replace
from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException
from pydantic import Field

from nextlabel.data.ids import Ids
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import IMAGE, UNUSED
from nextlabel.features.corpus import Corpus
from nextlabel.features.fields import Fields
from nextlabel.features.likely_hints import likely_hints
from nextlabel.io.cells import as_text, holds_vectors, match_column
from nextlabel.io.folder import root_of
from nextlabel.io.nested import as_read
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig, create_project
from nextlabel.learner.importing.incoming import roles_in
from nextlabel.project.class_changes import check_distinct
from nextlabel.project.frames import LABEL, OWN_COLUMNS
from nextlabel.tasks.base import new_task
from nextlabel.tasks.project import Project
from nextlabel.tasks.registry import task_class
from nextlabel.web.api.shared import ClassName, Message, TheSite

router = APIRouter(tags=["set-up"])
SAMPLES, SAMPLE_CHARACTERS = 3, 120
PREVIEWED_ROWS = 20_000


class Classes(Message):
    classes: Annotated[list[ClassName], Field(max_length=10_000)]


class Choices(Classes):
    show: list[str]
    """The columns to display."""
    learn: list[str]
    """The columns to learn from."""
    label: str | None = None
    """A column of labels that the file has already."""
    hints: dict[str, str | None] = Field({})
    """Columns of labels that may be wrong, each with the column of its confidence or null."""
    goal: float | None = None
    """The share of an export that must be right. If it is left out, the command's own stands."""
    explore: bool = False
    """Whether the classes are still to be found, so that there need be none."""


@dataclass(frozen=True)
class ColumnPreview:
    name: str
    kind: str
    remark: str
    samples: list[str]
    show: bool
    learn: bool


@dataclass(frozen=True)
class Preview:
    file: str
    rows: int
    account: list[str]
    """How the file was read."""
    columns: list[ColumnPreview]
    own_label: str | None
    """The column of labels, if the file is one of nextlabel's exports."""
    goal: float | None
    """The one that the command gave."""
    capabilities: list[str]


def _first_rows(table: Table) -> pl.DataFrame:
    return table.frame[: None if isinstance(table.frame, pl.DataFrame) else PREVIEWED_ROWS]


def preview(config: ProjectConfig, table: Table) -> Preview:
    some = _first_rows(table)
    frame, roles = some.drop(OWN_COLUMNS, strict=False), roles_in(table, config.roles)
    corpus = Corpus(frame, Ids(len(frame)), roles=roles, root=str(root_of(config.file)))
    frame = corpus.fields.read(frame)
    columns, are_images = [], table.layout.use == [IMAGE]
    for column in corpus.plan():
        cells = frame[column.name]
        samples = (
            as_text(as_read(cells.drop_nulls().head(SAMPLES))).str.head(SAMPLE_CHARACTERS).to_list()
        )
        is_plain = not (cells.dtype == pl.Binary or holds_vectors(cells))
        is_text = is_plain and not are_images and column.name not in roles.hidden
        is_shown = column.kind == IMAGE or is_text
        columns.append(
            ColumnPreview(
                column.name,
                column.kind,
                column.remark,
                samples if is_plain else [],
                column.name in roles.show if roles.show else is_shown,
                column.kind != UNUSED,
            )
        )
    return Preview(
        config.file.name,
        len(table.frame),
        table.remarks,
        columns,
        match_column(LABEL, some.columns),
        config.goal,
        new_task(config.task, audit=config.audit).capability_names,
    )


def make_project(config: ProjectConfig, table: Table, choices: Choices) -> Project:
    classes, label = choices.classes, choices.label
    roles = replace(config.roles, label=label, hints=config.roles.hints | choices.hints)
    taken = {label, *choices.hints, *choices.hints.values()}
    show, learn = (
        [one for one in names if one not in taken] for names in (choices.show, choices.learn)
    )
    if not show or not (learn or roles.hints or config.features is not None):
        raise NextlabelError(f"Choose at least one column to {'learn from' if show else 'show'}.")
    fewest = task_class(config.task).fewest_classes
    if len(classes) < fewest and not (label or roles.hints or choices.explore):
        some = "two classes" if fewest > 1 else "one class"
        raise NextlabelError(f"Name at least {some}. You can add more as you go.")
    check_distinct(classes)
    roles = replace(roles, show=show)
    usual = [column.name for column in preview(config, table).columns if column.learn]
    # Columns that are named for use are no longer checked for copies of the label.
    if roles.use or not set(learn) <= set(usual):
        roles = replace(roles, use=learn, ignore=[])
    else:
        roles = replace(roles, ignore=[*roles.ignore, *(set(usual) - {*learn, *taken})])
    goal = choices.goal if "goal" in choices.model_fields_set else config.goal
    config = replace(config, classes=classes, roles=roles, goal=goal)
    return create_project(config, table, fetch=False)


@router.get("/setup")
def read_setup(site: TheSite) -> Preview | None:
    """The file and its columns, or null once there is a project."""
    return preview(*unmade) if (unmade := site.unmade) else None


@router.post("/setup/hints")
def find_hints(site: TheSite, given: Classes) -> dict[str, str | None]:
    """The columns that look like someone's guesses at these classes, each with its confidence."""
    if (unmade := site.unmade) is None:
        return {}
    config, table = unmade
    frame, roles = _first_rows(table), roles_in(table, config.roles)
    frame = Fields.of(frame, roles).read(frame)
    return likely_hints(frame, roles) | likely_hints(frame, roles, given.classes)


@router.post("/setup", status_code=204)
def set_up(site: TheSite, choices: Choices) -> None:
    """Make the project."""
    with site.lock:
        if site.unmade is None:
            raise HTTPException(409, "The project has been set up already. Reload the page.")
        site.open(make_project(*site.unmade, choices))
