"""Read answers back from a sheet, or from an export that someone has corrected."""

import json
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.numbers import parse_numbers
from nextlabel.files.cells import as_text, cells_of, match_column
from nextlabel.files.read import read_table
from nextlabel.files.table import ReadOptions, Table
from nextlabel.ledger.answers import Replays, Told, record_answers
from nextlabel.ledger.records import Answer
from nextlabel.pools.ids import Ids
from nextlabel.project.guesses import as_if_classes, guesses_behind
from nextlabel.project.importing import (
    CONFIDENCE,
    DEVIATION,
    ID,
    LABEL,
    SOURCE,
    STAMP,
    labels_in,
    marked_as_guesses,
    without_guesses,
)
from nextlabel.project.matching import refuse_other_rows
from nextlabel.store.store import Store
from nextlabel.tasks.classes import is_blank
from nextlabel.tasks.kinds import NUMBER, PREFERENCE
from nextlabel.tasks.numbers import with_decimal_points
from nextlabel.tasks.preferences import OUTCOMES, Outcomes

WHO = "nl_who"


@dataclass(frozen=True)
class Sheet:
    rows: list[int]
    """Each line's position in the project; -1 for a line with neither id nor label."""
    labels: list[Any]
    replays: Replays


def read_sheet(store: Store, table: Table, path: Path) -> Sheet:
    frame, state = table.frame, store.ledger.state
    named = {
        name: match_column(name, frame.columns)
        for name in (ID, LABEL, STAMP, SOURCE, CONFIDENCE, DEVIATION)
    }
    id_name, label_name = named[ID], named[LABEL]
    if (
        not id_name
        or not label_name
        or any(match_column(f"{name} (2)", frame.columns) for name in (ID, LABEL))
    ):
        raise NextlabelError(
            f"{path} needs one column {ID} and one column {LABEL}, as `ask` writes them."
        )
    if stamp := named[STAMP]:
        stamps = as_text(frame[stamp]).str.extract(r"(?i)(nl-[0-9a-f]{10})").str.to_lowercase()
        if (stamps.drop_nulls() != state.settings["project"]).any():
            raise NextlabelError(f"{path} is a sheet of another project. No answer was recorded.")
    labels = labels_in(frame, label_name, state.classes.names.values())
    labels = with_decimal_points(labels) if state.kind == NUMBER else labels
    spelt = {
        label: label if state.task.find(label) is not None else _unescaped(label)
        for label in set(labels)
        if isinstance(label, str)
    }
    labels = [spelt.get(label, label) for label in labels]
    cells = cells_of(as_text(frame[id_name]))
    rows = _positions(store, table, cells, labels)
    refuse_other_rows(store, table, rows, path)
    if isinstance(outcomes := state.task, Outcomes):
        labels = _as_shown(store, outcomes, table, cells, labels)
    guessed = marked_as_guesses(frame)
    certainty = named[CONFIDENCE] or named[DEVIATION]
    if certainty and state.kind != PREFERENCE:
        lines = np.flatnonzero(guessed & (rows >= 0))
        numbers = parse_numbers(as_text(frame[certainty][lines]), ".").to_numpy()
        guessed[lines[_edited(store, rows[lines], [labels[at] for at in lines], numbers)]] = False
    if named[SOURCE] or certainty:
        _mark_the_judges(store, table, rows, labels, guessed)
    replays: Replays = "anyone" if named[SOURCE] or certainty else "teller" if stamp else "origin"
    return Sheet(rows.tolist(), without_guesses(labels, guessed), replays)


def _as_shown(
    store: Store, outcomes: Outcomes, table: Table, cells: list[Any], labels: list[Any]
) -> list[Any]:
    """An answer goes by the order in its own id, which may not be the order that is shown."""
    are_turned = [bool(cell) and store.pairs.is_turned(cell) for cell in cells]
    has_sides = any(name.startswith(OUTCOMES[0]) for name in table.frame.columns)
    if has_sides and any(are_turned):
        place = table.place(are_turned.index(True))
        raise NextlabelError(f"{place}: the {ID} has been turned round. No answer was recorded.")
    return outcomes.as_shown(labels, are_turned)


def _mark_the_judges(
    store: Store, table: Table, rows: np.ndarray, labels: list[Any], guessed: np.ndarray
) -> None:
    """A label that a judge gave is no person's unless its source says so. Any other is an edit."""
    task, source = store.ledger.state.task, match_column(SOURCE, table.frame.columns)
    query = "SELECT row, value FROM answers WHERE source = 'judge' AND kind = 'label'"
    said = {(row, task.current(json.loads(value))) for row, value in store.ledger.query(query)}
    sources = as_text(table.frame[source]).str.strip_chars().str.to_lowercase() if source else None
    for line, (row, label) in enumerate(zip(rows.tolist(), labels, strict=True)) if said else ():
        is_its_own = (row, task.find(label)) in said
        if sources is None:
            guessed[line] |= is_its_own
        elif sources[line] == "judge":
            guessed[line] = is_its_own


def _unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a CSV cell from running as a formula."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell


def _positions(
    store: Store, table: Table, cells: list[str | None], labels: list[Any]
) -> np.ndarray:
    ids, rows = store.questions, np.full(len(cells), -1)
    spelt = ids.find_spelt(cells) if isinstance(ids, Ids) else [None] * len(cells)
    for at, (cell, label, row) in enumerate(zip(cells, labels, spelt, strict=True)):
        row = None if cell is None else ids.find(cell) if row is None else row
        row = ids.find(_unescaped(cell)) if cell and row is None else row
        if row is not None:
            rows[at] = row
        elif not is_blank(label):
            fault = f"no row has the id {quoted(cell)}" if cell else f"there is a label but no {ID}"
            raise NextlabelError(f"{table.place(at)}: {fault}. No answer was recorded.")
    return rows


def _edited(
    store: Store, rows: np.ndarray, labels: list[Any], confidence: np.ndarray
) -> np.ndarray:
    """Which of an export's guessed labels are not what the export said."""
    state = store.ledger.state
    if state.kind == NUMBER:
        numbers = np.array(list(map(state.task.find, labels)), float)
        codes, confidence = as_if_classes(numbers, confidence)
        others = [(old >= 0) & (old != codes) for old in guesses_behind(store, rows, confidence)]
        return np.all(others or [np.zeros(len(rows), bool)], axis=0)
    classes, exports = state.classes, guesses_behind(store, rows, confidence)
    keys = {label: classes.find(label) for label in set(labels) if not is_blank(label)}
    said = np.array([-2 if keys.get(label) is None else keys[label] for label in labels])
    today = np.array(
        [-2 if (key := classes.current(old)) is None else key for old in range(classes.next_key)]
    )
    edited = np.array([bool(exports) and label in keys for label in labels], bool)
    for guesses in exports:
        edited &= (guesses >= 0) & (today[guesses] != said)
    return edited


def tell_sheet(
    store: Store, path: Path, reading: ReadOptions, who: str | None, *, overrule: bool
) -> Told:
    table = read_table(path, replace(reading, key_column=ID), may_be_empty=True)
    sheet = read_sheet(store, table, path)
    like = Answer(0, "label", None, who=who, origin=path.name)
    replays = None if overrule else sheet.replays
    voices: dict[str | None, list[int]] = {}
    named = match_column(WHO, table.frame.columns)
    for line, name in enumerate(as_text(table.frame[named]) if named else [None] * len(sheet.rows)):
        voices.setdefault((name or "").strip() or who, []).append(line)
    with store.ledger.writing():
        each = [
            record_answers(
                store.ledger,
                [sheet.rows[line] for line in lines],
                [sheet.labels[line] for line in lines],
                lambda at, lines=lines: table.place(lines[at]),  # type: ignore[misc]
                like._replace(who=name),
                replays=replays,
            )
            for name, lines in voices.items()
        ]
    return Told(*map(sum, zip(*map(astuple, each), strict=True)))
