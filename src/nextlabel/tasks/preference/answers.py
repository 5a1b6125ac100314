"""The task of saying which of two items is better. Its three answers are fixed classes."""

from collections.abc import Iterable, Sequence
from typing import Any

from nextlabel.tasks.classification.classes import Classes, loose

OUTCOMES = ("first", "second", "tie")
FIRST, SECOND, TIE = range(3)
FIRST_WINS = (1.0, 0.0, 0.5)
"""By key, an outcome as the model takes it."""
SPELLINGS = (
    ("left",),
    ("right",),
    ("=", "equal", "same", "draw", "both", "neither", "tie (bothbad)"),
)


def by_columns(answer: Any, columns: Sequence[str] = ("a", "b")) -> Any:
    """An answer that names the winning column, or else its letter, as an outcome.

    >>> [by_columns(answer, ["reply B", "reply A"]) for answer in ("reply_b", "model_a", "tie")]
    ['first', 'second', 'tie']
    """
    said, names = _words(answer), list(map(_words, columns))
    for matches in (
        [name == said for name in names],
        [name[-1:] == said[-1:] for name in names],
        [said in ([letter], ["model", letter]) for letter in "ab"],
    ):
        if sum(matches) == 1:
            return OUTCOMES[matches.index(True)]
    return answer


def _words(text: Any) -> list[str]:
    return loose(text).replace("_", " ").replace("-", " ").split()


class Outcomes(Classes):
    def find(self, answer: Any, *, former: bool = True) -> int | None:
        spelt = (key for key, words in enumerate(SPELLINGS) if loose(answer) in words)
        return next(spelt, super().find(answer, former=former))

    def swapped(self, answer: Any) -> Any:
        """The same answer, about the pair the other way round."""
        return {FIRST: OUTCOMES[SECOND], SECOND: OUTCOMES[FIRST]}.get(self.find(answer), answer)  # type: ignore[arg-type]

    def as_shown(self, answers: Iterable[Any], are_turned: Iterable[Any]) -> list[Any]:
        """Answers for the order in which pairs are shown, where some were given the other way round."""
        turns = zip(answers, are_turned, strict=True)
        return [self.swapped(answer) if is_turned else answer for answer, is_turned in turns]
