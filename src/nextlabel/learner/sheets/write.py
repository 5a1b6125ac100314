"""Sheets: rows sent out with an empty label column."""

from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.features.images import side_by_side, sources_of
from nextlabel.io.cells import as_text, column_of
from nextlabel.io.write import write_table
from nextlabel.io.write_excel import PICTURE_SIDE, Dropdown, shortened_for_excel
from nextlabel.project.frames import image_columns, project_frame, question_frame, shown_columns
from nextlabel.project.own_columns import CONFLICTS, ID, LABEL, SHEET, STAMP, sheet_stamp
from nextlabel.project.store import Store
from nextlabel.tasks.classification.classes import SKIP
from nextlabel.tasks.kinds import NUMBER, PREFERENCE


def write_sheet(
    store: Store, ids: Any, path: Path | None, *, exact: bool, with_answers: bool
) -> None:
    state, positions = store.ledger.state, store.questions.positions(ids)
    # Before the rows are read, so that it is never newer than they are.
    mark = sheet_stamp(store.ledger, positions.tolist(), CONFLICTS if with_answers else SHEET)
    corpus, are_pairs = store.corpus, state.kind == PREFERENCE
    frame = question_frame(store, positions)
    shown = frame.get_columns() if are_pairs else shown_columns(frame, state.settings)
    if with_answers:
        said = [state.opinions(row).items() for row in positions.tolist()]
        texts = ["; ".join(f"{who or 'unnamed'}: {name}" for who, name in each) for each in said]
        shown.insert(0, pl.Series("nl_answers", texts, pl.String))
    id_cells = column_of(ID, store.written_ids(positions))
    pictures: list[bytes | None] = []
    if path is not None and path.suffix.lower() == ".xlsx":
        for name in image_columns(corpus)[:1]:
            sides = store.sides(positions)
            sources = [sources_of(project_frame(corpus, side)[name], corpus.root) for side in sides]
            pictures = [side_by_side(some, PICTURE_SIDE) for some in zip(*sources, strict=True)]
        id_cells, shown = as_text(id_cells), [shortened_for_excel(column) for column in shown]
    blank = pl.Series(LABEL, [None] * len(ids), pl.String)
    stamp = pl.Series(STAMP, [mark] * len(ids), pl.String)
    choices = [*map(str, state.classes.names.values()), SKIP]
    is_closed = state.settings["closed_classes"] and state.kind != NUMBER
    dropdown = Dropdown(LABEL, choices, is_closed, pictures)
    write_table(
        pl.DataFrame([id_cells, blank, *shown, stamp]), path, exact=exact, dropdown=dropdown
    )
