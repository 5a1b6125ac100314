"""A project's classes, and which of them earlier answers could not have named."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from nextlabel.data.labels import MOST_CLASSES, ClassName, class_name, is_padded, loose
from nextlabel.errors import NextlabelError, choices, listed, quoted

FEWEST_TO_SETTLE = 50


class Classes:
    """Classes under keys that never change, with the names they have had and their merges."""

    def __init__(self, names: Iterable[ClassName] = ()) -> None:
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
        for key, name in enumerate(names):
            self.apply("add", key, name)

    @property
    def version(self) -> int:
        """How many changes there have been."""
        return len(self._changes)

    @property
    def changes(self) -> Sequence[tuple[str, int, Any]]:
        """Oldest first, as `apply` takes them."""
        return self._changes

    @property
    def merges(self) -> int:
        return len(self._merged)

    @cached_property
    def listed(self) -> tuple[ClassName, ...]:
        return tuple(self.names.values())

    def as_of(self, version: int) -> "Classes":
        """The classes after their first few changes."""
        if version >= self.version:
            return self
        if version not in self._earlier:
            earlier = self._earlier[version] = Classes()
            for change in self._changes[:version]:
                earlier.apply(*change)
        return self._earlier[version]

    def apply(self, action: str, key: int, value: Any) -> None:
        """Replay one recorded change: add, rename, describe, merge or remove.

        To add a key that was removed puts that class back in its place.
        """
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
            if action == "add" and key < self.next_key:
                self.names = dict(sorted(self.names.items()))
            self.next_key = max(self.next_key, key + 1)
        else:
            self._last_names[key] = self.names.pop(key)
        if action == "merge":
            self._merged[key] = value

    def can_restore(self, key: int) -> bool:
        """Whether a class was removed, and no answer went with it."""
        changes = (one for one in reversed(self._changes) if one[1] == key)
        return next(changes, None) == ("remove", key, 0)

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
        if is_padded(answer):
            return None
        spelling = loose(answer)
        near = self._loose.get(spelling, set())
        near = {key for key in near if not is_padded(self.names[key])} or near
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
                new.setdefault(str(name) if is_padded(name) else loose(name), name)
            if len(new) > MOST_CLASSES:
                raise NextlabelError(f"The answers name over {MOST_CLASSES:,} classes, the limit.")
        return sorted(new.values(), key=lambda name: (isinstance(name, str), name))


class NewClasses:
    """A class that is added is new to the answers before it, with two exceptions.

    One that only gathers older classes offers nothing that they did not. And while answers are
    still making the classes, people are free to name any. That list counts as settled once it has
    stood for 50 answers, and for half of all the answers.
    """

    def __init__(self) -> None:
        self.newest = 0
        """The class list's version from which it has had every class."""
        self._added: dict[int, tuple[int, int]] = {}
        """For each new class, the version that it began, and people's answers before it."""
        self._last_addition = (0, False)
        self._by_answer: set[int] = set()
        self._removed: dict[int, tuple[int, tuple[int, int] | None]] = {}
        """For each removed class, people's answers before it went, and its entry in `_added`."""

    @property
    def newest_key(self) -> int:
        return max(self._added, key=lambda key: self._added[key][0])

    def version_of(self, keys: Iterable[int]) -> int:
        """The first class list that had all of some classes, or 0 if none is new."""
        return max((self._added[key][0] for key in keys if key in self._added), default=0)

    def apply(
        self, version: int, action: str, key: int, value: Any, answers: int, by_answer: bool
    ) -> None:
        if action == "add" and key in self._removed and self._removed[key][0] == answers:
            # It is back before anyone answered without it.
            if (entry := self._removed.pop(key)[1]) is not None:
                self._added[key], self.newest = entry, max(self.newest, entry[0])
        elif action == "add":
            since, was_settled = self._last_addition
            if stood := answers - since:
                was_settled = stood >= max(FEWEST_TO_SETTLE, answers / 2)
            self._last_addition = answers, was_settled
            self._by_answer.update([key] * by_answer)
            if was_settled or not by_answer:
                self._added[key], self.newest = (version, answers), version
        elif action in ("merge", "remove"):
            gone = self._added.pop(key, None)
            self._removed[key] = answers, gone
            if action == "merge":
                # A class that was hardly on offer, such as a typo, has not changed what anyone says.
                kept = self._added.pop(value, None)
                used = [kept] if kept and kept[1] < answers else []
                if gone and key not in self._by_answer and answers - gone[1] >= FEWEST_TO_SETTLE:
                    used.append(gone)
                self._added.update({value: max(used)} if used else {})
            self.newest = max((first for first, _ in self._added.values()), default=0)
