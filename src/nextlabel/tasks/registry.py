"""The one list of kinds. It imports none of them, so that `--help` starts at once."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nextlabel.errors import NextlabelError, choices, quoted

if TYPE_CHECKING:
    from nextlabel.project.classes import Classes
    from nextlabel.project.settings import Settings
    from nextlabel.tasks.base import Task

TASKS = {
    "classes": "nextlabel.tasks.classification.task:Classification",
    "number": "nextlabel.tasks.regression.task:Regression",
    "preference": "nextlabel.tasks.preference.task:Preference",
}
DEFAULT_TASK = "classes"


def task_class(name: str) -> "type[Task]":
    if name not in TASKS:
        raise NextlabelError(f"There is no task {quoted(name)}. {choices(name, TASKS)}")
    return resolve_name(TASKS[name])


def make_task(settings: "Settings", classes: "Classes") -> "Task":
    """What a ledger is handed."""
    return task_class(settings.task)(settings, classes)


def implied_task(*, has_pairs: bool = False, has_numbers: bool = False) -> str:
    """The task that is meant where none is named."""
    return "preference" if has_pairs else "number" if has_numbers else DEFAULT_TASK
