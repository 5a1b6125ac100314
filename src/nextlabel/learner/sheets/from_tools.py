"""A file that has been to Label Studio, ASReview or Zotero, as a sheet with a line for each answer."""

from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.data.labels import SKIP
from nextlabel.errors import NextlabelError, listed
from nextlabel.io.cells import cells_of, column_of, from_json
from nextlabel.io.layout import DECIDED, TICKET, Field, Vote, essence
from nextlabel.io.table import Table
from nextlabel.learner.importing.layouts import Question, in_its_terms, votes_for
from nextlabel.project import Seen
from nextlabel.project.frames import ID, LABEL, SOURCE, STAMP
from nextlabel.tasks.project import Project

WHO, IN_SIGHT = "nl_who", "nl_in_sight"
GUESS, SAME_GUESS, LABELLED, REPLACED, CARRIED = (
    "guess",
    "same guess",
    "label",
    "replaced",
    "carried",
)
"""What a task showed, and how the answer stands to that. The last is no answer, but that label."""


def as_sheet(project: Project, table: Table, path: Path, who: str | None = None) -> Table:
    """Any other table is left as it is. If the answers are all one person's, `who` is their name."""
    frame, state = table.frame, project.ledger.state
    if TICKET not in frame.columns or not (table.layout.use or table.layout.aliases):
        if table.layout.fields and ID not in frame.columns:
            raise NextlabelError(
                f"{path} does not come from this project's `export` or `ask`. To import its labels, "
                "use `nextlabel add`."
            )
        return table
    question = Question(project.columns.shape, state.classes.listed, state.sought)
    field = _answered(in_its_terms(table.layout, question).fields, question, path)
    by_row: dict[int, list[Vote]] = {row: [] for row in range(len(frame))}
    for vote in votes_for(field, question.shape) if field else ():
        by_row[vote.row].append(vote)
    labels, sources = (
        cells_of(frame[name]) if name in frame else [None] * len(frame) for name in (LABEL, SOURCE)
    )
    people = {vote.who for votes in by_row.values() for vote in votes if not vote.is_carried}
    lines: list[tuple[Any, ...]] = []
    for row, votes in by_row.items():
        lines += [(row, None, None, None)] * (not votes)
        for vote in votes:
            sight = _in_sight(vote, len(votes), from_json(labels[row]), sources[row])
            name = who if who and len(people) == 1 else vote.who
            lines.append((row, SKIP if vote.answer is None else vote.answer, name, sight))
    rows, *cells = ([line[at] for line in lines] for at in range(4))
    read = table.layout.use or [n for n in frame.columns if n not in table.layout.set_aside]
    kept = frame[[name for name in read if not name.startswith("nl_")] + [ID]][rows]
    own = map(column_of, (LABEL, WHO, IN_SIGHT), cells)
    sheet = pl.DataFrame([*kept, *own, frame[TICKET][rows].alias(STAMP)])
    return Table(sheet, [table.lines[row] for row in rows], table.remarks)


def _answered(fields: Any, question: Question, path: Path) -> Field | None:
    """People may have added controls of their own to the interface."""
    fitting = {name: one for name, one in fields.items() if one.shape.suits(question.shape)}
    ours = {name: one for name, one in fitting.items() if name.startswith("label")}
    if len(found := ours if len(fitting) > 1 and ours else fitting) > 1:
        raise NextlabelError(
            f"{path} answers several questions: {listed(found)}. In Label Studio, name the control "
            'for this project "label". No answer was recorded.'
        )
    if (
        fields
        and not found
        and any(vote.answer for one in fields.values() for vote in one.votes or ())
    ):
        raise NextlabelError(f"The answers in {path} do not fit the project's task.")
    return next(iter(found.values()), None)


def _in_sight(vote: Vote, votes: int, label: Any, source: str | None) -> str | None:
    if vote.is_carried or source is None:
        return CARRIED if vote.is_carried else None
    if source in DECIDED:
        return REPLACED if votes == 1 else LABELLED
    return SAME_GUESS if essence(vote.answer) == essence(label) else GUESS


def seen_with(seen: Seen, sight: str | None) -> Seen:
    """The tool fills a guess in, so an answer that repeats it may be no more than a click."""
    return seen._replace(
        guess=sight in (GUESS, SAME_GUESS),
        label=sight in (LABELLED, REPLACED),
        bulk=sight == SAME_GUESS,
    )
