"""Consult an oracle, and keep whatever it gave however it stops."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from nextlabel.data.ids import as_list
from nextlabel.data.labels import SKIP, class_name, is_blank, is_skip
from nextlabel.errors import NextlabelError, listed
from nextlabel.notes import counted
from nextlabel.project import Answer, Ledger
from nextlabel.project.answers import record_answers
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.base import task_of
from nextlabel.tasks.questions import Questions
from nextlabel.tasks.trainer import Trainer


@runtime_checkable
class Machine(Protocol):
    """An oracle that is no person. It takes its own rows, and leaves the audit's asks to people."""

    def work_through(
        self, trainer: Trainer, strategy: Strategy, budget: int, batch: int, who: str | None
    ) -> int:
        """Answer at most `budget` rows, and return how many it saw."""


def consult(
    questions: Questions, rows: list[int], oracle: Callable[[Any], Any], who: str | None
) -> None:
    """Record the oracle's answers for some rows. A generator's are recorded as they come."""
    ledger, like = questions.ledger, Answer(0, "label", None, who=who)
    labels: list[Any] = []
    refusals: list[str] = []
    kept = 0

    def keep() -> None:
        nonlocal kept
        fresh = zip(rows[kept:], labels[kept:], strict=False)
        usable = {row: label for row, label in fresh if _is_usable(ledger, row, label, refusals)}
        answers = [SKIP if is_blank(label) else label for label in usable.values()]
        record_answers(ledger, list(usable), answers, lambda at: "The oracle", like)
        kept = len(labels)

    try:
        given = oracle(questions.shown(np.array(rows, np.int64)))
        if isinstance(given, Iterator):
            for label in given:
                labels += as_list([label])
                keep()
            given = labels
        given = questions.in_order(
            task_of(ledger.state).answers_in(given), as_list(questions.ids(rows))
        )
        if len(given) != len(rows):
            raise NextlabelError(
                f"The oracle must give a label for each of {counted(len(rows), 'row')}, in order, "
                f"but gave {len(given)}: {listed(given, len(rows) + 1)}"
            )
        labels = given
        keep()
    finally:
        if kept < len(labels):  # Ctrl-C came while they were being written
            keep()
        ledger.give_back(rows)
    if refusals:
        raise NextlabelError(
            "\n".join([*dict.fromkeys(refusals), "The oracle's other answers were kept."])
        )


def _is_usable(ledger: Ledger, row: int, label: Any, refusals: list[str]) -> bool:
    state = ledger.state
    try:
        if not is_blank(label) and not is_skip(label):
            label = ledger.placer([row])(row, label)
            is_closed, task = state.settings.closed_classes, state.task
            task.parse(label) if is_closed else list(map(class_name, task.names_in(label)))
    except NextlabelError as error:
        refusals.append(str(error))
        return False
    return True
