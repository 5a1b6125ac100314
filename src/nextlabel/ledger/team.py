"""Who has labelled, how fast, and how far people agree."""

import json
from dataclasses import dataclass

import numpy as np

from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import PAGE, SETTLING
from nextlabel.statistics.agreement import krippendorff_alpha
from nextlabel.statistics.intervals import Interval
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
    paces, reliability = _paces(ledger), ledger.state.reliability
    return [
        Person(who, rows, paces.get(who), reliability.get(who)) for who, rows in ledger.query(query)
    ]


def _paces(ledger: Ledger) -> dict[str | None, float]:
    query = "SELECT who, at FROM answers WHERE origin = ? AND kind != 'retract' ORDER BY id DESC LIMIT ?"
    times: dict[str | None, list[float]] = {}
    for who, at in ledger.query(query, PAGE, RECENT_ANSWERS):
        times.setdefault(who, []).append(at)
    gaps = {who: -np.diff(own[:OWN_ANSWERS]) for who, own in times.items()}
    gaps = {who: own[(own > 0) & (own < BREAK_SECONDS)] for who, own in gaps.items()}
    return {who: float(60 / own.mean()) for who, own in gaps.items() if len(own) >= FEWEST_GAPS}


def agreement(ledger: Ledger) -> Interval | None:
    """Krippendorff's alpha on the rows that several people labelled, before any was settled."""
    query = """SELECT row, who, kind, value FROM answers
        WHERE source = 'person' AND origin IS NOT ? AND row IN (
            SELECT row FROM answers WHERE source = 'person'
            GROUP BY row HAVING count(DISTINCT quote(who)) > 1)
        ORDER BY id"""
    said: dict[int, dict[str | None, int | None]] = {}
    with ledger.reading() as state:
        for row, who, kind, value in ledger.query(query, SETTLING):
            key = state.task.current(json.loads(value)) if kind == "label" else None
            said.setdefault(row, {})[who] = key
    units = [[key for key in votes.values() if key is not None] for votes in said.values()]
    units = [votes for votes in units if len(votes) > 1]
    return krippendorff_alpha(units, are_numbers=state.kind == NUMBER)
