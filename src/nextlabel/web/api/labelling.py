"""Take rows, and answer them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field, JsonValue

from nextlabel.project import Answer, Seen
from nextlabel.project.answers import record_value
from nextlabel.web.api.shared import Message, Name, Row, TheSession
from nextlabel.web.cards import Card

router = APIRouter(tags=["labelling"])
Key = Annotated[
    str,
    Field(pattern=r"^[\w.:-]{1,100}$", description="Made up by the sender. A resend is harmless."),
]
MOST_HELD = 50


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


class Undo(Message):
    key: Key
    row: Row
    undone: Key
    """The key of the answer to take back."""


@router.post("/hand")
def assign(session: TheSession, wanted: Wanted) -> list[Assigned]:
    """Those of `holding` that are still yours, then new rows. Nobody else is assigned them meanwhile."""
    held = session.queue.assign(session.person(wanted.who), wanted.holding, wanted.size)
    return [
        Assigned(**vars(card), guesses=list(held[card.row]))
        for card in session.cards.of(list(held))
    ]


@router.post("/answers", status_code=204)
def answer(session: TheSession, given: Given, response: Response) -> None:
    """Answer any row. The answer is on disk before this returns.

    The header `nextlabel-outdated` says that it does not count, as the row has changed.
    """
    who, row = session.person(given.who), session.known(given.row)
    seen = Seen(*dict(given.seen).values()) if given.seen else None
    said = Answer(
        row, "label", given.value, who=who, note=given.note or None, key=given.key, seen=seen
    )
    if record_value(session.ledger, said, settles=given.settles):
        response.headers["nextlabel-outdated"] = "true"


@router.post("/undo", status_code=204)
def undo(session: TheSession, undo: Undo) -> None:
    """Put back what stood before an answer."""
    session.undo(undo.key, session.known(undo.row), undo.undone)
