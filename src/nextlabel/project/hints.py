"""A project's hint columns: checking them, and keeping what they say of the audit's rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import whole_column
from nextlabel.features.hints import WRAPPING, is_missing
from nextlabel.features.roles import ColumnRoles
from nextlabel.notes import counted, detail, note
from nextlabel.project.class_changes import add_classes
from nextlabel.project.ledger import Ledger
from nextlabel.project.task import Capability

COMMON_SHARE = 0.02
REFUSAL = re.compile(r"(I|I'm|Sorry,|As an AI) \S+ \S|(not sure|cannot tell)\.?$", re.IGNORECASE)
"""How a language model declines to name a class."""


def check_hints(ledger: Ledger, corpus: Corpus) -> None:
    """Refuse hints that cannot be used, and say what is lost. They name the classes if nothing has."""
    if not corpus.roles.hints:
        return
    task = ledger.state.task
    task.require(Capability.HINTS)
    if gone := set(corpus.roles.hint_columns) - set(map(str, corpus.rows.columns)):
        raise NextlabelError(
            f"nextlabel writes {quoted(min(gone))} itself. To use it for a hint, rename it."
        )
    if not ledger.state.classes.names:
        said = chain.from_iterable(_repeated(corpus, name) for name in corpus.hints)
        names = map(task.names_in, said)
        add_classes(ledger, new := ledger.state.classes.unknown(chain.from_iterable(names)))
        if new:
            detail(f"Taking {counted(len(new), 'class')} from the hints: {listed(new)}.")
    for name, hint in corpus.hints.items():
        cells = zip(hint.values, hint.parsed(task.find).values, hint.counts().tolist(), strict=True)
        strangers = Counter({cell: rows for cell, value, rows in cells if value is None})
        if strangers:
            note(
                f"{quoted(name)} names no class in {counted(strangers.total(), 'row')}, which count "
                f"as blank: {listed(cell for cell, _ in strangers.most_common())}."
            )


def record_exposure(ledger: Ledger, roles: ColumnRoles) -> None:
    """Before the project takes these roles, under which columns that people saw may be hints."""
    state = ledger.state
    old, seen = state.settings.roles, dict(state.settings.hints_seen)
    voted = np.fromiter(filter(state.consensus.has_a_person, state.consensus.votes), np.int64)
    answered = np.intersect1d(voted, np.append(state.reserve, [*state.audit.rows]).astype(np.int64))
    for name in roles.hints.keys() - old.hint_columns:
        if len(answered) and (name in old.show or not old.show):
            seen[name] = answered.tolist()
            note(f"Labellers saw {quoted(name)}, so only later answers will measure its accuracy.")
    if seen != state.settings.hints_seen:
        ledger.set(hints_seen=seen)


def _repeated(corpus: Corpus, name: str) -> Iterable[Any]:
    """A hint's cells, commonest first. One that hardly occurs is likely to be a stray reply."""
    hint, kind = corpus.hints[name], whole_column(corpus.rows, name).dtype
    is_typed = kind.is_numeric() or kind == pl.Boolean
    counts, spellings = hint.counts(), [cell.strip(WRAPPING) for cell in hint.values]
    alike = Counter[str]()
    for spelling, rows in zip(spellings, counts.tolist(), strict=True):
        alike[spelling.casefold()] += rows
    fewest = min(2, COMMON_SHARE * counts.sum())
    for at in np.argsort(-counts, kind="stable"):
        is_no_class = is_missing(spellings[at]) or REFUSAL.match(spellings[at])
        if alike[spellings[at].casefold()] >= fewest and not is_no_class:
            yield json.loads(hint.values[at]) if is_typed else spellings[at]
