"""Counts of where a project stands."""

from dataclasses import dataclass
from typing import Any

from nextlabel.errors import listed
from nextlabel.notes import printable
from nextlabel.project.ledger import Ledger
from nextlabel.project.state import State

MOST_LISTED = 8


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
    """Where it asks about pairs, `rows` counts the items and the other counts are of pairs."""
    only_estimates: bool = False
    """Whether every row is asked for at random, to measure the shares."""


def is_finished(state: State) -> bool:
    consensus = state.consensus
    return (
        len(state.labels) >= state.questions
        and set(consensus.sources.values()) <= {"person"}
        and state.labels.keys() <= consensus.heard.keys()
        and not (consensus.conflicts or consensus.before_newest_class())
        and not state.leases.kept_through_a_change()
    )


def status(ledger: Ledger) -> Status:
    with ledger.reading() as state:
        counts, labelled = state.consensus.class_counts(), len(state.labels)
        unanswered = sum(row not in state.consensus.votes for row in state.leases.pending())
        return Status(
            rows=state.rows,
            labelled=labelled,
            imported=sum(source == "import" for source in state.consensus.sources.values()),
            pending=len(state.leases.pending()),
            skipped=len(state.consensus.skipped),
            unasked=max(state.questions - len(state.consensus.votes) - unanswered, 0),
            conflicts=len(state.consensus.conflicts),
            classes=list(state.classes.names.values()),
            class_counts=[counts[key] for key in state.classes.names],
            finished=is_finished(state),
            task=state.settings.task,
            only_estimates=state.settings.only_estimates,
        )


def class_counts_text(now: Status, in_full: bool = True) -> str:
    if not now.classes:
        return "No classes yet."
    counts = list(zip(now.classes, now.class_counts, strict=True))
    caveat = "" if now.only_estimates else "the rows were chosen, so "
    lines = [f"Labels by class ({caveat}these are not the file's shares):"]
    is_cut = len(counts) > MOST_LISTED and not in_full
    shown = sorted(counts, key=lambda one: -one[1])[: MOST_LISTED - 1] if is_cut else counts
    lines += [f"{number:>8,}  {printable(name)}" for name, number in shown]
    if is_cut:
        rest = sum(now.class_counts) - sum(number for _, number in shown)
        lines.append(f"{rest:>8,}  in {len(counts) - len(shown):,} other classes")
    if now.labelled and caveat and (unseen := [name for name, number in counts if not number]):
        lines.append(
            f"Not seen yet: {listed(unseen)}. Look for examples with `ask --search WORDS`."
        )
    return "\n".join(lines)
