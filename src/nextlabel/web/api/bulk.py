"""Confirm many rows at once."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException
from pydantic import Field

from nextlabel.learner import bulk
from nextlabel.project import Answer, Seen
from nextlabel.project.history import answers_keyed
from nextlabel.web.api.labelling import Key, OnScreen
from nextlabel.web.api.shared import ClassName, Message, Name, Row, TheCaller, TheSession
from nextlabel.web.cards import Card

router = APIRouter(tags=["bulk"])
CHARACTERS = 400
Rows = Annotated[list[Row], Field(max_length=1000)]


class WantedScreenful(Message):
    who: Name = None
    value: int | None = None
    """A class's key. Without it, the class that has fewest labels."""
    rows: Rows | None = None
    """A group's typical rows, in place of rows that share a guess."""


@dataclass(frozen=True)
class Screenful:
    value: int | None
    """The key of the class that is guessed."""
    cards: list[Card]
    version: int
    """To send back as `seen.row`."""


class Ticks(Message):
    key: Key
    who: Name = None
    rows: Rows
    unticked: Rows = Field([])
    """Those of the rows that are not of the class. They are asked next, one by one."""
    seen: OnScreen | None = None


class Confirmation(Ticks):
    value: int


class ClassOfRows(Ticks):
    name: ClassName


def _check_offered(session: TheSession, caller: TheCaller, rows: list[int]) -> None:
    """With rows of their own choice, a labeller could split a class, or learn which are checks."""
    if not (caller.is_owner or session.screenfuls.were_offered(caller.who(None), rows)):
        raise HTTPException(
            403, "Those rows were not offered to you since the server started. Ask for other rows."
        )


@router.post("/screenful")
def screenful(session: TheSession, caller: TheCaller, wanted: WantedScreenful) -> Screenful:
    """Rows to confirm, of which none is out or set aside. There may be none."""
    _check_offered(session, caller, wanted.rows or [])
    with session.ledger.reading() as state:
        bulk.check_bulk(state)
        version, value = len(state.arrivals), None
        rows = np.array([*map(session.known, wanted.rows or ())], np.int64)
        rows = rows[~np.isin(rows, bulk.off_limits(state))]
    if wanted.rows is None:
        found = session.screenfuls.next_for(caller.who(wanted.who), wanted.value)
        value, rows = found or (None, rows)
    else:
        session.screenfuls.keep_for(caller.who(wanted.who), rows)
    return Screenful(value, session.cards.of(rows.tolist(), CHARACTERS), version)


@router.post("/confirmations")
def confirm(session: TheSession, caller: TheCaller, given: Confirmation) -> bulk.Confirmed:
    """Give rows a class. The labels train the model, and count as guesses in every figure."""
    if not answers_keyed(session.ledger, given.key):
        _check_offered(session, caller, given.rows + given.unticked)
    with session.ledger.writing() as state:
        bulk.check_bulk(state)
        return _record(
            session, caller, given, state.task.name_of(state.task.check(given.value)), False
        )


@router.post("/groups/class")
def make_class(session: TheSession, caller: TheCaller, given: ClassOfRows) -> bulk.Confirmed:
    """Add a class, and confirm its first rows. Any that have a label move to it."""
    return _record(session, caller, given, given.name, True)


def _record(
    session: TheSession, caller: TheCaller, given: Ticks, label: object, is_new: bool
) -> bulk.Confirmed:
    rows, unticked = ([*map(session.known, some)] for some in (given.rows, given.unticked))
    seen = Seen(*dict(given.seen).values()) if given.seen else None
    like = Answer(0, "label", None, who=caller.who(given.who), key=given.key, seen=seen)
    return bulk.confirm(session.ledger, rows, label, unticked, like, is_new=is_new)


@router.delete("/confirmations/{key}", status_code=204)
def unconfirm(session: TheSession, caller: TheCaller, key: Key) -> None:
    """Take back a confirmation, with any class that it made and nothing else uses."""
    if any(one["who"] != caller.who(None) for one in answers_keyed(session.ledger, key)):
        caller.must_be_owner("undo someone else's answers")
    bulk.unconfirm(session.ledger, key)
