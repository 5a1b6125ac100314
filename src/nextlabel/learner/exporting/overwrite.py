"""Whether a file may be written over."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, listed
from nextlabel.features.cache import checksum_of, leave_mark
from nextlabel.io.cells import match_column
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.learner.sheets.read import TellOptions, read_sheet
from nextlabel.notes import counted, hushed
from nextlabel.project.answers import is_skip
from nextlabel.project.frames import question_frame
from nextlabel.project.own_columns import ID, LABEL, MODEL, sources_in
from nextlabel.project.store import Store

MOST_CHECKED_BYTES = 2**27


def _mark(project: Path, path: Path) -> Path:
    return project / "cache" / "written" / checksum_of(path)


def remember_written(store: Store, path: Path | None) -> None:
    """An output that is still as it was written holds nobody's answer, so need not be parsed."""
    if store.folder and path and path.is_file():
        with suppress(OSError):
            leave_mark(_mark(store.folder, path))


def check_replaceable(store: Store, path: Path | None) -> None:
    """Refuse to write over anything but this project's own output, and over untold answers."""
    if path is None:
        return
    if store.folder is not None and store.folder.resolve() in path.resolve().parents:
        raise NextlabelError(f"{path} is inside the project. Write it somewhere else.")
    if not path.is_file() or not path.stat().st_size:
        return
    if store.folder is not None and _mark(store.folder, path).exists():
        return
    way_out = "Choose another name, or replace it with --force."
    if path.stat().st_size > MOST_CHECKED_BYTES:
        raise NextlabelError(f"{path} exists, and is too large to check for answers. {way_out}")
    with hushed():
        try:
            table = read_table(path, ReadOptions(key_column=LABEL), may_be_empty=True)
            if ID not in table.frame and {*sources_in(table.frame).tolist()} == {MODEL}:
                return  # predictions
            sheet = read_sheet(store, table, path, TellOptions())
        except NextlabelError as error:
            raise NextlabelError(
                f"{path} exists, and is not this project's sheet or export as it stands. {way_out}\n({error})"
            ) from None
    classes = store.ledger.state.task
    told = {(row, classes.name_of(value)) for row, value in store.ledger.ever_said()}

    def is_untold(row: int, label: Any) -> bool:
        if is_skip(label):
            return (row, None) not in told
        key = classes.find(label)
        return (row, label if key is None else classes.name_of(key)) not in told

    if untold := sum(is_untold(sheet.rows[line], sheet.labels[line]) for line in sheet.contexts):
        raise NextlabelError(
            f"{path} holds {counted(untold, 'answer')} that the project lacks. "
            f"If it is this project's, tell it first. {way_out}"
        )
    own = question_frame(store, np.arange(0)).columns
    added = [
        column.name
        for column in table.frame
        if column.count()
        and not column.name.lower().startswith("nl_")
        and not match_column(column.name, own)
    ]
    if added:
        raise NextlabelError(f"{path} has columns that would be lost: {listed(added)}. {way_out}")
