"""Who has labelled, how fast, and how far people agree."""

import json
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from nextlabel.evaluation.statistics.dawid_skene import merge_votes
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.statistics.krippendorff import krippendorff_alpha
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import PAGE, SETTLING
from nextlabel.project.state import FEWEST_IN_PANEL, FEWEST_SHARED
from nextlabel.tasks.kinds import NUMBER

RECENT_ANSWERS, OWN_ANSWERS, BREAK_SECONDS, FEWEST_GAPS = 5000, 50, 180, 4


@dataclass(frozen=True)
class Person:
    name: str | None
    rows: int
    per_minute: float | None
    """Over their last answers in the page, without breaks."""
    accuracy: float | None
    """As estimated from the rows that they share with a panel."""


def people(ledger: Ledger) -> list[Person]:
    query = """SELECT who, count(DISTINCT row) FROM answers
        WHERE source = 'person' AND kind = 'label' GROUP BY who ORDER BY 2 DESC"""
    paces, accuracy = _paces(ledger), _accuracies(ledger)
    return [
        Person(who, rows, paces.get(who), accuracy.get(who)) for who, rows in ledger.query(query)
    ]


def _accuracies(ledger: Ledger) -> dict[str | None, float]:
    """From what each said alone. A row that was settled since shows who was right."""
    with ledger.reading() as state:
        if state.kind == NUMBER:
            return {}
        shared, names = _shared_votes(ledger), dict[str | None, int]()
        settled = {row: state.labels.get(row) for row in state.settled - state.conflicts}
    votes = [
        (
            row,
            names.setdefault(who, len(names)),
            key,
            key == settled[row] if row in settled else nan,
        )
        for row, said in shared.items()
        for who, key in said.items()
    ]
    if len(shared) < FEWEST_SHARED or not (len(names) >= FEWEST_IN_PANEL or settled):
        return {}
    rows, raters, keys, known = map(np.array, zip(*votes, strict=True))
    return dict(
        zip(names, merge_votes(rows, raters, keys, known * 1.0).accuracy.tolist(), strict=True)
    )


def _paces(ledger: Ledger) -> dict[str | None, float]:
    query = "SELECT who, at FROM answers WHERE origin = ? AND kind != 'retract' ORDER BY id DESC LIMIT ?"
    times: dict[str | None, list[float]] = {}
    for who, at in ledger.query(query, PAGE, RECENT_ANSWERS):
        times.setdefault(who, []).append(at)
    gaps = {who: -np.diff(own[:OWN_ANSWERS]) for who, own in times.items()}
    gaps = {who: own[(own > 0) & (own < BREAK_SECONDS)] for who, own in gaps.items()}
    return {who: float(60 / own.mean()) for who, own in gaps.items() if len(own) >= FEWEST_GAPS}


def _shared_votes(ledger: Ledger) -> dict[int, dict[str | None, Any]]:
    """What each person said of the rows that several labelled, without sight of the others."""
    query = """SELECT row, who, kind, value, arrival FROM answers
        WHERE source = 'person' AND origin IS NOT ? AND NOT label AND row IN (
            SELECT row FROM answers WHERE source = 'person'
            GROUP BY row HAVING count(DISTINCT quote(who)) > 1)
        ORDER BY id"""
    said: dict[int, dict[str | None, Any]] = {}
    with ledger.reading() as state:
        for row, who, kind, value, arrival in ledger.query(query, SETTLING):
            if kind == "retract" or state.is_current(row, arrival):
                said.setdefault(row, {}).pop(who, None)
                if kind == "label" and (key := state.task.current(json.loads(value))) is not None:
                    said[row][who] = key
    return {row: votes for row, votes in said.items() if len(votes) > 1}


def agreement(ledger: Ledger) -> Interval | None:
    """Krippendorff's alpha on the rows that several people labelled, before any was settled."""
    units = [list(votes.values()) for votes in _shared_votes(ledger).values()]
    return krippendorff_alpha(units, are_numbers=ledger.state.kind == NUMBER)
