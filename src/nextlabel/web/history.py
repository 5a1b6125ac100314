"""Answers already given, for looking back over."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from nextlabel.project.ledger import Ledger
from nextlabel.project.state import State

Only = Literal["all", "mine", "skipped", "notes", "conflicts"]


@dataclass(frozen=True)
class Said:
    """An answer that stands. `value` is a class's key, a number, or None for a skip."""

    who: str | None
    source: str
    value: Any
    note: str | None
    guideline: int | None
    at: float


def reviewed(state: State, only: Only, who: str | None, value: Any, noted: set[int]) -> list[int]:
    """Answered rows, latest first, perhaps only those whose label is `value`."""
    wanted = {"skipped": state.skipped, "notes": noted, "conflicts": state.conflicts}.get(only)
    return [
        row
        for row, voices in reversed(state.standing.items())
        if (wanted is None or row in wanted)
        and not _is_blind(state, row, who)
        and (only != "mine" or ("person", who) in voices)
        and (value is None or state.labels.get(row) == value)
    ]


def _is_blind(state: State, row: int, who: str | None) -> bool:
    """Whoever holds a row is to answer it without seeing what others said."""
    return state.leases.get(row, 0) > time.time() and state.holders[row] == who


def rows_with_notes(ledger: Ledger) -> set[int]:
    return {row for (row,) in ledger.query("SELECT row FROM answers WHERE note IS NOT NULL")}


def said_of(ledger: Ledger, row: int, reader: str | None) -> list[Said]:
    query = (
        "SELECT arrival, source, who, note, guideline, at FROM answers WHERE row = ? ORDER BY id"
    )
    with ledger.reading() as state:
        if _is_blind(state, row, reader):
            return []
        latest = {
            (source, who): rest
            for arrival, source, who, *rest in ledger.query(query, row)
            if state.is_current(row, arrival)
        }
        return [
            Said(who, source, value, *latest[source, who])
            for (source, who), value in state.standing.get(row, {}).items()
        ]
