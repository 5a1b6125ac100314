"""Look at rows: one by one, by search, and those that have answers."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from nextlabel.project import State
from nextlabel.project.history import Vote, rows_with_notes, votes_on
from nextlabel.project.records import BULK
from nextlabel.web.api.shared import Reader, TheCaller, TheSession
from nextlabel.web.cards import MOST_CHARACTERS, Card
from nextlabel.web.session import Session

router = APIRouter(tags=["rows"])
PAGE_ROWS, SUMMARY_CHARACTERS = 30, 300
Start = Annotated[
    int, Query(ge=0, lt=2**53, description="How many rows to leave out at the start.")
]
Only = Literal["all", "mine", "skipped", "notes", "conflicts", "bulk"]


@dataclass(frozen=True)
class Answered(Card):
    answers: list[Vote]


@dataclass(frozen=True)
class Listing:
    total: int
    rows: list[Answered]


def _answered(
    session: Session, rows: list[int], most: int | None, who: str | None
) -> list[Answered]:
    cards, ledger = session.cards.of(rows, most), session.ledger
    with ledger.reading() as state:
        votes = ([] if _is_blind(state, row, who) else votes_on(ledger, row) for row in rows)
        return [
            Answered(**vars(card), answers=said) for card, said in zip(cards, votes, strict=True)
        ]


def listing(session: Session, found: Any, start: int, who: str | None) -> Listing:
    """A page of some rows' positions."""
    some = list(map(int, found[start : start + PAGE_ROWS]))
    return Listing(len(found), _answered(session, some, SUMMARY_CHARACTERS, who))


@router.get("/rows/{row}")
def read_row(
    session: TheSession, caller: TheCaller, row: int, whole: bool = False, who: Reader = None
) -> Answered:
    """A row and the answers that stand on it. Very long texts are cut, unless `whole`."""
    return _answered(
        session, [session.known(row)], None if whole else MOST_CHARACTERS, caller.who(who)
    )[0]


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
    caller: TheCaller,
    words: Annotated[str | None, Query(max_length=200)] = None,
    like: int | None = None,
    unlabelled: bool = True,
    who: Reader = None,
    start: Start = 0,
) -> Listing:
    """Rows that hold all of the words. With `like`, those nearest to that row come first."""
    found = session.search(words, like, unlabelled=unlabelled)
    return listing(session, found, start, caller.who(who))


@router.get("/history")
def history(
    session: TheSession,
    caller: TheCaller,
    only: Only = "all",
    who: Reader = None,
    value: int | None = None,
    start: Start = 0,
) -> Listing:
    """Answered rows, latest first. `value` keeps those of one class."""
    noted = rows_with_notes(session.ledger) if only == "notes" else set()
    with session.ledger.reading() as state:
        found = _reviewed(state, only, caller.who(who), value, noted)
    return listing(session, found, start, caller.who(who))


def _reviewed(state: State, only: Only, who: str | None, value: Any, noted: set[int]) -> list[int]:
    """Answered rows, latest first, perhaps only those whose label holds the class `value`."""
    wanted = {
        "skipped": state.consensus.skipped,
        "notes": noted,
        "conflicts": state.consensus.conflicts,
        BULK: set(state.consensus.in_bulk()),
    }.get(only)
    return [
        row
        for row, votes in reversed(state.consensus.votes.items())
        if (wanted is None or row in wanted)
        and not _is_blind(state, row, who)
        and (only != "mine" or ("person", who) in votes or (BULK, who) in votes)
        and (
            value is None
            or (row in state.labels and value in state.task.classes_in(state.labels[row]))
        )
    ]


def _is_blind(state: State, row: int, who: str | None) -> bool:
    """Whoever holds a row is to answer it without seeing what others said."""
    return state.leases.is_held(row) and state.leases.holders[row] == who
