"""A fitted model of several classes, the default or a user's, as it reads a pool."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.held_out import folds_of, held_out_proba
from nextlabel.models.training import Trained
from nextlabel.models.validation import TooFewLabels
from nextlabel.tasks.estimator import train_on
from nextlabel.tasks.multilabel.decision import Confidence, Sureness, chance_of
from nextlabel.tasks.multilabel.model.classifier import DefaultMultiLabel
from nextlabel.tasks.trainer import Snapshot


class SetModel(ABC):
    snapshot: Snapshot
    """What it was fitted on."""
    own: Trained | None
    """The model of the answers alone."""
    threshold: float
    gives_probabilities = True

    @abstractmethod
    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        """A pool that reads as each class's probability."""

    @abstractmethod
    def held_out(self) -> np.ndarray:
        """Each training row's probabilities from a model without it, or NaN if none fits."""

    def for_picking(self, corpus: Corpus) -> Pool | None:
        """Probabilities for strategies to read in place of `own`'s."""
        return None

    def answers(self, corpus: Corpus) -> Pool:
        """A pool that reads as a 0/1 column for each class."""
        return self.proba(corpus).through(partial(np.less, self.threshold))

    def verdicts(self, corpus: Corpus) -> Pool:
        """The same, and then a column with the chance that the whole answer is right, or NaN."""
        return self.proba(corpus).through(partial(_verdicts, self.threshold, self.confidence))

    @cached_property
    def confidence(self) -> Sureness | None:
        return Confidence(self.held_out(), self.snapshot.y, self.threshold)


class TrainedSets(SetModel):
    own: Trained

    def __init__(self, snapshot: Snapshot, estimator: Any) -> None:
        self.snapshot, self.own = snapshot, train_on(snapshot, estimator)
        self._fitted = fitted = self.own.model.estimator
        self.threshold, self.gives_probabilities = fitted.threshold_, fitted.gives_probabilities
        if not isinstance(fitted, DefaultMultiLabel):  # to check it would take five more fits
            self.confidence = chance_of if self.gives_probabilities else None

    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        inputs = self.own.view.of(corpus)
        return self.own.model.over(inputs if positions is None else inputs.subset(positions))

    def held_out(self) -> np.ndarray:
        if isinstance(self._fitted, DefaultMultiLabel):
            return self._fitted.held_out_
        snapshot, rows = self.snapshot, self.snapshot.rows

        def refit(kept: np.ndarray, held: np.ndarray, fold: int) -> np.ndarray | None:
            fewer = replace(snapshot, rows=rows[kept], y=snapshot.y[kept])
            with suppress(TooFewLabels):
                if other := train_sets(fewer, lambda: self._fitted):
                    return other.proba(snapshot.corpus, rows[held]).map(np.asarray)
            return None

        return held_out_proba(folds_of(rows, snapshot.seed), len(snapshot.keys), refit)

    def standalone(self, corpus: Corpus) -> Any:
        return self.own.standalone(corpus)


def train_sets(snapshot: Snapshot, unfitted: Callable[[], Any]) -> TrainedSets | None:
    """None until two answers differ."""
    has = snapshot.y == 1
    return TrainedSets(snapshot, unfitted()) if (has != has[:1]).any() else None


def as_matrix(values: list[Any], keys: Any) -> np.ndarray:
    """A 0/1 column for each of the keys. A value of None has no class."""
    places = {key: at for at, key in enumerate(keys)}
    y = np.zeros((len(values), len(places)), np.float32)
    for row, value in enumerate(values):
        y[row, [places[key] for key in value or () if key in places]] = 1
    return y


def _verdicts(threshold: float, confidence: Sureness | None, proba: np.ndarray) -> np.ndarray:
    answers = proba > threshold
    sure = confidence(answers, proba) if confidence else np.full(len(proba), np.nan)
    return np.column_stack([answers, sure])
