"""Look at rows: one by one, by search, and those that have answers."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nextlabel.web.api.shared import TheSession
from nextlabel.web.cards import MOST_CHARACTERS, Card
from nextlabel.web.history import Only, Said, reviewed, rows_with_notes, said_of
from nextlabel.web.session import Session

router = APIRouter(tags=["rows"])
PAGE_ROWS, SUMMARY_CHARACTERS = 30, 300
Reader = Annotated[str | None, Query(max_length=80, description="Who is looking.")]
Start = Annotated[int, Query(ge=0, lt=2**53, description="How many rows to pass over.")]


@dataclass(frozen=True)
class Answered(Card):
    answers: list[Said]


@dataclass(frozen=True)
class Listing:
    total: int
    rows: list[Answered]


def _answered(
    session: Session, rows: list[int], most: int | None, who: str | None
) -> list[Answered]:
    cards = session.cards.of(rows, most)
    return [
        Answered(**vars(card), answers=said_of(session.ledger, card.row, session.person(who)))
        for card in cards
    ]


@router.get("/rows/{row}")
def read_row(session: TheSession, row: int, whole: bool = False, who: Reader = None) -> Answered:
    """A row and the answers that stand on it. Very long texts are cut, unless `whole`."""
    return _answered(session, [session.known(row)], None if whole else MOST_CHARACTERS, who)[0]


@router.get(
    "/rows/{row}/images/{number}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def read_image(session: TheSession, row: int, number: int) -> Response:
    """One of a row's images."""
    return Response(session.cards.image(session.known(row), number), media_type="image/jpeg")


@router.get("/search")
def search(
    session: TheSession,
    words: Annotated[str | None, Query(max_length=200)] = None,
    like: int | None = None,
    unlabelled: bool = True,
    who: Reader = None,
    start: Start = 0,
) -> Listing:
    """Rows that hold all of the words. With `like`, those nearest to that row come first."""
    found = session.search(words, like, unlabelled=unlabelled)
    some = found[start : start + PAGE_ROWS].tolist()
    return Listing(len(found), _answered(session, some, SUMMARY_CHARACTERS, who))


@router.get("/history")
def history(
    session: TheSession,
    only: Only = "all",
    who: Reader = None,
    value: int | None = None,
    start: Start = 0,
) -> Listing:
    """Answered rows, latest first. `value` keeps those of one class."""
    noted = rows_with_notes(session.ledger) if only == "notes" else set()
    with session.ledger.reading() as state:
        found = reviewed(state, only, session.person(who), value, noted)
    some = found[start : start + PAGE_ROWS]
    return Listing(len(found), _answered(session, some, SUMMARY_CHARACTERS, who))
