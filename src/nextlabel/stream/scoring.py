"""From a model's outputs to a score and a guess, for one row or a block."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nextlabel.data.labels import loose
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.query.scores import committee, uncertainty
from nextlabel.query.scores.uncertainty import LEEWAY, are_probabilities

RANDOM, RELEVANCE = "random", "relevance"
OF_ONE_MODEL: dict[str, Any] = {RANDOM: lambda proba: np.zeros(len(proba)), **uncertainty.BY_NAME}
POINTWISE = OF_ONE_MODEL | committee.BY_NAME
# NumPy's calls would take most of one row's time. These give the same bits from the top two.
OF_TOP_TWO: dict[str, Callable[[float, float], float]] = {
    RANDOM: lambda first, second: 0.0,
    "least-confidence": lambda first, second: 1 - first,
    "margin": lambda first, second: 1 - first + second,
}
MOST_PARTS = 1000
NOT_PROBABILITIES = "Probabilities must be 0 or more and sum to 1, with no NaN. Are these logits?"


class Scorer:
    """A strategy that reads nothing but one row's probabilities."""

    def __init__(self, strategy: Any) -> None:
        self.find: Any = None
        if not callable(strategy) and strategy not in list(POINTWISE):
            strategy, self.find = _pointwise(strategy)
        self.name: str | None = None if callable(strategy) else strategy
        self._score = POINTWISE.get(strategy) if self.name else strategy
        self._of_top_two = OF_TOP_TWO.get(self.name or "")
        reads = self._score and next(iter(inspect.signature(self._score).parameters), None)
        if reads == "features":
            raise NextlabelError("A sampler sees no features. Work the score out, and pass score=.")
        self.needs_committee = reads == "committee"

    @property
    def spelling(self) -> str | None:
        """What brings it back from a saved state; None for the user's own function."""
        return self.name if self.find is None else f"{self.name},find={self.find}"

    def one(self, proba: Any, names: Sequence[Any] | None) -> tuple[float, int, int]:
        """A row's score, the column of its likeliest class, and the number of columns."""
        values = proba.tolist() if hasattr(proba, "tolist") else proba
        if self._score and self.name in OF_ONE_MODEL and type(values) is list and len(values) > 1:
            try:
                ranked = sorted(values)
                if ranked[0] >= 0 and abs(sum(values) - 1) < LEEWAY:
                    first = float(ranked[-1])
                    if self._of_top_two:
                        score = self._of_top_two(first, float(ranked[-2]))
                    else:
                        score = self._score(np.array([values], float)).item()
                    return score, values.index(first), len(values)
            except (TypeError, OverflowError):
                pass  # the block's checks name the fault
        block = _numbers(values)
        if self.needs_committee:
            block = block[:, None] if block.ndim == 2 else block
        elif block.ndim < 2:
            block = block[None]
        scores, columns, width = self.many(block, names)
        if len(scores) != 1:
            raise NextlabelError("offer takes one row. For a block of rows, use offer_many.")
        return float(scores[0]), int(columns[0]), width

    def many(self, proba: Any, names: Sequence[Any] | None) -> tuple[np.ndarray, np.ndarray, int]:
        """Blocks are `(rows, classes)`, a committee's `(members, rows, classes)`, or the chances
        of the second of two classes."""
        block = _numbers(proba)
        if block.ndim == 1:
            block = np.column_stack([1 - block, block])
        if self.needs_committee and block.ndim != 3:
            raise NextlabelError("This score needs a committee: give each member's probabilities.")
        if block.ndim not in (2, 3) or block.shape[-1] < 2:
            raise NextlabelError(f"Probabilities need a column for each class: got {block.shape}.")
        width = block.shape[-1]
        if not are_probabilities(block):
            raise NextlabelError(NOT_PROBABILITIES)
        # In one layout, a row's sums come out the same alone as in a block.
        block = np.ascontiguousarray(block.transpose(1, 0, 2) if block.ndim == 3 else block)
        mean = block.mean(axis=1) if block.ndim == 3 else block
        if self._score is None:
            scores = mean[:, self._sought(range(width) if names is None else names)]
        else:
            scores = checked_scores(self._score(block if self.needs_committee else mean), len(mean))
        return scores, mean.argmax(axis=1), width

    def _sought(self, names: Sequence[Any]) -> int:
        spellings, wanted = list(map(loose, names)), loose(1 if self.find is None else self.find)
        if wanted not in spellings or (self.find is None and len(names) > 2):
            raise NextlabelError(f"relevance needs find= to name one of {listed(names)}.")
        return spellings.index(wanted)


def _pointwise(given: Any) -> tuple[Any, Any]:
    """The score and sought class of a strategy in any other spelling."""
    from nextlabel.query.strategy import Strategy  # slow to import

    strategy, known = Strategy.of(given), [*POINTWISE, RELEVANCE]
    is_plain = strategy == Strategy(strategy.score or RANDOM, find=strategy.find)
    if not is_plain or not (callable(strategy.score) or strategy.score in known):
        raise NextlabelError(
            f"{strategy.name} cannot judge a row alone. Choose from {listed(known, 12)}."
        )
    return strategy.score, strategy.find


def _numbers(values: Any) -> np.ndarray:
    try:
        if (array := np.asarray(values)).dtype.kind in "iufO" and values is not None:
            return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise NextlabelError(f"Expected numbers: got {quoted(values)}.")


def checked_scores(given: Any, rows: int | None = None) -> np.ndarray:
    scores = _numbers(given)
    if scores.ndim != 1 or rows not in (None, len(scores)) or not np.isfinite(scores).all():
        raise NextlabelError("Each row's score must be one finite number.")
    return scores


def from_mapping(proba: Mapping[Any, Any]) -> tuple[list[Any], list[Any]]:
    """Classes and probabilities. Where only the likeliest are given, the rest is spread thinly."""
    names, values = list(proba), list(proba.values())
    try:
        rest, least = 1 - sum(values), min(values)
    except (TypeError, ValueError, OverflowError):
        raise NextlabelError(
            f"Expected a probability for each class: got {quoted(proba)}."
        ) from None
    if len(values) == 1 and not values[0] >= 0.5:
        raise NextlabelError("One class's probability under 0.5 does not say which is likeliest.")
    if len(values) == 1 or (rest >= LEEWAY and least > 0):
        parts = int(min(max(rest, 0) / least, MOST_PARTS)) + 1
        values += [min(max(rest, 0) / parts, max(values))] * parts
    return names, values
