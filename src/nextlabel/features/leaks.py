"""Columns that would mislead a model: ids, row counters and copies of the label."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import loose
from nextlabel.features.columns import category_texts
from nextlabel.io.cells import as_text, evenly_spaced, holds_vectors, name_key

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|index|row|key|no|nr)$|^unnamed)|[a-z](Id|ID)$")
LABEL_NAME = re.compile(r"(?i)(^|[\W_])(label|class|target)$|^y$")
GENERIC_CLASS = re.compile(r"[-\d.]+|yes|no|.")
FEWEST_TO_COUNT, SAMPLE = 5, 500
TICKS = {"0", "1", "yes", "no", "x", ""}
LEAST_SURPRISE = 7.0  # nats: a match that chance gives less than once in a thousand


def is_counter(values: np.ndarray) -> bool:
    """Whether some distinct numbers are a run of whole numbers in any order, or nearly one in order."""
    if len(values) < FEWEST_TO_COUNT or np.isnan(values).any() or (values % 1).any():
        return False
    steps = np.diff(values)
    in_order = (steps > 0).all() or (steps < 0).all()
    return np.ptp(values) < (2 if in_order else 1) * len(values)


def is_code(texts: pl.Series) -> bool:
    """Whether texts are single tokens with digits in them, such as T-1041 or a UUID."""
    is_token = texts.str.contains(r"^[A-Za-z0-9_#./:-]{1,64}$") & ~texts.str.contains("://")
    return (is_token & texts.str.contains(r"\d")).sum() >= 0.9 * len(texts)


def copies_label(cells: pl.Series, labels: pl.Series | None, classes: Sequence[Any]) -> bool:
    """Whether a column spells out the classes, or matches the known labels one to one."""
    if _ticks_a_class(cells, classes) or _lists_classes(cells, classes):
        return True
    if cells.dtype.is_nested() or cells.head(50_000).n_unique() > 3 * len(classes) + 1:
        return False
    texts = category_texts(cells)
    values = {loose(value) for value in texts.drop_nulls().unique()}
    # Any 0/1 or yes/no column would spell out classes of those names.
    telling = LABEL_NAME.search(cells.name) or not all(map(GENERIC_CLASS.fullmatch, values))
    if len(values) > 1 and telling and values <= {loose(name) for name in classes}:
        return True
    if labels is None:
        return False
    pairs = pl.DataFrame({"cell": texts, "label": labels}).drop_nulls("label")
    sizes = pairs.group_by("cell", "label").len()["len"].to_numpy()
    if not len(sizes) == pairs["cell"].n_unique() == pairs["label"].n_unique():
        return False
    orderings = math.lgamma(len(sizes) + 1)
    return -(sizes * np.log(sizes / len(pairs))).sum() - orderings > LEAST_SURPRISE


def _ticks_a_class(cells: pl.Series, classes: Sequence[Any]) -> bool:
    """Whether it has a class's name, and says yes or no."""
    name = name_key(cells.name)
    if GENERIC_CLASS.fullmatch(name) or name not in map(name_key, classes):
        return False
    return set(map(loose, _some_texts(cells))) <= TICKS


def _lists_classes(cells: pl.Series, classes: Sequence[Any]) -> bool:
    """Whether its cells are lists of the classes, however they are written."""
    if (
        not classes
        or holds_vectors(cells)
        or not (cells.dtype.is_nested() or cells.dtype == pl.String)
    ):
        return False
    known, found = {*map(loose, classes), "", "(none)"}, set()
    for text in _some_texts(cells):
        found |= {*map(loose, re.split(r"""[][;,|"']""", text))}
        if not found <= known:
            return False
    found -= {"", "(none)"}
    return len(found) > 1 and not all(map(GENERIC_CLASS.fullmatch, found))


def _some_texts(cells: pl.Series) -> list[str]:
    return as_text(evenly_spaced(cells.drop_nulls(), SAMPLE)).to_list()
