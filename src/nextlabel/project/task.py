"""What the ledger needs to know of a kind of answer. `nextlabel.tasks` has the kinds themselves.

An *answer* is what a person gives, such as a class's name. Its *value* is what the ledger keeps, such
as the class's key: any JSON but null. A *question* is a number: by default, a row's position.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from nextlabel.data.sampling import shuffled, uniform_keys
from nextlabel.errors import NextlabelError, quoted
from nextlabel.notes import counted
from nextlabel.project.classes import Classes
from nextlabel.project.settings import Settings

if TYPE_CHECKING:
    from nextlabel.features.corpus import Corpus
    from nextlabel.features.hints import Hint

FEW_GROUPS, LARGE_GROUP = 15, 0.1


class Capability(Enum):
    """What only some kinds can do, and how the others refuse."""

    CLASS_CHANGES = "The task {} has no classes to change."
    CERTIFY = "Certifying needs one class for each row, and this project's task is {}."
    GOAL = (
        "A goal is a share of labels that are exactly right, and the task {} has no such "
        "labels: a guess can only be close or far off. The audit measures how close."
    )
    SECOND_LOOK = "Rechecking needs one class for each row, and this project's task is {}."
    BULK = "Confirming in bulk needs one class for each row, and this project's task is {}."
    SCREENING = "The task {} has no classes to find."
    HINTS = "The task {} takes no hints: its model cannot weigh one yet."
    SYSTEMS = (
        "Scoring other models' predictions needs one class for each row, and this project's "
        "task is {}."
    )
    PROBABILITIES = "predict_proba is for classes, and this project's task is {}."
    STREAM = "A stream needs one class for each row, and the task is {}."
    SCALE = 'A scale goes with the task "number".'
    DEVIATIONS = 'return_std goes with task="number".'
    PAIRS = 'Pairs go with the task "preference".'
    RANKING = 'A ranking goes with task="preference".'
    OWN_MODEL = "The task {} has its own model. To steer it, pass features=."
    TEST_ROWS = "The task {} is scored on the audit: start with audit=0.15."
    PREDICT_FILE = "To score other items, `add` them, and then `export --ranking`."
    SHIPPING = "The task {} has no model that labels single rows, so it has none to ship."
    CONLL = "CoNLL holds spans, and this project's task is {}."
    SEARCH = "A search finds rows, and the task {} does not ask about single rows."
    SHARES = (
        "The task {} has no shares or mean to estimate. To see how often one side wins, "
        "label each pair with classes such as a, b and tie."
    )


NOT_IN_AN_ESTIMATE = {
    Capability.BULK: "Confirming in bulk",
    Capability.CERTIFY: "A certificate",
    Capability.GOAL: "A goal",
    Capability.SCREENING: "Screening",
    Capability.SEARCH: "Searching or exploring",
    Capability.SECOND_LOOK: "Rechecking",
    Capability.SHIPPING: "Shipping a model",
    Capability.TEST_ROWS: "Scoring the model",
}
"""Each chooses rows, or needs some that the model has not learnt from."""


class Panel(NamedTuple):
    """What several people's votes come to, when each is weighed by their reliability."""

    values: dict[int, Any]
    accuracies: list[float]


class LedgerTask(ABC):
    capabilities: ClassVar[frozenset[Capability]]
    dtype: ClassVar[Any] = object
    """Of an array with a value for each row."""
    no_answer: ClassVar[str] = "names no class"
    """What is wrong with a hint that has no value, for a message."""
    without_class: ClassVar[str] = "or return its rows to the pool"
    """What `current` does to the labels of a class that is removed, for a message."""

    def __init__(self, settings: Settings, classes: Classes) -> None:
        self.settings, self.classes = settings, classes

    def can(self, capability: Capability) -> bool:
        if self.settings.only_estimates and capability is Capability.HINTS:
            return True  # no model need weigh them
        return capability in self.capabilities and not self._is_barred(capability)

    def _is_barred(self, capability: Capability) -> bool:
        return self.settings.only_estimates and capability in NOT_IN_AN_ESTIMATE

    @property
    def capability_names(self) -> list[str]:
        """For the page, which hides what would be refused."""
        return sorted(capability.name.lower() for capability in Capability if self.can(capability))

    def require(self, capability: Capability, refusal: str | None = None) -> None:
        if self._is_barred(capability):
            raise NextlabelError(
                f"{NOT_IN_AN_ESTIMATE[capability]} does not go with --estimate (audit=1), which only "
                "asks for random rows. Make a project without --estimate. To keep any answers, "
                "make it from an export, with --label nl_label."
            )
        if not self.can(capability):
            raise NextlabelError(refusal or capability.value.format(quoted(self.settings.task)))

    # Answers

    @abstractmethod
    def parse(self, answer: Any) -> Any:
        """An answer's value, or else an error that says why it has none."""

    @abstractmethod
    def check(self, value: Any) -> Any:
        """Today's form of a value that the page sent, or else an error."""

    @abstractmethod
    def merge(self, values: Sequence[Any]) -> Any:
        """Several people's values, oldest first, as one."""

    def find(self, answer: Any) -> Any:
        """An answer's value, or None if it has none."""
        with suppress(NextlabelError):
            return self.parse(answer)
        return None

    def hints_of(self, corpus: "Corpus") -> dict[str, "Hint"]:
        """Some rows' hints, as values."""
        return corpus.parsed_hints(self.find)

    def name_of(self, value: Any) -> Any:
        """A value as an answer, in today's words. The user keeps it, so a list is a copy."""
        return value

    def current(self, value: Any) -> Any:
        """What a value stands for after changes to the classes, or None if it no longer applies."""
        return value

    def classes_in(self, value: Any) -> Sequence[int]:
        """The keys of the classes that a value holds."""
        return ()

    def names_in(self, answer: Any) -> Sequence[Any]:
        """The classes that an answer names, whether or not they are known."""
        return ()

    def same(self, value: Any, other: Any) -> bool:
        """Whether one only repeats the other, though it may have been through a file."""
        return value == other

    def differ(self, values: Sequence[Any]) -> bool:
        """Whether they are far enough apart to need settling."""
        return any(value != values[0] for value in values)

    def weigh_votes(
        self, votes: Sequence[tuple[int, int, Any]], known: Sequence[float] | None = None
    ) -> Panel | None:
        """None if the kind weighs all people alike. A vote is a question, a person and a value.

        `known` says of each that it is right (1), wrong (0), or not known to be either (NaN).
        """
        return None

    def as_of(self, version: int) -> Self:
        """The task with an earlier list of classes."""
        return type(self)(self.settings, self.classes.as_of(version))

    def parse_as_of(self, answer: Any, version: int) -> Any:
        """Today's value for an answer that was chosen from an earlier list, or from today's."""
        if (value := self.as_of(version).find(answer)) is None:
            return self.parse(answer)
        if (current := self.current(value)) is None:
            raise NextlabelError(f"{quoted(answer)} named a class that has been removed since.")
        return current

    # Questions

    @property
    def row_classes(self) -> list[Any]:
        """The classes that a row can be of, which one of its columns might give away."""
        return list(self.classes.listed)

    @property
    def verbatim_columns(self) -> list[str]:
        """Those that answers point into, so that even a change of spacing outdates them."""
        return []

    @property
    def question_noun(self) -> str:
        return "row"

    def rows_shown(self, question: int) -> tuple[int, ...]:
        return (question,)

    def single_rows(self, questions: Iterable[int]) -> list[int]:
        """Those of some questions that ask about one row each, and so are its position."""
        return list(questions)

    def count_questions(self, rows: int, groups: np.ndarray) -> int:
        return rows

    def reserve(self, start: int, rows: int, groups: np.ndarray) -> np.ndarray:
        """The questions set aside for an audit of the rows from `start` on, in random order."""
        seed, share = self.settings.seed, self.settings.audit
        if self.settings.only_estimates:  # not an audit's order, or its labels would use one up
            return shuffled(np.arange(start, rows), seed, "estimate")
        if len(groups):  # whole groups, whose rows are mixed so that the audit meets many
            is_reserved = (uniform_keys(groups, seed, "audit") < share) & (groups >= start)
            return shuffled(np.flatnonzero(is_reserved), seed, "audit order")
        some = np.arange(start, rows if share else start)
        keys = uniform_keys(some, seed, "audit")
        under = keys < share
        return some[under][np.argsort(keys[under])]

    def group_warning(self, sizes: np.ndarray) -> str | None:
        """What is amiss with groups of these sizes, if anything."""
        share = 0 if self.settings.only_estimates else self.settings.audit
        if share and share * len(sizes) < FEW_GROUPS:
            return f"With only {counted(len(sizes), 'group')}, the audit may hold too few to give figures."
        if share and sizes.max() > LARGE_GROUP * sizes.sum():
            return (
                f"One group has {sizes.max():,} of the rows. The audit holds all of them or none."
            )
        return None


TaskFactory = Callable[[Settings, Classes], LedgerTask]
