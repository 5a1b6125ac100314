"""Columns that look like a language model's answers, a rule's, or old labels."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from nextlabel.data.labels import loose
from nextlabel.errors import NextlabelError
from nextlabel.features.hints import read_hints, value_of
from nextlabel.features.leaks import GENERIC_CLASS
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, evenly_spaced, name_key

HINT_NAME = re.compile(
    r"(^|_)(labels?|class|hint|guess|pred|predicted|prediction|llm|(chat)?gpt\w*|claude|gemini)($|_)"
)
CONFIDENCE_NAME = re.compile(r"(^|_)(conf|confidence|prob|proba|probability|logprobs?|score)($|_)")
SAMPLE, MOSTLY = 2000, 0.7


def likely_hints(
    frame: pl.DataFrame, roles: ColumnRoles, classes: Sequence[Any] = ()
) -> dict[str, str | None]:
    """Of the columns with no role yet, those that may be hints, each with its likely confidence.

    They mostly name the `classes`. If there are none, their names say so, and their cells repeat.

    >>> frame = pl.DataFrame({"text": ["a", "b"], "gpt": ["Spam.", "ham"], "gpt_conf": [0.9, 0.6]})
    >>> likely_hints(frame, ColumnRoles(), ["spam", "ham"])
    {'gpt': 'gpt_conf'}
    """
    taken = {
        roles.id,
        *roles.label_columns,
        roles.group,
        *roles.use,
        *roles.ignore,
        *roles.withheld,
        *roles.hint_columns,
    }
    free = [name for name in frame.columns if name not in taken and not name.startswith("nl_")]
    sure = [name for name in free if _is_confidence(evenly_spaced(frame[name], SAMPLE))]
    hints = [name for name in free if name not in sure and _is_hint(frame[name], classes)]

    def shared(hint: str, confidence: str) -> int:
        return len({*name_key(hint).split("_")} & {*name_key(confidence).split("_")})

    found: dict[str, str | None] = dict.fromkeys(hints)
    for name in sure if hints else ():
        hint = max(hints, key=lambda hint: shared(hint, name))
        is_bare = CONFIDENCE_NAME.fullmatch(name_key(name)) and name_key(name) != "score"
        if found[hint] is None and (shared(hint, name) or (is_bare and len(hints) == 1)):
            found[hint] = name
    return found


def _is_hint(cells: pl.Series, classes: Sequence[Any]) -> bool:
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return False
    texts = as_text(evenly_spaced(cells, SAMPLE)).str.strip_chars().replace("", None).drop_nulls()
    is_named, distinct = bool(HINT_NAME.search(name_key(cells.name))), texts.n_unique()
    if not classes or not distinct:
        return is_named and 0 < 2 * distinct <= len(texts)
    if not any(";" in str(name) for name in classes):  # a cell may name several, or none
        texts = pl.Series([one for text in texts for one in text.split(";") if one != "(none)"])
        if not (distinct := len({*map(str.strip, texts)})):
            return False
    if distinct > 3 * len(classes) + (1 - MOSTLY) * len(texts):
        return False
    known = {loose(name): True for name in classes}
    named = [text for text in texts.unique() if value_of(text, lambda one: known.get(loose(one)))]
    # Any 0/1 or yes/no column would spell out classes of those names.
    is_telling = is_named or not all(GENERIC_CLASS.fullmatch(loose(text)) for text in named)
    return is_telling and texts.is_in(named).sum() >= MOSTLY * len(texts)


def _is_confidence(cells: pl.Series) -> bool:
    if not CONFIDENCE_NAME.search(name_key(cells.name)):
        return False
    try:
        read_hints(cells.to_frame(), {cells.name: cells.name})
    except NextlabelError:
        return False
    return True
