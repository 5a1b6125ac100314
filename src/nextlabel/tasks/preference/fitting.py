"""The loop's steps where a question is a pair of items."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextlabel.data.pairs import items_of, questions_of
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.reserve import AUDIT_PAIRS, reserve
from nextlabel.models.preferences.model import Items, Preferences
from nextlabel.project.records import Ask
from nextlabel.project.state import State
from nextlabel.project.store import Store
from nextlabel.tasks.fitting import Snapshot, Trainer
from nextlabel.tasks.preference.answers import FIRST, FIRST_WINS, SECOND
from nextlabel.tasks.preference.query import choose_pairs

MOST_AUDIT_PAIRS = 3000
NONE = np.arange(0)


def winners(chances: np.ndarray) -> np.ndarray:
    """Each pair's likelier side, from the chance that its first item wins."""
    return np.where(chances > 0.5, FIRST, SECOND)


class PairTrainer(Trainer):
    """The scored model sees no answer about a reserved item."""

    no_model = "There is no model yet: no pair has an answer."

    def __init__(self, store: Store, estimator: None) -> None:
        super().__init__(store, estimator)
        # The audit's pairs are recorded, so that the ledger alone can hand them out.
        with store.ledger.writing() as state:
            if AUDIT_PAIRS not in state.settings:
                reserved = np.flatnonzero(store.pairs.reserved(state))
                drawn = self._choose(None, "random", MOST_AUDIT_PAIRS, reserved, NONE, NONE, -1)
                store.ledger.set(**{AUDIT_PAIRS: drawn})

    def _labelled(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        questions = np.sort(np.fromiter(state.labels, np.int64))
        questions = questions[~self.store.pairs.reserved(state)[items_of(questions)].any(axis=1)]
        return questions, np.array([FIRST_WINS[state.labels[q]] for q in questions.tolist()])

    def _can_fit(self, y: np.ndarray) -> bool:
        return True

    def _fitted(self, snapshot: Snapshot, seed: int) -> Snapshot:
        model = Preferences(Items.of(snapshot.corpus), items_of(snapshot.rows), snapshot.y, seed)
        return replace(snapshot, preferences=model)

    def _on_audit(
        self, snapshot: Snapshot, rows: np.ndarray
    ) -> tuple[dict[int, Any], dict[int, int]]:
        if not len(rows) or not len(snapshot.rows):
            return {}, {}
        keys = winners(snapshot.preferences.probability(items_of(rows)))
        return dict(zip(rows.tolist(), keys.tolist(), strict=True)), {}

    def has_only_reserve(self, state: State) -> bool:
        return not self.left(np.array([*state.standing, *reserve(state)], np.int64), 1)

    def left(self, closed: np.ndarray, k: int) -> int:
        """How many pairs are open, as far as `k`."""
        return len(self.pick("random", closed, NONE, k, 0))

    def pick(
        self, strategy: str, closed: np.ndarray, pending: np.ndarray, k: int, number: int
    ) -> list[Ask]:
        snapshot = None if strategy == "random" or not k else self.current()
        fit = snapshot.record.id if snapshot and snapshot.record else None
        is_reserved = self.store.pairs.reserved(self.store.ledger.state)
        among = np.flatnonzero(~is_reserved)
        found = self._choose(snapshot, strategy, k, among, closed, pending, number)
        if len(found) < k and is_reserved.any():
            # The scored model will not see these answers, but the ranking and the export will.
            closed = np.append(closed, found).astype(np.int64)
            found += self._choose(snapshot, strategy, k - len(found), None, closed, pending, number)
        return [Ask(question, "train", strategy, fit) for question in found]

    def _choose(
        self,
        snapshot: Snapshot | None,
        strategy: str,
        k: int,
        among: np.ndarray | None,
        closed: np.ndarray,
        pending: np.ndarray,
        number: int,
    ) -> list[int]:
        pairs = self.store.pairs
        found = choose_pairs(
            snapshot.preferences if snapshot else Preferences(Items.of(len(self.store.corpus))),
            k,
            given=pairs.given,
            groups=pairs.groups,
            among=among,
            asked=items_of(closed),
            pending=items_of(pending),
            strategy=strategy,
            seed=pairs.seed,
            number=number,
        )
        return questions_of(found, pairs.seed).tolist()

    def on_every_answer(self) -> Preferences:
        """The model that ranks and predicts. It is not the scored one, as it has the audit's too."""
        with self.store.ledger.reading() as state:
            labels, seed = dict(sorted(state.labels.items())), state.settings["seed"]
        if not labels:
            raise NextlabelError(self.no_model)
        if len((scored := self.current()).rows) == len(labels):
            return scored.preferences
        outcomes = [FIRST_WINS[key] for key in labels.values()]
        return Preferences(scored.preferences.items, items_of(list(labels)), outcomes, seed)

    def ranking(self) -> dict[str, np.ndarray]:
        """Each item's score and rank, within its group if there are groups."""
        model, groups = self.on_every_answer(), self.store.pairs.groups
        return model.ranking(groups=groups)._asdict()
