"""Who has labelled, how fast, and how well."""

from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from nextlabel.project import Ledger, State
from nextlabel.project.consensus import FEWEST_IN_PANEL, FEWEST_SHARED
from nextlabel.project.history import page_times, rows_by_person

RECENT_ANSWERS, OWN_ANSWERS, BREAK_SECONDS, FEWEST_GAPS = 5000, 50, 180, 4
SharedVotes = dict[int, dict[str | None, Any]]


@dataclass(frozen=True)
class Person:
    name: str | None
    rows: int
    per_minute: float | None
    """Over their last answers in the page, without breaks."""
    accuracy: float | None
    """As estimated from the rows that they share with a panel."""


def people(ledger: Ledger, shared: SharedVotes) -> list[Person]:
    paces, accuracy = _paces(ledger), _accuracies(ledger.state, shared)
    return [
        Person(ledger.state.people.name_of(who), rows, paces.get(who), accuracy.get(who))
        for who, rows in rows_by_person(ledger)
    ]


def _accuracies(state: State, shared: SharedVotes) -> dict[str | None, float]:
    """From what each said alone. A row that was settled since shows who was right."""
    settled, names = state.consensus.settled - state.consensus.conflicts, dict[str | None, int]()
    votes = [
        (row, names.setdefault(who, len(names)), value)
        for row, said in shared.items()
        for who, value in said.items()
    ]
    if len(shared) < FEWEST_SHARED or not (len(names) >= FEWEST_IN_PANEL or settled):
        return {}
    known = [value == state.labels.get(row) if row in settled else nan for row, _, value in votes]
    panel = state.task.weigh_votes(votes, known)
    return dict(zip(names, panel.accuracies, strict=True)) if panel else {}


def _paces(ledger: Ledger) -> dict[str | None, float]:
    times: dict[str | None, list[float]] = {}
    for who, at in page_times(ledger, RECENT_ANSWERS):
        times.setdefault(who, []).append(at)
    gaps = {who: -np.diff(own[:OWN_ANSWERS]) for who, own in times.items()}
    gaps = {who: own[(own > 0) & (own < BREAK_SECONDS)] for who, own in gaps.items()}
    return {who: float(60 / own.mean()) for who, own in gaps.items() if len(own) >= FEWEST_GAPS}
