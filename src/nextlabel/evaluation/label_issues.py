"""Labels that a model doubts, which had not seen them."""

from typing import Any, NamedTuple

import numpy as np

from nextlabel.evaluation.certificate import open_attempt
from nextlabel.notes import counted
from nextlabel.project import State

LABEL_ISSUES = "doubts"
MOST_ISSUES = 2000
GRAVE = 0.8
"""A label is strongly doubted if another class is more probable than this."""


class LabelIssue(NamedTuple):
    row: int
    value: Any
    chance: float | None
    """The probability that the model gives the label, if it gives probabilities."""
    likelier: Any
    is_grave: bool


def rank_label_issues(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The places of the labels, least probable first.

    If slips fall on rows and classes alike, that is the order of the chance of being one.
    """
    return np.argsort(proba[np.arange(len(y)), y], kind="stable")


def confusions(state: State) -> dict[tuple[int, ...], list[int]]:
    """The rows of the label issues, by the keys of the two classes in dispute. Commonest first."""
    pairs: dict[tuple[int, ...], list[int]] = {}
    for one in label_issues(state):
        given, likelier = (set(state.task.classes_in(v)) for v in (one.value, one.likelier))
        if len(pair := tuple(sorted(given ^ likelier))) == 2:
            pairs.setdefault(pair, []).append(one.row)
    return dict(sorted(pairs.items(), key=lambda item: -len(item[1])))


def label_issues(state: State) -> list[LabelIssue]:
    """The last review's issues that still stand. Rows of a random sample are never among them:
    to look again only where the model disagrees would flatter it."""
    if not (found := state.findings.get(LABEL_ISSUES)):
        return []
    attempt, current = open_attempt(state), state.task.current
    barred = {
        *state.reserve.tolist(),
        *state.audit.rows,
        *state.audit.certifying,
        *state.consensus.rechecked,
    }
    barred.update(attempt.draw if attempt else ())
    return [
        LabelIssue(row, label, chance, other, is_grave)
        for row, value, chance, likelier, is_grave in found
        if row not in barred
        and (label := state.labels.get(row)) is not None
        and (other := current(likelier)) is not None
        and label == current(value) != other
    ]


def count_grave_issues(state: State) -> int:
    """Those that do not yet wait for a second look."""
    return sum(one.is_grave and one.row not in state.leases.requests for one in label_issues(state))


def of_grave_issues(count: int) -> list[str]:
    return [f"The model thinks that {counted(count, 'label')} may be wrong: see `recheck`."] * bool(
        count
    )
