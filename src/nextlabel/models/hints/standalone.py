"""A model with hints, on its own outside the project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nextlabel.data.containers import Rows, as_rows, count
from nextlabel.features.hints import HintColumns, read_hints
from nextlabel.models.estimator import Classifier
from nextlabel.models.hints.votes import Votes


@dataclass(frozen=True, eq=False)
class VoteReader:
    """Reads any rows' hint columns as the pool's were read."""

    columns: HintColumns
    are_logarithms: Mapping[str, bool | None]
    find: Callable[[Any], Any]
    places: Mapping[Any, int]
    judges: int
    """How many more hints the model takes, which new rows never have."""

    def __call__(self, rows: Rows) -> Votes:
        hints = read_hints(rows, self.columns, self.are_logarithms).values()
        votes = Votes.of([hint.parsed(self.find) for hint in hints], self.places, count(rows))
        return votes.with_blanks(self.judges)


class HintedClassifier(Classifier):
    """Takes raw rows, with or without the hint columns. It is fitted for good: `fit` does nothing."""

    def __init__(
        self,
        model: Any,
        transforms: Sequence[Callable[[Any], Any]],
        reader: VoteReader,
        names: np.ndarray,
    ) -> None:
        self.model, self.transforms, self.reader, self.names = model, transforms, reader, names

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"HintedClassifier(hints={list(self.reader.columns)})"

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.names)

    def fit(self, rows: Rows, y: Any = None) -> Self:
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        return self.names[self.model.decision_proba(self._read(rows)).argmax(axis=1)]

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self.model.decided(self._read(rows))[1][:, self.names.argsort()]

    def _read(self, rows: Rows) -> tuple[Rows, Votes]:
        votes = self.reader(rows := as_rows(rows))
        for step in self.transforms:
            rows = step(rows)
        return rows, votes
