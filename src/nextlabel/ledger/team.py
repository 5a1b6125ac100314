"""Who has labelled, how fast, and how far people agree."""

from dataclasses import dataclass

import numpy as np

from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import PAGE, SETTLING
from nextlabel.statistics.agreement import krippendorff_alpha
from nextlabel.statistics.intervals import Interval

RECENT_ANSWERS, BREAK_SECONDS, FEWEST_GAPS = 50, 180, 4


@dataclass(frozen=True)
class Person:
    name: str | None
    rows: int
    per_minute: float | None
    """Over their last answers in the page, without breaks."""


def people(ledger: Ledger) -> list[Person]:
    query = """SELECT who, count(DISTINCT row) FROM answers
        WHERE source = 'person' AND kind = 'label' GROUP BY who ORDER BY 2 DESC"""
    return [Person(who, rows, _pace(ledger, who)) for who, rows in ledger.query(query)]


def _pace(ledger: Ledger, who: str | None) -> float | None:
    query = """SELECT at FROM answers WHERE who IS ? AND origin = ? AND kind != 'retract'
        ORDER BY id DESC LIMIT ?"""
    gaps = -np.diff([at for (at,) in ledger.query(query, who, PAGE, RECENT_ANSWERS)])
    gaps = gaps[(gaps > 0) & (gaps < BREAK_SECONDS)]
    return float(60 / gaps.mean()) if len(gaps) >= FEWEST_GAPS else None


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
            key = state.classes.current(int(value)) if kind == "label" else None
            said.setdefault(row, {})[who] = key
    units = [[key for key in votes.values() if key is not None] for votes in said.values()]
    return krippendorff_alpha([votes for votes in units if len(votes) > 1])
