"""A project's hint columns: checking them, and keeping what they say of the audit's rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import whole_column
from nextlabel.features.hints import as_grades, is_missing, unread_cells, unwrapped
from nextlabel.features.roles import ColumnRoles
from nextlabel.notes import counted, detail, note
from nextlabel.project.class_changes import add_classes
from nextlabel.project.ledger import Ledger
from nextlabel.project.task import Capability, LedgerTask

COMMON_SHARE = 0.02
REFUSAL = re.compile(r"(I|I'm|Sorry,|As an AI) \S+ \S|(not sure|cannot tell)\.?$", re.IGNORECASE)
"""How a language model declines to name a class."""


def check_hints(ledger: Ledger, corpus: Corpus) -> None:
    """Refuse hints that cannot be used, and say what is lost. They name the classes if nothing has."""
    if not corpus.roles.hints:
        return
    task = ledger.state.task
    task.require(Capability.HINTS)
    if gone := set(corpus.roles.hint_columns) - set(corpus.fields.names):
        raise NextlabelError(
            f"nextlabel writes {quoted(min(gone))} itself. To use it for a hint, rename it."
        )
    if not ledger.state.classes.names:
        names = (_repeated(task, corpus, name) for name in corpus.hints)
        add_classes(ledger, new := ledger.state.classes.unknown(chain.from_iterable(names)))
        if new:
            detail(f"Taking {counted(len(new), 'class')} from the hints: {listed(new)}.")
    for name, parsed in task.hints_of(corpus).items():
        if ledger.state.settings.only_estimates and as_grades(corpus.hints[name], parsed):
            detail(f"{quoted(name)} holds grades. People's answers will show what each means.")
        elif strangers := unread_cells(corpus.hints[name], parsed):
            note(
                f"{quoted(name)} {task.no_answer} in {counted(strangers.total(), 'row')}, which count "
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


def _repeated(task: LedgerTask, corpus: Corpus, name: str) -> Iterable[Any]:
    """The classes in a hint's cells, commonest first. One that hardly occurs may be a stray reply."""
    hint, kind = corpus.hints[name], whole_column(corpus.rows, name).dtype
    is_typed, counts = kind.is_numeric() or kind == pl.Boolean, hint.counts()
    spellings, alike = Counter[Any](), Counter[str]()
    for cell, rows in zip(hint.values, counts.tolist(), strict=True):
        with suppress(NextlabelError):
            for one in task.names_in(json.loads(cell) if is_typed else unwrapped(cell)):
                spellings[one] += rows
                alike[str(one).casefold()] += rows
    fewest = min(2, COMMON_SHARE * counts.sum())
    for one, _ in spellings.most_common():
        is_no_class = is_missing(str(one)) or REFUSAL.match(str(one))
        if alike[str(one).casefold()] >= fewest and not is_no_class:
            yield one
