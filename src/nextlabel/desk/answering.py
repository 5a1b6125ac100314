"""Record one answer, or undo one. Each carries a key, so that sending it again is harmless."""

import json
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import PAGE, SETTLING, Answer
from nextlabel.ledger.state import State
from nextlabel.tasks.kinds import NUMBER


def _is_resend(ledger: Ledger, key: str, row: int) -> bool:
    rows = [found for (found,) in ledger.query("SELECT row FROM answers WHERE key = ?", key)]
    if rows and rows != [row]:
        raise NextlabelError("That key was used for another row. Each answer needs its own.")
    return bool(rows)


def _checked(state: State, value: float) -> Any:
    if state.kind == NUMBER:
        return state.task.parse(value)
    if not isinstance(value, int) or not 0 <= value < state.classes.next_key:
        raise NextlabelError(f"No class has the key {value}.")
    if (key := state.classes.current(value)) is None:
        raise NextlabelError("That class has been removed.")
    return key


def answer(
    ledger: Ledger,
    key: str,
    who: str | None,
    row: int,
    value: Any,
    note: str | None,
    *,
    settles: bool,
) -> None:
    """`value` is a class's key, a number, or None to skip. To settle a row withdraws those who differ."""
    with ledger.writing() as state:
        if _is_resend(ledger, key, row):
            return
        value = None if value is None else _checked(state, value)
        settles = settles and value is not None
        origin = SETTLING if settles else PAGE
        withdrawn = [
            Answer(row, "retract", None, source, name, origin, key=f"{key}/{at}")
            for at, ((source, name), said) in enumerate(state.standing.get(row, {}).items())
            if settles and source == "person" and name != who and said != value
        ]
        kind = "skip" if value is None else "label"
        ledger.add_answers(
            [*withdrawn, Answer(row, kind, value, "person", who, origin, note or None, key=key)]
        )


def undo(ledger: Ledger, key: str, row: int, undone: str) -> bool:
    """Put back what stood before the answer `undone`. Gives whether the row is open to ask again."""
    query = """SELECT id, key, kind, value, who, origin, note, ask FROM answers
        WHERE row = ? AND source = 'person' ORDER BY id"""
    with ledger.writing() as state:
        if _is_resend(ledger, key, row):
            return False
        records, restored, was_asked = ledger.query(query, row), [], False
        for at, record in enumerate(records):
            name, slash, part = (record["key"] or "").partition("/")
            if name != undone:
                continue
            who, origin = record["who"], record["origin"]
            last = next(one for one in reversed(records) if one["who"] == who)
            if (last["kind"], last["value"]) != (record["kind"], record["value"]):
                raise NextlabelError("It has been changed since, so it was not undone.")
            before = [one for one in records[:at] if one["who"] == who]
            kind, value, note = ("retract", None, None)
            if before:
                kind, value, note = (before[-1][column] for column in ("kind", "value", "note"))
                value = json.loads(value)
            restored.append(
                Answer(row, kind, value, "person", who, origin, note, key=key + slash + part)
            )
            was_asked = record["ask"] is not None and origin == PAGE and state.holders[row] == who
        ledger.add_answers(restored)
        return was_asked
