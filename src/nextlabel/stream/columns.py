"""Which of a stream's fields are shown. Its model's output would sway the labeller, and our model."""

import re
from dataclasses import replace
from typing import Any

from nextlabel.errors import NextlabelError, listed
from nextlabel.features.leaks import GENERIC_CLASS
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.paths import dotted, is_under, overlap, value_at
from nextlabel.notes import detail
from nextlabel.stream.records import Fields, Record

MODEL_OUTPUT = re.compile(
    r"(?i)predict|guess|confidence|probabilit|logit|^nl_|(^|_)(pred|proba|probs?)(_|$)"
)
Guessed = list[tuple[Record, Any]]
"""Rows, each with the model's class."""


def with_new_columns(
    roles: ColumnRoles, asked: ColumnRoles, fields: Fields, columns: list[str], rows: Guessed
) -> ColumnRoles:
    """The project's `roles`, extended to some columns as the user `asked`."""
    named = {fields.score, fields.guess, *(fields.proba_in(record) for record, _ in rows)}
    outputs = [dotted(name) for name in named if name]
    hidden = [
        name
        for name in columns
        if any(overlap(name, one) for one in outputs)
        or any(map(MODEL_OUTPUT.search, name.split(".")))
        or _spells_the_guess(name, rows)
    ]
    # What lies beside an output is the model's too, unless the whole row is in that object.
    roots = [name.partition(".")[0] for name in outputs]
    beside = [name for name in columns if name in hidden or is_under(name, roots)]
    if roles.show or {*columns} - {*beside, fields.id, fields.time}:
        hidden = beside
    if unshown := [name for name in hidden if not is_under(name, asked.show)]:
        detail(f"Keeping the model's output from labellers: {listed(unshown)}.")
    shown = [name for name in columns if name not in hidden and not is_under(name, asked.ignore)]
    ignored = [name for name in columns if name not in shown or name == fields.time]
    ignored += [path for name in shown for path in asked.ignore if path.startswith(f"{name}.")]
    if asked.show:
        pairs = ((path, name) for path in asked.show for name in columns if overlap(path, name))
        shown = list(dict.fromkeys(max(pair, key=len) for pair in pairs))
    if not roles.show + shown:
        raise NextlabelError(
            f"The rows have nothing to show a labeller. Name some of {listed(columns)} with --show."
        )
    return replace(roles, show=roles.show + shown, ignore=roles.ignore + ignored)


def _spells_the_guess(name: str, rows: Guessed) -> bool:
    """Of classes such as 0 and 1, a few rows could match any column by chance."""
    can_tell = len(rows) >= 20 or not any(GENERIC_CLASS.fullmatch(str(guess)) for _, guess in rows)
    return can_tell and all(
        guess is not None and value_at(row, name) == guess for row, guess in rows
    )
