"""Check that a sheet's cells belong to its ids. A spreadsheet may have respelt numbers and dates."""

from pathlib import Path

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import as_text, holds_vectors, match_column
from nextlabel.io.table import Table
from nextlabel.learner.importing.changes import read_columns, revisions_of
from nextlabel.project.own_columns import ID
from nextlabel.tasks.project import Project

COMPARED_CHARACTERS = 500
LETTERS, LETTERS_AND_DIGITS = r"[^\p{L}]", r"[^\p{L}1-9]"  # 007 is 7, and 1.50 is 1.5


def _gist(column: pl.Series, dropped: str) -> pl.Series:
    return (
        as_text(column)
        .str.head(3 * COMPARED_CHARACTERS)
        .str.normalize("NFKC")
        .str.head(COMPARED_CHARACTERS)
        .str.to_lowercase()
        .str.replace_all(dropped, "")
        .fill_null("")
    )


def _have_changed(project: Project, rows: np.ndarray) -> np.ndarray:
    state = project.ledger.state
    if not state.revisions:
        return np.zeros(len(rows), bool)
    return np.array([row >= 0 and state.last_change(row) > 0 for row in rows.tolist()], bool)


def shows_todays_cells(project: Project, frame: pl.DataFrame, rows: np.ndarray) -> dict[int, bool]:
    """For the lines whose row has changed, as far as the file has the cells to show it."""
    lines = np.flatnonzero(_have_changed(project, rows))
    if not len(lines := lines[np.isin(rows[lines], project.task.single_rows(rows[lines]))]):
        return {}
    named = {name: match_column(name, frame.columns) for name in read_columns(project)}
    cells = pl.DataFrame(
        [frame[theirs][lines].alias(ours) for ours, theirs in named.items() if theirs]
    )
    differs = np.isin(rows[lines], revisions_of(project, rows[lines], cells)["row"])
    is_known = differs | all(named.values())
    return dict(zip(lines[is_known].tolist(), (~differs[is_known]).tolist(), strict=True))


def refuse_other_rows(project: Project, table: Table, rows: np.ndarray, path: Path) -> None:
    lines = np.flatnonzero((rows >= 0) & ~_have_changed(project, rows))
    own = project.questions.frame(rows[lines])
    pairs = [
        (column, table.frame[name][lines])
        for column in own.iter_columns()
        if not holds_vectors(column) and (name := match_column(column.name, table.frame.columns))
    ]
    if all(ours.equals(theirs) for ours, theirs in pairs):
        return
    for dropped in (LETTERS_AND_DIGITS, LETTERS):
        ours, theirs = (
            pl.DataFrame([_gist(c, dropped) for c in side]).hash_rows()
            for side in zip(*pairs, strict=True)
        )
        if (ours == theirs).all():
            return
        if len(moved := ((ours != theirs) & theirs.is_in(ours.implode())).arg_true()):
            raise NextlabelError(
                f"{table.place(lines[moved[0]])} of {path} has the cells of another id's row. Was "
                f"the {ID} column sorted or shifted on its own, or is this another project's "
                "sheet? No answer was recorded."
            )
    for ours, theirs in (pair for pair in pairs if pair[0].dtype == pl.String):
        ours, theirs = (_gist(column, "[^a-z]").replace("", None) for column in (ours, theirs))
        differs = (ours != theirs).drop_nulls()
        if len(differs) > 1 and 2 * differs.sum() > len(differs):
            raise NextlabelError(
                f"In {path}, column {quoted(ours.name)} does not match the rows of those ids. Is it "
                "another project's sheet? If you changed that column on purpose, delete it. "
                "No answer was recorded."
            )
