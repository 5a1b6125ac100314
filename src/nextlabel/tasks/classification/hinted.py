"""Train the model of classes together with the hints."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.held_out import folds_of, held_out_proba
from nextlabel.models.hints.hinted import Hinted, HintedModel, inputs_of
from nextlabel.models.hints.neighbours import Neighbours
from nextlabel.models.hints.votes import ConfidenceScale, Votes
from nextlabel.models.training import TooFewLabels, Trained, View, as_targets
from nextlabel.tasks.estimator import train_if_varied
from nextlabel.tasks.trainer import Snapshot


def train_classes(
    snapshot: Snapshot, unfitted: Callable[[], Any], turns: np.ndarray | None = None
) -> Trained | Hinted | None:
    """None while there are neither labels of two classes nor any hint."""
    corpus, places = snapshot.corpus, {key: at for at, key in enumerate(snapshot.keys)}
    votes_of = partial(_votes_of, snapshot, places)
    if not corpus.roles.hints or len(places) < 2:
        return train_if_varied(snapshot, unfitted, turns)
    votes, estimator = votes_of(corpus), unfitted() if corpus.has_features else None
    if estimator is not None and not votes.has_any.any():
        return train_if_varied(snapshot, unfitted, turns)
    own = view = neighbours = held_out = None
    if isinstance(estimator, DefaultClassifier):
        own, view = (
            train_if_varied(snapshot, lambda: estimator, turns),
            View(True, estimator.preprocessor),
        )
        neighbours = Neighbours.of(estimator, corpus, votes.commonest(), len(places))
    elif estimator is not None and (own := _if_enough(snapshot, estimator)):
        view, held_out = (
            own.view,
            cross_validated(snapshot, partial(_if_enough, estimator=estimator)),
        )
    rows, answered = inputs_of(view, corpus).take(snapshot.rows), votes[snapshot.rows]
    model = HintedModel(
        own, held_out, neighbours, rows, answered, snapshot.y, ConfidenceScale(votes), len(places)
    )
    unseen = cache(partial(model.decided_held_out, answered))
    return Hinted(model, own, view, as_targets(snapshot.names), votes_of, unseen)


def cross_validated(snapshot: Snapshot, fit: Callable[[Snapshot], Any]) -> np.ndarray:
    """Each training row's probabilities from a model without it, or NaN if `fit` gives none."""
    rows, y = snapshot.rows, snapshot.y

    def refit(kept: np.ndarray, held: np.ndarray, fold: int) -> np.ndarray | None:
        other = fit(replace(snapshot, rows=rows[kept], y=y[kept]))
        return other.proba(snapshot.corpus, rows[held]).map(np.asarray) if other else None

    return held_out_proba(folds_of(rows, snapshot.seed), len(snapshot.keys), refit)


def _if_enough(snapshot: Snapshot, estimator: Any) -> Trained | None:
    try:
        return train_if_varied(snapshot, lambda: estimator)
    except TooFewLabels:
        return None


def _votes_of(snapshot: Snapshot, places: Mapping[int, int], corpus: Corpus) -> Votes:
    hints: list[Hint] = list(corpus.parsed_hints(snapshot.task.find).values())
    return Votes.of(hints, places)
