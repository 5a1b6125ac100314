"""Put rows ahead of the strategy's picks: doubted labels, second opinions, and what a shift touches."""

from collections.abc import Iterator

import numpy as np

from nextlabel.data.sampling import shuffled, uniform_keys
from nextlabel.errors import NextlabelError, one_of
from nextlabel.evaluation.figures import ADDED, GUIDELINES, Shift
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.project import Ask, Capability, State
from nextlabel.project.history import last_labels
from nextlabel.tasks.base import evaluator_of
from nextlabel.tasks.project import Project

KINDS = ("doubted", "earlier", "later", "added")
USUAL_NUMBER = 20


def request_rechecks(project: Project, which: str, k: int | None) -> list[int]:
    """Request up to `k` more rows."""
    project.task.require(Capability.SECOND_LOOK)
    one_of("which", which, KINDS)
    if which == "doubted":
        project.trainer.find_label_issues()
    else:
        project.trainer.fit_for_the_audit()
    with (ledger := project.ledger).writing() as state:
        if which == "doubted":
            asks = [
                Ask(row, "recheck", "doubt", score=None if chance is None else 1 - chance)
                for row, _, chance, *_ in label_issues(state)
            ]
        elif which == "added":
            asks = [Ask(row, "train", "added") for row in _added(state)]
        else:
            asks = [Ask(row, "recheck", "drift") for row in _shifted(project, which == "earlier")]
        k = USUAL_NUMBER if k is None and which in ("doubted", "added") else k
        asks = [ask for ask in asks if ask.row not in state.leases.requests][:k]
        ledger.add_requests(asks)
    return [ask.row for ask in asks]


def second_opinions(state: State, who: str | None) -> Iterator[Ask]:
    """For the rows in the overlap that just one other person has labelled."""
    if not (share := state.settings.overlap):
        return
    rows = np.fromiter(state.labels, np.int64)
    for row in rows[uniform_keys(rows, state.settings.seed, "overlap") < share].tolist():
        people = [name for source, name in state.consensus.votes[row] if source == "person"]
        is_due = len(people) == 1 and people != [who] and row not in state.consensus.settled
        if is_due and not state.leases.is_held(row):
            yield Ask(row, "recheck", "overlap")


def _added(state: State) -> list[int]:
    if state.first_added is None:
        raise NextlabelError("No rows have been added to this project.")
    closed = np.append(state.reserve, np.fromiter(state.taken(), np.int64))
    rows = np.setdiff1d(np.arange(state.first_added, state.rows), closed)
    return shuffled(rows, state.settings.seed, "recheck").tolist()


def _shifted(project: Project, earlier: bool) -> list[int]:
    """The labels on one side of a shift that could have gone the other way.

    All of that side's audit rows are among them, whatever they or the model said, and in random
    order, so that the audit stays fair.
    """
    ledger, state = project.ledger, project.ledger.state
    shift = next((one for one in evaluator_of(ledger).figures().shifts if one.kind != ADDED), None)
    if earlier and (early := state.consensus.before_newest_class() - state.consensus.judged):
        rows = sorted(early - state.audit.rows)  # the audit asks for its own again
        return shuffled(np.array(rows, np.int64), state.settings.seed, "recheck").tolist()
    if shift is None and earlier and state.guidelines:
        shift = Shift(GUIDELINES, state.guideline, None, 0, 0, (0, 0))
    if shift is None:
        raise NextlabelError(
            "No drift in the answers has been noticed, and no class or guideline is new."
        )
    has_too_many = (shift.before > shift.after) == earlier
    rows = [
        row
        for row, marks in last_labels(ledger).items()
        if (marks[shift.kind == GUIDELINES] < shift.start) == earlier
        and row in state.labels
        and (
            shift.key is None
            or row in state.audit.rows
            or row in state.audit.certifying
            or (shift.key in state.task.classes_in(state.labels[row])) == has_too_many
        )
    ]
    return shuffled(np.array(rows, np.int64), state.settings.seed, "recheck").tolist()
