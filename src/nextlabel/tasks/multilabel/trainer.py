"""The model of several classes for a row: its answers, how sure it is, and the labels it doubts."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from nextlabel.data.labels import objects
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.audit import Sample
from nextlabel.evaluation.label_issues import GRAVE, LABEL_ISSUES, MOST_ISSUES
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.default.setup import preprocessor_of
from nextlabel.notes import note
from nextlabel.project.sweeps import Guesses
from nextlabel.tasks.estimator import EstimatorTrainer
from nextlabel.tasks.lists.estimate import ListEstimate, estimate_of_lists
from nextlabel.tasks.lists.task import ListTask
from nextlabel.tasks.multilabel.decision import chance_of, likeliest
from nextlabel.tasks.multilabel.hinted import train_with_hints
from nextlabel.tasks.multilabel.model.classifier import DefaultMultiLabel
from nextlabel.tasks.multilabel.model.names import names_of
from nextlabel.tasks.multilabel.trained import SetModel, as_matrix
from nextlabel.tasks.trainer import Snapshot, as_predictions

SUGGESTIONS, MOST_KEYED_CLASSES = 5, 10
MOST_CELLS = 2**22


def as_values(keys: Sequence[int], answers: np.ndarray) -> np.ndarray:
    """From a 0/1 column for each of the classes."""
    rows, columns = np.nonzero(answers[:, np.argsort(keys)])
    found, ends = np.sort(keys)[columns].tolist(), rows.searchsorted(np.arange(len(answers) + 1))
    return objects(found[start:end] for start, end in pairwise(ends))


def _as_predictions(keys: Sequence[int], verdicts: np.ndarray) -> np.ndarray:
    return as_predictions(as_values(keys, verdicts[:, :-1]), verdicts[:, -1])


def _of_said(confidence: Any, said: np.ndarray, both: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    proba, codes = both
    return confidence(said[codes], proba) if confidence else np.full(len(codes), np.nan)


class MultiLabelTrainer(EstimatorTrainer):
    """A snapshot's `y` has a 0/1 column for each class, and its model is a `SetModel`."""

    no_model = "There is no model yet: it needs two different answers."

    @staticmethod
    def default_model(corpus: Corpus, snapshot: Snapshot, is_closed: bool = True) -> Any:
        preprocessor, sample = preprocessor_of(corpus)
        names = names_of(corpus, preprocessor, sample, snapshot.names, snapshot.descriptions)
        return DefaultMultiLabel(preprocessor, sample, names)

    targets = staticmethod(as_matrix)

    def snapshot(self) -> Snapshot:
        """An answer says nothing of a class that was added after it, so that cell is NaN."""
        with self.ledger.reading() as state:
            snapshot, new = super().snapshot(), state.new_classes
            if new.newest and snapshot is not self.latest:
                seen = np.array([*map(state.consensus.list_seen, snapshot.rows.tolist())])
                lacked = seen[:, None] < [new.version_of([key]) for key in snapshot.keys]
                snapshot.y[lacked & (snapshot.y == 0)] = np.nan
        return snapshot

    def fit_model(self, snapshot: Snapshot) -> SetModel | None:
        return train_with_hints(snapshot, self.unfitted(snapshot))

    def predictions(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        return snapshot.model.verdicts(corpus).through(partial(_as_predictions, snapshot.keys))

    def decisions(self, snapshot: Snapshot, corpus: Corpus) -> np.ndarray:
        if not len(corpus):
            return objects(())
        if snapshot.model is None:
            return as_values(snapshot.keys, np.tile(snapshot.y[0] == 1, (len(corpus), 1)))
        return as_values(snapshot.keys, snapshot.model.answers(corpus).map(np.asarray))

    def predict(self, rows: Any) -> np.ndarray:
        """Answers that are all alike will do in place of a model."""
        self.release_if_done()
        if (snapshot := self.fit()).failure or not (snapshot.model or len(snapshot.y)):
            raise NextlabelError(self.why_no_model(snapshot))
        if snapshot.model is None:
            note("No model is in use yet: every answer so far is the same.")
        values = self.decisions(snapshot, self.corpus_of(snapshot, rows))
        return objects(map(self.ledger.state.task.name_of, values))

    def probabilities(self, rows: Any) -> np.ndarray:
        if not (snapshot := self.final()).model.gives_probabilities:
            raise NextlabelError(
                "This model gives decision scores, which are not probabilities. "
                "Wrap it in scikit-learn's CalibratedClassifierCV to get some."
            )
        if not len(corpus := self.corpus_of(snapshot, rows)):
            return np.zeros((0, len(snapshot.keys)))
        return snapshot.model.proba(corpus).map(np.asarray)

    def guesses(
        self, snapshot: Snapshot, rows: np.ndarray, labels: Mapping[int, Any]
    ) -> Guesses | None:
        """A goal counts whole answers, so these are the likeliest and not those best for F1."""
        if (model := snapshot.model) is None:
            return None
        keys, are_labels = snapshot.keys, np.isin(rows, list(labels))
        is_trained, sureness = np.isin(rows, snapshot.rows), model.confidence or chance_of
        held_out = model.held_out() if is_trained.any() else snapshot.y
        values, doubts = np.empty(len(rows), object), np.empty(len(rows), np.float32)
        for start in range(0, len(rows), size := MOST_CELLS // len(keys)):
            some, seen, has_label = (
                one[start : start + size] for one in (rows, is_trained, are_labels)
            )
            proba = model.proba(snapshot.corpus, some).map(np.asarray)
            proba[seen] = held_out[snapshot.rows.searchsorted(some[seen])]
            answers = likeliest(proba := np.nan_to_num(proba, nan=0.5), sureness)
            answers[has_label] = as_matrix([labels[row] for row in some[has_label].tolist()], keys)
            values[start : start + size] = as_values(keys, answers)
            doubts[start : start + size] = 1 - sureness(answers, proba)
        return Guesses(rows, values, doubts, are_labels)

    def chances_of(self, snapshot: Snapshot, hint: Hint) -> np.ndarray:
        said = as_matrix([*hint.values, None], snapshot.keys) == 1
        of_said = partial(_of_said, snapshot.model.confidence, said)
        return snapshot.model.proba(snapshot.corpus).beside(hint.codes).map(of_said)

    def suggestions(self, snapshot: Snapshot, rows: np.ndarray) -> list[list[Any]]:
        """The likeliest classes, where there are too many to have a key each."""
        if len(snapshot.keys) <= MOST_KEYED_CLASSES:
            return super().suggestions(snapshot, rows)
        proba = snapshot.model.proba(snapshot.corpus, rows).take()
        likeliest = np.argsort(-proba, axis=1)[:, :SUGGESTIONS]
        return np.array(snapshot.keys)[likeliest, None].tolist()

    def estimate_on_test(self, rows: Any, labels: list[Any]) -> ListEstimate:
        snapshot, task = self.final(), cast(ListTask, self.ledger.state.task)
        predicted = self.decisions(snapshot, self.test_rows(snapshot, rows, labels))
        sample = Sample(np.arange(len(labels)), objects(map(task.parse, labels)))
        return estimate_of_lists(task, sample, predicted.tolist(), len(snapshot.rows))

    def find_label_issues(self) -> None:
        """Labels with a class that the model takes to be left out, or given in error."""
        if (snapshot := self.fit()).model is None or not len(snapshot.y):
            return
        proba, has, trained = snapshot.model.held_out(), snapshot.y == 1, snapshot.model
        # A model without a class's only label cannot but doubt it.
        y = np.where(has & (has.sum(axis=0) == 1), np.nan, snapshot.y)
        is_lacking, is_extra = (y == 0) & (proba > 0.5), (y == 1) & (proba < trained.threshold)
        # A rare class is seldom likely, so its row must also look less like it than most do.
        is_grave = (is_lacking & (proba > GRAVE)) | (is_extra & (proba < has.mean(axis=0)))
        chances, is_sure = chance_of(y, proba), trained.gives_probabilities
        worst = np.where(is_lacking | is_extra, abs(y - proba), 0).max(axis=1)
        order = np.argsort(-worst, kind="stable")[: min(np.count_nonzero(worst), MOST_ISSUES)]
        issues = zip(
            snapshot.rows[order].tolist(),
            as_values(snapshot.keys, has[order]),
            [round(float(chance), 4) if is_sure else None for chance in chances[order]],
            as_values(snapshot.keys, (has ^ is_lacking ^ is_extra)[order]),
            (is_grave[order].any(axis=1) & is_sure).tolist(),
            strict=True,
        )
        self.ledger.add_finding(LABEL_ISSUES, list(map(list, issues)))
