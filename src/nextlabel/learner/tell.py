"""Take in a program's answers: ids with their labels, a frame, or a file."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import is_frame
from nextlabel.data.ids import as_list
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.frames import as_frame
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.learner.importing.incoming import IN_PYTHON, GivenTable
from nextlabel.learner.sheets import read as sheets
from nextlabel.learner.sheets.corrections import MOSTLY_UNCHANGED, SURPRISE, WHOLE, ReturnedFile
from nextlabel.learner.sheets.from_tools import as_sheet
from nextlabel.notes import counted
from nextlabel.project import Answer
from nextlabel.project.answers import Told, record_answers
from nextlabel.project.frames import ID, JUDGE, LABEL
from nextlabel.tasks.project import Project

FEWEST_TO_SUSPECT = 10


def tell(
    project: Project, ids: Any, labels: Any, like: Answer, *, settles: bool, are_peoples: bool
) -> Told:
    questions = project.questions
    is_a_column = getattr(ids if labels is None else labels, "name", "") == LABEL
    if labels is None and (isinstance(ids, Mapping) or hasattr(ids, "iloc")):
        ids, labels = ids.keys(), [label for _, label in ids.items()]
    labels = project.task.answers_in(labels, of_one_row=np.isscalar(ids))
    labels = questions.in_order(labels, ids := as_list(ids))
    if len(ids) != len(labels):
        raise NextlabelError(f"Got {counted(len(ids), 'id')} but {counted(len(labels), 'label')}.")
    rows, labels = questions.numbers(ids), questions.as_asked(ids, labels)
    if not are_peoples and _repeats_guesses(project, rows, labels, is_a_column):
        raise NextlabelError(
            "These labels repeat the guesses in an export. Pass the whole exported frame to "
            "tell, and only its corrections are recorded. If every label is a person's, pass "
            "not_an_export=True. No answer was recorded."
        )
    said = rows.tolist(), labels, lambda at: f"Row {quoted(ids[at])}"
    return record_answers(project.ledger, *said, like, settles=settles).note_outdated()


def _repeats_guesses(
    project: Project, rows: np.ndarray, labels: list[Any], is_a_column: bool
) -> bool:
    """Bare labels are a person's, unless they agree with an export as no person would.

    A column that is named like an export's is suspect wherever it repeats a guess.
    """
    state = project.ledger.state
    is_unasked = np.array([row not in state.leases for row in rows.tolist()], bool)
    if not len(rows) or not (is_a_column or is_unasked.sum() >= FEWEST_TO_SUSPECT):
        return False
    file = ReturnedFile(project, IN_PYTHON, pl.DataFrame(), rows, list(labels), {}, str)
    if not file.exports:
        return False
    placed = project.ledger.placer(rows.tolist())
    for at, row in enumerate(rows.tolist()):
        with suppress(NextlabelError):  # a guess may come back in words, and not as it was written
            file.labels[at] = placed(row, labels[at])
    for export, same in zip(file.exports, file.same | file.maybe_rounded, strict=True):
        is_guess = (export.sources >= JUDGE) & ~file.is_standing
        # On rows that were asked for it is more likely a sheet's, unless the export was a frame.
        if is_a_column and (same & is_guess & (is_unasked | (not export.name))).any():
            return True
        if (is_guess := is_guess & is_unasked).sum() >= FEWEST_TO_SUSPECT:
            share, errors = same[is_guess].mean(), np.nansum(1 - export.certainty[is_guess])
            is_whole = is_guess.sum() >= WHOLE * (export.labels - len(state.taken()))
            is_uncanny = errors >= SURPRISE or not project.columns.certainty_is_a_share
            if (is_whole and share >= MOSTLY_UNCHANGED) or (is_uncanny and share == 1):
                return True
    return False


def tell_sheet(
    project: Project,
    sheet: Any,
    who: str | None,
    options: sheets.TellOptions,
    reading: dict[str, Any],
) -> Told:
    if options.not_an_export and options.export is not None:
        raise NextlabelError("Give only one of --not-an-export and --export.")
    if is_frame(sheet):
        return sheets.tell_sheet(project, GivenTable(as_frame(sheet)), IN_PYTHON, who, options)
    table = read_table(Path(sheet), ReadOptions(**reading, key_column=ID), may_be_empty=True)
    table = as_sheet(project, table, Path(sheet), who)
    return sheets.tell_sheet(project, table, Path(sheet), who, options)
