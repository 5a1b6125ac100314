"""What the model of each kind of answer can say. A call that does not suit the kind is refused."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.estimate import Systems, estimate_from_audit
from nextlabel.features.corpus import Corpus
from nextlabel.learner.diagnostics import take_census
from nextlabel.learner.holdout import estimate_from_test, numbers_on_test
from nextlabel.learner.release import release_if_done
from nextlabel.notes import note
from nextlabel.tasks.classification.classes import name_array
from nextlabel.tasks.fitting import Snapshot, Trainer
from nextlabel.tasks.other_kinds import other_estimate
from nextlabel.tasks.preference.answers import OUTCOMES
from nextlabel.tasks.preference.fitting import PairTrainer, winners
from nextlabel.tasks.preference.pairs import item_positions

ALL_ALIKE = "No model is in use yet: every label so far has the same class."


class Predictor(ABC):
    """`rows` of None are the whole pool."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.store = trainer, trainer.store

    @abstractmethod
    def predict(self, rows: Any) -> np.ndarray: ...

    @abstractmethod
    def estimate_on_test(self, test: Any) -> Any: ...

    def estimate_on_audit(self, snapshot: Snapshot, systems: Systems) -> Any:
        return other_estimate(self.store.ledger, snapshot.record)

    def with_deviations(self, rows: Any) -> tuple[np.ndarray, ...]:
        raise NextlabelError('return_std goes with task="number".')

    def proba(self, rows: Any) -> np.ndarray:
        raise NextlabelError(
            f"predict_proba is for classes, and this project's task is {quoted(self.trainer.kind)}."
        )

    def ranking(self) -> dict[str, np.ndarray]:
        raise NextlabelError('A ranking goes with task="preference".')

    def standalone_model(self) -> Any:
        snapshot = self.trainer.current()
        if snapshot.trained is None:
            raise NextlabelError(snapshot.failure or self.trainer.no_model)
        return snapshot.trained.standalone(snapshot.corpus)

    def _ready(self, rows: Any) -> tuple[Snapshot, Corpus]:
        release_if_done(self.trainer)
        snapshot = self.trainer.current()
        if snapshot.failure or not len(snapshot.y) or not (snapshot.trained or snapshot.names):
            raise NextlabelError(snapshot.failure or self.trainer.no_model)
        return snapshot, snapshot.corpus if rows is None else snapshot.corpus.like(rows)


class ClassPredictor(Predictor):
    def predict(self, rows: Any) -> np.ndarray:
        snapshot, corpus = self._ready(rows)
        if snapshot.trained is None:
            note(ALL_ALIKE)
            return name_array(snapshot.names)[np.full(len(corpus), snapshot.y[0])]
        return name_array(snapshot.names)[snapshot.trained.decisions(corpus)]

    def proba(self, rows: Any) -> np.ndarray:
        snapshot, corpus = self._ready(rows)
        if snapshot.trained is None:
            note(ALL_ALIKE)
            return np.eye(len(snapshot.names))[np.full(len(corpus), snapshot.y[0])]
        if not snapshot.trained.model.gives_probabilities:
            raise NextlabelError(
                "This model gives decision scores, which are not probabilities. "
                "Wrap it in scikit-learn's CalibratedClassifierCV to get some."
            )
        if not len(corpus):
            return np.zeros((0, len(snapshot.names)))
        return snapshot.trained.proba(corpus).map(np.asarray)

    def estimate_on_test(self, test: Any) -> Any:
        return estimate_from_test(self._ready(None)[0], self.store.ledger.state.classes, test)

    def estimate_on_audit(self, snapshot: Snapshot, systems: Systems) -> Any:
        take_census(self.store.ledger, snapshot)
        return estimate_from_audit(self.store.ledger, snapshot.record, systems)[0]


class NumberPredictor(Predictor):
    def predict(self, rows: Any) -> np.ndarray:
        return self.with_deviations(rows)[0]

    def with_deviations(self, rows: Any) -> tuple[np.ndarray, ...]:
        snapshot, corpus = self._ready(rows)
        if not len(corpus):
            return np.zeros(0), np.zeros(0)
        return tuple(self.trainer.verdicts(snapshot, corpus).map(np.asarray).T)

    def estimate_on_test(self, test: Any) -> Any:
        return numbers_on_test(self.trainer, self._ready(None)[0], test)


class PairPredictor(Predictor):
    """`rows` are pairs of ids; None is those that the project was given."""

    trainer: PairTrainer

    def predict(self, rows: Any) -> np.ndarray:
        return np.array(OUTCOMES)[winners(self.proba(rows)[:, 0])]

    def proba(self, rows: Any) -> np.ndarray:
        store = self.store
        pairs = store.pairs.given if rows is None else item_positions(store.corpus.ids, rows)
        if pairs is None:
            raise NextlabelError("Give the pairs to predict. `ranking` scores every item.")
        chances = self.trainer.on_every_answer().probability(pairs) if len(pairs) else np.zeros(0)
        return np.column_stack([chances, 1 - chances])

    def ranking(self) -> dict[str, np.ndarray]:
        found = self.trainer.ranking()
        return {"id": self.store.corpus.ids.at(range(len(found["rank"]))), **found}

    def standalone_model(self) -> Any:
        raise NextlabelError("A model of preferences is read through `ranking` and `predict`.")

    def estimate_on_test(self, test: Any) -> Any:
        raise NextlabelError("Preferences are scored on the audit: start with audit=0.15.")
