"""The task of putting each row in one class."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from nextlabel.errors import NextlabelError, choices, listed, quoted

ClassName: TypeAlias = str | int | float | bool
SKIP = "(skip)"
MOST_CLASSES, MOST_NAME_CHARACTERS = 10_000, 1000
PADDED = re.compile(r"0\d[\d.]*|\d+\.\d*[1-9]0+")


def is_blank(answer: Any) -> bool:
    """None, NaN, pandas' NA or nothing but spaces."""
    if isinstance(answer, str):
        return not answer.strip()
    if isinstance(answer, bytes):
        return False
    return answer is None or str(answer) in ("nan", "<NA>", "NaT")


def class_name(answer: Any) -> ClassName:
    if is_blank(answer):
        raise NextlabelError("A class needs a name: got a blank.")
    if isinstance(answer, str):
        if loose(answer) == SKIP:
            raise NextlabelError(f"{SKIP} cannot be a class: in a sheet it skips the row.")
        if len(answer.strip()) > MOST_NAME_CHARACTERS:
            raise NextlabelError(
                f"A class's name has at most {MOST_NAME_CHARACTERS:,} characters: got {quoted(answer)}."
            )
        return answer.strip()
    if not isinstance(answer, int | float) or abs(answer) == math.inf:
        raise NextlabelError(f"A class is a text, a number or true/false: got {quoted(answer)}.")
    return answer


def loose(name: Any) -> str:
    """A spelling that survives a typist and a spreadsheet.

    >>> loose(" Needs  Review"), loose("01.0"), loose(1.0), loose("TRUE")
    ('needs review', '1', '1', '1')
    """
    text = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    if number := re.fullmatch(r"\+?(-?)(\d+)(?:\.(\d*))?", text):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")
    text = text.removesuffix(".") or text
    return {"true": "1", "false": "0"}.get(text, text)


def _is_padded(answer: Any) -> bool:
    """A spreadsheet strips zeros but does not add these, so 01 and 1.10 are codes of their own."""
    return isinstance(answer, str) and bool(PADDED.fullmatch(answer.strip()))


class Classes:
    """Classes under keys that never change, with the names they have had and their merges."""

    def __init__(self) -> None:
        self.names: dict[int, ClassName] = {}
        self.descriptions: dict[int, str] = {}
        self.next_key = 0
        self._merged: dict[int, int] = {}
        self._exact: dict[str, int] = {}
        self._loose: dict[str, set[int]] = {}
        self._former: dict[str, int] = {}
        self._last_names: dict[int, ClassName] = {}
        self._changes: list[tuple[str, int, Any]] = []
        self._earlier: dict[int, Classes] = {}

    @property
    def version(self) -> int:
        """How many changes there have been."""
        return len(self._changes)

    @cached_property
    def listed(self) -> tuple[ClassName, ...]:
        return tuple(self.names.values())

    def as_of(self, version: int) -> "Classes":
        """The classes after their first few changes."""
        if version >= self.version:
            return self
        if version not in self._earlier:
            earlier = self._earlier[version] = type(self)()
            for change in self._changes[:version]:
                earlier.apply(*change)
        return self._earlier[version]

    def parse_as_of(self, answer: Any, version: int) -> int:
        """Today's class for an answer that was chosen from an earlier list, or from today's."""
        if (key := self.as_of(version).find(answer)) is None:
            return self.parse(answer)
        if (current := self.current(key)) is None:
            raise NextlabelError(f"{quoted(answer)} named a class that has been removed since.")
        return current

    def apply(self, action: str, key: int, value: Any) -> None:
        """Replay one recorded change: add, rename, describe, merge or remove."""
        self._changes.append((action, key, value))
        vars(self).pop("listed", None)
        if action == "describe":
            self.descriptions[key] = value
            return
        if action != "add":
            old = self.names[key]
            del self._exact[str(old)]
            self._loose[loose(old)].discard(key)
            self._former[loose(old)] = key
        if action in ("add", "rename"):
            self.names[key], self._exact[str(value)] = value, key
            self._loose.setdefault(loose(value), set()).add(key)
            self.next_key = max(self.next_key, key + 1)
        else:
            self._last_names[key] = self.names.pop(key)
        if action == "merge":
            self._merged[key] = value

    def current(self, key: int) -> int | None:
        """The class that a key now stands for, or None if it was removed."""
        while key in self._merged:
            key = self._merged[key]
        return key if key in self.names else None

    def name_of(self, key: int | None) -> ClassName | None:
        """Today's name for a recorded answer, or the last name of a class since removed."""
        if key is None:
            return None
        current = self.current(key)
        return self._last_names[key] if current is None else self.names[current]

    def find(self, answer: Any, *, former: bool = True) -> int | None:
        """The class that an answer names. Old names count, since sheets may still carry them."""
        if (key := self._exact.get(str(answer).strip())) is not None:
            return key
        if _is_padded(answer):
            return None
        spelling = loose(answer)
        near = self._loose.get(spelling, set())
        near = {key for key in near if not _is_padded(self.names[key])} or near
        if len(near) > 1:
            names = listed(self.names[key] for key in sorted(near))
            raise NextlabelError(f"{quoted(answer)} could be any of {names}. Spell it exactly.")
        if near:
            return next(iter(near))
        return self.current(self._former[spelling]) if former and spelling in self._former else None

    def parse(self, answer: Any, *, former: bool = True) -> int:
        if (key := self.find(answer, former=former)) is None:
            hint = choices(answer, self.names.values()) if self.names else "There are none yet."
            raise NextlabelError(f"{quoted(answer)} is not one of the classes. {hint}")
        return key

    def unknown(self, answers: Iterable[Any]) -> list[ClassName]:
        """The new classes among some answers, sorted, each in its commonest spelling."""
        new: dict[str, ClassName] = {}
        names = Counter((type(name), name) for name in map(class_name, answers))
        for (_, name), _ in names.most_common():
            if self.find(name) is None:
                new.setdefault(str(name) if _is_padded(name) else loose(name), name)
            if len(new) > MOST_CLASSES:
                raise NextlabelError(f"The answers name over {MOST_CLASSES:,} classes, the limit.")
        return sorted(new.values(), key=lambda name: (isinstance(name, str), name))

    def merge_answers(self, keys: Sequence[int]) -> int:
        """The commonest of several people's answers, oldest first; the latest breaks a tie."""
        return Counter(reversed(keys)).most_common(1)[0][0]

    def differ(self, keys: Sequence[int]) -> bool:
        return len(set(keys)) > 1


def places_in(names: Iterable[Any], labels: Iterable[Any]) -> np.ndarray:
    """Where each label is among some names."""
    places = {name: at for at, name in enumerate(names)}
    return np.array([places[label] for label in labels], np.int64)


def name_array(names: Sequence[ClassName]) -> np.ndarray:
    """Classes as an array in which none changes type."""
    return np.array(names, None if len(set(map(type, names))) == 1 else object)


def declared(names: Iterable[Any]) -> list[ClassName]:
    """Check a list of classes. "a" and "A" may differ; 1 and "1" may not."""
    checked = [class_name(name) for name in names]
    if len(checked) > MOST_CLASSES:
        raise NextlabelError(f"{len(checked):,} classes is past the limit of {MOST_CLASSES:,}.")
    alike: dict[str, list[ClassName]] = {}
    for name in checked:
        for other in alike.setdefault(loose(name), []):
            if name == other or type(name) is not type(other):
                raise NextlabelError(f"{quoted(other)} and {quoted(name)} are the same class.")
        alike[loose(name)].append(name)
    return checked
