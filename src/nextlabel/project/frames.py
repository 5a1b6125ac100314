"""A project's rows as a frame to write out, and the columns and stamp that nextlabel adds to it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, Where, is_matrix, take
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.columns import IMAGE
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, holds_vectors, match_column
from nextlabel.io.folder import rebased, root_of
from nextlabel.io.nested import fields_of
from nextlabel.project.history import last_answer_on
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Seen

ID, LABEL, SOURCE, STAMP = "nl_id", "nl_label", "nl_source", "nl_project"
CONFIDENCE, DEVIATION, CERTIFIED = "nl_confidence", "nl_deviation", "nl_certified"
CHANGED, HINT_SCORE = "nl_changed", "nl_hint_score"
LOW, HIGH, UNFAMILIAR = "nl_low", "nl_high", "nl_unfamiliar"
LABELLED_BY, DISPUTED = "nl_labelled_by", "nl_disputed"
OWN_COLUMNS = (
    *(ID, LABEL, SOURCE, CONFIDENCE, DEVIATION, CERTIFIED),
    *(CHANGED, HINT_SCORE, STAMP, LABELLED_BY, DISPUTED, LOW, HIGH, UNFAMILIAR),
)
SOURCES = (None, "person", "import", "judge", "model", "bulk")
NONE, PERSON, IMPORT, JUDGE, MODEL, IN_BULK = range(len(SOURCES))
"""From JUDGE on, a label is a guess. Exports are remembered by these numbers, so only append."""
SHEET, CONFLICTS, LABELS = "sheet", "conflicts", "labels"
"""The kinds of stamped file. The last is an export, and the others have no label until told."""
SAMPLE_ROWS = 100
STAMPED = re.compile(
    rf"(nl-[0-9a-f]{{10}})(?:-(\d{{1,15}}(?:-\d{{1,15}}){{3}})-({SHEET}|{CONFLICTS})|-({LABELS}))?"
)


class Stamp(NamedTuple):
    project: str
    kind: str | None = None
    """None on a file from before format 3."""
    seen: Seen | None = None
    last_answer: int | None = None
    """On any of the sheet's rows, when it was written."""


def sheet_stamp(ledger: Ledger, rows: Sequence[int], kind: str) -> str:
    with ledger.reading() as state:
        numbers = *state.on_show[:3], last_answer_on(ledger, set(rows))
        return "-".join(map(str, (state.settings.project, *numbers, kind)))


def read_stamp(cell: str | None) -> Stamp | None:
    """
    >>> read_stamp(" NL-0123456789-2-3-0-57-sheet").seen
    Seen(arrival=2, classes=3, guideline=0, guess=False, label=False, bulk=False)
    """
    if not (found := STAMPED.search((cell or "").lower())):
        return None
    if not found[2]:
        return Stamp(found[1], found[4])
    arrival, classes, guideline, last_answer = map(int, found[2].split("-"))
    return Stamp(found[1], found[3], Seen(arrival, classes, guideline), last_answer)


def texts_in(frame: Any, name: str) -> pl.Series:
    """One of nextlabel's columns, trimmed. It is all blank if the file lacks it."""
    if (found := match_column(name, frame.columns)) is None:
        return pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    return as_text(frame.get_column(found)).str.strip_chars().replace("", None)


def sources_in(frame: Any) -> np.ndarray:
    """Whose label each line says that it has, as a place in SOURCES."""
    places = {source: at for at, source in enumerate(SOURCES) if source}
    marks = texts_in(frame, SOURCE).str.to_lowercase()
    return marks.replace_strict(places, default=NONE, return_dtype=pl.Int8).to_numpy()


def stored_frame(corpus: Corpus, positions: Where) -> pl.DataFrame:
    """Rows as they came. A matrix has no cells worth showing, so its rows go by their ids alone."""
    if is_matrix(corpus.rows):
        return pl.DataFrame()
    frame = as_frame(take(corpus.rows, positions))
    return frame.drop(OWN_COLUMNS, strict=False)


def project_frame(corpus: Corpus, positions: Where) -> pl.DataFrame:
    """Rows as they are read, with a column for each nested field."""
    return corpus.fields.read(stored_frame(corpus, positions))


def column_names(corpus: Corpus) -> list[str]:
    """As the rows came."""
    return stored_frame(corpus, slice(SAMPLE_ROWS)).columns


def shown_columns(frame: pl.DataFrame, roles: ColumnRoles) -> list[pl.Series]:
    """What a labeller reads of some rows."""
    return [frame[name] for name in roles.show if name in frame] or [
        column
        for column in frame.iter_columns()
        if column.name not in (*roles.label_columns, *roles.hidden)
        if column.dtype != pl.Binary and not holds_vectors(column)
    ]


def image_columns(corpus: Corpus) -> list[str]:
    return [column.name for column in corpus.columns if column.kind == IMAGE]


def with_own_paths(frame: Rows, file: Path, corpus: Corpus) -> Rows:
    """Another file's rows, with image paths that start where the project's do."""
    names = [
        found for name in image_columns(corpus) if (found := match_column(name, frame.columns))
    ]
    for name in {*image_columns(corpus)} - {*column_names(corpus), *names}:
        for cells in fields_of(frame[:SAMPLE_ROWS], [name]).values():
            if not rebased(cells, root_of(file), Path(corpus.root or "")).equals(cells):
                raise NextlabelError(
                    f"The paths in the nested field {quoted(name)} must start at {corpus.root}. "
                    f"Move {file.name} and its images there, or give it absolute paths."
                )
    if not names:
        return frame
    return (frame := frame[:]).with_columns(
        rebased(frame[name], root_of(file), Path(corpus.root or "")) for name in names
    )
