"""The kinds of answer, and what the ledger needs of each."""

from collections.abc import Sequence
from typing import Any, Protocol

from nextlabel.errors import NextlabelError, choices, quoted

KINDS = CLASSES, NUMBER, PREFERENCE = "classes", "number", "preference"


class Task(Protocol):
    """A value is what the ledger keeps of an answer: a class's key, or a number."""

    def find(self, answer: Any) -> Any:
        """An answer's value, or None if it has none."""

    def parse(self, answer: Any) -> Any:
        """An answer's value, or else an error that says why it has none."""

    def current(self, value: Any) -> Any:
        """What a stored value now stands for, or None if it no longer applies."""

    def name_of(self, value: Any) -> Any:
        """A value as the user knows it."""

    def merge_answers(self, values: Sequence[Any]) -> Any:
        """Several people's values, oldest first, as one."""

    def differ(self, values: Sequence[Any]) -> bool:
        """Whether they are far enough apart to need settling."""


def task_settings(kind: str, scale: Any, *, has_classes: bool) -> dict[str, Any]:
    """Check what the user says of the answers."""
    if kind not in KINDS:
        raise NextlabelError(f"There is no task {quoted(kind)}. {choices(kind, KINDS)}")
    if has_classes and kind != CLASSES:
        raise NextlabelError(f"The task {quoted(kind)} has no classes to name or to find.")
    if scale is None:
        return {"task": kind}
    if kind != NUMBER:
        raise NextlabelError('A scale goes with the task "number".')
    try:
        low, high = map(float, scale.split(",") if isinstance(scale, str) else scale)
    except (TypeError, ValueError):
        low = high = 0.0
    if not -1e150 < low < high < 1e150:
        raise NextlabelError(
            f"A scale is the lowest and the highest answer, such as 1,5: got {quoted(scale)}."
        )
    return {"task": kind, "scale": [low, high]}


def require_classes(kind: str, what: str) -> None:
    if kind != CLASSES:
        raise NextlabelError(f"{what} is for classes, and this project's task is {quoted(kind)}.")
