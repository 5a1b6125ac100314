"""Read answers back from a sheet, or from an export that someone has corrected."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.ids import Ids
from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import as_text, cells_of, match_column
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.exporting.export_log import Exported
from nextlabel.learner.importing.label_columns import answers_in
from nextlabel.learner.sheets.alignment import refuse_other_rows, shows_todays_cells
from nextlabel.learner.sheets.corrections import Corrections, ReturnedFile, find_corrections
from nextlabel.learner.sheets.respelling import refuse_blurred, unescaped
from nextlabel.notes import counted, note
from nextlabel.project.answers import Replays, Told, is_skip, record_answers
from nextlabel.project.own_columns import (
    CONFLICTS,
    ID,
    JUDGE,
    LABEL,
    LABELS,
    PERSON,
    SOURCE,
    STAMP,
    Stamp,
    read_stamp,
    sources_in,
    texts_in,
)
from nextlabel.project.records import Answer, Seen
from nextlabel.project.revisions import OTHER_CONTENT
from nextlabel.project.state import State
from nextlabel.project.store import Store
from nextlabel.tasks.classification.classes import is_blank
from nextlabel.tasks.kinds import NUMBER
from nextlabel.tasks.preference.answers import OUTCOMES, Outcomes
from nextlabel.tasks.regression.answers import with_decimal_points

WHO = "nl_who"
TYPED_FORMATS = (
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".ods",
    ".parquet",
    ".jsonl",
    ".ndjson",
    ".json",
)


@dataclass(frozen=True)
class TellOptions:
    """What the user says of a file."""

    overrule: bool = False
    """It is newer than whatever was told since it was written."""
    not_an_export: bool = False
    export: int | None = None
    exact: bool = False
    """Nothing has respelt its ids and labels."""


class Context(NamedTuple):
    """How a line's answer was given."""

    seen: Seen
    replays: Replays
    settles: bool = False


@dataclass
class Sheet:
    rows: list[int]
    """Each line's position in the project; -1 for a line with neither id nor label."""
    labels: list[Any]
    together: Seen | None
    """What was on show when its rows were asked for together, if they were."""
    contexts: dict[int, Context] = field(default_factory=dict)
    """For each line that holds a person's answer."""
    unchanged: Told = field(default_factory=Told)
    guesses: int = 0


def read_sheet(store: Store, table: Table, path: Path, options: TellOptions) -> Sheet:
    frame, state = table.frame, store.ledger.state
    id_name, label_name = (match_column(name, frame.columns) for name in (ID, LABEL))
    if (
        not id_name
        or not label_name
        or any(match_column(f"{name} (2)", frame.columns) for name in (ID, LABEL))
    ):
        raise NextlabelError(
            f"{path} needs one column {ID} and one column {LABEL}, as `ask` writes them."
        )
    stamps = _stamps(state, frame, path)
    labels = answers_in(frame, label_name, state)
    labels = with_decimal_points(labels) if state.kind == NUMBER else labels
    spelt = {
        label: label if state.task.find(label) is not None else unescaped(label)
        for label in set(labels)
        if isinstance(label, str)
    }
    labels = [spelt.get(label, label) for label in labels]
    cells = cells_of(as_text(frame[id_name]))
    rows = _positions(store, table, cells, labels)
    if not options.exact:
        _refuse_respelt(store, table, path, {id_name: cells, label_name: labels})
    refuse_other_rows(store, table, rows, path)
    if isinstance(outcomes := state.task, Outcomes):
        labels = _as_shown(store, outcomes, table, cells, labels)
    sheet = Sheet(rows.tolist(), labels, store.ledger.asked_together({*rows[rows >= 0].tolist()}))
    rest = []
    is_marked = (marks := sources_in(frame)) > 0
    if options.not_an_export and len(guesses := np.flatnonzero(marks >= JUDGE)):
        raise NextlabelError(
            f"{table.place(guesses[0])}: its {SOURCE} says that the label is a guess. Leave out "
            "--not-an-export, and only the corrections are recorded. No answer was recorded."
        )
    for line, (label, stamp) in enumerate(zip(labels, stamps, strict=True)):
        if is_blank(label):
            sheet.unchanged.blank += 1
        elif stamp and stamp.seen:
            replays = Replays("teller", stamp.last_answer)
            sheet.contexts[line] = Context(stamp.seen, replays, stamp.kind == CONFLICTS)
        elif options.not_an_export or (stamp and stamp.kind != LABELS and not is_marked[line]):
            replays = Replays("teller" if stamp else "origin")
            sheet.contexts[line] = Context(
                _as_asked(state, sheet.rows[line], sheet.together), replays
            )
        else:
            rest.append(line)
    is_todays = shows_todays_cells(store, frame, rows)
    if rest:
        some = frame[rest], rows[rest], [labels[line] for line in rest]
        contents = {int(rows[line]): is_it for line, is_it in is_todays.items()}
        file = ReturnedFile(store, path, *some, contents, lambda at: table.place(rest[at]))
        _add_unstamped(sheet, rest, file, find_corrections(file, options.export), options)
    for line in is_todays.keys() & sheet.contexts.keys():
        if (context := sheet.contexts[line]).replays.since is None:  # nothing else says when
            arrival = state.on_show.arrival if is_todays[line] else OTHER_CONTENT
            sheet.contexts[line] = context._replace(seen=context.seen._replace(arrival=arrival))
    return sheet


def _stamps(state: State, frame: pl.DataFrame, path: Path) -> list[Stamp | None]:
    cells = texts_in(frame, STAMP).to_list()
    stamps = {cell: read_stamp(cell) for cell in set(cells)}
    if any(stamp and stamp.project != state.settings["project"] for stamp in stamps.values()):
        raise NextlabelError(f"{path} is a sheet of another project. No answer was recorded.")
    return [stamps[cell] for cell in cells]


def _refuse_respelt(store: Store, table: Table, path: Path, cells: dict[str, list[Any]]) -> None:
    ids = store.ids.values
    names = () if ids is None or ids.dtype != object else ids, store.ledger.state.classes.listed
    for (column, some), known, what in zip(cells.items(), names, ("id", "label"), strict=True):
        if path.suffix.lower() in TYPED_FORMATS:  # a cell that is still text is as it was typed
            typed = cells_of(table.frame[column])
            some = [None if isinstance(a, str) else b for a, b in zip(typed, some, strict=True)]
        refuse_blurred(some, known, what, table.place)


def _as_asked(state: State, row: int, together: Seen | None) -> Seen:
    """For a line that does not say what was on show. It may be older than the row's last change.

    If the file's rows were once asked `together`, it is taken for that sheet.
    """
    if row in state.leases:
        return together or state.asked_as[row]
    return state.on_show._replace(arrival=state.asked_as[row][0] if row in state.asked_as else 0)


def _add_unstamped(
    sheet: Sheet,
    lines: list[int],
    file: ReturnedFile,
    found: Corrections | None,
    options: TellOptions,
) -> None:
    state = file.state
    told_before = (
        {row for row, _ in file.store.ledger.told_from(file.path.name)} if found else set()
    )
    for at, line in enumerate(lines):
        seen = _as_asked(state, sheet.rows[line], sheet.together)
        if found is None:
            may_be_copied = file.same[:, at].any() and sheet.rows[line] not in state.leases
            sheet.contexts[line] = Context(
                seen._replace(label=bool(may_be_copied)), Replays("origin")
            )
            continue
        source, export = found.sources[at], found.exports[at]
        if found.unchanged[at]:
            is_persons = source == PERSON or sheet.rows[line] in told_before
            is_superseded = is_persons and export is not None and _differs_now(file, at, export)
            if not (is_superseded and options.overrule):
                sheet.guesses += bool(source >= JUDGE and not is_superseded)
                sheet.unchanged.superseded += bool(is_superseded)
                sheet.unchanged.known += bool(source < JUDGE and not is_superseded)
                continue
        if export is not None:
            seen = export.seen._replace(guess=bool(source > PERSON), label=bool(source == PERSON))
            if not found.unchanged[at]:
                seen = _with_clear_name(file, at, seen, options)
                _refuse_new_class(file, at)
        since = export.last_answer if export else None
        sheet.contexts[line] = Context(seen, Replays("anyone", since))


def _differs_now(file: ReturnedFile, at: int, export: Exported) -> bool:
    """Whether the label that a line had in its export has been corrected or withdrawn since."""
    state, row = file.state, int(file.rows[at])
    was = state.task.current(export.values[at].item())
    return (
        was is not None
        and was != state.peoples_label(row)
        and state.is_current(row, export.seen.arrival)
    )


def _with_clear_name(file: ReturnedFile, at: int, seen: Seen, options: TellOptions) -> Seen:
    """A name may have passed to another class since the export was written."""
    classes, label = file.state.classes, file.labels[at]
    if seen.classes == classes.version:
        return seen
    then, today = classes.as_of(seen.classes).find(label), classes.find(label)
    if then is None or today is None or classes.current(then) == today:
        return seen
    if not options.overrule:
        raise NextlabelError(
            f"{file.place(at)}: {quoted(label)} named another class when this export was written. "
            "Correct a new export, or give --overrule if today's class is meant. "
            "No answer was recorded."
        )
    return seen._replace(classes=classes.version)


def _refuse_new_class(file: ReturnedFile, at: int) -> None:
    """Where any answer makes a class, one that a spreadsheet respelt would pass for a correction."""
    label = file.labels[at]
    if (
        not file.state.settings["closed_classes"]
        and np.isnan(file.values[at])
        and not is_skip(label)
    ):
        raise NextlabelError(
            f"{file.place(at)}: {quoted(label)} is not one of the classes, and may be one that was "
            "respelt on the way. If it is new, first add it with `nextlabel classes`. "
            "No answer was recorded."
        )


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


def _positions(
    store: Store, table: Table, cells: list[str | None], labels: list[Any]
) -> np.ndarray:
    ids, rows = store.questions, np.full(len(cells), -1)
    spelt = ids.find_spelt(cells) if isinstance(ids, Ids) else [None] * len(cells)
    for at, (cell, label, row) in enumerate(zip(cells, labels, spelt, strict=True)):
        row = None if cell is None else ids.find(cell) if row is None else row
        row = ids.find(unescaped(cell)) if cell and row is None else row
        if row is not None:
            rows[at] = row
        elif not is_blank(label):
            fault = f"no row has the id {quoted(cell)}" if cell else f"there is a label but no {ID}"
            raise NextlabelError(f"{table.place(at)}: {fault}. No answer was recorded.")
    return rows


def tell_sheet(
    store: Store, path: Path, reading: ReadOptions, who: str | None, options: TellOptions
) -> Told:
    table = read_table(path, replace(reading, key_column=ID), may_be_empty=True)
    sheet = read_sheet(store, table, path, options)
    names, told = texts_in(table.frame, WHO).to_list(), sheet.unchanged
    alike: dict[tuple[str | None, Context], list[int]] = defaultdict(list)
    for line, context in sorted(sheet.contexts.items()):
        alike[names[line] or who, context].append(line)
    with store.ledger.writing():
        for (name, context), lines in alike.items():
            told += record_answers(
                store.ledger,
                [sheet.rows[line] for line in lines],
                [sheet.labels[line] for line in lines],
                lambda at, lines=lines: table.place(lines[at]),  # type: ignore[misc]
                Answer(0, "label", None, who=name, origin=path.name, seen=context.seen),
                replays=None if options.overrule else context.replays,
                settles=context.settles,
            )
    if sheet.guesses:
        note(
            f"Passing over {counted(int(sheet.guesses), 'label')} that a model guessed, and that "
            f"nobody changed. To confirm one, set its {SOURCE} to 'person'."
        )
    return told.note_outdated()
