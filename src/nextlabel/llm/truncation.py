"""Tell from a server's count of tokens that it cut a prompt to fit its context window.

Such a server answers as usual, and counts only the tokens that it kept. Its tokenizer is unknown,
but every prompt that it cuts comes to the same count, and those prompts are the longest.
"""

from typing import NamedTuple

from nextlabel.llm.prompts import USUAL_TOKEN_BYTES

SMALLEST_WINDOW = 500
"""Under this, whole prompts share a count too often for that to mean anything."""
COMPARED = 3
SPREAD = 1.03
"""How much the prompts must differ in length before the same count for all is a sign."""
USUAL_WINDOWS = {2**power for power in range(10, 21)}
NEAR_A_WINDOW = (-1, 0, 2, 3)
"""Ollama keeps its window, one token less, or half of it and two or three more."""


class Count(NamedTuple):
    """A prompt's length in tokens: by `Prompt`'s two measures, and as the server reports it."""

    usual: int
    least: int
    reported: int


class ContextWindow:
    def __init__(self) -> None:
        self.limit: int | None = None
        """The count that the server reports for a prompt that it has cut."""
        self.longest_whole = 0
        """The usual tokens of the longest prompt that it has not."""
        self._longest: list[Count] = []

    def is_cut(self, count: Count) -> bool:
        return count.reported < count.least or count.reported == self.limit

    def observe(self, count: Count) -> None:
        """What is learnt from one count may show that earlier prompts were cut too."""
        self._longest = sorted([count, *self._longest], reverse=True)[:COMPARED]
        if count.reported < count.least:
            self.limit = count.reported
        elif count in self._longest and self._longest_are_cut():
            self.limit = self._longest[0].reported
        elif count == self._longest[0] and count.reported > (self.limit or 0):
            self.limit = None  # the window has grown, or the signs were chance
        if not self.is_cut(count):
            self.longest_whole = max(self.longest_whole, count.usual)

    def _longest_are_cut(self) -> bool:
        usual, least, reported = zip(*self._longest, strict=True)
        top = reported[0]
        if not SMALLEST_WINDOW <= top < usual[0] * USUAL_TOKEN_BYTES:
            return False
        if any(top - extra in USUAL_WINDOWS for extra in NEAR_A_WINDOW):
            return True
        differ = all(max(sizes) > SPREAD * min(sizes) for sizes in (usual, least))
        return differ and reported.count(top) == COMPARED
