"""Keep a model fitted on the labels that it may see, and record each fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.evaluation.related_rows import find_related_rows
from nextlabel.evaluation.reserve import reserve, withheld
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.setup import default_model
from nextlabel.models.training import TooFewLabels, Trained, as_targets, train
from nextlabel.project.records import Fit
from nextlabel.project.state import State
from nextlabel.project.store import Store
from nextlabel.tasks.classification.classes import places_in

AUDIT_LOOKAHEAD = 500
"""Reserved rows predicted beyond those asked so far, so that `status` can score later answers."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The training labels at one moment, and the model if they hold two classes."""

    version: tuple[int, ...]
    corpus: Corpus
    keys: list[int]
    names: list[Any]
    descriptions: list[str | None]
    rows: np.ndarray
    y: np.ndarray
    """Each training row's class, as a place in `names`, or its number."""
    trained: Trained | None = None
    record: Fit | None = None
    failure: str | None = None
    """Why the user's model could not be fitted on so few labels."""
    unfitted: Any = None
    """The estimator of which the model is a fitted copy."""
    preferences: Any = None
    """The model, where `rows` are pairs."""


class Trainer:
    """For classes. Other kinds of answer replace the steps that differ."""

    no_model = "There is no model yet: it needs labels of two classes."

    def __init__(self, store: Store, estimator: Any) -> None:
        self.store, self.estimator = store, estimator
        self.kind = store.ledger.state.kind
        self.latest: Snapshot | None = None

    def current(self, *, fit: bool = True) -> Snapshot:
        """Fit only if the ledger has changed since the last time."""
        ledger = self.store.ledger
        self.store.drop_label_copies()
        with ledger.reading() as state:
            version, last_answer, corpus = ledger.version, ledger.last_answer, self.store.corpus
            if self.latest is not None and self.latest.version == version:
                return self.latest
            keys, names = list(state.classes.names), list(state.classes.names.values())
            descriptions = [state.classes.descriptions.get(key) for key in keys]
            snapshot = Snapshot(version, corpus, keys, names, descriptions, *self._labelled(state))
            audited = reserve(state)[: len(state.audited) + AUDIT_LOOKAHEAD]
            seed, arrival = state.settings["seed"], len(state.arrivals)
        if not fit or not self._can_fit(snapshot.y):
            return snapshot
        try:
            snapshot = self._fitted(snapshot, seed)
        except TooFewLabels as error:
            self.latest = replace(snapshot, failure=str(error))
            return self.latest
        find_related_rows(self.store, with_features="features" in vars(corpus))
        model = "default" if self.estimator is None else " ".join(repr(self.estimator).split())
        said, settings = self._on_audit(snapshot, audited), {"model": model, "seed": seed}
        record = ledger.add_fit(last_answer, arrival, len(snapshot.rows), settings, *said)
        self.latest = replace(snapshot, record=record)
        return self.latest

    def default(self, snapshot: Snapshot) -> Any:
        is_closed = self.store.ledger.state.settings["closed_classes"]
        return default_model(snapshot.corpus, snapshot.names, snapshot.descriptions, is_closed)

    def verdicts(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        """A pool that reads as `(rows, 2)`: the key of the class given, and its probability or NaN."""
        assert snapshot.trained is not None
        return snapshot.trained.verdicts(corpus, np.array(snapshot.keys))

    def has_only_reserve(self, state: State) -> bool:
        held_out = reserve(state)
        if len(state.standing) + len(held_out) < state.rows:
            return False
        outside = len(state.standing) - int(np.isin(held_out, list(state.standing)).sum())
        return outside + len(held_out) == state.rows

    def _labelled(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """What the model may train on, and its targets."""
        rows = np.sort(np.fromiter(state.labels, np.int64))
        rows = rows[~np.isin(rows, withheld(state))]
        return rows, self._targets(state, [state.labels[row] for row in rows.tolist()])

    def _targets(self, state: State, values: list[Any]) -> np.ndarray:
        return places_in(state.classes.names, values)

    def _can_fit(self, y: np.ndarray) -> bool:
        return len(np.unique(y)) > 1

    def _fitted(self, snapshot: Snapshot, seed: int) -> Snapshot:
        estimator = self.default(snapshot) if self.estimator is None else self.estimator
        names = as_targets(snapshot.names) if snapshot.names else None
        with self.store.ledger.reading() as state:  # labels that nobody was asked for come first
            turns = np.array([state.last_ask.get(row, -1) for row in snapshot.rows.tolist()])
        trained = train(estimator, snapshot.corpus, snapshot.rows, snapshot.y, names, seed, turns)
        return replace(snapshot, trained=trained, unfitted=estimator)

    def _on_audit(
        self, snapshot: Snapshot, rows: np.ndarray
    ) -> tuple[dict[int, Any], dict[int, int]]:
        """The predictions for some reserved rows, and their confidence in percent."""
        if not len(rows):
            return {}, {}
        keys, chances = self.verdicts(snapshot, snapshot.corpus).subset(rows).map(np.asarray).T
        percent = np.rint(100 * chances[~np.isnan(chances)]).astype(int).tolist()
        predictions = dict(zip(rows.tolist(), keys.astype(int).tolist(), strict=True))
        return predictions, dict(zip(predictions, percent, strict=False))
