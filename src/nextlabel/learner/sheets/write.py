"""Write sheets, and check that no file is written over that holds anybody's answers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import hashable, is_skip
from nextlabel.errors import NextlabelError, listed
from nextlabel.features.cache import checksum_of, leave_mark
from nextlabel.features.images import side_by_side, sources_of
from nextlabel.io.cells import as_text, column_of, match_column
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import write_table
from nextlabel.io.write_excel import PICTURE_SIDE, Dropdown, shortened_for_excel
from nextlabel.learner.sheets.from_tools import as_sheet
from nextlabel.learner.sheets.read import TellOptions, read_sheet
from nextlabel.learner.sheets.to_tools import check_format, for_tool, format_of
from nextlabel.notes import counted, hushed
from nextlabel.project.frames import (
    CONFLICTS,
    ID,
    LABEL,
    MODEL,
    SHEET,
    STAMP,
    UNFAMILIAR,
    column_names,
    image_columns,
    project_frame,
    sheet_stamp,
    sources_in,
    texts_in,
)
from nextlabel.project.history import ever_said
from nextlabel.project.store import Store
from nextlabel.tasks.project import Project
from nextlabel.tasks.provenance import NAMELESS

MOST_CHECKED_BYTES = 2**27


def write_sheet(
    project: Project, ids: Any, path: Path | None, *, exact: bool, with_answers: bool
) -> None:
    questions, numbers = project.questions, project.questions.numbers(ids)
    # Before the rows are read, so that it is never newer than they are.
    mark = sheet_stamp(project.ledger, numbers.tolist(), CONFLICTS if with_answers else SHEET)
    corpus, shown = project.store.corpus, questions.sheet_columns(numbers)
    if with_answers:
        said = map(questions.opinions, numbers.tolist())
        texts = [
            "; ".join(f"{who or NAMELESS}: {name}" for who, name in each.items()) for each in said
        ]
        shown.insert(0, pl.Series("nl_answers", texts, pl.String))
    id_cells = column_of(ID, questions.written_ids(numbers))
    if format := format_of(path):
        check_format(project, format)
        for_tool(project, pl.DataFrame([*shown, id_cells]), mark, format, path, returns=False)
        return
    pictures: list[bytes | None] = []
    if path is not None and path.suffix.lower() == ".xlsx":
        for name in image_columns(corpus)[:1]:
            sides = questions.sides(numbers)
            sources = [sources_of(project_frame(corpus, side)[name], corpus.root) for side in sides]
            pictures = [side_by_side(some, PICTURE_SIDE) for some in zip(*sources, strict=True)]
        id_cells, shown = as_text(id_cells), [shortened_for_excel(column) for column in shown]
    blank = pl.Series(LABEL, [None] * len(ids), pl.String)
    stamp = pl.Series(STAMP, [mark] * len(ids), pl.String)
    dropdown = Dropdown(LABEL, *project.columns.choices(), pictures)
    write_table(
        pl.DataFrame([id_cells, blank, *shown, stamp]), path, exact=exact, dropdown=dropdown
    )


def _mark(folder: Path, path: Path) -> Path:
    return folder / "cache" / "written" / checksum_of(path)


def remember_written(store: Store, path: Path | None) -> None:
    """An output that is still as it was written holds nobody's answer, so need not be parsed."""
    if store.folder and path and path.is_file():
        with suppress(OSError):
            leave_mark(_mark(store.folder, path))


def check_replaceable(project: Project, path: Path | None) -> None:
    """Refuse to write over anything but this project's own output, and over untold answers."""
    if path is None:
        return
    folder = project.store.folder
    if folder and folder.resolve() in path.resolve().parents:
        raise NextlabelError(f"{path} is inside the project. Write it somewhere else.")
    if not path.is_file() or not path.stat().st_size or (folder and _mark(folder, path).exists()):
        return
    way_out = "Choose another name, or replace it with --force."
    if path.stat().st_size > MOST_CHECKED_BYTES:
        raise NextlabelError(f"{path} exists, and is too large to check for answers. {way_out}")
    with hushed():
        is_labelled = True
        try:
            table = read_table(path, ReadOptions(key_column=LABEL), may_be_empty=True)
            is_guess = sources_in(table.frame) == MODEL
            if UNFAMILIAR in table.frame:  # a shipped model leaves some rows blank
                is_guess |= texts_in(table.frame, LABEL).is_null().to_numpy()
            if ID not in table.frame and len(is_guess) and is_guess.all():
                return  # predictions
            table = as_sheet(project, table, path)
            is_labelled = bool(match_column(LABEL, table.frame.columns))
            sheet = read_sheet(project, table, path, TellOptions())
        except NextlabelError as error:
            why = f"\n({error})" * is_labelled  # any other file was never meant to be a sheet
            raise NextlabelError(
                f"{path} exists, and is not this project's sheet or export as it stands. {way_out}{why}"
            ) from None
    task = project.task
    told = {
        (row, None if value is None else hashable(task.name_of(value)))
        for row, value in ever_said(project.ledger)
    }

    def is_untold(row: int, label: Any) -> bool:
        if is_skip(label):
            return (row, None) not in told
        value = task.find(label)
        return (row, hashable(label if value is None else task.name_of(value))) not in told

    if untold := sum(is_untold(sheet.rows[line], sheet.labels[line]) for line in sheet.answers):
        raise NextlabelError(
            f"{path} holds {counted(untold, 'answer')} that the project lacks. If it is this "
            f"project's, record it first with `tell`. {way_out}"
        )
    own = [*project.questions.frame(np.arange(0)).columns, *column_names(project.store.corpus)]
    added = [
        column.name
        for column in table.frame
        if column.count()
        and not column.name.lower().startswith("nl_")
        and not match_column(column.name, own)
    ]
    if added:
        raise NextlabelError(f"{path} has columns that would be lost: {listed(added)}. {way_out}")
