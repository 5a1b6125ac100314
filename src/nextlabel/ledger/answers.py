"""Check answers against the classes, and record those that say something new."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any, Literal

from nextlabel.errors import NextlabelError
from nextlabel.ledger.classes import add_classes
from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import Answer
from nextlabel.notes import counted, detail
from nextlabel.tasks.classes import SKIP, is_blank, loose
from nextlabel.tasks.kinds import Task

Replays = Literal["origin", "teller", "anyone"]
"""Whose old answers a file may hold: only its own; as a copy of a sheet, any of its teller's; as an
export, anyone's."""


@dataclass
class Told:
    """What became of some answers."""

    labelled: int = 0
    corrected: int = 0
    skipped: int = 0
    known: int = 0
    blank: int = 0
    superseded: int = 0
    """Told before, and corrected from another file since."""
    confirmed: int = 0
    """Found right at a second look."""


def is_skip(answer: Any) -> bool:
    return isinstance(answer, str) and "(" in answer and loose(answer) == SKIP


def record_answers(
    ledger: Ledger,
    rows: Sequence[int],
    answers: Sequence[Any],
    place: Callable[[int], str],
    like: Answer,
    *,
    replays: Replays | None = None,
) -> Told:
    """Record all of the answers or none, with the source, who, origin and so on of `like`.

    `place` names the nth answer in a message. `replays` says which old answers the file may
    be repeating; those do not undo a later correction.
    """
    with ledger.writing() as state:
        given = [at for at, answer in enumerate(answers) if not is_blank(answer)]
        if not state.settings["closed_classes"]:
            new = state.classes.unknown(answers[at] for at in given if not is_skip(answers[at]))
            add_classes(ledger, new)
            if new:
                detail(f"Found {counted(len(new), 'new class')} in the answers.")
        said = _parse(state.task, rows, answers, given, place)
        before = _told_before(ledger, like, replays) if replays else set()
        told, fresh = Told(blank=len(answers) - len(given)), []
        for row, key in said.items():
            own = state.standing.get(row, {}).get((like.source, like.who), ...)
            is_repeat = _same(own, key) or (
                replays == "anyone"
                and row not in state.judged
                and _same(state.labels.get(row, ...), key)
            )
            # A file that was written before the row went out again holds only the first look.
            is_new_look = not replays or (replays != "anyone" and row in state.leases)
            looks_again = like.source == "person" and is_new_look and state.awaits_second_look(row)
            if is_repeat and not looks_again:
                told.known += 1
            elif (row, key) in before and not looks_again:
                told.superseded += 1
            else:
                fresh.append(Answer(row, "skip" if key is None else "label", key, *like[3:]))
                is_another_voice = own is ... and state.is_heard(row) and not looks_again
                if key is None:
                    told.skipped += 1
                elif state.labels.get(row, key) != key and not is_another_voice:
                    told.corrected += 1
                elif looks_again and row in state.labels:
                    told.confirmed += 1
                else:
                    told.labelled += 1
        ledger.add_answers(
            answer._replace(key=f"{like.key}:{answer.row}") if like.key else answer
            for answer in fresh
        )
    return told


def _same(known: Any, told: Any) -> bool:
    """A workbook keeps only 15 digits of a number for sure."""
    are_numbers = isinstance(known, float) and isinstance(told, float)
    return isclose(known, told, rel_tol=1e-14) if are_numbers else known == told


def _parse(
    task: Task,
    rows: Sequence[int],
    answers: Sequence[Any],
    given: list[int],
    place: Callable[[int], str],
) -> dict[int, int | None]:
    said: dict[int, int | None] = {}
    faults = []
    for at in given:
        try:
            key = None if is_skip(answers[at]) else task.parse(answers[at])
            if said.setdefault(rows[at], key) != key:
                raise NextlabelError("this row is given twice, with different answers.")
        except NextlabelError as error:
            faults.append(f"{place(at)}: {error}")
            if len(faults) == 10:
                break
    if faults:
        raise NextlabelError("\n".join([*faults, "No answer was recorded."]))
    return said


def _told_before(ledger: Ledger, like: Answer, replays: Replays) -> set[tuple[int, int | None]]:
    """Old answers that the file would only be repeating. It can always correct its own last word."""
    current = ledger.state.task.current
    from_here: dict[int, int | None] = {}
    latest_is_from_here: dict[int, bool] = {}
    ever = set()
    for answer in ledger.answers_of(None if replays == "anyone" else like):
        row, key = answer["row"], None if answer["value"] is None else current(answer["value"])
        ever.add((row, key))
        latest_is_from_here[row] = answer["origin"] == like.origin
        if latest_is_from_here[row]:
            from_here[row] = key
    copies = {pair for pair in ever if replays != "origin" and not latest_is_from_here[pair[0]]}
    return copies | set(from_here.items())


def retract(ledger: Ledger, rows: Sequence[int]) -> None:
    """Withdraw every standing answer on some rows."""
    with ledger.writing() as state:
        ledger.add_answers(
            Answer(row, "retract", None, *voice)
            for row in dict.fromkeys(rows)
            for voice in state.standing.get(row, {})
        )
