"""What a strategy is told of a learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.features.corpus import Corpus
from nextlabel.models.training import View
from nextlabel.notes import note
from nextlabel.query.registry import FEATURES
from nextlabel.query.round import Guide, Knowledge
from nextlabel.query.select import NO_MODEL_YET
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.classification.classes import loose
from nextlabel.tasks.fitting import Fitter, Snapshot


def identity_of(corpus: Corpus, strategy: Strategy, fitter: Fitter) -> Pool:
    """Features where they are in use anyway, as they leave out the id that tells copies apart."""
    if corpus.given is not None:
        return Pool(corpus.given)
    in_use = FEATURES in strategy.needs or (strategy.needs_model and fitter.estimator is None)
    return corpus.identity if in_use or corpus.from_file else Pool(corpus.rows)


def knowledge_of(
    fitter: Fitter, snapshot: Snapshot, identity: Pool, pending: np.ndarray
) -> Knowledge:
    corpus, trained = snapshot.corpus, snapshot.trained
    covered = np.concatenate([snapshot.rows, pending])

    def guide() -> Guide:
        model = trained.model.estimator if trained else fitter.default(snapshot)
        rows = View(True, model.preprocessor).of(corpus)
        return Guide(rows, rows.subset(covered), *model.guide())

    known = Knowledge(
        identity,
        lambda: (corpus.space, corpus.space.take(covered)),
        labels=len(snapshot.rows),
        classes=len(snapshot.names),
        unseen=tuple(np.setdiff1d(np.arange(len(snapshot.names)), snapshot.y).tolist()),
        guide=guide if fitter.estimator is None else None,
        task=fitter.kind,
    )
    if trained is None:
        return known
    inputs = trained.view.of(corpus)

    def labelled() -> tuple[Any, np.ndarray]:
        targets = trained.names[snapshot.y] if snapshot.names else snapshot.y
        return inputs.take(snapshot.rows), targets

    return replace(known, model=trained.model, inputs=inputs, labelled=labelled)


def workable(strategy: Strategy, snapshot: Snapshot, fitter: Fitter) -> Strategy:
    """The strategy, or its stand-in while there is no model for it to read."""
    if snapshot.trained is not None or not strategy.needs_model:
        return strategy
    strategy.check_task(fitter.kind)
    seen = {loose(snapshot.names[at]) for at in np.unique(snapshot.y) if snapshot.names}
    if (strategy.score, strategy.batch) == ("relevance", "top") and seen == {loose(strategy.find)}:
        return strategy  # it can go by likeness to the examples
    note(f"No model is in use yet. {snapshot.failure}" if snapshot.failure else NO_MODEL_YET)
    return strategy.before_any_model()
