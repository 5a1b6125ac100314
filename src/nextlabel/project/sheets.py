"""Sheets: rows sent out with an empty label column, and the answers read back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.files.cells import as_text, cells_of, column_of, holds_vectors, match_column
from nextlabel.files.read import read_table
from nextlabel.files.table import ReadOptions, Table
from nextlabel.files.write import write_table
from nextlabel.files.write_excel import MOST_CHARACTERS, Dropdown
from nextlabel.ledger.answers import Told, is_skip, record_answers
from nextlabel.ledger.records import Answer
from nextlabel.notes import counted, hushed
from nextlabel.project.frames import project_frame
from nextlabel.project.importing import ID, LABEL, SOURCE, STAMP, labels_in
from nextlabel.store.store import Store
from nextlabel.tasks.classes import SKIP, is_blank

COMPARED_ROWS = 200


def write_sheet(
    store: Store, ids: Any, path: Path | None, *, exact: bool, with_answers: bool
) -> None:
    state, corpus = store.ledger.state, store.corpus
    positions = corpus.ids.positions(ids)
    frame = project_frame(corpus, positions)
    wishes = state.settings.get("wishes", {})
    shown = [frame[name] for name in wishes.get("show", ())] or [
        column
        for column in frame.iter_columns()
        if column.name != wishes.get("label")
        and column.dtype != pl.Binary
        and not holds_vectors(column)
    ]
    if with_answers:
        said = [state.opinions(row).items() for row in positions.tolist()]
        texts = ["; ".join(f"{who or 'unnamed'}: {name}" for who, name in each) for each in said]
        shown.insert(0, pl.Series("nl_answers", texts, pl.String))
    id_cells = column_of(ID, corpus.ids.at(positions).tolist())
    if path is not None and path.suffix.lower() == ".xlsx":
        id_cells, shown = as_text(id_cells), [_fitting_a_cell(column) for column in shown]
    blank = pl.Series(LABEL, [None] * len(ids), pl.String)
    stamp = pl.Series(STAMP, [state.settings["project"]] * len(ids), pl.String)
    choices = [*map(str, state.classes.names.values()), SKIP]
    dropdown = Dropdown(LABEL, choices, state.settings["closed_classes"])
    write_table(
        pl.DataFrame([id_cells, blank, *shown, stamp]), path, exact=exact, dropdown=dropdown
    )


def _fitting_a_cell(column: pl.Series) -> pl.Series:
    texts = as_text(column)
    too_long = (texts.str.len_chars() >= MOST_CHARACTERS // 2).fill_null(
        False
    )  # Excel counts UTF-16
    if not too_long.any():
        return column
    return (texts.str.head(MOST_CHARACTERS // 2 - 1) + "…").zip_with(too_long, texts)


@dataclass(frozen=True)
class Sheet:
    table: Table
    rows: list[int]
    """Each line's position in the project; -1 for a line with neither id nor label."""
    labels: list[Any]


def read_sheet(store: Store, path: Path, reading: ReadOptions) -> Sheet:
    table = read_table(path, replace(reading, key_column=ID), may_be_empty=True)
    frame, state, ids = table.frame, store.ledger.state, store.corpus.ids
    id_name, label_name = (match_column(name, frame.columns) for name in (ID, LABEL))
    if (
        id_name is None
        or label_name is None
        or any(match_column(f"{n} (2)", frame.columns) for n in (ID, LABEL))
    ):
        raise NextlabelError(
            f"{path} needs one column {ID} and one column {LABEL}, as `ask` writes them."
        )
    if stamp := match_column(STAMP, frame.columns):
        stamps = as_text(frame[stamp]).str.extract(r"(?i)(nl-[0-9a-f]{10})").str.to_lowercase()
        if (stamps.drop_nulls() != state.settings["project"]).any():
            raise NextlabelError(f"{path} is a sheet of another project. No answer was recorded.")
    labels = [
        label if is_blank(label) or state.classes.find(label) is not None else _unescaped(label)
        for label in labels_in(frame, label_name)
    ]
    rows = []
    for at, (cell, label) in enumerate(zip(cells_of(as_text(frame[id_name])), labels, strict=True)):
        row = None if cell is None else ids.find(cell)
        row = ids.find(_unescaped(cell)) if cell and row is None else row
        if row is None and not is_blank(label):
            fault = f"no row has the id {quoted(cell)}" if cell else f"there is a label but no {ID}"
            raise NextlabelError(f"{table.place(at)}: {fault}. No answer was recorded.")
        rows.append(-1 if row is None else row)
    _refuse_other_rows(store, frame, rows, path)
    return Sheet(table, rows, labels)


def _unescaped(cell: Any) -> Any:
    """Without the apostrophe that keeps a CSV cell from running as a formula."""
    return cell[1:] if isinstance(cell, str) and cell[:2] in ("'=", "'+", "'-", "'@") else cell


def _refuse_other_rows(store: Store, frame: pl.DataFrame, rows: Sequence[int], path: Path) -> None:
    """Catch a foreign sheet without its stamp, or one whose id column alone was sorted.

    Only the letters of text are compared, since a spreadsheet respells numbers and dates.
    """

    def letters(column: pl.Series) -> pl.Series:
        return (
            as_text(column)
            .str.head(500)
            .str.to_lowercase()
            .str.replace_all("[^a-z]", "")
            .replace("", None)
        )

    lines = np.flatnonzero(np.array(rows, np.int64) >= 0)[:COMPARED_ROWS]
    own = project_frame(store.corpus, np.array(rows, np.int64)[lines])
    for column in own.iter_columns():
        if column.dtype == pl.String and (name := match_column(column.name, frame.columns)):
            differs = (letters(column) != letters(frame[name][lines])).drop_nulls()
            if len(differs) > 1 and 2 * differs.sum() > len(differs):
                raise NextlabelError(
                    f"In {path}, column {quoted(name)} does not match this project's rows of those "
                    f"ids. It is another project's sheet, or its {ID} column was sorted on its own. "
                    "If you changed that column on purpose, delete it. No answer was recorded."
                )


def tell_sheet(
    store: Store, path: Path, reading: ReadOptions, who: str | None, *, overrule: bool
) -> Told:
    sheet = read_sheet(store, path, reading)
    like = Answer(0, "label", None, who=who, origin=path.name)
    return record_answers(
        store.ledger, sheet.rows, sheet.labels, sheet.table.place, like, overrule=overrule
    )


def check_replaceable(store: Store, path: Path | None) -> None:
    """Refuse to write over anything but this project's own output, and over untold answers."""
    if path is None:
        return
    if store.folder is not None and store.folder.resolve() in path.resolve().parents:
        raise NextlabelError(f"{path} is inside the project. Write it somewhere else.")
    if not path.is_file() or not path.stat().st_size:
        return
    way_out = "Choose another name, or replace it with --force."
    with hushed():
        try:
            frame = read_table(path, ReadOptions(key_column=LABEL), may_be_empty=True).frame
            if LABEL in frame and SOURCE in frame and all(map(is_blank, labels_in(frame, LABEL))):
                return  # nothing but a model's guesses
            sheet = read_sheet(store, path, ReadOptions())
        except NextlabelError:
            raise NextlabelError(
                f"{path} exists, and is not this project's sheet or export. {way_out}"
            ) from None
    classes = store.ledger.state.classes
    told = {(answer["row"], classes.name_of(answer["value"])) for answer in store.ledger.history()}

    def is_untold(row: int, label: Any) -> bool:
        if is_skip(label):
            return (row, None) not in told
        key = classes.find(label)
        return (row, label if key is None else classes.names[key]) not in told

    pairs = zip(sheet.rows, sheet.labels, strict=True)
    if untold := sum(not is_blank(label) and is_untold(row, label) for row, label in pairs):
        raise NextlabelError(
            f"{path} holds {counted(untold, 'answer')} that the project lacks. Tell it first. {way_out}"
        )
