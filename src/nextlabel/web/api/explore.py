"""The rows in groups."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query

from nextlabel.project import Capability
from nextlabel.web.api.shared import TheSession
from nextlabel.web.cards import Card

router = APIRouter(tags=["explore"])
EXAMPLES, CHARACTERS = 8, 200


@dataclass(frozen=True)
class Group:
    phrases: list[str]
    size: int
    """About how many rows are like it."""
    examples: list[Card]
    typical: list[int]
    """The rows that a new class could take, for `/screenful`."""
    labels: list[tuple[str, int]]
    """How many of its rows each class has so far, most first."""


@router.get("/groups")
def groups(
    session: TheSession,
    groups: Annotated[int | None, Query(description="How many.")] = None,
    split: Annotated[int | None, Query(description="Only within the class of this key.")] = None,
    new: Annotated[bool, Query(description="Only added rows that are unlike the rest.")] = False,
) -> list[Group]:
    """Groups of like rows, largest first. The reply waits for the features."""
    with session.ledger.reading() as state:
        state.task.require(Capability.SEARCH if split is None else Capability.BULK)
        name = None if split is None else state.task.name_of(state.task.check(split))
    rows_of = session.learner.questions.numbers
    return [
        Group(
            one.phrases,
            one.size,
            session.cards.of(rows_of(one.ids[:EXAMPLES]).tolist(), CHARACTERS),
            rows_of(one.typical).tolist(),
            [(str(label), count) for label, count in one.labels.items()],
        )
        for one in session.in_worker("explore", groups, split=name, new=new)
    ]
