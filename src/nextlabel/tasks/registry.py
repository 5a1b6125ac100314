"""The one list of kinds. It imports none of them, so that `--help` starts at once."""

from pkgutil import resolve_name
from typing import Any

from nextlabel.errors import NextlabelError, choices, quoted

TASKS = {
    "classes": "nextlabel.tasks.classification.task:Classification",
    "multilabel": "nextlabel.tasks.multilabel.task:MultiLabel",
    "number": "nextlabel.tasks.regression.task:Regression",
    "preference": "nextlabel.tasks.preference.task:Preference",
    "spans": "nextlabel.tasks.spans.task:Spans",
}
DEFAULT_TASK = "classes"


def task_class(name: str) -> Any:
    """The kind's subclass of `Task`."""
    if name not in TASKS:
        raise NextlabelError(f"There is no task {quoted(name)}. {choices(name, TASKS)}")
    return resolve_name(TASKS[name])


def implied_task(
    *,
    has_pairs: bool = False,
    has_numbers: bool = False,
    has_lists: bool = False,
    has_spans: bool = False,
) -> str:
    """The task that is meant where none is named."""
    if has_lists or has_spans:
        return "spans" if has_spans else "multilabel"
    return "preference" if has_pairs else "number" if has_numbers else DEFAULT_TASK
