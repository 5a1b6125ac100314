"""Read a column of labels: which cells are classes, and which say that there is no label."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.data.parquet_rows import parquet_paths
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.cells import as_text, cells_of
from nextlabel.notes import counted, note
from nextlabel.project.state import State
from nextlabel.tasks.classification.classes import is_blank, loose

NO_LABEL = {"#N/A", "NULL", "NaN", "nan"}
NO_LABEL_OR_CLASS = {"NA", "N/A", "n/a"}
UNLABELLED = "-1"
"""As Hugging Face and scikit-learn mark a row without a label."""
ONE_ITEM = r"""^\[\s*(?:"([^"\\]*)"|'([^'\\]*)'|(-?[\d.]+)|)\s*\]$"""
ITEMS = r"""^\[\s*(["'].*["']\s*,\s*["'].*["']|\{.*\})\s*\]$|^\{\s*["'].*\}$"""
FEWEST_TO_DOUBT, MOST_DISTINCT, SENTENCE_WORDS = 200, 0.8, 6


def labels_in(frame: Any, name: str, classes: Collection[Any]) -> list[Any]:
    """NA and the like are blanks, unless they are among the classes."""
    column = _without_lists(frame.get_column(name), classes)
    if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean:
        return cells_of(column)
    return _without(as_text(column).to_list(), (NO_LABEL | NO_LABEL_OR_CLASS) - set(classes))


def answers_in(frame: pl.DataFrame, name: str, state: State) -> list[Any]:
    """Where any answer makes a class, NA may be meant as one."""
    classes = state.classes.listed
    if not state.settings["closed_classes"]:
        spellings = set(as_text(frame[name]).str.strip_chars().drop_nulls())
        if unsure := sorted(spellings & NO_LABEL_OR_CLASS - set(classes)):
            raise NextlabelError(
                f"{quoted(unsure[0])} could be a class, or mean no label. Add the class with "
                "`nextlabel classes`, or clear those cells. No answer was recorded."
            )
    return labels_in(frame, name, classes)


def imported_classes(
    frame: Any, name: str, classes: Collection[Any], names: list[str]
) -> list[Any]:
    """A file's own labels. Unless `classes` settles it, whatever could be read two ways is refused.

    `names` are those that the file gives to the numbers in the column.
    """
    if not classes and not names:
        _refuse_unsure(frame.get_column(name), name)
    labels, known = labels_in(frame, name, classes), set(map(loose, classes))
    spellings = {loose(label) for label in set(labels) if not is_blank(label)}
    is_a_scale = not classes and not names and (spellings == {"-1", "1"} or "-2" in spellings)
    if UNLABELLED in spellings and UNLABELLED not in known and not is_a_scale:
        labels = _without(labels, {label for label in set(labels) if loose(label) == UNLABELLED})
    if names and not (known and spellings - {UNLABELLED} <= known):
        by_number = dict(enumerate(names))
        return [by_number.get(label, label) for label in labels]
    return labels


def class_names_in(file: Path, column: str) -> list[str]:
    """The classes for which a column's numbers stand, in Parquet that Hugging Face wrote."""
    paths = parquet_paths(file) if file.is_dir() else [file] * (file.suffix.lower() == ".parquet")
    try:
        about = json.loads(pl.read_parquet_metadata(paths[0])["huggingface"])
        return [str(name) for name in about["info"]["features"][column]["names"]]
    except (LookupError, TypeError, ValueError):
        return []


def _without(labels: list[Any], blanks: set[Any]) -> list[Any]:
    def is_missing(label: Any) -> bool:
        return (label.strip() if isinstance(label, str) else label) in blanks

    if not (missing := set(filter(is_missing, set(labels)))):
        return labels
    note(
        f"Taking {listed(sorted(missing, key=str))} as no label, in "
        f"{counted(sum(label in missing for label in labels), 'row')}. If it is a class, declare it."
    )
    return [None if label in missing else label for label in labels]


def _without_lists(column: pl.Series, classes: Collection[Any]) -> pl.Series:
    """A list of one label is that label, and an empty list is none, however the file spells them."""
    if not (column.dtype.is_nested() or column.dtype == pl.String):
        return column
    texts = as_text(column).str.strip_chars()
    if not (
        is_nested := texts.str.contains(r"^[\[{]") & ~texts.is_in(list(map(str, classes)))
    ).any():
        return column
    is_item = (is_nested & texts.str.contains(ONE_ITEM)).fill_null(False)
    is_several = is_nested & ~is_item
    is_several &= True if column.dtype.is_nested() else texts.str.contains(ITEMS)
    if len(several := texts.filter(is_several.fill_null(False))):
        raise NextlabelError(
            f"Column {quoted(column.name)} has {quoted(several[0])}, but a row takes one label."
        )
    items = texts.str.extract_groups(ONE_ITEM).struct.unnest().select(pl.coalesce(pl.all()))
    return items.to_series().zip_with(is_item, texts).alias(column.name)


def _refuse_unsure(column: pl.Series, name: str) -> None:
    texts = as_text(_without_lists(column, ())).str.strip_chars().drop_nulls()
    given = texts.filter((texts != "") & ~texts.is_in(list(NO_LABEL)))
    distinct = given.unique(maintain_order=True).to_list()
    _refuse_free_text(distinct, len(given), len(column), name)
    spellings: dict[str, set[str]] = {}
    for text in distinct:
        if any(map(str.isalpha, text)) and loose(text) not in ("0", "1"):
            spellings.setdefault(loose(text), set()).add(" ".join(text.split()))
    way_out = f"Name the classes with --classes. The column has {listed(sorted(distinct), 12)}."
    if alike := next((sorted(group) for group in spellings.values() if len(group) > 1), None):
        raise NextlabelError(
            f"In column {quoted(name)}, {listed(alike)} could be one class or several. {way_out}"
        )
    numbers = set(map(loose, distinct))
    unsure = sorted(NO_LABEL_OR_CLASS.intersection(distinct))
    unsure += [UNLABELLED] * (numbers in ({"-1", "0"}, {"-1", "0", "1"}))
    if unsure and len(distinct) > 1:
        raise NextlabelError(
            f"In column {quoted(name)}, {quoted(unsure[0])} could be a class, or mean no label. {way_out}"
        )


def _refuse_free_text(distinct: list[str], given: int, rows: int, name: str) -> None:
    """A few rows may hold one example of each class, but most rows cannot, nor can sentences."""
    if len(distinct) <= max(FEWEST_TO_DOUBT, MOST_DISTINCT * given):
        return
    words = sum(label.count(" ") + 1 for label in distinct)
    if 2 * given > rows or words > SENTENCE_WORDS * len(distinct):
        raise NextlabelError(
            f"Column {quoted(name)} does not look like classes: {len(distinct):,} of its "
            f"{given:,} cells differ, such as {quoted(distinct[0])}. Name another column, "
            "or give --task number, or declare them with --classes."
        )
