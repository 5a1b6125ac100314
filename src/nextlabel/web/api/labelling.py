"""Take rows, and answer them."""

import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse
from pydantic import Field, JsonValue

from nextlabel.evaluation.goal import coverage
from nextlabel.learner.relabel import second_opinions
from nextlabel.project import Answer, Seen
from nextlabel.project.answers import Overtaken, given_by, record_value
from nextlabel.project.history import votes_on
from nextlabel.web.api.rows import Answered
from nextlabel.web.api.shared import Message, Name, Row, TheCaller, TheSession
from nextlabel.web.cards import Card

router = APIRouter(tags=["labelling"])
Key = Annotated[
    str,
    Field(pattern=r"^[\w.:-]{1,100}$", description="Made up by the sender. A resend is harmless."),
]
MOST_HELD = 50
NOBODY = ""
"""Stands for a person who has answered nothing."""


class Wanted(Message):
    who: Name = None
    holding: list[Row] = Field([], max_length=MOST_HELD)
    """The rows that you hold already. Their leases are renewed."""
    size: Annotated[int, Field(ge=0, le=MOST_HELD)] = 1
    """How many rows to hold in all."""


@dataclass(frozen=True)
class Assigned(Card):
    guesses: list[JsonValue]
    """The model's likeliest classes: only among many classes, and only for some rows."""


Version = Annotated[int, Field(ge=0, lt=2**53)]


class OnScreen(Message):
    row: Version
    """The row's `version`, as it was assigned."""
    classes: Version
    """The project's `classes_version`."""
    guidelines: Version
    guess: bool = False
    """Whether the model's guesses were on show."""
    label: bool = False
    """Whether other people's answers were."""


class Given(Message):
    key: Key
    who: Name = None
    row: Row
    value: JsonValue
    """As the task has it, such as a class's key or a number; or null to skip the row."""
    note: Annotated[str | None, Field(max_length=10_000)] = None
    settles: bool = False
    """Whether to withdraw other people's answers that differ."""
    seen: OnScreen | None = None
    """What the person had before them. Without it: what was assigned, or else how things are now."""
    standing: Annotated[str | None, Field(max_length=100)] = None
    """The row's, as it was shown. An answer that goes against a newer one is then refused."""


@dataclass(frozen=True)
class Remaining:
    out: int
    """Rows that are with someone, in a tab or on a sheet."""
    seconds: float
    """Until the last of them comes back, unless it is kept or answered."""
    second_opinions: int
    """Rows that wait for one, and are with nobody."""
    conflicts: int
    skipped: int
    finished: bool
    """Whether people have labelled every row."""
    done: bool
    """Whether a goal is met."""


class Undo(Message):
    key: Key
    row: Row
    undone: Key
    """The key of the answer to take back."""


@router.post("/hand")
def assign(session: TheSession, caller: TheCaller, wanted: Wanted) -> list[Assigned]:
    """Those of `holding` that are still yours, then new rows. Nobody else is assigned them meanwhile."""
    held = session.queue.assign(caller.who(wanted.who), wanted.holding, wanted.size)
    return [
        Assigned(**vars(card), guesses=list(held[card.row]))
        for card in session.cards.of(list(held))
    ]


@router.get("/remaining")
def remaining(session: TheSession) -> Remaining:
    """What is still open, for someone who is assigned no row."""
    with session.ledger.reading() as state:
        waits = [state.leases.until[row] - time.time() for row in state.leases.pending()]
        now, unheld = session.learner.status(), sum(1 for _ in second_opinions(state, NOBODY))
        done = coverage(state).is_done
    return Remaining(
        len(waits), max(waits, default=0), unheld, now.conflicts, now.skipped, now.finished, done
    )


@router.post("/answers", status_code=204)
def answer(session: TheSession, caller: TheCaller, given: Given) -> Response:
    """Answer any row. The answer is on disk before this returns.

    The header `nextlabel-outdated` says that it does not count, as the row has changed. Status 412
    says that someone else's answer came first, and gives the `row` as it now is.
    """
    if given.settles:
        caller.must_be_owner("settle a row")
    who, row = caller.who(given.who), session.known(given.row)
    seen = Seen(*dict(given.seen).values()) if given.seen else None
    said = Answer(
        row, "label", given.value, who=who, note=given.note or None, key=given.key, seen=seen
    )
    try:
        is_outdated = record_value(
            session.ledger, said, settles=given.settles, stood=given.standing
        )
    except Overtaken as error:
        now = Answered(**vars(*session.cards.of([row])), answers=votes_on(session.ledger, row))
        return JSONResponse({"detail": str(error), "row": jsonable_encoder(now)}, 412)
    return Response(None, 204, {"nextlabel-outdated": "true"} if is_outdated else None)


@router.post("/undo", status_code=204)
def undo(session: TheSession, caller: TheCaller, undo: Undo) -> None:
    """Put back what stood before an answer."""
    row = session.known(undo.row)
    if given_by(session.ledger, row, undo.undone) - {caller.who(None)}:
        caller.must_be_owner("undo someone else's answer")
    session.undo(undo.key, row, undo.undone)
