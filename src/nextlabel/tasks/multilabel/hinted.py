"""A model of several classes blended with hints, as far as people's answers bear them out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from nextlabel.data.containers import Rows, Where, count
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.hints.hinted import inputs_of
from nextlabel.models.training import View
from nextlabel.models.validation import TooFewLabels
from nextlabel.notes import note
from nextlabel.tasks.multilabel.decision import ONE, best_threshold
from nextlabel.tasks.multilabel.logistic import fit_each, fit_shared, log_odds, weighted
from nextlabel.tasks.multilabel.model.classifier import DefaultMultiLabel
from nextlabel.tasks.multilabel.trained import SetModel, TrainedSets, as_matrix, train_sets
from nextlabel.tasks.trainer import Snapshot

USUALLY_RIGHT = 0.8
"""Before any answer, a hint's precision and recall are taken to be this."""
TAUGHT_ROWS, SAMPLE_ROWS, MOST_TERMS = 2000, 1000, 2**23
CLASS_PRIORS = [(0.0, 0.3), (0.0, 2.0), (0.0, 1.0)]
Model = Callable[[Rows], np.ndarray]


@dataclass(frozen=True, eq=False)
class Votes:
    """What the hints say of some rows. Index it to take rows."""

    tables: Sequence[np.ndarray]
    """For each hint, a 0/1 line for each thing that it says, and a last one for a blank."""
    codes: np.ndarray
    """`(rows, hints)`: which line, or -1."""
    confidence: np.ndarray
    taught: np.ndarray
    """Each row's place among those whose hints taught a model, or -1."""

    @classmethod
    def of(cls, hints: Sequence[Hint], keys: Sequence[int]) -> "Votes":
        blanks = [np.array([value is None for value in (*hint.values, None)]) for hint in hints]
        codes = [
            np.where(b[one.codes], -1, one.codes) for b, one in zip(blanks, hints, strict=True)
        ]
        return cls(
            [as_matrix([*hint.values, None], keys) for hint in hints],
            np.column_stack(codes),
            np.column_stack([hint.confidence for hint in hints]),
            np.full(len(codes[0]), -1, np.int32),
        )

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, where: Where) -> "Votes":
        return Votes(self.tables, self.codes[where], self.confidence[where], self.taught[where])

    def named(self, hint: int) -> np.ndarray:
        return self.tables[hint][self.codes[:, hint]]

    def by_most(self) -> np.ndarray:
        """The classes that at least half of each row's hints name."""
        votes = sum(map(self.named, range(len(self.tables))))
        return 2 * votes >= (self.codes >= 0).sum(axis=1, keepdims=True).clip(1)


class Blend:
    """One logistic regression on the answers' model, each hint, and a model that the hints taught.

    The last catches a hint that is unlike those of similar rows, and serves rows that have none.
    """

    def __init__(self, sample: Votes, own: Model | None, taught: DefaultMultiLabel | None) -> None:
        """`sample` has some rows that have a hint."""
        self.own, self.taught = own, taught
        self.usual = float(logit((sample.by_most().sum() + 1) / (sample.by_most().size + 2)))
        sure = np.ma.masked_invalid(sample.confidence)
        self.scale = sure.mean(axis=0).filled(0), sure.std(axis=0).filled(0) + 0.01

    def fit(self, rows: Rows, votes: Votes, own: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`own` holds held-out logits for the answered rows. Gives the blend's for them."""
        hints, terms = len(votes.tables), self._terms(rows, votes, own)
        right, left_out = logit(USUALLY_RIGHT) - self.usual, np.log(1 - USUALLY_RIGHT)
        taught = 0.3 * (self.taught is not None)
        priors = [(0.0, 0.5), (-0.3, 0.4), (-taught, 0.3), (taught, 0.4), (2 * taught, 0.4)]
        priors += [((1 - taught) * right, 1.5), ((1 - taught) * left_out, 1), (0.3, 0.5)] * hints
        some = sample_rows(len(y), MOST_TERMS // (len(terms) * y.shape[1]) + 1, "blend")
        self.weights = fit_shared([term[some] for term in terms], y[some], priors, own[some])
        logits = own + weighted(self.weights, terms)
        self.class_weights = fit_each(self._by_class(terms), y, CLASS_PRIORS, logits)
        return logits + weighted(self.class_weights, self._by_class(terms))

    def __call__(self, both: tuple[Rows, Votes]) -> np.ndarray:
        rows, votes = both
        shape = len(votes), votes.tables[0].shape[1]
        own = log_odds(self.own(rows)) if self.own else np.full(shape, self.usual)
        terms = self._terms(rows, votes, own)
        by_class = weighted(self.class_weights, self._by_class(terms))
        return expit(own + weighted(self.weights, terms) + by_class)

    def _terms(self, rows: Rows, votes: Votes, own: np.ndarray) -> list[np.ndarray]:
        given, taught = (votes.codes >= 0).astype(np.float32), np.zeros(own.shape)
        if self.taught is not None and count(rows):
            proba, places = self.taught.predict_proba(rows), votes.taught
            proba[places >= 0] = self.taught.held_out_[places[places >= 0]]
            taught = log_odds(proba) - self.usual
        has, lead = given.max(axis=1, keepdims=True), own - self.usual
        terms = [has, has * lead, (1 - has) * lead, has * taught, (1 - has) * taught]
        # Hints tend to err together, so four that agree count as two.
        shares = given * given.sum(axis=1, keepdims=True).clip(1) ** -0.5
        sure = np.nan_to_num((votes.confidence - self.scale[0]) / self.scale[1]).clip(-3, 3)
        for hint in range(len(votes.tables)):
            named, share = votes.named(hint), shares[:, [hint]]
            terms += share * named, share * (1 - named), share * sure[:, [hint]] * (2 * named - 1)
        return terms

    @staticmethod
    def _by_class(terms: list[np.ndarray]) -> list[np.ndarray]:
        """A hint may be good for some classes only."""
        return [ONE, np.sum(terms[5::3], axis=0), np.sum(terms[6::3], axis=0)]


class HintedSets(SetModel):
    def __init__(
        self, snapshot: Snapshot, votes: Votes, plain: TrainedSets | None, estimator: Any
    ) -> None:
        self.snapshot, self.own, corpus = (
            snapshot,
            None if plain is None else plain.own,
            snapshot.corpus,
        )
        self._view, taught = None if plain is None else plain.own.view, None
        hinted = np.flatnonzero((votes.codes >= 0).any(axis=1))
        hinted = corpus.sample(TAUGHT_ROWS, "taught", among=hinted)
        if isinstance(estimator, DefaultMultiLabel):
            self._view, votes.taught[hinted] = (
                View(True, estimator.preprocessor),
                range(len(hinted)),
            )
            y, view = votes[hinted].by_most(), self._view
            fresh = estimator.__sklearn_clone__().set_params(random_state=snapshot.seed)
            about = snapshot.names, snapshot.descriptions, snapshot.seed
            basis = hinted.tobytes(), y.tobytes(), about
            taught = corpus.shelf.kept(
                "taught", basis, lambda: fresh.fit(view.of(corpus).take(hinted), y)
            )
        self._votes, rows = votes, snapshot.rows
        self._blend = blend = Blend(
            votes[hinted], None if plain is None else plain.own.model.proba, taught
        )
        own = np.full(snapshot.y.shape, np.nan) if plain is None else log_odds(plain.held_out())
        seen = inputs_of(self._view, corpus).take(rows), votes[rows]
        self._held_out = expit(blend.fit(*seen, np.nan_to_num(own, nan=blend.usual), snapshot.y))
        sample = self.proba(corpus, corpus.sample(SAMPLE_ROWS, "threshold"))
        self.threshold = best_threshold(sample.map(np.asarray))

    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        votes = self._votes if corpus is self.snapshot.corpus else _votes(self.snapshot, corpus)
        inputs = inputs_of(self._view, corpus).beside(votes)
        inputs = inputs if positions is None else inputs.subset(positions)
        threaded = self.own is None or self.own.model.threaded
        return inputs.through(self._blend, threaded=threaded, width=32 * len(self.snapshot.keys))

    def held_out(self) -> np.ndarray:
        return self._held_out

    def for_picking(self, corpus: Corpus) -> Pool:
        return self.proba(corpus)

    def standalone(self, corpus: Corpus) -> Any:
        """The model of the answers alone, which needs no hints on new rows."""
        if self.own is None:
            raise NextlabelError(
                "Only the hints are in use so far: a model needs two different answers."
            )
        return self.own.standalone(corpus)


def _votes(snapshot: Snapshot, corpus: Corpus) -> Votes:
    return Votes.of([*corpus.parsed_hints(snapshot.task.find).values()], snapshot.keys)


def train_with_hints(snapshot: Snapshot, unfitted: Callable[[], Any]) -> SetModel | None:
    """None while there are neither two different answers nor any hint."""
    corpus, plain = snapshot.corpus, None
    votes = _votes(snapshot, corpus) if corpus.roles.hints and snapshot.keys else None
    if votes is None or (votes.codes < 0).all():
        return train_sets(snapshot, unfitted) if corpus.has_features else None
    estimator = unfitted() if corpus.has_features else None
    try:
        plain = None if estimator is None else train_sets(snapshot, lambda: estimator)
    except TooFewLabels as error:
        note(f"Only the hints are in use so far. {error}")
    return HintedSets(snapshot, votes, plain, estimator)
