"""The model of numbers. A prediction's certainty is its deviation."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.setup import default_regressor
from nextlabel.tasks.estimator import EstimatorTrainer
from nextlabel.tasks.regression.evaluator import NumberEstimate, estimate_of_numbers
from nextlabel.tasks.trainer import Snapshot, as_predictions


def _within_scale(low: float, high: float, found: np.ndarray) -> np.ndarray:
    return as_predictions(found[:, 0].clip(low, high), found[:, 1].clip(0))


class NumberTrainer(EstimatorTrainer):
    no_model = "There is no model yet: it needs two different numbers."

    @staticmethod
    def default_model(corpus: Corpus, snapshot: Snapshot, is_closed: bool = True) -> Any:
        return default_regressor(corpus)

    @staticmethod
    def targets(values: list[Any], keys: Iterable[Any]) -> np.ndarray:
        return np.array(values, float)

    def predictions(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        low, high = self.ledger.state.settings.scale or (-np.inf, np.inf)
        return snapshot.model.numbers(corpus).through(partial(_within_scale, low, high))

    def confidence(self, certainty: np.ndarray) -> np.ndarray:
        return certainty[:0]

    def predict(self, rows: Any) -> np.ndarray:
        return self.deviations(rows)[0]

    def deviations(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        snapshot = self.final()
        if not len(corpus := self.corpus_of(snapshot, rows)):
            return np.zeros(0), np.zeros(0)
        found = self.predictions(snapshot, corpus).map(np.asarray)
        return found["value"].copy(), found["certainty"].copy()

    def estimate_on_test(self, rows: Any, labels: list[Any]) -> NumberEstimate:
        snapshot, state = self.final(), self.ledger.state
        predicted = self.decisions(snapshot, self.test_rows(snapshot, rows, labels))
        truth = np.array(list(map(state.task.parse, labels)))
        return estimate_of_numbers(truth, predicted, len(snapshot.rows), state.settings.scale)
