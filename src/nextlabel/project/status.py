"""Counts of where a project stands."""

from dataclasses import dataclass
from typing import Any

from nextlabel.project.ledger import Ledger
from nextlabel.project.state import State


@dataclass(frozen=True)
class Status:
    rows: int
    labelled: int
    imported: int
    """How many of the labels came with the rows."""
    pending: int
    skipped: int
    unasked: int
    conflicts: int
    classes: list[Any]
    class_counts: list[int]
    """Labels in each class. They were chosen, so they are not the pool's shares."""
    finished: bool
    """Whether people have labelled every row, from all of the classes, and none is in dispute."""
    task: str
    """With "preference", `rows` counts the items and the other counts are of pairs."""


def _is_finished(state: State) -> bool:
    return (
        len(state.labels) >= state.questions
        and set(state.sources.values()) <= {"person"}
        and not (state.conflicts or state.before_newest_class() or state.kept_through_a_change())
    )


def status(ledger: Ledger) -> Status:
    with ledger.reading() as state:
        counts, labelled = state.class_counts(), len(state.labels)
        pending = sum(row not in state.standing for row in state.pending())
        return Status(
            rows=state.rows,
            labelled=labelled,
            imported=sum(source == "import" for source in state.sources.values()),
            pending=pending,
            skipped=len(state.skipped),
            unasked=max(state.questions - len(state.standing) - pending, 0),
            conflicts=len(state.conflicts),
            classes=list(state.classes.names.values()),
            class_counts=[counts[key] for key in state.classes.names],
            finished=_is_finished(state),
            task=state.kind,
        )
