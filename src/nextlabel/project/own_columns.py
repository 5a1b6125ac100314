"""The columns that nextlabel writes into files, and the stamp that says what a sheet showed."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.io.cells import as_text, match_column
from nextlabel.project.history import last_answer_on
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Seen

ID, LABEL, SOURCE, STAMP = "nl_id", "nl_label", "nl_source", "nl_project"
CONFIDENCE, DEVIATION, CERTIFIED = "nl_confidence", "nl_deviation", "nl_certified"
OWN_COLUMNS = (ID, LABEL, SOURCE, CONFIDENCE, DEVIATION, CERTIFIED, STAMP)
SOURCES = (None, "person", "import", "judge", "model")
NONE, PERSON, IMPORT, JUDGE, MODEL = range(len(SOURCES))
SHEET, CONFLICTS, LABELS = "sheet", "conflicts", "labels"
"""The kinds of stamped file. The last is an export, and the others have no label until told."""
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
    Seen(arrival=2, classes=3, guideline=0, guess=False, label=False)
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
