"""The model of preferences."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.models.preferences.model import Items, Preferences
from nextlabel.project import Ask, State
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.preference.pairs import item_positions
from nextlabel.tasks.preference.questions import PairQuestions
from nextlabel.tasks.preference.task import FIRST, FIRST_WINS, OUTCOMES, SECOND, items_of
from nextlabel.tasks.trainer import Snapshot, Trainer


def winners(chances: np.ndarray) -> np.ndarray:
    """Each pair's likelier side, from the chance that its first item wins."""
    return np.where(chances > 0.5, FIRST, SECOND)


def _items(snapshot: Snapshot) -> Items:
    if Items not in (derived := snapshot.corpus.derived):
        derived[Items] = Items.of(snapshot.corpus)
    return derived[Items]


class PairTrainer(Trainer):
    """The scored model sees no answer about a reserved item. To predict, `rows` are pairs of ids."""

    questions: PairQuestions
    no_model = "There is no model yet: no pair has an answer."

    @staticmethod
    def targets(values: list[Any], keys: Iterable[Any]) -> np.ndarray:
        return np.array([FIRST_WINS[key] for key in values])

    def fit_model(self, snapshot: Snapshot) -> Preferences:
        return Preferences(_items(snapshot), items_of(snapshot.rows), snapshot.y, snapshot.seed)

    def shared(self, snapshot: Snapshot) -> dict[str, Any]:
        return super().shared(snapshot) | {"items": _items(snapshot)}

    def trainable(self, state: State) -> np.ndarray:
        questions = np.sort(np.fromiter(state.labels, np.int64))
        return questions[~self.questions.pairs.reserved(state)[items_of(questions)].any(axis=1)]

    def predict_audit(
        self, snapshot: Snapshot, rows: np.ndarray
    ) -> tuple[dict[int, Any], dict[int, int]]:
        if not len(snapshot.rows):
            return {}, {}
        keys = winners(snapshot.model.probability(items_of(rows)))
        return dict(zip(rows.tolist(), keys.tolist(), strict=True)), {}

    def choose(
        self, strategy: Strategy, closed: np.ndarray, pending: np.ndarray, k: int, number: int
    ) -> list[Ask]:
        snapshot = None if strategy.name == "random" else self.fit()
        model = snapshot and snapshot.model
        fit = snapshot.record.id if snapshot and snapshot.record else None
        found = self.questions.pick(
            k, closed, number, model=model, strategy=strategy.name, pending=pending
        )
        return [Ask(question, "train", strategy.name, fit) for question in found]

    def identify(self, strategy: Strategy, asks: list[Ask]) -> list[Hashable]:
        return [ask.row for ask in asks]

    def on_every_answer(self) -> Preferences:
        """The model that ranks and predicts. It is not the scored one, as it has the audit's too."""
        with self.ledger.reading() as state:
            labels = dict(sorted(state.labels.items()))
        if not labels:
            raise NextlabelError(self.no_model)
        if len((scored := self.fit()).rows) == len(labels):
            return scored.model
        shelf, shared = scored.corpus.shelf, self.shared(scored)
        if (model := shelf.find("ranking", scored.basis, shared)) is None:
            outcomes = self.targets([*labels.values()], ())
            model = Preferences(_items(scored), items_of([*labels]), outcomes, scored.seed)
            shelf.put("ranking", scored.basis, model, shared)
        return model

    def predict(self, rows: Any) -> np.ndarray:
        return np.array(OUTCOMES)[winners(self.probabilities(rows)[:, 0])]

    def probabilities(self, rows: Any) -> np.ndarray:
        pairs = self.questions.pairs.given if rows is None else item_positions(self.store.ids, rows)
        if pairs is None:
            raise NextlabelError("Give the pairs to predict. `ranking` scores every item.")
        chances = self.on_every_answer().probability(pairs) if len(pairs) else np.zeros(0)
        return np.column_stack([chances, 1 - chances])

    def ranking(self) -> dict[str, np.ndarray]:
        """Each item's score and rank, within its group if there are groups."""
        return self.on_every_answer().ranking(self.questions.pairs.groups)._asdict()
