"""An answer that is a list of items, each of some class. An empty list says that none applies."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from nextlabel.data.ids import as_list
from nextlabel.data.labels import hashable, label_codes, loose
from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.statistics.raters import merge_votes
from nextlabel.project.task import Panel
from nextlabel.tasks.base import Task, lazy

NONE_APPLIES = "(none)"
"""An empty list in a cell, where a blank is no answer."""


class ListTask(Task):
    """A value is a list too. Equal answers must have equal values, so `as_value` orders the items."""

    without_class = "or take it out of those labels"
    fewest_classes = 1
    evaluator_class = lazy(".evaluator", "ListEvaluator")
    columns_class = lazy(".columns", "ListColumns")
    experiment_class = lazy(".experiment", "ListExperiment")

    @abstractmethod
    def class_of(self, item: Any) -> int:
        """The key of the class of one of a value's items."""

    @abstractmethod
    def as_value(self, items: Iterable[Any]) -> list[Any]:
        """Some items of values, in order and each once."""

    def items_in(self, answer: Any) -> list[Any]:
        """The items of an answer that is a sequence, or that as JSON, or `NONE_APPLIES`."""
        if isinstance(answer, str):
            if loose(answer) == NONE_APPLIES:
                return []
            with suppress(ValueError, RecursionError):
                if isinstance(found := json.loads(answer), list):
                    return found
        elif isinstance(answer, Iterable) and not isinstance(answer, bytes | dict):
            return as_list(answer)
        raise NextlabelError(
            f"{quoted(answer)} is not a list. If none applies, give {NONE_APPLIES}."
        )

    def answers_in(self, given: Any, *, of_one_row: bool = False) -> Any:
        """As plain lists, which can be compared and stored whatever library they came from."""
        if hasattr(given, "iloc") and not of_one_row:
            return given.map(_plain)  # its index may name the rows
        given = _plain(given)
        return [given] if of_one_row and not self._holds_an_answer(given) else given

    def _holds_an_answer(self, given: Any) -> bool:
        """Whether it is a list of one answer, and not an answer itself."""
        return isinstance(given, list) and len(given) == 1 and isinstance(given[0], list | None)

    def classes_in(self, value: list[Any]) -> list[int]:
        return sorted(set(map(self.class_of, value)))

    def merge(self, values: Sequence[list[Any]], weights: Sequence[float] = ()) -> list[Any]:
        """The items that most people give; the latest answer breaks a tie."""
        weights = weights or [1] * len(values)
        items: dict[Hashable, Any] = {}
        support: Counter[Hashable] = Counter()
        for value, weight in zip(values, weights, strict=True):
            items.update(own := {hashable(item): item for item in value})
            support.update(dict.fromkeys(own, 2 * weight))
        support.update(dict.fromkeys(own, 2e-9))
        return self.as_value(items[key] for key in items if support[key] > sum(weights) + 1e-9)

    def weigh_votes(
        self, votes: Sequence[tuple[int, int, Any]], known: Sequence[float] | None = None
    ) -> Panel:
        """Each person counts by how often their whole answer is right, but item by item."""
        codes = np.array(label_codes(value for *_, value in votes))
        questions, people = np.array([vote[:2] for vote in votes]).T
        merged = merge_votes(questions, people, codes, np.array(known, float) if known else None)
        accuracy = np.nan_to_num(merged.accuracy, nan=0.5).tolist()
        weight, found = dict(zip(merged.raters.tolist(), accuracy, strict=True)), {}
        for question, some in groupby(sorted(votes, key=itemgetter(0)), itemgetter(0)):
            _, who, said = zip(*some, strict=True)
            found[question] = self.merge(said, [weight[one] for one in who])
        return Panel(found, merged.accuracy.tolist())


def _plain(given: Any) -> Any:
    if isinstance(given, str | bytes) or not isinstance(given, Sized):
        return given.item() if isinstance(given, np.generic) else given
    if isinstance(given, Mapping):
        return {key: _plain(part) for key, part in given.items()}
    parts = given.to_pylist() if hasattr(given, "to_pylist") else as_list(given)  # Arrow's
    return list(map(_plain, parts))
