"""The part of `Learner` that speaks for the model: its predictions, and how good they are."""

from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.learner.systems import read_systems
from nextlabel.project.ledger import Ledger
from nextlabel.project.store import Store
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.trainers import predictor_for


class Predicting:
    store: Store
    ledger: Ledger
    trainer: Trainer

    def predict(self, rows: Any = None, *, return_std: bool = False) -> Any:
        """The model's answer for each of `rows`, or for the whole pool. For preferences, give pairs.

        With `return_std`, numbers come with how far from them a label is expected to lie.
        """
        predictor = predictor_for(self.trainer)
        return predictor.with_deviations(rows) if return_std else predictor.predict(rows)

    def predict_proba(self, rows: Any = None) -> np.ndarray:
        """Probabilities, with a column for each of `classes`; for pairs, that each side wins.

        The default model's are calibrated. Its `predict` need not give the likeliest class.
        """
        return predictor_for(self.trainer).proba(rows)

    def ranking(self) -> dict[str, np.ndarray]:
        """Columns for the items, in the pool's order: `id`, `score` in log odds, its `deviation`,
        `rank` from 1 within any group, and a 95% interval from `best_rank` to `worst_rank`."""
        return predictor_for(self.trainer).ranking()

    @property
    def model(self) -> Any:
        """The fitted model, as a scikit-learn estimator that takes rows like the pool's."""
        return predictor_for(self.trainer).standalone_model()

    def estimate(self, test: tuple[Any, Any] | None = None, *, systems: Any = None) -> Any:
        """How good the model is, with 95% intervals, from the audit or a random `(X, y)`.

        The audit also scores `systems`: names of columns, or `{"name": a prediction for each row}`.
        """
        if test is not None:
            if systems is not None:
                raise NextlabelError("Other systems are scored on the audit, not on test rows.")
            return predictor_for(self.trainer).estimate_on_test(test)
        scored = read_systems(self.store, systems)
        snapshot = self.trainer.current(fit=bool(self.ledger.state.settings["audit"]))
        return predictor_for(self.trainer).estimate_on_audit(snapshot, scored)
