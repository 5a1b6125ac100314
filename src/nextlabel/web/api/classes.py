"""Change the classes and the guidelines."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from nextlabel.errors import NextlabelError
from nextlabel.project import State, class_changes
from nextlabel.web.api.shared import ClassName, Message, TheSession

router = APIRouter(tags=["classes"])


class NewClass(Message):
    name: ClassName


class ClassChange(Message):
    name: ClassName | None = None
    description: Annotated[str | None, Field(max_length=5000)] = None
    was: str | None = None
    """The name or description that was edited. The change is refused if it has changed since."""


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
        name, about = str(_name(state, key)), state.classes.descriptions.get(key, "")
        for now, new in ((name, change.name), (about, change.description)):
            known = [text.split() for text in (change.was, new) if text is not None]
            if len(known) == 2 and now.split() not in known:
                raise NextlabelError(
                    f"Someone else has just changed it to {now!r}. Press Enter in its field to put "
                    "yours in its place, or Esc to keep theirs."
                )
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
    """Remove a class that no answer names."""
    with session.ledger.writing() as state:
        session.learner.remove_classes(_name(state, key))


@router.post("/classes/{key}/restore", status_code=204)
def restore_class(session: TheSession, key: int) -> None:
    """Undo the removal of a class."""
    class_changes.restore_class(session.ledger, key)


@router.get("/guidelines")
def read_guidelines(session: TheSession) -> dict[int, str]:
    """The text of each version."""
    return session.learner.guidelines


@router.post("/guidelines", status_code=204)
def write_guidelines(session: TheSession, new: Guidelines) -> None:
    """Save a new version."""
    with session.ledger.writing() as state:
        if new.replaces not in (None, state.guideline):
            raise NextlabelError(f"The guidelines are at version {state.guideline} by now.")
        session.learner.set_guidelines(new.text)
