"""The model of classes: what it predicts, and the costly work behind its figures."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nextlabel.data.labels import loose, name_array, places_in
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError, listed
from nextlabel.evaluation.audit import FEWEST_ANSWERS, resolved_run
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.default.setup import default_model
from nextlabel.models.hints.votes import Votes
from nextlabel.notes import note
from nextlabel.project.records import FROZEN
from nextlabel.project.sweeps import Guesses
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.classification.diagnostics import Diagnostics
from nextlabel.tasks.classification.estimate import Estimate, estimate_of
from nextlabel.tasks.classification.hinted import train_classes
from nextlabel.tasks.classification.metrics import NO_CLASS, ClassSample, accuracy, classes_at
from nextlabel.tasks.classification.prevalence import sample_shares
from nextlabel.tasks.estimator import EstimatorTrainer
from nextlabel.tasks.trainer import Snapshot, as_predictions

SUGGESTIONS, MOST_KEYED_CLASSES = 5, 10
MOST_CELLS, FEWEST_ALIKE = 2**24, 100


def _as_predictions(verdicts: np.ndarray) -> np.ndarray:
    return as_predictions(verdicts[:, 0].astype(np.int32), verdicts[:, 1])


def _of_said(both: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    proba, said = both
    return np.where(said < 0, np.nan, np.take_along_axis(proba, said, axis=1))[:, 0]


class ClassTrainer(EstimatorTrainer):
    no_model = "There is no model yet: it needs labels of two classes."
    _diagnostics: Diagnostics | None = None
    train = staticmethod(train_classes)

    @staticmethod
    def default_model(corpus: Corpus, snapshot: Snapshot, is_closed: bool = True) -> Any:
        return default_model(corpus, snapshot.names, snapshot.descriptions, is_closed)

    @staticmethod
    def targets(values: list[Any], keys: Iterable[Any]) -> np.ndarray:
        """Each row's place among the classes."""
        return places_in(keys, values)

    def predictions(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        return snapshot.model.verdicts(corpus, np.array(snapshot.keys)).through(_as_predictions)

    def decisions(self, snapshot: Snapshot, corpus: Corpus) -> np.ndarray:
        return np.array(snapshot.keys)[self._places(snapshot, corpus)]

    def guesses(
        self, snapshot: Snapshot, rows: np.ndarray, labels: Mapping[int, Any]
    ) -> Guesses | None:
        """The likeliest class; in a screening, of those that are not sought."""
        keys, are_labels = np.array(snapshot.keys, np.int32), np.isin(rows, list(labels))
        sought = np.flatnonzero(keys == self.ledger.state.sought_key)
        if snapshot.model is None and (
            snapshot.failure or len(sought) or len(snapshot.y) < FEWEST_ALIKE
        ):
            return None
        given, parts = np.full(len(rows), -1), [np.zeros((0, 2))]
        given[are_labels] = places_in(
            snapshot.keys, [labels[row] for row in rows[are_labels].tolist()]
        )
        for start in range(0, len(rows), size := MOST_CELLS // len(keys)):
            proba = self._unseen_proba(snapshot, rows[start : start + size])
            missed, proba[:, sought] = proba[:, sought].sum(axis=1), -1
            places = np.where((own := given[start : start + size]) >= 0, own, proba.argmax(axis=1))
            doubts = missed if len(sought) else 1 - proba[np.arange(len(places)), places]
            parts.append(np.column_stack([places, doubts]))
        places, doubts = np.concatenate(parts).T
        doubts = np.nan_to_num(doubts, nan=0.5).astype(np.float32)
        return Guesses(rows, keys[places.astype(int)], doubts, are_labels)

    def _unseen_proba(self, snapshot: Snapshot, rows: np.ndarray) -> np.ndarray:
        """From a model without the row. While every label is alike, by Laplace's rule."""
        proba = np.empty((len(rows), len(snapshot.keys)))
        if snapshot.model is None:
            proba[:] = np.bincount(snapshot.y, minlength=len(snapshot.keys)) / (len(snapshot.y) + 1)
            return proba
        if (is_trained := np.isin(rows, snapshot.rows)).any():
            places = snapshot.rows.searchsorted(rows[is_trained])
            proba[is_trained] = self.diagnostics(snapshot).held_out[1][places]
        if not is_trained.all():
            proba[~is_trained] = snapshot.model.proba(snapshot.corpus, rows[~is_trained]).map(
                np.asarray
            )
        return proba

    def suggestions(self, snapshot: Snapshot, rows: np.ndarray) -> list[list[Any]]:
        """The likeliest classes, where there are too many to have a key each."""
        if len(snapshot.keys) <= MOST_KEYED_CLASSES:
            return super().suggestions(snapshot, rows)
        proba = snapshot.model.proba(snapshot.corpus, rows).take()
        return np.array(snapshot.keys)[np.argsort(-proba, axis=1)[:, :SUGGESTIONS]].tolist()

    def predict(self, rows: Any) -> np.ndarray:
        snapshot, corpus = self._ready(rows)
        return name_array(snapshot.names)[self._places(snapshot, corpus)]

    def probabilities(self, rows: Any) -> np.ndarray:
        snapshot, corpus = self._ready(rows)
        if snapshot.model and not snapshot.model.gives_probabilities:
            raise NextlabelError(
                "This model gives decision scores, which are not probabilities. "
                "Wrap it in scikit-learn's CalibratedClassifierCV to get some."
            )
        if snapshot.model is None or not len(corpus):
            return np.eye(len(snapshot.names))[self._places(snapshot, corpus)]
        return snapshot.model.proba(corpus).map(np.asarray)

    def chances_of(self, snapshot: Snapshot, hint: Hint) -> np.ndarray:
        places = {key: at for at, key in enumerate(snapshot.keys)}
        votes = Votes.of([hint], places, len(snapshot.corpus))
        return snapshot.model.proba(snapshot.corpus).beside(votes.places).map(_of_said)

    def estimate_on_test(self, rows: Any, labels: list[Any]) -> Estimate:
        snapshot, classes = self._ready(None)[0], self.ledger.state.classes
        sample = self.test_rows(snapshot, rows, labels)
        truth = [classes.find(label) for label in labels]
        if strangers := dict.fromkeys(
            a for a, key in zip(labels, truth, strict=True) if key is None
        ):
            if not any(key is not None for key in truth):
                raise NextlabelError(f"No test label is one of the classes: {listed(strangers)}.")
            note(
                f"The model cannot be right on test labels that are not classes: {listed(strangers)}."
            )
        places = self._places(snapshot, sample)
        keys = np.array([NO_CLASS if key is None else key for key in truth])
        tested = ClassSample(np.arange(len(keys)), keys)
        predicted = np.array(snapshot.keys)[places]
        shares = sample_shares(tested, list(classes.names), None)
        return estimate_of(tested, predicted, classes.names, shares, len(snapshot.rows), len(keys))

    def review(self, *, briefly: bool = False) -> Snapshot:
        snapshot = super().review(briefly=briefly)
        if briefly:
            self.diagnostics(snapshot).take_census()
        else:
            self.diagnostics(snapshot).review()
        return snapshot

    def find_label_issues(self) -> None:
        self.diagnostics(self.fit()).find_label_issues()

    def diagnostics(self, snapshot: Snapshot) -> Diagnostics:
        if self._diagnostics is None or self._diagnostics.snapshot is not snapshot:
            self._diagnostics = Diagnostics(self.ledger, snapshot, self.unfitted(snapshot))
        return self._diagnostics

    def freeze_labels(self, above: float | None) -> tuple[np.ndarray, Interval | None]:
        snapshot = self.final()
        if above is not None and not snapshot.model.gives_probabilities:
            raise NextlabelError("This model gives decision scores, which are no confidence.")
        frozen = np.zeros(len(snapshot.corpus), FROZEN)
        found = self.predictions(snapshot, snapshot.corpus).map(np.asarray)
        frozen["key"], confidence = found["value"], found["certainty"].round(4)
        with self.ledger.reading() as state:
            if state.rows != len(frozen):
                raise NextlabelError("Rows were added meanwhile. Try again.")
            sample, sources = ClassSample.of(resolved_run(state)), state.consensus.sources
            judged = {row: state.labels[row] for row in sources if sources[row] == "judge"}
            labelled = [row for row in sources if sources[row] != "judge"]
            if 2 * len(judged) > state.rows - len(labelled):  # so rate the judge, and not the model
                said = classes_at(state, state.consensus.judgements(), sample.rows)
                judged |= dict(zip(sample.rows[said >= 0].tolist(), said[said >= 0], strict=True))
        rows = list(judged)
        frozen["key"][rows] = list(judged.values())
        frozen["by_judge"][rows], confidence[rows] = True, np.nan
        frozen["confidence"], frozen["covered"] = confidence, above is None or confidence >= above
        sample = sample[frozen["covered"][sample.rows]]
        expected = accuracy(sample, frozen["key"][sample.rows])
        frozen["key"][labelled], frozen["covered"][labelled] = -1, False
        return frozen, expected if len(sample) >= FEWEST_ANSWERS else None

    def stand_in(self, strategy: Strategy, snapshot: Snapshot) -> Strategy:
        seen = {loose(snapshot.names[at]) for at in np.unique(snapshot.y)}
        if (strategy.score, strategy.batch) == ("relevance", "top") and seen == {
            loose(strategy.find)
        }:
            return strategy  # it can go by likeness to the examples
        return super().stand_in(strategy, snapshot)

    def _ready(self, rows: Any) -> tuple[Snapshot, Corpus]:
        """Labels that are all alike will do in place of a model."""
        self.release_if_done()
        snapshot = self.fit()
        if snapshot.failure or not (snapshot.model or len(snapshot.y)):
            raise NextlabelError(self.why_no_model(snapshot))
        if snapshot.model is None:
            note(f"{self.why_no_model(snapshot)} Every guess is the one class that it knows.")
        return snapshot, self.corpus_of(snapshot, rows)

    def _places(self, snapshot: Snapshot, corpus: Corpus) -> np.ndarray:
        return (
            snapshot.model.decisions(corpus)
            if snapshot.model
            else np.full(len(corpus), snapshot.y[0])
        )
