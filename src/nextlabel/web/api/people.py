"""Who is calling, and the people who work on the project."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from nextlabel.project import invitations
from nextlabel.project.history import rows_by_person
from nextlabel.web.api.shared import Message, Name, Reader, TheCaller, TheSession

router = APIRouter(tags=["people"])
GivenName = Annotated[str, Field(max_length=invitations.MOST_NAME_CHARACTERS)]


@dataclass(frozen=True)
class Me:
    key: str | None
    """It stays the same when the name changes."""
    name: str | None
    is_owner: bool
    is_invited: bool
    """Whether the token is a personal one, and not the project's own."""
    is_known: bool
    """Whether the project has met this person."""
    nameless: int
    """How many rows were labelled by someone who has still given no name."""


@dataclass(frozen=True)
class Link:
    link: str
    remarks: list[str]


class NewName(Message):
    who: Name = None
    name: GivenName


class Named(Message):
    name: GivenName


class Invited(Named):
    owner: bool = False


@router.get("/me")
def read_me(session: TheSession, caller: TheCaller, who: Reader = None) -> Me:
    """The person whom the token, or with the project's own token the name, stands for."""
    with session.ledger.reading() as state:
        people, key, nameless = state.people, caller.who(who), 0
        if who is None and None in state.consensus.people and people.name_of(None) is None:
            nameless = dict(rows_by_person(session.ledger)).get(None, 0)
        is_invited = caller.member is not None
        return Me(
            key, people.name_of(key), caller.is_owner, is_invited, key in people.known, nameless
        )


@router.patch("/me", status_code=204)
def rename_me(session: TheSession, caller: TheCaller, new: NewName) -> None:
    """Change the name that others see. The person stays the same."""
    invitations.rename(session.ledger, caller.who(new.who), new.name)


@router.get("/people")
def read_people(session: TheSession) -> list[invitations.Person]:
    """Everyone who has a name."""
    return invitations.everyone(session.ledger)


@router.post("/invitations")
def invite(session: TheSession, invited: Invited) -> Link:
    """Make a personal link. It cannot be shown again."""
    return Link(*invitations.invite(session.ledger, invited.name, owner=invited.owner))


@router.post("/revocations", status_code=204)
def revoke(session: TheSession, named: Named) -> None:
    """End a personal link at once."""
    invitations.revoke(session.ledger, named.name)
