"""A trainer whose model is a scikit-learn estimator: the user's own, or else the kind's default."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.models.training import Trained, View, as_targets, train
from nextlabel.query.round import Context, Surrogate
from nextlabel.tasks.trainer import Snapshot, Trainer


class EstimatorTrainer(Trainer):
    """A snapshot's model is `Trained`."""

    @staticmethod
    @abstractmethod
    def default_model(corpus: Corpus, snapshot: Snapshot, is_closed: bool = True) -> Any:
        """Unfitted."""

    def unfitted(self, snapshot: Snapshot) -> Callable[[], Any]:
        """The default takes time to make, and may not be needed."""
        own, is_closed = self.estimator, self.ledger.state.settings.closed_classes
        default = partial(self.default_model, snapshot.corpus, snapshot, is_closed)
        return default if own is None else lambda: own

    def fit_model(self, snapshot: Snapshot) -> Any:
        return self.train(snapshot, self.unfitted(snapshot), self.turns(snapshot))

    @staticmethod
    def train(snapshot: Snapshot, unfitted: Callable[[], Any], turns: np.ndarray) -> Any:
        return train_if_varied(snapshot, unfitted, turns)

    def context(self, snapshot: Snapshot, identity: Pool, pending: np.ndarray) -> Context:
        is_default = self.estimator is None and snapshot.corpus.has_features
        default = self.unfitted(snapshot) if is_default else None
        context = super().context(snapshot, identity, pending)
        return with_model(context, snapshot, snapshot.corpus, pending, default)

    def standalone_model(self) -> Any:
        if (snapshot := self.fit()).model is None:
            raise NextlabelError(self.why_no_model(snapshot))
        return snapshot.model.standalone(snapshot.corpus)


def train_if_varied(
    snapshot: Snapshot, unfitted: Callable[[], Any], turns: np.ndarray | None = None
) -> Trained | None:
    """None until two labels differ."""
    return train_on(snapshot, unfitted(), turns) if len(np.unique(snapshot.y)) > 1 else None


def train_on(snapshot: Snapshot, estimator: Any, turns: np.ndarray | None = None) -> Trained:
    names = as_targets(snapshot.names) if snapshot.names else None
    return train(estimator, snapshot.corpus, snapshot.rows, snapshot.y, names, snapshot.seed, turns)


def with_model(
    context: Context,
    snapshot: Snapshot,
    pool: Corpus,
    pending: np.ndarray,
    default: Callable[[], Any] | None,
) -> Context:
    """Add what the snapshot's model says. `default` makes it unfitted, if it is the kind's own."""
    trained, labelled = snapshot.model and snapshot.model.own, snapshot.corpus
    y = snapshot.y

    def surrogate(unfitted: Callable[[], Any]) -> Surrogate:
        model = trained.model.estimator if trained else unfitted()
        view, covered = View(True, model.preprocessor), np.append(snapshot.rows, pending)
        return Surrogate(view.of(pool), view.of(labelled).subset(covered), *model.guide())

    def examples() -> tuple[Any, np.ndarray]:
        targets = trained.names[y] if snapshot.names and y.ndim == 1 else y
        return trained.view.of(labelled).take(snapshot.rows), targets

    seen = y if y.ndim == 1 else np.nonzero(y == 1)[1]
    unseen = np.setdiff1d(np.arange(len(snapshot.names)), seen).tolist()
    context = replace(
        context, unseen=tuple(unseen), surrogate=default and partial(surrogate, default)
    )
    if snapshot.model is not None:
        context = replace(context, hinted=snapshot.model.for_picking(pool), names=snapshot.names)
    if trained is None:
        return context
    return replace(context, model=trained.model, inputs=trained.view.of(pool), labelled=examples)
