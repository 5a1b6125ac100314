"""A file as it is shown before there is a project, and the choices that make one of it."""

from dataclasses import dataclass, replace

import polars as pl

from nextlabel.data.ids import Ids
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import IMAGE, UNUSED
from nextlabel.features.corpus import Corpus
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.io.folder import root_of
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig, create_project
from nextlabel.learner.importing.large_files import holds_parquet
from nextlabel.project.own_columns import OWN_COLUMNS
from nextlabel.project.store import Store

SAMPLES, SAMPLE_CHARACTERS = 3, 120
PREVIEWED_ROWS = 20_000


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


def preview(blueprint: ProjectConfig, table: Table) -> Preview:
    some = table.frame[: None if isinstance(table.frame, pl.DataFrame) else PREVIEWED_ROWS]
    frame, wishes = some.drop(OWN_COLUMNS, strict=False), blueprint.wishes_for(table)
    corpus = Corpus(frame, Ids(len(frame)), wishes=wishes, root=str(root_of(blueprint.file)))
    columns, are_images = [], blueprint.file.is_dir() and not holds_parquet(blueprint.file)
    for column in corpus.plan():
        cells = frame[column.name]
        samples = as_text(cells.drop_nulls().head(SAMPLES)).str.head(SAMPLE_CHARACTERS).to_list()
        is_plain = not (cells.dtype == pl.Binary or holds_vectors(cells))
        is_shown = column.kind == IMAGE or (is_plain and not are_images)
        columns.append(
            ColumnPreview(
                column.name,
                column.kind,
                column.remark,
                samples if is_plain else [],
                column.name in wishes.show if wishes.show else is_shown,
                column.kind != UNUSED,
            )
        )
    return Preview(blueprint.file.name, len(table.frame), table.remarks, columns)


def make_project(
    blueprint: ProjectConfig,
    table: Table,
    classes: list[str],
    show: list[str],
    learn: list[str],
    label: str | None,
) -> Store:
    show, learn = ([name for name in names if name != label] for names in (show, learn))
    if not show or not (learn or blueprint.features):
        raise NextlabelError(f"Choose at least one column to {'learn from' if show else 'show'}.")
    if len(classes) < 2 and not label:
        raise NextlabelError("Name at least two classes. You can add more as you go.")
    wishes = replace(blueprint.wishes, show=show, label=label)
    usual = [column.name for column in preview(blueprint, table).columns if column.learn]
    # Columns that are named for use are no longer checked for copies of the label.
    if wishes.use or not set(learn) <= set(usual):
        wishes = replace(wishes, use=learn, ignore=[])
    else:
        wishes = replace(wishes, ignore=[*wishes.ignore, *(set(usual) - {*learn, label})])
    return create_project(replace(blueprint, classes=classes, wishes=wishes), table, fetch=False)
