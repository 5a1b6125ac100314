"""A file's rows on their way into a project: their ids, and the labels that they bring."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows
from nextlabel.data.ids import Ids
from nextlabel.data.pool import read_matrix
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import checked_features
from nextlabel.io.cells import as_text, find_column, match_column
from nextlabel.io.table import Table
from nextlabel.learner.importing.label_columns import class_names_in, imported_classes, labels_in
from nextlabel.notes import counted, note
from nextlabel.project.own_columns import (
    CONFIDENCE,
    DEVIATION,
    JUDGE,
    LABEL,
    NONE,
    OWN_COLUMNS,
    SOURCE,
    STAMP,
    sources_in,
    texts_in,
)
from nextlabel.tasks.kinds import CLASSES, NUMBER
from nextlabel.tasks.regression.answers import with_decimal_points


@dataclass(frozen=True)
class Incoming:
    frame: Any
    ids: pl.Series | None
    labels: list[Any] | None
    given: Rows
    classes: list[Any]
    """Those that were declared, or else that the file names."""


def incoming(
    file: Path,
    table: Table,
    id_column: str | None,
    label_column: str | None,
    features: Path | None,
    classes: Collection[Any] = (),
    task: str = CLASSES,
) -> Incoming:
    frame, labels, names = table.frame, None, list[str]()
    ids = None if id_column is None else _ids(table, find_column(id_column, frame.columns))
    if label_column is not None:
        label_column = find_column(label_column, frame.columns)
        if task == NUMBER:
            labels = with_decimal_points(labels_in(frame, label_column, ()))
        else:
            names = class_names_in(file, label_column)
            labels = imported_classes(frame, label_column, classes, names)
        if label_column == match_column(LABEL, frame.columns):
            labels = _without_guesses(labels, frame)
    for name in OWN_COLUMNS:
        if name in frame.columns:
            # An earlier export: its columns would clash with those of the next.
            frame = frame.drop(name)
            if name not in (id_column, label_column):
                hint = f" Give --label {LABEL} to import its labels." * (name == LABEL)
                note(f"Passing over the column {name}, which nextlabel writes itself.{hint}")
    given = None if features is None else checked_features(read_matrix(features), len(frame))
    if given is not None and not given.size:
        raise NextlabelError(f"{features} holds no features: its shape is {given.shape}.")
    check_finite(given, ids)
    return Incoming(frame, ids, labels, given, list(classes or names))


def _ids(table: Table, name: str) -> pl.Series:
    column = table.frame.get_column(name)
    is_whole = column.dtype.is_integer() and column.cast(pl.Int64, strict=False).count() == len(
        column
    )
    ids = column.cast(pl.Int64) if is_whole else as_text(column)
    texts = ids.cast(pl.String).str.strip_chars().fill_null("")
    if len(blank := (texts == "").arg_true()):
        raise NextlabelError(
            f"{table.place(blank[0])} has nothing in the id column {quoted(name)}."
        )
    hashes = texts.hash()  # comparing these first takes a fraction of the memory
    if (ordered := hashes.sort()).eq(ordered.shift()).any():
        Ids.checked(texts.filter(hashes.is_duplicated()).to_list())
    return ids


def _without_guesses(labels: list[Any], frame: Any) -> list[Any]:
    """An export's labels, but for the model's and a judge's."""
    sources = sources_in(frame)
    if not sources.any() and not texts_in(frame, STAMP).count() and {*labels} != {None}:
        raise NextlabelError(
            f"{LABEL} may hold a model's guesses, and without the column {SOURCE} they cannot be told "
            "from people's labels. Use the export as it was written. If they are all people's, give "
            "the column another name."
        )
    has_certainty = (
        texts_in(frame, name).is_not_null().to_numpy() for name in (CONFIDENCE, DEVIATION)
    )
    guessed = (sources >= JUDGE) | ((sources == NONE) & np.logical_or(*has_certainty))
    if guessed.any():
        note(
            f"Passing over {counted(int(guessed.sum()), 'label')} that a model guessed. To keep one, "
            f"set its {SOURCE} to 'person'. `tell` finds the corrections in a project's own export."
        )
    return [None if guess else label for guess, label in zip(guessed.tolist(), labels, strict=True)]
