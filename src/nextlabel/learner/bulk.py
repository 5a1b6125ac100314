"""Confirm a screenful of rows at once, and take that back.

Such a label was accepted with a guess on show. It trains the model, and gives way to any answer
that a person gives the row alone. No figure takes it for the truth.
"""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nextlabel.data.sampling import sample_besides, sample_rows
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.certificate import open_attempt
from nextlabel.evaluation.goal import coverage
from nextlabel.project import Answer, Ask, Capability, Ledger, Seen, State
from nextlabel.project.class_changes import add_distinct_classes
from nextlabel.project.history import answers_keyed, answers_on
from nextlabel.project.records import BULK, UNFAMILIAR, UNTICKED

if TYPE_CHECKING:  # the page's server records answers, and loads no model
    from nextlabel.tasks.trainer import Trainer

SCREENFUL = 24
MOST_GUESSED = 20_000
LEAST_CONFIDENCE = 0.7
"""Below this so many rows are wrong that answering them one by one is quicker, and safer."""
NEW_CLASS = "new class"
"""The origin of the labels with which a class was made."""


@dataclass(frozen=True, eq=False)
class Screenful:
    """Rows that share a guess, surest first."""

    label: Any
    ids: np.ndarray


@dataclass(frozen=True)
class Confirmed:
    key: str
    """What to give `unconfirm`."""
    labelled: int
    passed_over: int
    """Rows that were answered, changed or handed out meanwhile, or are set aside for the audit."""
    asked: int
    """Unticked rows that lack a label, and now come first."""


def check_bulk(state: State) -> None:
    state.task.require(Capability.BULK)
    if state.sought is not None:
        raise NextlabelError(
            "Screening cannot confirm in bulk, because a relevant row could be missed."
        )


def off_limits(state: State) -> np.ndarray:
    """The rows that must not be shown with a guess: a random sample may want them, or they are out."""
    attempt = open_attempt(state)
    held = {*state.leases.until, *state.audit.rows, *state.audit.certifying}
    held.update(row for row, ask in state.leases.requests.items() if ask.strategy != UNFAMILIAR)
    held.update(attempt.draw if attempt else (), (ask.row for ask in coverage(state).checks()))
    return np.union1d(state.withheld, np.fromiter(held, np.int64))


def closed_to_bulk(state: State) -> np.ndarray:
    """Those, and the rows that have a person's or an imported answer, or a guess in a goal's sweep."""
    answered = state.consensus.votes.keys() - state.consensus.judged
    if (cover := coverage(state)).replays:
        answered.update(np.flatnonzero(cover.closed).tolist())
    return np.union1d(off_limits(state), np.fromiter(answered, np.int64))


def screenfuls(trainer: "Trainer", size: int) -> list[tuple[int, np.ndarray]]:
    """Each is a class's key and rows. Full ones come first, for the classes with fewest labels."""
    check_bulk(trainer.ledger.state)
    if (snapshot := trainer.fit()).model is None:
        return []
    with trainer.ledger.reading() as state:
        closed, labels = closed_to_bulk(state), state.consensus.class_counts()
    closed = closed[closed < len(snapshot.corpus)]
    if (rows := snapshot.open_in_part(closed, size)) is None:
        rows = sample_besides(closed, len(snapshot.corpus), MOST_GUESSED, snapshot.seed, BULK)
    rows = rows[sample_rows(len(rows), MOST_GUESSED, snapshot.seed, BULK)]
    if not len(rows):
        return []
    guessed = trainer.predictions(snapshot, snapshot.corpus).subset(rows).map(np.asarray)
    order = np.argsort(-guessed["certainty"], kind="stable")
    order = order[~(guessed["certainty"][order] < LEAST_CONFIDENCE)]  # a model may give none
    rows, keys = rows[order], guessed["value"][order]
    found = [
        (-len(some := own[start : start + size]), labels[key] + start, key, some)
        for key in np.unique(keys).tolist()
        for own in [rows[keys == key]]
        for start in range(0, len(own), size)
    ]
    return [(key, some) for *_, key, some in sorted(found, key=lambda one: one[:3])]


def confirm(
    ledger: Ledger,
    rows: Sequence[int],
    label: Any,
    unticked: Sequence[int],
    like: Answer,
    *,
    is_new: bool = False,
) -> Confirmed:
    """Give `rows` a class, which `is_new` adds first. The `unticked` are left out, and asked next.

    `like` says who confirms and what they saw. A call that repeats its key changes nothing.
    """
    key, wrong = like.key or secrets.token_hex(8), set(unticked)
    rows = [row for row in dict.fromkeys(rows) if row not in wrong]
    with ledger.writing() as state:
        check_bulk(state)
        if before := answers_keyed(ledger, key):
            labelled = sum(one["kind"] == "label" for one in before)
            return Confirmed(key, labelled, max(len(rows) - labelled, 0), len(before) - labelled)
        if is_new:
            add_distinct_classes(ledger, [label])
        value, seen = state.task.parse(label), like.seen or state.on_show
        if any(ours < theirs for ours, theirs in zip(state.on_show[:3], seen, strict=False)):
            raise NextlabelError(
                "It names a version of the rows, classes or guidelines that does not exist yet."
            )
        needed = state.consensus.list_needed([value])
        seen = seen._replace(classes=max(seen.classes, needed), guess=True, bulk=True)
        like = like._replace(
            source=BULK,
            who=state.people.identify(like.who),
            origin=NEW_CLASS if is_new else None,
            seen=seen,
        )
        taken = [row for row in _open(state, rows, seen) if _may_take(state, row, needed)]
        left_out = [*filter(state.consensus.needs_a_person, _open(state, unticked, seen))]
        if is_new and not taken:
            raise NextlabelError(
                "A class that is made from rows needs at least one row that can be labelled now."
            )
        ledger.add_answers(
            like._replace(row=row, kind=kind, value=said, key=f"{key}:{row}")
            for some, kind, said in (
                (taken, "label", value),
                (left_out, "retract", None),  # on record, so that it can be undone
            )
            for row in some
        )
        ledger.add_requests(Ask(row, "train", UNTICKED) for row in left_out)
    return Confirmed(key, len(taken), len(rows) - len(taken), len(left_out))


def _open(state: State, rows: Sequence[int], seen: Seen) -> list[int]:
    free = np.array(rows, np.int64)[~np.isin(rows, off_limits(state))]
    return [row for row in dict.fromkeys(free.tolist()) if state.is_current(row, seen.arrival)]


def _may_take(state: State, row: int, needed: int) -> bool:
    """An answer stays, unless it came before the class did: that is how a class is split."""
    votes, seen = state.consensus.votes.get(row, {}), state.consensus.seen
    return all(one[0] == "judge" or seen[one][row].classes < needed for one in votes)


def unconfirm(ledger: Ledger, key: str) -> None:
    """Put back what stood before a screenful. A class that it made goes too, if nothing else has it."""
    with ledger.writing() as state:
        if not (given := answers_keyed(ledger, key)):
            raise NextlabelError("No rows were confirmed under that key.")
        if answers_keyed(ledger, undoing := f"{key}/undone"):
            return
        ledger.add_answers([answer for one in given for answer in _undoing(ledger, one, undoing)])
        made = {one["value"] for one in given if one["origin"] == NEW_CLASS}
        in_use = {value for votes in state.consensus.votes.values() for value in votes.values()}
        unused = (made - in_use) & state.classes.names.keys()
        ledger.change_classes(("remove", unused_key, 0) for unused_key in unused)


def _undoing(ledger: Ledger, given: dict[str, Any], key: str) -> Iterator[Answer]:
    row, who = given["row"], given["who"]
    *earlier, last = (
        one for one in answers_on(ledger, row) if (one["source"], one["who"]) == (BULK, who)
    )
    if last["id"] == given["id"]:
        yield (withdrawal := Answer(row, "retract", None, BULK, who, key=f"{key}:{row}"))
        for one in earlier[-1:]:
            if one["kind"] == "label":
                seen = Seen(*(one[name] for name in Seen._fields))
                yield withdrawal._replace(kind="label", value=one["value"], key=None, seen=seen)
