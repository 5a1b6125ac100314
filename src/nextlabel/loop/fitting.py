"""Keep a model fitted on the labels that it may see, and record each fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nextlabel.audit.reserve import reserve, withheld
from nextlabel.features.corpus import Corpus
from nextlabel.ledger.records import Fit
from nextlabel.models.default.setup import default_model
from nextlabel.models.training import TooFewLabels, Trained, as_targets, train
from nextlabel.pools.pool import Pool
from nextlabel.store.store import Store

NO_MODEL = "There is no model yet: it needs labels of two classes."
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
    """Each training row's class, as a place in `names`."""
    trained: Trained | None = None
    record: Fit | None = None
    failure: str | None = None
    """Why the user's model could not be fitted on so few labels."""
    unfitted: Any = None
    """The estimator of which the model is a fitted copy."""


class Fitter:
    def __init__(self, store: Store, estimator: Any) -> None:
        self.store, self.estimator = store, estimator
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
            held_out = reserve(state)
            rows = np.setdiff1d(np.fromiter(state.labels, np.int64), withheld(state))
            places = {key: at for at, key in enumerate(keys)}
            y = np.array([places[state.labels[row]] for row in rows.tolist()], np.int64)
            audited, seed = held_out[: len(state.audited) + AUDIT_LOOKAHEAD], state.settings["seed"]
        unfitted = Snapshot(version, corpus, keys, names, descriptions, rows, y)
        if not fit or len(np.unique(y)) < 2:
            return unfitted
        estimator = (
            default_model(corpus, names, descriptions) if self.estimator is None else self.estimator
        )
        try:
            trained = train(estimator, corpus, rows, y, as_targets(names), seed)
        except TooFewLabels as error:
            self.latest = replace(unfitted, failure=str(error))
            return self.latest
        predicted, chances = likeliest(trained, corpus, audited)
        predictions = dict(zip(audited.tolist(), np.array(keys)[predicted].tolist(), strict=True))
        percent = np.rint(100 * chances[~np.isnan(chances)]).astype(int).tolist()
        confidence = dict(zip(predictions, percent, strict=False))
        model = "default" if self.estimator is None else " ".join(repr(self.estimator).split())
        settings = {"model": model, "seed": seed}
        record = ledger.add_fit(last_answer, len(rows), settings, predictions, confidence)
        self.latest = replace(unfitted, trained=trained, record=record, unfitted=estimator)
        return self.latest


def likeliest(
    trained: Trained, corpus: Corpus, positions: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest class, as a place in the names, and its probability or NaN."""
    if not len(corpus if positions is None else positions):
        return np.arange(0), np.zeros(0)
    return likeliest_of(trained.proba(corpus, positions), trained.model.gives_probabilities)


def likeliest_of(proba: Pool, is_probability: bool) -> tuple[np.ndarray, np.ndarray]:
    found = proba.map(lambda some: np.column_stack([some.argmax(axis=1), some.max(axis=1)]))
    confidence = found[:, 1] if is_probability else np.full(len(found), np.nan)
    return found[:, 0].astype(np.int64), confidence
