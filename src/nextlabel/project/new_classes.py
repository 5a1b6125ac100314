"""Which classes earlier answers could not have named."""

from typing import Any

FEWEST_TO_SETTLE = 50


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

    @property
    def newest_key(self) -> int:
        return max(self._added, key=self.version_of)

    def version_of(self, key: int | None) -> int:
        """The first class list that had a class, or 0 if it is not new."""
        return self._added[key][0] if key in self._added else 0

    def apply(
        self, version: int, action: str, key: int, value: Any, answers: int, by_answer: bool
    ) -> None:
        if action == "add":
            since, was_settled = self._last_addition
            if stood := answers - since:
                was_settled = stood >= max(FEWEST_TO_SETTLE, answers / 2)
            self._last_addition = answers, was_settled
            self._by_answer.update([key] * by_answer)
            if was_settled or not by_answer:
                self._added[key], self.newest = (version, answers), version
        elif action in ("merge", "remove"):
            gone = self._added.pop(key, None)
            if action == "merge":
                # A class that was hardly on offer, such as a typo, has not changed what anyone says.
                kept = self._added.pop(value, None)
                used = [kept] if kept and kept[1] < answers else []
                if gone and key not in self._by_answer and answers - gone[1] >= FEWEST_TO_SETTLE:
                    used.append(gone)
                self._added.update({value: max(used)} if used else {})
            self.newest = max((first for first, _ in self._added.values()), default=0)
