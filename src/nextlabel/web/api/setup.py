"""The first run: show the file, and make its project."""

from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import Field

from nextlabel.web.api.shared import ClassName, Message, TheSite
from nextlabel.web.first_run import Preview, make_project, preview

router = APIRouter(tags=["set-up"])


class Choices(Message):
    classes: Annotated[list[ClassName], Field(max_length=10_000)]
    show: list[str]
    """The columns to display."""
    learn: list[str]
    """The columns to learn from."""
    label: str | None = None
    """A column of labels that the file has already."""


@router.get("/setup")
def read_setup(site: TheSite) -> Preview | None:
    """The file and its columns, or null once there is a project."""
    return preview(*unmade) if (unmade := site.unmade) else None


@router.post("/setup", status_code=204)
def set_up(site: TheSite, choices: Choices) -> None:
    """Make the project."""
    with site.lock:
        if site.unmade is None:
            raise HTTPException(409, "The project has been set up already. Reload the page.")
        site.open(make_project(*site.unmade, **dict(choices)))
