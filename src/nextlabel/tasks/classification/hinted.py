"""Train the model of classes together with the hints, of which each judge's answers are one."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.held_out import folds_of, held_out_proba
from nextlabel.models.hints.hinted import Hinted, HintedModel, inputs_of
from nextlabel.models.hints.neighbours import Neighbours
from nextlabel.models.hints.standalone import VoteReader
from nextlabel.models.hints.votes import Votes
from nextlabel.models.training import Trained, View, as_targets
from nextlabel.models.validation import TooFewLabels
from nextlabel.notes import note
from nextlabel.tasks.estimator import train_if_varied
from nextlabel.tasks.trainer import Snapshot


def train_classes(
    snapshot: Snapshot, unfitted: Callable[[], Any], turns: np.ndarray | None = None
) -> Trained | Hinted | None:
    """None while there are neither labels of two classes nor any hint."""
    corpus, unfitted = snapshot.corpus, cache(unfitted)
    plain = partial(train_if_varied, snapshot, unfitted, turns)
    if len(snapshot.keys) < 2 or not (corpus.roles.hints or snapshot.judges):
        return plain()
    estimator = unfitted() if corpus.has_features else None
    # A user's model is not trained on hints, so it is given a judge's answers as labels.
    is_own = estimator is not None and not isinstance(estimator, DefaultClassifier)
    is_answer = is_own | ~np.isin(snapshot.rows, snapshot.judged)
    answers = replace(snapshot, rows=snapshot.rows[is_answer], y=snapshot.y[is_answer])
    by_columns, votes = _votes(snapshot, corpus, 0), _pool_votes(snapshot, with_judges=not is_own)
    has_columns = bool(by_columns.has_any.any())
    if not has_columns and estimator is not None and (is_answer.all() or not is_answer.any()):
        return plain()  # there is nothing to weigh
    if not votes.has_any.any() and not len(answers.y):
        return None

    own = view = neighbours = held_out = picker = None
    if is_own and (own := _if_enough(estimator, answers, note)):
        view, held_out = own.view, cross_validated(answers, partial(_if_enough, estimator))
    elif not is_own and estimator is not None:
        own = train_if_varied(answers, unfitted, None if turns is None else turns[is_answer])
        view = View(True, estimator.preprocessor)
        if has_columns:
            neighbours = Neighbours.of(estimator, corpus, votes.commonest(), len(snapshot.keys))
        elif picker := plain():
            neighbours = Neighbours.around(picker)
        else:
            return None
    rows = inputs_of(view, corpus).take(answers.rows)
    model = HintedModel(
        own, held_out, neighbours, rows, votes, answers.rows, answers.y, len(snapshot.keys)
    )
    reading = _Reading(snapshot, model, view, votes, by_columns[snapshot.rows], is_answer)
    parts = reading.votes_of, reading.without_own_labels, reading.reader
    return Hinted(model, picker or own, view, as_targets(snapshot.names), *parts)


@dataclass(frozen=True, eq=False)
class _Reading:
    """How a fitted model comes by any rows' hints."""

    snapshot: Snapshot
    model: HintedModel
    view: View | None
    votes: Votes
    """The pool's, with the judges'."""
    by_columns: Votes
    """The training rows', without them."""
    is_answer: np.ndarray

    @property
    def judges(self) -> int:
        return self.votes.hints - self.by_columns.hints

    def votes_of(self, rows: Corpus) -> Votes:
        is_pool = rows is self.snapshot.corpus
        return self.votes if is_pool else _votes(self.snapshot, rows, self.judges)

    def without_own_labels(self) -> tuple[np.ndarray, np.ndarray]:
        snapshot, model, is_answer = self.snapshot, self.model, self.is_answer
        hints, size = self.by_columns.with_blanks(self.judges), len(snapshot.rows)
        places, proba = np.zeros(size, np.int64), np.zeros((size, len(snapshot.keys)))
        places[is_answer], proba[is_answer] = model.decided_held_out(hints[is_answer])
        if len(judged := snapshot.rows[~is_answer]):
            seen = inputs_of(self.view, snapshot.corpus).take(judged), hints[~is_answer]
            places[~is_answer], proba[~is_answer] = model.decided(seen)
        return places, proba

    def reader(self) -> VoteReader:
        corpus, find = self.snapshot.corpus, deepcopy(self.snapshot.task).find
        return VoteReader(
            corpus.roles.hints, corpus.are_logarithms, find, _places(self.snapshot), self.judges
        )


def cross_validated(snapshot: Snapshot, fit: Callable[[Snapshot], Any]) -> np.ndarray:
    """Each training row's probabilities from a model without it, or NaN if `fit` gives none."""
    rows, y = snapshot.rows, snapshot.y

    def refit(kept: np.ndarray, held: np.ndarray, fold: int) -> np.ndarray | None:
        other = fit(replace(snapshot, rows=rows[kept], y=y[kept]))
        return other.proba(snapshot.corpus, rows[held]).map(np.asarray) if other else None

    return held_out_proba(folds_of(rows, snapshot.seed), len(snapshot.keys), refit)


def _if_enough(
    estimator: Any, snapshot: Snapshot, say: Callable[[str], None] | None = None
) -> Trained | None:
    try:
        return train_if_varied(snapshot, lambda: estimator)
    except TooFewLabels as error:
        if say:
            say(f"Only the hints are in use so far. {error}")
        return None


def _places(snapshot: Snapshot) -> dict[int, int]:
    return {key: at for at, key in enumerate(snapshot.keys)}


def _votes(snapshot: Snapshot, corpus: Corpus, blanks: int) -> Votes:
    hints = corpus.parsed_hints(snapshot.task.find).values()
    return Votes.of([*hints], _places(snapshot), len(corpus)).with_blanks(blanks)


def _pool_votes(snapshot: Snapshot, *, with_judges: bool) -> Votes:
    """A judge's count only on training rows. It reads the audit's first, which would flatter the model."""
    size, task, rows = len(snapshot.corpus), snapshot.task, snapshot.rows.tolist()
    hints = [*snapshot.corpus.parsed_hints(task.find).values()]
    for said in snapshot.judges if with_judges else ():
        values = {row: task.current(said[row]) for row in rows if said.get(row) is not None}
        hints.append(Hint.of(values, size))
    return Votes.of(hints, _places(snapshot), size)
