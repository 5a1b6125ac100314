"""A strategy's picks, with no audit mixed in and no lease taken."""

from collections.abc import Hashable
from functools import cached_property
from itertools import zip_longest

import numpy as np

from nextlabel.data.duplicates import fingerprints
from nextlabel.data.pool import Pool
from nextlabel.evaluation.reserve import reserve
from nextlabel.project.records import Ask
from nextlabel.query.choose import choose
from nextlabel.query.round import Round
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.knowledge import identity_of, knowledge_of, workable
from nextlabel.tasks.preference.fitting import PairTrainer


class Picker:
    """Of rows, for one batch. `closed` holds the questions that it may not pick, in order."""

    def __init__(self, trainer: Trainer, strategy: Strategy) -> None:
        self.trainer, self.strategy = trainer, strategy

    def picks(self, closed: np.ndarray, k: int) -> list[Ask]:
        """Up to `k`, best first."""
        with self.trainer.store.ledger.reading() as state:
            pending = np.sort(np.array(state.pending(), np.int64))
            pending = pending[~np.isin(pending, reserve(state))]
            seed, number = state.settings["seed"], state.rounds
        return self._chosen(closed, pending, k, seed, number)

    def left(self, closed: np.ndarray, k: int) -> int:
        """How many it can still pick, as far as `k`."""
        return min(self.trainer.store.ledger.state.rows - len(closed), k)

    def identify(self, asks: list[Ask]) -> list[Hashable]:
        """Values that are equal for asks about identical rows."""
        return fingerprints(self._identity.take(np.array([ask.row for ask in asks], np.int64)))

    @cached_property
    def _identity(self) -> Pool:
        return identity_of(self.trainer.store.corpus, self.strategy, self.trainer)

    def _chosen(
        self, closed: np.ndarray, pending: np.ndarray, k: int, seed: int, number: int
    ) -> list[Ask]:
        trainer = self.trainer
        if not k or len(closed) >= len(trainer.store.corpus):
            return []
        snapshot = trainer.current(fit=self.strategy.needs_model)
        identity = identity_of(snapshot.corpus, self.strategy, trainer)
        strategy = workable(self.strategy, snapshot, trainer)
        known = knowledge_of(trainer, snapshot, identity, pending)
        rows, scores = choose(strategy, Round.over(known, closed, k, seed, number), k)
        fit = snapshot.record.id if snapshot.record and strategy.needs_model else None
        return [
            Ask(row, "train", "explore")
            if score is None
            else Ask(row, "train", strategy.name, fit, score)
            for row, score in zip_longest(rows.tolist(), scores.tolist())
        ]


class PairPicker(Picker):
    trainer: PairTrainer

    def left(self, closed: np.ndarray, k: int) -> int:
        return self.trainer.left(closed, k)

    def identify(self, asks: list[Ask]) -> list[Hashable]:
        return [ask.row for ask in asks]

    def _chosen(
        self, closed: np.ndarray, pending: np.ndarray, k: int, seed: int, number: int
    ) -> list[Ask]:
        return self.trainer.pick(self.strategy.name, closed, pending, k, number)
