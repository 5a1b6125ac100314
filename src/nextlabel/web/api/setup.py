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
from nextlabel.io.cells import as_text, holds_vectors, match_column
from nextlabel.io.folder import root_of
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig, create_project
from nextlabel.learner.importing.incoming import holds_parquet, roles_in
from nextlabel.project.class_changes import check_distinct
from nextlabel.project.frames import LABEL, OWN_COLUMNS
from nextlabel.tasks.project import Project
from nextlabel.web.api.shared import ClassName, Message, TheSite

router = APIRouter(tags=["set-up"])
SAMPLES, SAMPLE_CHARACTERS = 3, 120
PREVIEWED_ROWS = 20_000


class Choices(Message):
    classes: Annotated[list[ClassName], Field(max_length=10_000)]
    show: list[str]
    """The columns to display."""
    learn: list[str]
    """The columns to learn from."""
    label: str | None = None
    """A column of labels that the file has already."""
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


def preview(config: ProjectConfig, table: Table) -> Preview:
    some = table.frame[: None if isinstance(table.frame, pl.DataFrame) else PREVIEWED_ROWS]
    frame, roles = some.drop(OWN_COLUMNS, strict=False), roles_in(config.file, table, config.roles)
    corpus = Corpus(frame, Ids(len(frame)), roles=roles, root=str(root_of(config.file)))
    columns, are_images = [], config.file.is_dir() and not holds_parquet(config.file)
    for column in corpus.plan():
        cells = frame[column.name]
        samples = as_text(cells.drop_nulls().head(SAMPLES)).str.head(SAMPLE_CHARACTERS).to_list()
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
    )


def make_project(config: ProjectConfig, table: Table, choices: Choices) -> Project:
    classes, label = choices.classes, choices.label
    show, learn = (
        [one for one in names if one != label] for names in (choices.show, choices.learn)
    )
    if not show or not (learn or config.roles.hints or config.features is not None):
        raise NextlabelError(f"Choose at least one column to {'learn from' if show else 'show'}.")
    if len(classes) < 2 and not (label or choices.explore):
        raise NextlabelError("Name at least two classes. You can add more as you go.")
    check_distinct(classes)
    roles = replace(config.roles, show=show, label=label)
    usual = [column.name for column in preview(config, table).columns if column.learn]
    # Columns that are named for use are no longer checked for copies of the label.
    if roles.use or not set(learn) <= set(usual):
        roles = replace(roles, use=learn, ignore=[])
    else:
        roles = replace(roles, ignore=[*roles.ignore, *(set(usual) - {*learn, label})])
    return create_project(replace(config, classes=classes, roles=roles), table, fetch=False)


@router.get("/setup")
def read_setup(site: TheSite) -> Preview | None:
    """The file and its columns, or null once there is a project."""
    return preview(*unmade) if (unmade := site.unmade) else None


@router.post("/setup", status_code=204)
def set_up(site: TheSite, choices: Choices) -> None:
    """Make the project."""
    with site.lock:
        if site.unmade is None:
            raise HTTPException(409, "The project has been set up already. Reload the page.")
        site.open(make_project(*site.unmade, choices))
