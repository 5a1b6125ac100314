"""A kind of answer: what the ledger needs of it, and a table of the parts that do the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.statistics.raters import merge_votes
from nextlabel.project import Capability, Ledger, LedgerTask, State
from nextlabel.project.classes import Classes
from nextlabel.project.settings import Settings
from nextlabel.project.task import Panel
from nextlabel.tasks.registry import task_class

if TYPE_CHECKING:
    from nextlabel.query.round import Target
    from nextlabel.tasks.columns import Columns
    from nextlabel.tasks.evaluator import Evaluator
    from nextlabel.tasks.experiment import Experiment
    from nextlabel.tasks.export import Exporter
    from nextlabel.tasks.forms import Form
    from nextlabel.tasks.lesson import Lesson
    from nextlabel.tasks.questions import Questions
    from nextlabel.tasks.trainer import Trainer


@dataclass
class _Lazy:
    module: str
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self._package = owner.__module__.rpartition(".")[0]

    def __get__(self, task: object, owner: type) -> type:
        return getattr(import_module(self.module, self._package), self.name)


def lazy(module: str, name: str) -> Any:
    """A class that is imported on first use, so that `status` loads no model and no table.

    The module is named relative to the task's own package.
    """
    return _Lazy(module, name)


class Task(LedgerTask):
    """A kind names its own trainer, evaluator and form. The other parts suit any answer about a row.

    Its widget for the page is `static/widget.js`, beside the module that defines it.
    """

    trainer_class: type["Trainer"]
    evaluator_class: type["Evaluator"]
    form_class: type["Form"]
    lesson_class: type["Lesson"]
    """For `Capability.SHIPPING`."""
    questions_class: type["Questions"] = lazy(".questions", "Questions")
    target_class: type["Target"] = lazy("..query.round", "Target")
    columns_class: type["Columns"] = lazy(".columns", "Columns")
    exporter_class: type["Exporter"] = lazy(".export", "Exporter")
    experiment_class: type["Experiment"] = lazy(".experiment", "Experiment")

    fixed_classes: ClassVar[Sequence[str]] = ()
    """Those that every project of the kind starts with."""
    fewest_classes: ClassVar[int] = 2
    """That a person can choose from."""
    examples: ClassVar[tuple[Any, Any]]
    """Two answers that conflict, for the tests that all kinds share. Any classes are red and blue."""

    def checked_scale(self, scale: Any) -> list[float]:
        """`Capability.SCALE`."""
        raise NotImplementedError

    def checked_model(self, model: Any, *, to_refit: bool = True) -> Any:
        """The user's model as an estimator, or None for the kind's own."""
        from nextlabel.models.validation import as_estimator  # which `status` does without

        if model is not None:
            self.require(Capability.OWN_MODEL)
        return as_estimator(model, to_refit=to_refit, numbers=self.dtype is float)

    def answers_in(self, given: Any, *, of_one_row: bool = False) -> Any:
        """Some rows' answers, from any container that the kind reads in a way of its own.

        `of_one_row` says that they came with a lone id, and not with a list of ids.
        """
        return given

    def checked_labels(self, labels: list[Any]) -> list[Any]:
        """Those that `select` was given."""
        return labels


class SingleChoice(Task):
    """An answer names one of the classes, and its value is that class's key."""

    dtype = np.int32

    def parse(self, answer: Any) -> int:
        return self.classes.parse(answer)

    def find(self, answer: Any) -> int | None:
        return self.classes.find(answer)

    def check(self, value: Any) -> int:
        if type(value) is not int or not 0 <= value < self.classes.next_key:
            raise NextlabelError(f"No class has the key {quoted(value)}.")
        if (key := self.current(value)) is None:
            raise NextlabelError("That class has been removed.")
        return key

    def name_of(self, value: int) -> Any:
        return self.classes.name_of(value)

    def current(self, value: int) -> int | None:
        return value if value in self.classes.names else self.classes.current(value)

    def classes_in(self, value: int) -> Sequence[int]:
        return (value,)

    def names_in(self, answer: Any) -> Sequence[Any]:
        return (answer,)

    def merge(self, values: Sequence[int]) -> int:
        """The commonest; the latest breaks a tie."""
        return Counter(reversed(values)).most_common(1)[0][0]

    def weigh_votes(
        self, votes: Sequence[tuple[int, int, Any]], known: Sequence[float] | None = None
    ) -> Panel:
        questions, people, keys = np.array(votes).T
        merged = merge_votes(questions, people, keys, np.array(known, float) if known else None)
        values = dict(zip(merged.items.tolist(), merged.classes.tolist(), strict=True))
        return Panel(values, merged.accuracy.tolist())


def task_of(state: State) -> Task:
    """The whole of the task, of which the ledger knows only its own part."""
    return cast(Task, state.task)


def evaluator_of(ledger: Ledger) -> "Evaluator":
    return task_of(ledger.state).evaluator_class(ledger)


def new_task(name: str, classes: Sequence[Any] = (), scale: Any = None, audit: Any = None) -> Task:
    """Check what a user says of the answers. The task's settings are those to start a project with."""
    task = make_task(Settings(task=name), Classes())
    if classes:
        task.require(
            Capability.CLASS_CHANGES, f"The task {quoted(name)} has no classes to name or to find."
        )
    if scale is not None:
        task.require(Capability.SCALE)
        task.settings = replace(task.settings, scale=task.checked_scale(scale))
    if audit == 1:
        task.require(Capability.SHARES)
        task.settings = replace(task.settings, audit=1.0)
    return task


def make_task(settings: Settings, classes: Classes) -> Task:
    """What a ledger is handed."""
    return task_class(settings.task)(settings, classes)


def open_ledger(folder: Path) -> Ledger:
    """A project's ledger alone, for whatever needs none of its rows."""
    return Ledger(folder, make_task)
