"""The loop's steps where an answer is a number."""

from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.setup import default_regressor
from nextlabel.project.state import State
from nextlabel.tasks.fitting import Snapshot, Trainer


class NumberTrainer(Trainer):
    no_model = "There is no model yet: it needs two different numbers."

    def default(self, snapshot: Snapshot) -> Any:
        return default_regressor(snapshot.corpus)

    def verdicts(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        """A pool that reads as `(rows, 2)`: a number, held to the scale, and its deviation or NaN."""
        assert snapshot.trained is not None
        low, high = self.store.ledger.state.settings.get("scale", (-np.inf, np.inf))
        return snapshot.trained.numbers(corpus).through(
            partial(np.clip, min=[low, 0], max=[high, np.inf])
        )

    def _targets(self, state: State, values: list[Any]) -> np.ndarray:
        return np.array(values, float)

    def _on_audit(
        self, snapshot: Snapshot, rows: np.ndarray
    ) -> tuple[dict[int, Any], dict[int, int]]:
        found = self.verdicts(snapshot, snapshot.corpus).subset(rows)
        numbers = found.map(np.asarray)[:, 0].tolist() if len(rows) else []
        return dict(zip(rows.tolist(), numbers, strict=True)), {}
