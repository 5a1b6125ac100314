"""What the routes have in common."""

import unicodedata
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError

from nextlabel.errors import quoted
from nextlabel.project import Ledger
from nextlabel.project.people import Member
from nextlabel.web.session import Session, Site

WHO = "Who is at the page. Only the project's own token may name just anyone."
Name = Annotated[str | None, Field(max_length=80, description=WHO)]
Reader = Annotated[str | None, Query(max_length=80, description=WHO)]
Row = Annotated[
    int, Field(ge=0, lt=2**53, description="A row's position from 0, or a pair's number.")
]


def _readable(name: str) -> str:
    kinds = set(map(unicodedata.category, name))
    if kinds & {"Cc", "Cs"} or all(kind[0] in "CZ" for kind in kinds):
        raise PydanticCustomError("unreadable", "A class needs a name that can be read.")
    return name


ClassName = Annotated[str, Field(max_length=300), AfterValidator(_readable)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]


async def _session(
    site: TheSite,
    project: Annotated[
        str | None, Header(alias="nextlabel-project", description="Refuse any other project.")
    ] = None,
) -> Session:
    if site.session is None:
        raise HTTPException(409, "The project is not set up yet.")
    if project not in (None, site.session.id):
        raise HTTPException(409, "Another project is now served at this address.")
    return site.session


TheSession = Annotated[Session, Depends(_session)]


def is_owner(request: Request) -> bool:
    return request.state.member is None or request.state.member.owner


@dataclass(frozen=True)
class Caller:
    ledger: Ledger
    member: Member | None
    """The holder of a personal link, or None for the project's own token."""
    is_owner: bool

    def who(self, name: str | None) -> str | None:
        """The person that a request is from, given the name in it."""
        with self.ledger.reading() as state:
            named = state.people.identify(name)
        if self.member is None:
            return named
        if name and named != self.member.who:
            raise HTTPException(403, f"This link answers only as {quoted(self.member.name)}.")
        return self.member.who

    def must_be_owner(self, to: str) -> None:
        if not self.is_owner:
            raise HTTPException(403, f"Only an owner can {to}.")


async def _caller(request: Request, session: TheSession) -> Caller:
    return Caller(session.ledger, request.state.member, is_owner(request))


TheCaller = Annotated[Caller, Depends(_caller)]
