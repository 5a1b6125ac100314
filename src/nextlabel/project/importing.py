"""A file's rows on their way into a project: their ids, and the labels that they bring."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import checked_features
from nextlabel.files.cells import as_text, cells_of, find_column, match_column
from nextlabel.files.read import read_matrix
from nextlabel.files.table import Table
from nextlabel.notes import counted, note
from nextlabel.pools.containers import Rows
from nextlabel.pools.finite import check_finite
from nextlabel.pools.ids import Ids, id_text
from nextlabel.tasks.classes import is_blank

ID, LABEL, SOURCE, CONFIDENCE, STAMP = (
    "nl_id",
    "nl_label",
    "nl_source",
    "nl_confidence",
    "nl_project",
)
OWN_COLUMNS = (ID, LABEL, SOURCE, CONFIDENCE, STAMP)


@dataclass(frozen=True)
class Incoming:
    frame: pl.DataFrame
    ids: list[Any] | None
    labels: list[Any] | None
    given: Rows


def incoming(
    table: Table, id_column: str | None, label_column: str | None, features: Path | None
) -> Incoming:
    frame = table.frame
    ids = None if id_column is None else _ids(table, find_column(id_column, frame.columns))
    labels = (
        None if label_column is None else labels_in(frame, find_column(label_column, frame.columns))
    )
    for name in OWN_COLUMNS:
        if name in frame.columns:
            # An earlier export: its columns would clash with those of the next.
            frame = frame.drop(name)
            if name not in (id_column, label_column):
                hint = f" Give --label {LABEL} to import its labels." * (name == LABEL)
                note(f"Passing over the column {name}, which nextlabel writes itself.{hint}")
    given = None if features is None else checked_features(read_matrix(features), len(frame))
    check_finite(given, ids)
    return Incoming(frame, ids, labels, given)


def _ids(table: Table, name: str) -> list[Any]:
    column = table.frame[name]
    cells = cells_of(column if column.dtype.is_integer() else as_text(column))
    for cell, line in zip(cells, table.lines, strict=True):
        if cell is None or not id_text(cell):
            raise NextlabelError(f"Line {line} has nothing in the id column {quoted(name)}.")
    Ids.checked(cells)
    return cells


def labels_in(frame: pl.DataFrame, name: str) -> list[Any]:
    """A column's labels. Those that an export marks as the model's guesses count as blank."""
    column = frame[name]
    is_plain = column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean
    labels = cells_of(column if is_plain else as_text(column))
    source = match_column(SOURCE, frame.columns)
    if source is None or match_column(LABEL, frame.columns) != name:
        return labels
    guessed = as_text(frame[source]).str.strip_chars().str.to_lowercase().eq_missing("model")
    if passed_over := sum(
        guess and not is_blank(label) for guess, label in zip(guessed, labels, strict=True)
    ):
        note(
            f"Passing over {counted(passed_over, 'label')} whose {SOURCE} is 'model'. "
            f"To confirm or correct one, set its {SOURCE} to 'person'."
        )
    return [None if guess else label for guess, label in zip(guessed, labels, strict=True)]
