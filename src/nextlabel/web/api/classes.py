"""Change the classes and the guidelines."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from nextlabel.errors import NextlabelError
from nextlabel.project import State
from nextlabel.web.api.shared import ClassName, Message, TheSession

router = APIRouter(tags=["classes"])


class NewClass(Message):
    name: ClassName


class ClassChange(Message):
    name: ClassName | None = None
    description: Annotated[str | None, Field(max_length=5000)] = None


class Merge(Message):
    into: int


class Guidelines(Message):
    text: Annotated[str, Field(max_length=100_000)]
    replaces: int | None = None
    """The version that was edited, or 0. The change is refused if there is a later one."""


def _name(state: State, key: int) -> Any:
    if key not in state.classes.names:
        raise NextlabelError("That class has been merged or removed.")
    return state.classes.names[key]


@router.post("/classes")
def add_class(session: TheSession, new: NewClass) -> int:
    """Add a class, and give its key."""
    with session.ledger.writing() as state:
        session.learner.add_classes(new.name)
        return state.classes.parse(new.name)


@router.patch("/classes/{key}", status_code=204)
def change_class(session: TheSession, key: int, change: ClassChange) -> None:
    """Rename or describe a class. Its labels stay."""
    with session.ledger.writing() as state:
        if change.description is not None:
            session.learner.describe_class(_name(state, key), change.description)
        if change.name not in (None, str(_name(state, key))):
            session.learner.rename_class(_name(state, key), change.name)


@router.post("/classes/{key}/merge", status_code=204)
def merge_class(session: TheSession, key: int, merge: Merge) -> None:
    """Give a class's labels to another."""
    with session.ledger.writing() as state:
        session.learner.merge_classes([_name(state, key)], _name(state, merge.into))


@router.delete("/classes/{key}", status_code=204)
def remove_class(session: TheSession, key: int) -> None:
    """Remove a class that has no labels."""
    with session.ledger.writing() as state:
        session.learner.remove_classes(_name(state, key))


@router.get("/guidelines")
def read_guidelines(session: TheSession) -> dict[int, str]:
    """The text of each version."""
    return session.learner.guidelines


@router.post("/guidelines", status_code=204)
def write_guidelines(session: TheSession, new: Guidelines) -> None:
    """Save a new version."""
    with session.ledger.writing() as state:
        if new.replaces not in (None, state.guideline):
            raise NextlabelError(
                "Someone else has just changed the guidelines. Save again to put yours after theirs."
            )
        session.learner.set_guidelines(new.text)
