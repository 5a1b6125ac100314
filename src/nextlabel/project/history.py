"""Questions about the ledger's past, which its present state does not answer."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cache
from typing import Any

from nextlabel.project.ledger import SEEN, Ledger
from nextlabel.project.records import BULK, LATE_AUDIT, PAGE, SETTLING, Answer, Ask, Fit, Seen

ASKED = "answers LEFT JOIN asks ON asks.id = ask"


@dataclass(frozen=True)
class Vote:
    """An answer that stands. A `value` of None is a skip."""

    who: str | None
    source: str
    value: Any
    note: str | None
    guideline: int | None
    at: float


def _decoded(found: Iterable[sqlite3.Row]) -> list[dict[str, Any]]:
    value_of = cache(json.loads)
    return [{**one, "value": value_of(one["value"])} for one in found]


def every_answer(ledger: Ledger) -> list[dict[str, Any]]:
    """Oldest first, each with the ask behind it."""
    query = f"""
        SELECT answers.row, kind, value, source, answers.who, origin, note, cost, answers.at,
               round, purpose, strategy, score, probability,
               answers.arrival, answers.classes, answers.guideline, guess
        FROM {ASKED} ORDER BY answers.id"""
    return _decoded(ledger.query(query))


def answers_since(ledger: Ledger, since: int, teller: Answer | None) -> list[dict[str, Any]]:
    """Later answers with that one's source and who, or else anyone's but a judge's, in order."""
    query = """SELECT row, value, who, origin, arrival, classes FROM answers
        WHERE id > ? AND ((? AND source != 'judge') OR (source = ? AND who IS ?)) ORDER BY id"""
    whose = teller is None, teller and teller.source, teller and teller.who
    return _decoded(ledger.query(query, since, *whose))


def answers_on(ledger: Ledger, row: int) -> list[dict[str, Any]]:
    """Every answer that a row was given, oldest first."""
    query = f"""SELECT id, key, kind, value, source, who, origin, note, ask, {SEEN}, guess, label, bulk, at
        FROM answers WHERE row = ? ORDER BY id"""
    return _decoded(ledger.query(query, row))


def votes_on(ledger: Ledger, row: int) -> list[Vote]:
    with ledger.reading() as state:
        latest = {
            (one["source"], one["who"]): (one["note"], one["guideline"] or None, one["at"])
            for one in answers_on(ledger, row)
            if state.is_current(row, one["arrival"])
        }
        votes = state.consensus.votes.get(row, {}).items()
        return [
            Vote(
                state.people.name_of(who) if source == "person" else who,
                source,
                value,
                *latest[source, who],
            )
            for (source, who), value in votes
        ]


def ever_said(ledger: Ledger, origin: str | None = None) -> list[tuple[int, Any]]:
    """The row and value of every answer, or else of every label from a file of some name."""
    query = "SELECT row, value FROM answers WHERE ?1 IS NULL OR (origin = ?1 AND kind = 'label')"
    value_of = cache(json.loads)
    return [(row, value_of(value)) for row, value in ledger.query(query, origin)]


def row_answered_as(ledger: Ledger, key: str) -> int | None:
    return next(
        (row for (row,) in ledger.query("SELECT row FROM answers WHERE key = ?", key)), None
    )


def answers_keyed(ledger: Ledger, key: str) -> list[dict[str, Any]]:
    """The answers that one call gave in bulk. Each has the call's key, a colon and its row."""
    query = """SELECT id, row, kind, value, who, origin FROM answers
        WHERE key > ?1 || ':' AND key < ?1 || ';' AND key = ?1 || ':' || row AND source = ?2"""
    return _decoded(ledger.query(query, key, BULK))


def rows_with_notes(ledger: Ledger) -> set[int]:
    return {row for (row,) in ledger.query("SELECT row FROM answers WHERE note IS NOT NULL")}


def last_answer_on(ledger: Ledger, rows: Iterable[int]) -> int:
    query = "SELECT max(id) FROM answers WHERE row IN (SELECT value FROM json_each(?))"
    return ledger.query(query, json.dumps(list(rows)))[0][0] or 0


def last_answered_at(ledger: Ledger) -> float:
    return next(
        (at for (at,) in ledger.query("SELECT at FROM answers ORDER BY id DESC LIMIT 1")), 0
    )


def first_answers_since(ledger: Ledger, answer: int, most: int) -> list[int] | None:
    """The rows of the later answers. None if there are over `most`, or a row had one before."""
    if ledger.last_answer - answer > most:
        return None
    query = """SELECT row, (SELECT min(id) FROM answers WHERE row = later.row)
        FROM answers AS later WHERE id > ?"""
    found = ledger.query(query, answer)
    return [row for row, _ in found] if all(first > answer for _, first in found) else None


def last_ask_for(ledger: Ledger, row: int) -> Ask:
    query = f"SELECT {', '.join(Ask._fields)} FROM asks WHERE id = ?"
    return Ask(*ledger.query(query, ledger.state.leases.last_ask[row])[0])


def asked_together(ledger: Ledger, rows: Set[int]) -> Seen | None:
    """What was on show when last all of some rows were asked for alike."""
    query = f"""SELECT {SEEN} FROM asks WHERE row IN (SELECT value FROM json_each(?))
        GROUP BY 1, 2, 3 HAVING count(DISTINCT row) = ? ORDER BY max(id) DESC LIMIT 1"""
    return next((Seen(*one) for one in ledger.query(query, json.dumps([*rows]), len(rows))), None)


def seen_at(ledger: Ledger, moment: float) -> list[int]:
    """The last arrival, class change, guideline and answer at some time."""
    return [
        ledger.query(f"SELECT coalesce(max(id), 0) FROM {table} WHERE at <= ?", moment)[0][0]
        for table in ("arrivals", "class_changes", "guidelines", "answers")
    ]


def last_read(ledger: Ledger, origin: str) -> float | None:
    """When rows last arrived from a file of some name."""
    return ledger.query("SELECT max(at) FROM arrivals WHERE origin = ?", origin)[0][0]


def earlier_fits(ledger: Ledger, fit: Fit) -> dict[int, int]:
    """For each smaller number of labels, the id of the last such fit of the same model."""
    query = "SELECT labels, max(id) FROM fits WHERE labels < ? AND settings = ? GROUP BY labels"
    return dict(map(tuple, ledger.query(query, fit.labels, json.dumps(fit.settings))))


def stream_batches(ledger: Ledger) -> list[dict[str, Any]]:
    """Every value that the setting `stream` has had."""
    found = ledger.query("SELECT value FROM settings WHERE name = 'stream' ORDER BY id")
    return [batch for (value,) in found if (batch := json.loads(value))]


def answers_by_purpose(ledger: Ledger) -> dict[str, int]:
    """How many answers people gave for each purpose and in bulk, and how many a judge gave."""
    query = f"""
        SELECT iif(source = 'person', coalesce(purpose, 'volunteered'), source), count(*)
        FROM {ASKED} WHERE source != 'import' AND kind != 'retract' GROUP BY 1 ORDER BY 2 DESC"""
    return dict(map(tuple, ledger.query(query)))


def money_spent(ledger: Ledger) -> float:
    """What paid calls were charged, and what other answers were said to cost."""
    query = """
        SELECT (SELECT total(cost) FROM answers WHERE source != 'judge') + max(
            (SELECT total(cost) FROM answers WHERE source = 'judge'),
            (SELECT total(cost) FROM (SELECT cost, max(id) FROM charges GROUP BY attempt)))"""
    return ledger.query(query)[0][0]


def choosers(ledger: Ledger) -> dict[int, str]:
    """For each answered row, the strategy whose ask first got it a label."""
    query = f"""
        SELECT answers.row, min(answers.id),
               CASE source WHEN 'import' THEN 'imported' WHEN 'bulk' THEN source
                   ELSE coalesce(strategy, 'volunteered') END
        FROM {ASKED} WHERE kind = 'label' GROUP BY answers.row"""
    return {row: chooser for row, _, chooser in ledger.query(query)}


def last_labels(ledger: Ledger) -> dict[int, tuple[int, int]]:
    """For each row that a person labelled, the last such answer's turn and guideline version.

    Answers told together go in the order asked, since a sheet may have been sorted by class.
    """
    query = f"""SELECT answers.row, coalesce(answers.guideline, 0), strategy IS ?
        FROM {ASKED} WHERE source = 'person' AND kind = 'label'
        ORDER BY answers.at, ask, answers.row"""
    versions: dict[int, int] = {}
    for row, version, is_asked_again in ledger.query(query, LATE_AUDIT):
        if not is_asked_again:  # which rows those are depends on their class: they keep their turn
            versions.pop(row, None)
        versions[row] = version
    return {row: (turn, version) for turn, (row, version) in enumerate(versions.items())}


def rows_by_person(ledger: Ledger) -> list[tuple[str | None, int]]:
    """How many rows each has labelled, most first. Overruled labels count, and undone ones do not."""
    query = """SELECT who, row, max(id) FROM answers WHERE source = 'person' AND origin IS NOT ?
        GROUP BY who, row HAVING kind = 'label'"""
    with ledger.reading() as state:
        labelled = {(who, row) for who, row, _ in ledger.query(query, SETTLING)}
        for row in state.consensus.settled:
            labelled.update((who, row) for who, _ in state.consensus.peoples_votes(row))
    counts = Counter(who for who, _ in labelled)
    return sorted(counts.items(), key=lambda count: (-count[1], count[0] or ""))


def page_times(ledger: Ledger, most: int) -> list[tuple[str | None, float]]:
    """Who gave the last answers in the page and when, latest first, but for those undone."""
    query = """SELECT who, at FROM answers AS given WHERE origin = ?1 AND kind != 'retract'
        AND NOT EXISTS (SELECT * FROM answers WHERE row = given.row AND id > given.id
            AND who IS given.who AND kind = 'retract' AND origin = ?1)
        ORDER BY id DESC LIMIT ?2"""
    return list(map(tuple, ledger.query(query, PAGE, most)))


def shared_votes(ledger: Ledger) -> dict[int, dict[str | None, Any]]:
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


def answered_before_picks(ledger: Ledger, picks: Set[int]) -> tuple[set[int], int]:
    """The rows that people had labelled when a model last picked one of some rows, and how many
    audits had ended by then."""
    by_a_model = "fit IS NOT NULL OR (purpose = 'certify' AND draw_order IS NULL)"
    asks = ledger.query(f"SELECT row, at FROM asks WHERE {by_a_model}")
    last = max((at for row, at in asks if row in picks), default=0)
    query = "SELECT row FROM answers WHERE source = 'person' AND kind = 'label' AND at <= ?"
    ended = ledger.query("SELECT count(*) FROM releases WHERE at <= ?", last)[0][0]
    return {row for (row,) in ledger.query(query, last)}, ended
