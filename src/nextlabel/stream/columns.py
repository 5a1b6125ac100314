"""Which of a stream's fields are shown. Its model's output would sway the labeller, and our model."""

import re
from dataclasses import replace
from typing import Any

from nextlabel.errors import NextlabelError, listed
from nextlabel.features.leaks import GENERIC_CLASS
from nextlabel.features.roles import ColumnRoles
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
    outputs = {part for name in named if name for part in (name, name.partition(".")[0])}
    hidden = [
        name
        for name in columns
        if name in outputs or MODEL_OUTPUT.search(name) or _spells_the_guess(name, rows)
    ]
    if unshown := [name for name in hidden if name not in asked.show]:
        detail(f"Keeping the model's output from labellers: {listed(unshown)}.")
    shown = [name for name in columns if name not in hidden and name not in asked.ignore]
    ignored = [name for name in columns if name not in shown or name == fields.time]
    if asked.show:
        shown = [name for name in asked.show if name in columns]
    if not roles.show + shown:
        raise NextlabelError(
            f"The rows have nothing to show a labeller. Name some of {listed(columns)} with --show."
        )
    return replace(roles, show=roles.show + shown, ignore=roles.ignore + ignored)


def _spells_the_guess(name: str, rows: Guessed) -> bool:
    """Of classes such as 0 and 1, a few rows could match any column by chance."""
    can_tell = len(rows) >= 20 or not any(GENERIC_CLASS.fullmatch(str(guess)) for _, guess in rows)
    return can_tell and all(guess is not None and row.get(name) == guess for row, guess in rows)
