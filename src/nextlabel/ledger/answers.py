"""Check answers against the classes, and record those that say something new."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.ledger.classes import add_classes
from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import Answer
from nextlabel.notes import counted, detail
from nextlabel.tasks.classes import SKIP, Classes, is_blank, loose


@dataclass
class Told:
    """What became of some answers."""

    labelled: int = 0
    corrected: int = 0
    skipped: int = 0
    known: int = 0
    blank: int = 0
    superseded: int = 0
    """Told from this origin before, and corrected from elsewhere since."""


def is_skip(answer: Any) -> bool:
    return isinstance(answer, str) and "(" in answer and loose(answer) == SKIP


def record_answers(
    ledger: Ledger,
    rows: Sequence[int],
    answers: Sequence[Any],
    place: Callable[[int], str],
    like: Answer,
    *,
    overrule: bool = False,
) -> Told:
    """Record all of the answers or none, with the source, who, origin and so on of `like`.

    `place` names the nth answer in a message. An answer that its origin has given before does not
    undo a later correction, unless `overrule`.
    """
    with ledger.writing() as state:
        given = [at for at, answer in enumerate(answers) if not is_blank(answer)]
        if not state.settings["closed_classes"]:
            new = state.classes.unknown(answers[at] for at in given if not is_skip(answers[at]))
            add_classes(ledger, new)
            if new:
                detail(f"Found {counted(len(new), 'new class')} in the answers.")
        said = _parse(state.classes, rows, answers, given, place)
        before = {} if overrule or like.origin is None else _last_from(ledger, like)
        told, fresh = Told(blank=len(answers) - len(given)), []
        for row, key in said.items():
            if state.standing.get(row, {}).get((like.source, like.who), ...) == key:
                told.known += 1
            elif before.get(row, ...) == key:
                told.superseded += 1
            else:
                fresh.append(Answer(row, "skip" if key is None else "label", key, *like[3:]))
                if key is None:
                    told.skipped += 1
                elif state.labels.get(row, key) != key:
                    told.corrected += 1
                else:
                    told.labelled += 1
        ledger.add_answers(
            answer._replace(key=f"{like.key}:{answer.row}") if like.key else answer
            for answer in fresh
        )
    return told


def _parse(
    classes: Classes,
    rows: Sequence[int],
    answers: Sequence[Any],
    given: list[int],
    place: Callable[[int], str],
) -> dict[int, int | None]:
    said: dict[int, int | None] = {}
    faults = []
    for at in given:
        try:
            key = None if is_skip(answers[at]) else classes.parse(answers[at])
            if said.setdefault(rows[at], key) != key:
                raise NextlabelError("this row is given twice, with different answers.")
        except NextlabelError as error:
            faults.append(f"{place(at)}: {error}")
            if len(faults) == 10:
                break
    if faults:
        raise NextlabelError("\n".join([*faults, "No answer was recorded."]))
    return said


def _last_from(ledger: Ledger, like: Answer) -> dict[int, int | None]:
    current = ledger.state.classes.current
    return {
        answer["row"]: None if answer["value"] is None else current(answer["value"])
        for answer in ledger.history()
        if (answer["origin"], answer["source"], answer["who"])
        == (like.origin, like.source, like.who)
    }


def retract(ledger: Ledger, rows: Sequence[int]) -> None:
    """Withdraw every standing answer on some rows."""
    with ledger.writing() as state:
        ledger.add_answers(
            Answer(row, "retract", None, *voice)
            for row in dict.fromkeys(rows)
            for voice in state.standing.get(row, {})
        )
