"""The task of saying which of two items is better. Its three answers are fixed classes."""

from typing import Any

from nextlabel.tasks.classes import Classes, loose

OUTCOMES = ("first", "second", "tie")
FIRST, SECOND, TIE = range(3)
FIRST_WINS = (1.0, 0.0, 0.5)
"""By key, an outcome as the model takes it."""
SPELLINGS = (
    ("a", "left", "model_a", "model a"),
    ("b", "right", "model_b", "model b"),
    ("=", "equal", "same", "draw", "both", "neither", "tie (bothbad)"),
)


class Outcomes(Classes):
    def find(self, answer: Any, *, former: bool = True) -> int | None:
        spelt = (key for key, words in enumerate(SPELLINGS) if loose(answer) in words)
        return next(spelt, super().find(answer, former=former))

    def swapped(self, answer: Any) -> Any:
        """The same answer, about the pair the other way round."""
        return {FIRST: OUTCOMES[SECOND], SECOND: OUTCOMES[FIRST]}.get(self.find(answer), answer)  # type: ignore[arg-type]
