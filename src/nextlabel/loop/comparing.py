"""The loop's steps where a question is a pair of items."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextlabel.audit.reserve import AUDIT_PAIRS, reserve
from nextlabel.errors import NextlabelError
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State
from nextlabel.loop.fitting import Fitter, Snapshot
from nextlabel.models.preferences.model import Items, Preferences
from nextlabel.statistics.pairs import items_of, questions_of
from nextlabel.store.store import Store
from nextlabel.strategies.pairs import choose_pairs
from nextlabel.tasks.preferences import FIRST, FIRST_WINS, SECOND

MOST_AUDIT_PAIRS = 3000


def draw_audit(store: Store) -> None:
    """Record random pairs of reserved items, so that the ledger alone can hand them out."""
    with store.ledger.writing() as state:
        if AUDIT_PAIRS not in state.settings:
            reserved = np.flatnonzero(store.pairs.reserved(state))
            drawn = _chosen(
                store,
                _blank(store),
                "random",
                MOST_AUDIT_PAIRS,
                reserved,
                reserved[:0],
                reserved[:0],
                -1,
            )
            store.ledger.set(**{AUDIT_PAIRS: drawn})


def _blank(store: Store) -> Preferences:
    return Preferences(Items.of(len(store.corpus)))


def _chosen(
    store: Store,
    model: Preferences,
    strategy: str,
    k: int,
    among: np.ndarray,
    closed: np.ndarray,
    pending: np.ndarray,
    number: int,
) -> list[int]:
    pairs = store.pairs
    found = choose_pairs(
        model,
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


class PairFitter(Fitter):
    """The scored model sees no answer about a reserved item."""

    no_model = "There is no model yet: no pair has an answer."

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
        keys = np.where(snapshot.preferences.probability(items_of(rows)) > 0.5, FIRST, SECOND)
        return dict(zip(rows.tolist(), keys.tolist(), strict=True)), {}

    def has_only_reserve(self, state: State) -> bool:
        return not self.pick(
            "random", np.array([*state.standing, *reserve(state)], np.int64), np.arange(0), 1, 0
        )

    def pick(
        self, strategy: str, closed: np.ndarray, pending: np.ndarray, k: int, number: int
    ) -> list[Ask]:
        snapshot = None if strategy == "random" or not k else self.current()
        model = snapshot.preferences if snapshot else _blank(self.store)
        fit = snapshot.record.id if snapshot and snapshot.record else None
        among = np.flatnonzero(~self.store.pairs.reserved(self.store.ledger.state))
        found = _chosen(self.store, model, strategy, k, among, closed, pending, number)
        if len(found) < k and len(among) < len(self.store.corpus):
            # The scored model will not see these answers, but the ranking and the export will.
            everyone, closed = (
                np.arange(len(self.store.corpus)),
                np.append(closed, found).astype(np.int64),
            )
            found += _chosen(
                self.store, model, strategy, k - len(found), everyone, closed, pending, number
            )
        return [Ask(question, "train", strategy, fit) for question in found]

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
