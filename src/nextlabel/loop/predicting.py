"""The part of `Learner` that speaks for the model: its predictions, and how good they are."""

from typing import Any

import numpy as np

from nextlabel.audit.estimate import estimate_from_audit
from nextlabel.audit.other_kinds import other_estimate
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.ledger.ledger import Ledger
from nextlabel.loop.comparing import PairFitter
from nextlabel.loop.fitting import Fitter, Snapshot, likeliest
from nextlabel.loop.release import release_if_done
from nextlabel.loop.review import take_census
from nextlabel.loop.systems import read_systems
from nextlabel.loop.testing import estimate_from_test, numbers_on_test
from nextlabel.notes import note
from nextlabel.store.pairs import item_positions
from nextlabel.store.store import Store
from nextlabel.tasks.classes import name_array
from nextlabel.tasks.kinds import CLASSES, NUMBER, require_classes
from nextlabel.tasks.preferences import OUTCOMES

ALL_ALIKE = "No model is in use yet: every label so far has the same class."


class Predicting:
    store: Store
    ledger: Ledger
    fitter: Fitter

    def predict(self, rows: Any = None, *, return_std: bool = False) -> Any:
        """The model's answer for each of `rows`, or for the whole pool. For preferences, give pairs.

        With `return_std`, numbers come with how far from them a label is expected to lie.
        """
        if return_std and self.ledger.state.kind != NUMBER:
            raise NextlabelError('return_std goes with task="number".')
        if isinstance(self.fitter, PairFitter):
            return np.array(OUTCOMES)[self.predict_proba(rows).argmax(axis=1)]
        snapshot, corpus = self._predicting(rows)
        if self.ledger.state.kind == NUMBER:
            found = (
                self.fitter.verdicts(snapshot, corpus).map(np.asarray)
                if len(corpus)
                else np.zeros((0, 2))
            )
            return tuple(found.T) if return_std else found[:, 0]
        if snapshot.trained is None:
            note(ALL_ALIKE)
            return name_array(snapshot.names)[np.full(len(corpus), snapshot.y[0])]
        return name_array(snapshot.names)[likeliest(snapshot.trained, corpus)[0]]

    def predict_proba(self, rows: Any = None) -> np.ndarray:
        """Probabilities, with a column for each of `classes`; for pairs, that each side wins."""
        if isinstance(self.fitter, PairFitter):
            pairs = (
                self.store.pairs.given
                if rows is None
                else item_positions(self.store.corpus.ids, rows)
            )
            if pairs is None:
                raise NextlabelError("Give the pairs to predict. `ranking` scores every item.")
            chances = (
                self.fitter.on_every_answer().probability(pairs) if len(pairs) else np.zeros(0)
            )
            return np.column_stack([chances, 1 - chances])
        require_classes(self.ledger.state.kind, "predict_proba")
        snapshot, corpus = self._predicting(rows)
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

    def ranking(self) -> dict[str, np.ndarray]:
        """Columns for the items, in the pool's order: `id`, `score` in log odds, its `deviation`,
        `rank` from 1 within any group, and a 95% interval from `best_rank` to `worst_rank`."""
        if not isinstance(self.fitter, PairFitter):
            raise NextlabelError('A ranking goes with task="preference".')
        found = self.fitter.ranking()
        return {"id": self.store.corpus.ids.at(range(len(found["rank"]))), **found}

    @property
    def model(self) -> Any:
        """The fitted model, as a scikit-learn estimator that takes rows like the pool's."""
        if isinstance(self.fitter, PairFitter):
            raise NextlabelError("A model of preferences is read through `ranking` and `predict`.")
        snapshot = self.fitter.current()
        if snapshot.trained is None:
            raise NextlabelError(snapshot.failure or self.fitter.no_model)
        return snapshot.trained.standalone(snapshot.corpus)

    def estimate(self, test: tuple[Any, Any] | None = None, *, systems: Any = None) -> Any:
        """How good the model is, with 95% intervals, from the audit or a random `(X, y)`.

        The audit also scores `systems`: names of columns, or `{"name": a prediction for each row}`.
        """
        state = self.ledger.state
        if test is not None:
            if systems is not None:
                raise NextlabelError("Other systems are scored on the audit, not on test rows.")
            if isinstance(self.fitter, PairFitter):
                raise NextlabelError("Preferences are scored on the audit: start with audit=0.15.")
            snapshot = self._predicting(None)[0]
            if state.kind == NUMBER:
                return numbers_on_test(self.fitter, snapshot, test)
            return estimate_from_test(snapshot, state.classes, test)
        scored = read_systems(self.store, systems)
        snapshot = self.fitter.current(fit=bool(state.settings["audit"]))
        if state.kind == CLASSES:
            take_census(self.ledger, snapshot)
        with self.ledger.reading() as state:
            if state.kind == CLASSES:
                return estimate_from_audit(state, snapshot.record, scored)
            return other_estimate(state, snapshot.record)

    def _predicting(self, rows: Any) -> tuple[Snapshot, Corpus]:
        release_if_done(self.fitter)
        snapshot = self.fitter.current()
        if snapshot.failure or not len(snapshot.y) or not (snapshot.trained or snapshot.names):
            raise NextlabelError(snapshot.failure or self.fitter.no_model)
        return snapshot, snapshot.corpus if rows is None else snapshot.corpus.like(rows)
