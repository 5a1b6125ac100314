"""A file's rows on their way into a project: their ids, and the labels that they bring."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import checked_features
from nextlabel.files.cells import as_text, cells_of, find_column, match_column
from nextlabel.files.table import Table
from nextlabel.notes import counted, note
from nextlabel.pools.containers import Rows
from nextlabel.pools.finite import check_finite
from nextlabel.pools.ids import Ids
from nextlabel.pools.opening import read_matrix
from nextlabel.tasks.classes import is_blank
from nextlabel.tasks.kinds import CLASSES, NUMBER
from nextlabel.tasks.numbers import with_decimal_points

OWN_COLUMNS = ("nl_id", "nl_label", "nl_source", "nl_confidence", "nl_deviation", "nl_project")
ID, LABEL, SOURCE, CONFIDENCE, DEVIATION, STAMP = OWN_COLUMNS
NO_LABEL = {"NA", "N/A", "n/a", "#N/A", "NULL", "NaN", "nan"}
FEWEST_TO_DOUBT, MOST_DISTINCT, SENTENCE_WORDS = 200, 0.8, 6


@dataclass(frozen=True)
class Incoming:
    frame: Any
    ids: pl.Series | None
    labels: list[Any] | None
    given: Rows


def incoming(
    table: Table,
    id_column: str | None,
    label_column: str | None,
    features: Path | None,
    classes: Collection[Any] = (),
    task: str = CLASSES,
) -> Incoming:
    frame = table.frame
    ids = None if id_column is None else _ids(table, find_column(id_column, frame.columns))
    labels = None
    if label_column is not None:
        labels = labels_in(frame, label_column := find_column(label_column, frame.columns), classes)
        if label_column == match_column(LABEL, frame.columns):
            labels = without_guesses(labels, marked_as_guesses(frame))
        if task == NUMBER:
            labels = with_decimal_points(labels)
        elif not classes:
            _refuse_free_text(labels, label_column)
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
    return Incoming(frame, ids, labels, given)


def _refuse_free_text(labels: list[Any], name: str) -> None:
    """A few rows may hold one example of each class, but most rows cannot, nor can sentences."""
    given = [label for label in labels if label is not None]
    distinct = [str(label) for label in dict.fromkeys(given) if not is_blank(label)]
    if len(distinct) <= max(FEWEST_TO_DOUBT, MOST_DISTINCT * len(given)):
        return
    words = sum(label.count(" ") + 1 for label in distinct)
    if 2 * len(given) > len(labels) or words > SENTENCE_WORDS * len(distinct):
        raise NextlabelError(
            f"Column {quoted(name)} does not look like classes: {len(distinct):,} of its "
            f"{len(given):,} cells differ, such as {quoted(distinct[0])}. Name another column, "
            "or give --task number, or declare them with --classes."
        )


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


def labels_in(frame: pl.DataFrame, name: str, classes: Iterable[Any]) -> list[Any]:
    """A column's labels. NA and the like are blanks, unless they are among the classes."""
    column = frame.get_column(name)
    if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean:
        return cells_of(column)
    texts = as_text(column)
    missing = texts.str.strip_chars().is_in(list(NO_LABEL - set(classes))).fill_null(False)
    if missing.any():
        note(
            f"Taking {quoted(texts.filter(missing)[0])} as no label, "
            f"in {counted(int(missing.sum()), 'row')}. "
            "If it is a class, declare it."
        )
    return texts.set(missing, None).to_list()


def marked_as_guesses(frame: pl.DataFrame) -> np.ndarray:
    """Which rows of an export have the model's label or a judge's, not a person's."""
    if source := match_column(SOURCE, frame.columns):
        marks = (
            as_text(frame.get_column(source))
            .str.strip_chars()
            .str.to_lowercase()
            .is_in(["model", "judge"])
            .fill_null(False)
        )
        return marks.to_numpy(writable=True)
    if confidence := match_column(CONFIDENCE, frame.columns) or match_column(
        DEVIATION, frame.columns
    ):
        return frame.get_column(confidence).is_not_null().to_numpy(writable=True)
    return np.zeros(len(frame), bool)


def without_guesses(labels: list[Any], guessed: np.ndarray) -> list[Any]:
    if guessed.any():
        note(
            f"Passing over {counted(int(guessed.sum()), 'label')} that a model guessed. "
            f"To confirm one, set its {SOURCE} to 'person'."
        )
    return [None if guess else label for guess, label in zip(guessed.tolist(), labels, strict=True)]
