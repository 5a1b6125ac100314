"""The classes of a stream: declared, numbered by column, or met along the way."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nextlabel.data.ids import as_list
from nextlabel.data.labels import MOST_CLASSES, SKIP, class_name, declared, is_blank
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.project import Classes


class ClassNames:
    def __init__(self, classes: Iterable[Any] | None) -> None:
        if isinstance(classes, str | set):
            raise NextlabelError('classes takes a list in column order, such as ["ham", "spam"].')
        self.is_numbered = False
        self.columns = None if classes is None else declared(as_list(classes))
        """The class of each column. While it is None, any answer is a class."""
        self.classes = Classes(self.columns or ())
        self._last_mapping: tuple[Sequence[Any], list[int | None]] = (), []

    def _add(self, name: Any) -> int:
        if (key := self.classes.next_key) == MOST_CLASSES:
            raise NextlabelError(f"{quoted(name)} is past the limit of {MOST_CLASSES:,} classes.")
        self.classes.apply("add", key, name)
        return key

    def key_of(self, answer: Any) -> int | None:
        """None for a blank or a skip."""
        if is_blank(answer := answer.item() if isinstance(answer, np.generic) else answer):
            return None
        if isinstance(answer, str) and answer == SKIP:
            return None
        if (key := self.classes.find(name := class_name(answer))) is not None:
            return key
        if self.is_numbered:
            raise NextlabelError(
                f"{quoted(name)} is not a column's number. Name the columns with classes= (--classes)."
            )
        return self._add(name) if self.columns is None else self.classes.parse(name)

    def key_of_each(self, answers: list[Any]) -> np.ndarray:
        keys = {answer: self.key_of(answer) for answer in dict.fromkeys(answers)}
        return np.array([keys[answer] for answer in answers], object)

    def keys_of(self, columns: Sequence[Any]) -> Sequence[int | None]:
        """For a mapping's classes, which are mostly those of the row before."""
        if columns != self._last_mapping[0]:
            self._last_mapping = columns, [self.key_of(name) for name in columns]
        return self._last_mapping[1]

    def keys_by_place(self, width: int) -> Sequence[int | None]:
        if self.columns is None:
            if self.classes.names:
                raise NextlabelError("Name the probabilities' columns with classes= (--classes).")
            self.columns, self.is_numbered = declared(range(width)), True
            self.classes = Classes(self.columns)
        if width != len(self.columns):
            raise NextlabelError(f"Got {width} probabilities for {len(self.columns)} classes.")
        return range(width)

    def require_same(self, other: "ClassNames") -> None:
        known = self.classes.listed
        if other.columns is not None and list(map(str, other.columns)) != list(map(str, known)):
            raise NextlabelError(f"This stream's classes are {listed(known) or 'not named'}.")

    def to_json(self) -> dict[str, Any]:
        names = list(self.classes.listed)
        return {"names": names, "closed": self.columns is not None, "numbered": self.is_numbered}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> "ClassNames":
        names = cls(state["names"])
        names.is_numbered = state["numbered"]
        if not state["closed"]:
            names.columns = None
        return names
