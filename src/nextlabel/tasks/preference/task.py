"""The task of saying which of two items is better. Its three answers are fixed classes.

A pair of items is one number, so that it can be asked, leased and answered as a row is.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nextlabel.data.labels import loose
from nextlabel.data.sampling import uniform_keys
from nextlabel.notes import counted
from nextlabel.project import Capability
from nextlabel.tasks.base import SingleChoice, lazy

OUTCOMES = ("first", "second", "tie")
FIRST, SECOND, TIE = range(3)
FIRST_WINS = (1.0, 0.0, 0.5)
"""By key, an outcome as the model takes it."""
SPELLINGS = (
    ("left",),
    ("right",),
    ("=", "equal", "same", "draw", "both", "neither", "tie (bothbad)"),
)
MOST_ITEMS = 2**26
"""So that a question's number is exact in JSON."""


class Preference(SingleChoice):
    capabilities = frozenset({Capability.PAIRS, Capability.RANKING, Capability.PROBABILITIES})
    fixed_classes = OUTCOMES
    examples = "first", "second"
    trainer_class = lazy(".trainer", "PairTrainer")
    evaluator_class = lazy(".evaluator", "PairEvaluator")
    form_class = lazy(".form", "PairForm")
    questions_class = lazy(".questions", "PairQuestions")
    columns_class = lazy("..classification.columns", "ClassColumns")
    exporter_class = lazy(".export", "PairExporter")
    experiment_class = lazy(".experiment", "PairExperiment")

    def parse(self, answer: Any) -> int:
        return super().parse(answer) if (key := self.find(answer)) is None else key

    def find(self, answer: Any) -> int | None:
        spelt = (key for key, words in enumerate(SPELLINGS) if loose(answer) in words)
        return next(spelt, super().find(answer))

    @property
    def row_classes(self) -> list[Any]:
        return []

    @property
    def question_noun(self) -> str:
        return "pair"

    def rows_shown(self, question: int) -> tuple[int, ...]:
        return divmod(question, MOST_ITEMS)

    def single_rows(self, questions: Iterable[int]) -> list[int]:
        return []

    def count_questions(self, rows: int, groups: np.ndarray) -> int:
        sizes = np.bincount(groups) if len(groups) else np.array([rows])
        return int(self.settings.given_pairs or (sizes * (sizes - 1) // 2).sum())

    def reserve(self, start: int, rows: int, groups: np.ndarray) -> np.ndarray:
        return np.array([] if start else self.settings.audit_pairs or [], np.int64)

    def group_warning(self, sizes: np.ndarray) -> str | None:
        if alone := int((sizes == 1).sum()):
            return f"{counted(alone, 'item')} have no other in their group, so cannot be compared."
        return None


def questions_of(pairs: np.ndarray, seed: int) -> np.ndarray:
    """The same for a pair either way round. Which item comes first is a toss of a seeded coin."""
    low, high = pairs.min(axis=1).astype(np.int64), pairs.max(axis=1).astype(np.int64)
    is_swapped = uniform_keys(low * MOST_ITEMS + high, seed, "sides") < 0.5
    return np.where(is_swapped, high * MOST_ITEMS + low, low * MOST_ITEMS + high)


def items_of(questions: np.ndarray | list[int]) -> np.ndarray:
    """`(questions, 2)`, in the order shown.

    >>> items_of(questions_of(np.array([[3, 8], [8, 3]]), 0)).tolist()
    [[3, 8], [3, 8]]
    """
    return np.column_stack(np.divmod(np.asarray(questions, np.int64), MOST_ITEMS))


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
