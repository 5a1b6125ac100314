"""The task of giving each row all the classes that apply to it, which may be none."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from nextlabel.data.containers import as_dense, is_frame, is_sparse
from nextlabel.data.ids import as_list
from nextlabel.data.labels import class_name, is_blank, loose, objects
from nextlabel.errors import NextlabelError, quoted
from nextlabel.project import Capability
from nextlabel.tasks.base import lazy
from nextlabel.tasks.lists.task import NONE_APPLIES, ListTask
from nextlabel.tasks.multilabel.answers import (
    are_ticks,
    as_ticks,
    is_ticked,
    names_in_text,
    refuse_lacking,
)

WORDS_FOR_NONE = ("none", "nothing", "none applies", "no label", "-")


class MultiLabel(ListTask):
    """An answer is a list of names, and its value is their keys in order."""

    capabilities = frozenset(
        {
            Capability.CLASS_CHANGES,
            Capability.GOAL,
            Capability.HINTS,
            Capability.SECOND_LOOK,
            Capability.PROBABILITIES,
            Capability.OWN_MODEL,
            Capability.TEST_ROWS,
            Capability.PREDICT_FILE,
            Capability.SEARCH,
            Capability.SHARES,
            Capability.SHIPPING,
        }
    )
    examples = ["red", "blue"], []
    trainer_class = lazy(".trainer", "MultiLabelTrainer")
    lesson_class = lazy(".lesson", "MultiLabelLesson")
    form_class = lazy(".form", "MultiLabelForm")
    target_class = lazy(".target", "MultiLabelTarget")
    columns_class = lazy(".columns", "MultiLabelColumns")
    adapter_class = lazy(".adapter", "MultiLabelAdapter")

    def class_of(self, item: int) -> int:
        return item

    def as_value(self, items: Iterable[int]) -> list[int]:
        return sorted(set(items))

    def classes_in(self, value: list[int]) -> list[int]:
        return value

    def items_in(self, answer: Any) -> list[Any]:
        if isinstance(answer, int | float):
            return [answer]
        if not isinstance(answer, str):
            return super().items_in(answer)
        if self.classes.find(answer) is None:
            with suppress(NextlabelError):
                return super().items_in(answer)
        return names_in_text(answer, self.classes)

    def _said(self, answer: Any) -> list[tuple[Any, bool]]:
        """Each class that an answer speaks of, and whether it applies."""
        if isinstance(answer, str) and answer.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                answer = json.loads(answer)
        ticks = answer if isinstance(answer, Mapping) else None
        if (
            ticks is None
            and (ticks := as_ticks(items := self.items_in(answer), self.classes)) is None
        ):
            return [(class_name(name), True) for name in items]
        return [(class_name(name), is_ticked(cell, name)) for name, cell in ticks.items()]

    def names_in(self, answer: Any) -> list[Any]:
        """A way of saying that none applies makes no class."""
        if not (isinstance(answer, str) and loose(answer) in WORDS_FOR_NONE):
            with suppress(NextlabelError):  # `parse` says what is wrong, and where
                return [name for name, _ in self._said(answer) if loose(name) != NONE_APPLIES]
        return []

    def parse(self, answer: Any) -> list[int]:
        try:
            said = [(self.classes.parse(name), applies) for name, applies in self._said(answer)]
        except NextlabelError as error:
            if loose(answer) not in (*WORDS_FOR_NONE, "0"):
                raise
            raise NextlabelError(
                f"{error} If none applies, give {NONE_APPLIES}. If it is a class, declare it."
            ) from None
        return self.as_value(key for key, applies in said if applies)

    def check(self, value: Any) -> list[int]:
        keys = range(self.classes.next_key)
        if not isinstance(value, list) or any(
            type(key) is not int or key not in keys for key in value
        ):
            raise NextlabelError(f"{quoted(value)} is not a list of the classes' keys.")
        return self.current(value)

    def name_of(self, value: list[int]) -> list[Any]:
        return list(dict.fromkeys(map(self.classes.name_of, value)))

    def current(self, value: list[int]) -> list[int]:
        """A removed class leaves the answer, and the rest of it stands."""
        keys = map(self.classes.current, value)
        return self.as_value(key for key in keys if key is not None)

    def answers_in(self, given: Any, *, of_one_row: bool = False) -> Any:
        """Also from a frame or a matrix with a 0/1 column for each class."""
        given = as_dense(given) if is_sparse(given) else given
        if is_frame(given):
            refuse_lacking(given.columns, self.classes)
            cells = zip(*(as_list(given[name]) for name in given.columns), strict=True)
            rows = [
                None if all(map(is_blank, row)) else dict(zip(given.columns, row, strict=True))
                for row in cells
            ]
            if not hasattr(given, "iloc"):
                return rows
            return type(given.iloc[:, 0])(objects(rows), given.index)  # which may name the rows
        if isinstance(given, np.ndarray) and given.ndim == 2:
            is_binary = given.dtype.kind in "iuf" and np.isin(given, (0, 1)).all()
            return given.astype(bool) if is_binary else given
        given = super().answers_in(given, of_one_row=of_one_row)
        if isinstance(given, list) and are_ticks(given, self.classes):
            return [row and list(map(bool, row)) for row in given]
        return given

    def checked_model(self, model: Any, *, to_refit: bool = True) -> Any:
        if isinstance(model, list | tuple):
            raise NextlabelError("A committee is for single classes or numbers. Pass one model.")
        model = super().checked_model(model, to_refit=to_refit)
        return None if model is None else self.adapter_class.of(model)

    def checked_labels(self, labels: list[Any]) -> list[Any]:
        return [[name for name, applies in self._said(label) if applies] for label in labels]
