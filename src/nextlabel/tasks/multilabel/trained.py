"""A fitted model of several classes, the default or a user's, as it reads a pool."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.held_out import folds_of, held_out_proba
from nextlabel.models.training import Trained
from nextlabel.models.validation import TooFewLabels
from nextlabel.tasks.estimator import train_on
from nextlabel.tasks.multilabel.decision import Confidence, chance_of
from nextlabel.tasks.multilabel.model.classifier import DefaultMultiLabel
from nextlabel.tasks.trainer import Snapshot

Sureness = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class TrainedSets:
    own: Trained
    snapshot: Snapshot
    """What it was fitted on."""

    @property
    def _estimator(self) -> Any:
        return self.own.model.estimator

    @property
    def gives_probabilities(self) -> bool:
        return self._estimator.gives_probabilities

    @property
    def threshold(self) -> float:
        return self._estimator.threshold_

    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        """A pool that reads as each class's probability."""
        inputs = self.own.view.of(corpus)
        return self.own.model.over(inputs if positions is None else inputs.subset(positions))

    def answers(self, corpus: Corpus) -> Pool:
        """A pool that reads as a 0/1 column for each class."""
        return self.proba(corpus).through(partial(np.less, self.threshold))

    def verdicts(self, corpus: Corpus) -> Pool:
        """The same, and then a column with the chance that the whole answer is right, or NaN."""
        return self.proba(corpus).through(partial(_verdicts, self.threshold, self.confidence))

    @cached_property
    def confidence(self) -> Sureness | None:
        """A user's model is taken at its word, as to check it would take five more fits."""
        if isinstance(self._estimator, DefaultMultiLabel):
            return Confidence(self.held_out, self.snapshot.y, self.threshold)
        return chance_of if self.gives_probabilities else None

    @cached_property
    def held_out(self) -> np.ndarray:
        """Each training row's probabilities from a model without it, or NaN if none fits."""
        if isinstance(self._estimator, DefaultMultiLabel):
            return self._estimator.held_out_
        snapshot, rows = self.snapshot, self.snapshot.rows

        def refit(kept: np.ndarray, held: np.ndarray, fold: int) -> np.ndarray | None:
            fewer = replace(snapshot, rows=rows[kept], y=snapshot.y[kept])
            try:
                other = train_sets(fewer, lambda: self._estimator)
            except TooFewLabels:
                return None
            return other.proba(snapshot.corpus, rows[held]).map(np.asarray) if other else None

        return held_out_proba(folds_of(rows, snapshot.seed), len(snapshot.keys), refit)

    def for_picking(self, corpus: Corpus) -> Pool | None:
        return None

    def standalone(self, corpus: Corpus) -> Any:
        return self.own.standalone(corpus)


def train_sets(snapshot: Snapshot, unfitted: Callable[[], Any]) -> TrainedSets | None:
    """None until two answers differ."""
    has = snapshot.y == 1
    return TrainedSets(train_on(snapshot, unfitted()), snapshot) if (has != has[:1]).any() else None


def _verdicts(threshold: float, confidence: Sureness | None, proba: np.ndarray) -> np.ndarray:
    answers = proba > threshold
    sure = confidence(answers, proba) if confidence else np.full(len(proba), np.nan)
    return np.column_stack([answers, sure])
