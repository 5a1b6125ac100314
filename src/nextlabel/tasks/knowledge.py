"""What a strategy is told of a learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.training import View
from nextlabel.notes import note
from nextlabel.query.registry import FEATURES
from nextlabel.query.round import Context, Surrogate
from nextlabel.query.select import NO_MODEL_YET
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.classification.classes import loose
from nextlabel.tasks.fitting import Snapshot, Trainer


def identity_of(corpus: Corpus, strategy: Strategy, trainer: Trainer) -> Pool:
    """Features where they are in use anyway, as they leave out the id that tells copies apart."""
    if corpus.given is not None:
        return Pool(corpus.given)
    in_use = FEATURES in strategy.needs or (strategy.needs_model and trainer.estimator is None)
    return corpus.identity if in_use or corpus.from_file else Pool(corpus.rows)


def knowledge_of(
    trainer: Trainer, snapshot: Snapshot, identity: Pool, pending: np.ndarray
) -> Context:
    corpus, trained = snapshot.corpus, snapshot.trained
    covered = np.concatenate([snapshot.rows, pending])

    def surrogate() -> Surrogate:
        model = trained.model.estimator if trained else trainer.default(snapshot)
        rows = View(True, model.lens).of(corpus)
        return Surrogate(rows, rows.subset(covered), *model.guide())

    known = Context(
        identity,
        lambda: (corpus.space, corpus.space.take(covered)),
        labels=len(snapshot.rows),
        classes=len(snapshot.names),
        unseen=tuple(np.setdiff1d(np.arange(len(snapshot.names)), snapshot.y).tolist()),
        surrogate=surrogate if trainer.estimator is None else None,
        task=trainer.kind,
    )
    if trained is None:
        return known
    inputs = trained.view.of(corpus)

    def labelled() -> tuple[Any, np.ndarray]:
        targets = trained.names[snapshot.y] if snapshot.names else snapshot.y
        return inputs.take(snapshot.rows), targets

    return replace(known, model=trained.model, inputs=inputs, labelled=labelled)


def workable(strategy: Strategy, snapshot: Snapshot, trainer: Trainer) -> Strategy:
    """The strategy, or its stand-in while there is no model for it to read."""
    if snapshot.trained is not None or not strategy.needs_model:
        return strategy
    strategy.check_task(trainer.kind)
    seen = {loose(snapshot.names[at]) for at in np.unique(snapshot.y) if snapshot.names}
    if (strategy.score, strategy.batch) == ("relevance", "top") and seen == {loose(strategy.find)}:
        return strategy  # it can go by likeness to the examples
    note(f"No model is in use yet. {snapshot.failure}" if snapshot.failure else NO_MODEL_YET)
    return strategy.before_any_model()
