"""What the routes have in common."""

from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from nextlabel.web.session import Session, Site

Name = Annotated[str | None, Field(max_length=80, description="Who is labelling.")]
Row = Annotated[
    int, Field(ge=0, lt=2**53, description="A row's position from 0, or a pair's number.")
]
ClassName = Annotated[str, Field(max_length=300, pattern=r"^[^\p{Cc}]*[^\p{C}\p{Z}][^\p{Cc}]*$")]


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
