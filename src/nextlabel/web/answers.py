"""Record one answer, or undo one. Each carries a key, so that sending it again is harmless."""

import json
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.project.answers import settling
from nextlabel.project.ledger import SEEN, Ledger
from nextlabel.project.records import PAGE, Answer, Seen
from nextlabel.project.state import State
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


def answer(ledger: Ledger, given: Answer, *, settles: bool) -> bool:
    """Its value is a class's key, a number, or None to skip. Gives whether its row has changed."""
    assert given.key is not None
    with ledger.writing() as state:
        if _is_resend(ledger, given.key, given.row):
            return bool(given.seen and not state.is_current(given.row, given.seen.arrival))
        value = None if given.value is None else _checked(state, given.value)
        seen = given.seen or state.seen_for(given.row)
        if any(ours < theirs for ours, theirs in zip(state.on_show[:3], seen, strict=False)):
            raise NextlabelError("It names a version of the row, classes or guidelines to come.")
        seen = seen._replace(classes=max(seen.classes, state.new_classes.version_of(value)))
        kind = "skip" if value is None else "label"
        given = given._replace(kind=kind, value=value, origin=PAGE, seen=seen)
        is_current = state.is_current(given.row, seen.arrival)
        ledger.add_answers(settling(state, given) if settles and is_current else [given])
        return not is_current


def undo(ledger: Ledger, key: str, row: int, undone: str) -> bool:
    """Put back what stood before the answer `undone`. Gives whether the row is open to ask again."""
    query = f"""SELECT id, key, kind, value, who, origin, note, ask, {SEEN}, guess, label FROM answers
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
            before = [one for one in records[:at] if one["who"] == who][-1:]
            withdrawal = Answer(row, "retract", None, "person", who, origin, key=key + slash + part)
            if not before or not state.is_current(row, before[0]["arrival"]):
                restored.append(withdrawal)
                withdrawal = withdrawal._replace(key=None)
            restored += (
                withdrawal._replace(
                    kind=one["kind"],
                    value=json.loads(one["value"]),
                    note=one["note"],
                    seen=Seen(*(one[name] for name in Seen._fields)),
                )
                for one in before
            )
            was_asked = record["ask"] is not None and origin == PAGE and state.holders[row] == who
        ledger.add_answers(restored)
        return was_asked
