"""The task of marking spans in a text."""

import re
from ast import literal_eval
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

from nextlabel.data.labels import loose
from nextlabel.errors import NextlabelError, quoted
from nextlabel.project import Capability
from nextlabel.tasks.base import lazy
from nextlabel.tasks.lists.task import NONE_APPLIES, ListTask
from nextlabel.tasks.spans.answers import Mark, mark_of, phrases_in, placed

if TYPE_CHECKING:
    from nextlabel.features.corpus import Corpus
    from nextlabel.features.hints import Hint

Value: TypeAlias = list[list[int]]
"""`[start, end, the class's key]` for each span, in order. None overlaps another."""


class Spans(ListTask):
    """An answer is `[{"start": 4, "end": 9, "label": "city"}]`, in code points of the row's text."""

    capabilities = frozenset(
        {
            Capability.CLASS_CHANGES,
            Capability.SECOND_LOOK,
            Capability.HINTS,
            Capability.GOAL,
            Capability.TEST_ROWS,
            Capability.PREDICT_FILE,
            Capability.SEARCH,
            Capability.SHARES,
            Capability.SHIPPING,
            Capability.CONLL,
        }
    )
    no_answer = "has an unknown class, or a span that does not fit the text,"
    examples = [{"start": 0, "end": 4, "label": "red"}], [{"start": 5, "end": 8, "label": "blue"}]
    trainer_class = lazy(".trainer", "SpanTrainer")
    lesson_class = lazy(".lesson", "SpanLesson")
    form_class = lazy(".form", "SpanForm")
    questions_class: Any = lazy(".questions", "SpanQuestions")
    target_class = lazy(".query", "SpanTarget")
    columns_class = lazy(".columns", "SpanColumns")
    exporter_class = lazy(".export", "SpanExporter")

    def items_in(self, answer: Any) -> list[Any]:
        """Also from a list as Python or NumPy prints it, which is how pandas writes one to CSV."""
        if isinstance(answer, str) and re.search(r"^\s*\[\s*(\{'|\(|\[.*')", answer):
            with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                return list(literal_eval(answer.strip().replace("}\n {", "}, {")))
        return super().items_in(answer)

    def marks_in(self, answer: Any) -> list[Mark]:
        is_typed = isinstance(answer, str) and not answer.lstrip().startswith(("[", "{"))
        if is_typed and loose(answer) != NONE_APPLIES:
            return phrases_in(answer, self.classes)
        return list(map(mark_of, self.items_in(answer)))

    def _holds_an_answer(self, given: Any) -> bool:
        """`[[7, 11, "city"]]` is an answer itself."""
        return super()._holds_an_answer(given) and not isinstance((given[0] or [None])[0], int)

    def placed(self, answer: Any, text: str) -> list[dict[str, Any]]:
        """An answer with each span's offsets and text, if they are all in this text."""
        return [mark._asdict() for mark in placed(self.marks_in(answer), text)]

    def names_in(self, answer: Any) -> list[Any]:
        return [mark.label for mark in self.marks_in(answer)]

    def parse(self, answer: Any) -> Value:
        marks = self.marks_in(answer)
        if any(mark.start is None for mark in marks):
            raise NextlabelError(f"{quoted(answer)} needs each span's start and end.")
        return _apart(self.as_value([s, e, self.classes.parse(name)] for name, s, e, _ in marks))

    def check(self, value: Any) -> Value:
        if not isinstance(value, list) or not all(isinstance(span, list) for span in value):
            raise NextlabelError(f"{quoted(value)} is not a list of [start, end, class].")
        spans = [[start, end, key] for key, start, end, _ in map(mark_of, value)]
        for *_, key in spans:
            if type(key) is not int or not 0 <= key < self.classes.next_key:
                raise NextlabelError(f"No class has the key {quoted(key)}.")
            if self.classes.current(key) is None:
                raise NextlabelError("One of its classes has been removed.")
        return _apart(self.current(spans))

    def hints_of(self, corpus: "Corpus") -> dict[str, "Hint"]:
        return self.questions_class.hints_of(self, corpus)

    def class_of(self, item: Sequence[int]) -> int:
        return item[2]

    def as_value(self, items: Iterable[Any]) -> Value:
        return list(map(list, sorted(set(map(tuple, items)))))

    def name_of(self, value: Value) -> list[dict[str, Any]]:
        name = self.classes.name_of
        return [{"start": start, "end": end, "label": name(key)} for start, end, key in value]

    def current(self, value: Any) -> Value:
        spans = ([start, end, self.classes.current(key)] for start, end, key in value)
        return self.as_value(span for span in spans if span[2] is not None)

    @property
    def row_classes(self) -> list[Any]:
        return []

    @property
    def verbatim_columns(self) -> list[str]:
        return self.settings.roles.use


def _apart(value: Value) -> Value:
    for (start, end, _), (later, last, _) in pairwise(value):
        if later < end:
            raise NextlabelError(
                f"The spans from {start} to {end} and from {later} to {last} overlap. A character "
                "can be in only one span: keep one, or mark the other in a second project."
            )
    return value
