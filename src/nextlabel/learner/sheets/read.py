"""Read answers back from a sheet, or from an export that someone has corrected."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.labels import is_blank, is_skip, map_distinct
from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import as_text, cells_of, holds_vectors, match_column
from nextlabel.io.nested import as_read, has_field
from nextlabel.io.read import has_typed_cells
from nextlabel.io.table import Table
from nextlabel.learner.importing.changes import read_columns, revisions_of
from nextlabel.learner.sheets.corrections import Corrections, ReturnedFile, find_corrections
from nextlabel.learner.sheets.from_tools import CARRIED, IN_SIGHT, REPLACED, WHO, seen_with
from nextlabel.learner.sheets.respelling import refuse_blurred, unescaped
from nextlabel.notes import counted, note
from nextlabel.project import Answer, Seen, State
from nextlabel.project.answers import Replays, Told, record_answers
from nextlabel.project.export_log import Exported
from nextlabel.project.frames import (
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
from nextlabel.project.history import asked_together
from nextlabel.project.records import OTHER_CONTENT
from nextlabel.tasks.project import Project
from nextlabel.tasks.questions import Questions

COMPARED_CHARACTERS = 500
LETTERS, LETTERS_AND_DIGITS = r"[^\p{L}]", r"[^\p{L}1-9]"  # 007 is 7, and 1.50 is 1.5


@dataclass(frozen=True)
class TellOptions:
    """What the user says of a file."""

    overrule: bool = False
    """It is newer than whatever was told since it was written."""
    not_an_export: bool = False
    export: int | None = None
    exact: bool = False
    """Nothing has respelt its ids and labels."""


class Circumstances(NamedTuple):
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
    answers: dict[int, Circumstances] = field(default_factory=dict)
    """For each line that holds a person's answer."""
    unchanged: Told = field(default_factory=Told)
    guesses: int = 0


def read_sheet(project: Project, table: Table, path: Path, options: TellOptions) -> Sheet:
    frame, state = table.frame, project.ledger.state
    id_name, label_name = (match_column(name, frame.columns) for name in (ID, LABEL))
    is_repeated = any(match_column(f"{name} (2)", frame.columns) for name in (ID, LABEL))
    if not id_name or not label_name or is_repeated:
        raise NextlabelError(
            f"{path} needs one column {ID} and one column {LABEL}, as `ask` writes them."
        )
    stamps = _stamps(state, frame, path)
    labels = map_distinct(
        partial(_unescaped_label, state), project.columns.answers(frame, label_name)
    )
    cells = cells_of(as_text(frame[id_name]))
    rows = _positions(project.questions, table, cells, labels)
    if not options.exact:
        _refuse_respelt(project, table, path, {id_name: cells, label_name: labels})
    _refuse_other_rows(project, table, rows, path)
    labels = project.questions.as_asked_in(table, cells, labels)
    together = asked_together(project.ledger, {*rows[rows >= 0].tolist()})
    sheet = Sheet(rows.tolist(), labels, together)
    rest = []
    is_marked = (marks := sources_in(frame)) > 0
    if options.not_an_export and len(guesses := np.flatnonzero(marks >= JUDGE)):
        raise NextlabelError(
            f"{table.place(guesses[0])}: its {SOURCE} says that the label is a guess. Leave out "
            "--not-an-export, and only the corrections are recorded. No answer was recorded."
        )
    sights = texts_in(frame, IN_SIGHT).to_list()
    for line, (label, stamp, sight) in enumerate(zip(labels, stamps, sights, strict=True)):
        if is_blank(label):
            sheet.unchanged.blank += 1
        elif sight == CARRIED:
            sheet.unchanged.known += 1
        elif stamp and stamp.seen:
            replays = Replays("teller", stamp.last_answer)
            settles = stamp.kind == CONFLICTS or sight == REPLACED
            sheet.answers[line] = Circumstances(seen_with(stamp.seen, sight), replays, settles)
        elif options.not_an_export or (stamp and stamp.kind != LABELS and not is_marked[line]):
            replays = Replays("teller" if stamp else "origin")
            seen = _as_asked(state, sheet.rows[line], together)
            sheet.answers[line] = Circumstances(seen, replays)
        else:
            rest.append(line)
    is_todays = _shows_todays_cells(project, frame, rows)
    if rest:
        some = frame[rest], rows[rest], [labels[line] for line in rest]
        contents = {int(rows[line]): is_it for line, is_it in is_todays.items()}
        file = ReturnedFile(project, path, *some, contents, lambda at: table.place(rest[at]))
        _add_unstamped(sheet, rest, file, find_corrections(file, options.export), options)
    for line in is_todays.keys() & sheet.answers.keys():
        if (how := sheet.answers[line]).replays.since is None:  # nothing else says when
            arrival = state.on_show.arrival if is_todays[line] else OTHER_CONTENT
            sheet.answers[line] = how._replace(seen=how.seen._replace(arrival=arrival))
    if shown := [name for name in state.settings.roles.hints if has_field(frame, name)]:
        _in_sight_of_hints(project, sheet, shown)
    return sheet


def _in_sight_of_hints(project: Project, sheet: Sheet, shown: list[str]) -> None:
    """An answer that repeats a hint may have been copied with the whole column."""
    task, lines = project.task, list(sheet.answers)
    hints = project.store.corpus.parsed_hints(task.find)
    said = [hints[name].at(np.array([sheet.rows[line] for line in lines], int)) for name in shown]
    for line, *values in zip(lines, *said, strict=True):
        how, given = sheet.answers[line], task.find(sheet.labels[line])
        is_copied = given is not None and any(task.same(given, value) for value in values)
        seen = how.seen._replace(guess=True, bulk=how.seen.bulk or is_copied)
        sheet.answers[line] = how._replace(seen=seen)


def _unescaped_label(state: State, label: Any) -> Any:
    return unescaped(label) if isinstance(label, str) and state.task.find(label) is None else label


def _stamps(state: State, frame: pl.DataFrame, path: Path) -> list[Stamp | None]:
    cells = texts_in(frame, STAMP).to_list()
    stamps = {cell: read_stamp(cell) for cell in set(cells)}
    if any(stamp and stamp.project != state.settings.project for stamp in stamps.values()):
        raise NextlabelError(f"{path} is a sheet of another project. No answer was recorded.")
    return [stamps[cell] for cell in cells]


def _refuse_respelt(
    project: Project, table: Table, path: Path, cells: dict[str, list[Any]]
) -> None:
    ids = project.store.ids.values
    names = () if ids is None or ids.dtype != object else ids, project.ledger.state.classes.listed
    for (column, some), known, what in zip(cells.items(), names, ("id", "label"), strict=True):
        if has_typed_cells(path):  # a cell that is still text is as it was typed
            typed = cells_of(table.frame[column])
            some = [None if isinstance(a, str) else b for a, b in zip(typed, some, strict=True)]
        refuse_blurred(some, known, what, table.place)


def _as_asked(state: State, row: int, together: Seen | None) -> Seen:
    """For a line that does not say what was on show. It may be older than the row's last change.

    If the file's rows were once asked `together`, it is taken for that sheet.
    """
    if row in state.leases:
        return together or state.leases.asked_as[row]
    asked = state.leases.asked_as.get(row)
    return state.on_show._replace(arrival=asked.arrival if asked else 0)


def _add_unstamped(
    sheet: Sheet,
    lines: list[int],
    file: ReturnedFile,
    found: Corrections | None,
    options: TellOptions,
) -> None:
    state = file.state
    told_before = {row for row, _ in file.told_before} if found else set()
    for at, line in enumerate(lines):
        seen = _as_asked(state, sheet.rows[line], sheet.together)
        if found is None:
            may_be_copied = file.same[:, at].any() and sheet.rows[line] not in state.leases
            sheet.answers[line] = Circumstances(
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
            # A whole column can be marked as a person's at one stroke.
            seen = seen._replace(bulk=seen.guess and bool(file.same[:, at].any()))
            if not found.unchanged[at]:
                seen = _with_clear_name(file, at, seen, options)
                _refuse_new_class(file, at)
        since = export.last_answer if export else None
        sheet.answers[line] = Circumstances(seen, Replays("anyone", since))


def _differs_now(file: ReturnedFile, at: int, export: Exported) -> bool:
    """Whether the label that a line had in its export has been corrected or withdrawn since."""
    state, row = file.state, int(file.rows[at])
    was = state.task.current(export.values.item(at))
    differs = was is not None and was != state.consensus.peoples_label(row)
    return differs and state.is_current(row, export.seen.arrival)


def _with_clear_name(file: ReturnedFile, at: int, seen: Seen, options: TellOptions) -> Seen:
    """A name may have passed to another class since the export was written."""
    task, classes, label = file.state.task, file.state.classes, file.labels[at]
    if seen.classes == classes.version:
        return seen
    then, today = task.as_of(seen.classes).find(label), task.find(label)
    if then is None or today is None or task.current(then) == today:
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
    if not file.state.settings.closed_classes and file.values[at] is None and not is_skip(label):
        raise NextlabelError(
            f"{file.place(at)}: {quoted(label)} is not one of the classes, and may be one whose "
            "spelling a spreadsheet changed. If it is new, first add it with `nextlabel "
            "classes`. No answer was recorded."
        )


def _positions(
    questions: Questions, table: Table, cells: list[str | None], labels: list[Any]
) -> np.ndarray:
    rows = questions.find_written(cells)
    for at, (cell, label) in enumerate(zip(cells, labels, strict=True)):
        if rows[at] is None and cell:
            (rows[at],) = questions.find_written([unescaped(cell)])
        if rows[at] is None and not is_blank(label):
            fault = f"no row has the id {quoted(cell)}" if cell else f"there is a label but no {ID}"
            raise NextlabelError(f"{table.place(at)}: {fault}. No answer was recorded.")
    return np.array([-1 if row is None else row for row in rows], np.int64)


def tell_sheet(
    project: Project, table: Table, path: Path, who: str | None, options: TellOptions
) -> Told:
    sheet = read_sheet(project, table, path, options)
    names, told = texts_in(table.frame, WHO).to_list(), sheet.unchanged
    alike: dict[tuple[str | None, Circumstances], list[int]] = defaultdict(list)
    for line, how in sorted(sheet.answers.items()):
        alike[names[line] or who, how].append(line)
    with project.ledger.writing() as state:
        asked = set(state.leases.pending())
        for (name, how), lines in alike.items():
            told += record_answers(
                project.ledger,
                [sheet.rows[line] for line in lines],
                [sheet.labels[line] for line in lines],
                lambda at, lines=lines: table.place(lines[at]),  # type: ignore[misc]
                Answer(0, "label", None, who=name, origin=path.name, seen=how.seen),
                replays=None if options.overrule else how.replays,
                settles=how.settles,
            )
    if any(
        how.seen.guess and sheet.rows[line] in asked for line, how in sheet.answers.items()
    ) and (state.settings.goal or state.settings.audit):
        note(
            "This file shows hints or guesses, so its answers train the model but do not count "
            "as checks or audit answers. Some rows will be asked again. Answer on a sheet from "
            "`ask`, and add no hint column to it."
        )
    if sheet.guesses:
        note(
            f"Ignoring {counted(int(sheet.guesses), 'label')} that a model guessed, and that "
            f"nobody changed. To confirm one, set its {SOURCE} to 'person'."
        )
    return told.note_outdated()


def _normalised(column: pl.Series, dropped: str) -> pl.Series:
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


def _shows_todays_cells(project: Project, frame: pl.DataFrame, rows: np.ndarray) -> dict[int, bool]:
    """For the lines whose row has changed, as far as the file has the cells to show it."""
    lines = np.flatnonzero(_have_changed(project, rows))
    if not len(lines := lines[np.isin(rows[lines], project.task.single_rows(rows[lines]))]):
        return {}
    names = read_columns(project.store)
    cells = project.store.corpus.fields.read(frame[lines], names)
    differs = np.isin(rows[lines], revisions_of(project.store, rows[lines], cells)["row"])
    is_known = differs | (cells.width == len(names))
    return dict(zip(lines[is_known].tolist(), (~differs[is_known]).tolist(), strict=True))


def _refuse_other_rows(project: Project, table: Table, rows: np.ndarray, path: Path) -> None:
    """A sheet's cells must belong to its ids, though a spreadsheet may respell numbers and dates."""
    lines = np.flatnonzero((rows >= 0) & ~_have_changed(project, rows))
    own = project.questions.frame(rows[lines])
    own = own.drop(project.store.corpus.roles.hint_columns)  # they may have been replaced since
    names = [c.name for c in own if not holds_vectors(c) and has_field(table.frame, c.name)]
    given = project.store.corpus.fields.read(table.frame[lines], names)
    pairs = [(as_read(own[name]), as_read(given[name])) for name in names]
    if all(ours.equals(theirs) for ours, theirs in pairs):
        return
    for dropped in (LETTERS_AND_DIGITS, LETTERS):
        ours, theirs = (
            pl.DataFrame([_normalised(c, dropped) for c in side]).hash_rows()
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
        ours, theirs = (
            _normalised(column, "[^a-z]").replace("", None) for column in (ours, theirs)
        )
        differs = (ours != theirs).drop_nulls()
        if len(differs) > 1 and 2 * differs.sum() > len(differs):
            raise NextlabelError(
                f"In {path}, column {quoted(ours.name)} does not match the rows of those ids. Is it "
                "another project's sheet? If you changed that column on purpose, delete it. "
                "No answer was recorded."
            )
