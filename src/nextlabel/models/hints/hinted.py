"""The model of a project with hints. It answers the same calls as `Trained`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, count
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.held_out import folds_of
from nextlabel.models.hints.blend import Blend, Prior
from nextlabel.models.hints.neighbours import Neighbours
from nextlabel.models.hints.regions import fit_regions, with_hint
from nextlabel.models.hints.standalone import HintedClassifier, VoteReader
from nextlabel.models.hints.votes import ConfidenceScale, Votes
from nextlabel.models.training import Trained, View, verdicts_of

ANSWERS, NEIGHBOURS, REGIONS = Prior(0.5, 0.4), Prior(0.35, 0.4), Prior(0.5, 1.5)
"""Of each model's weight, on a row that has a hint."""
SHARES = Prior(0, 0.05)
"""Of the classes' shares, where they stand in for a model. Chosen rows say little of them."""
WITHOUT_HINTS = Prior(0.5, 0.4), Prior(0.8, 0.4)
AFTER_A_JUDGE = Prior(0, 0.4), Prior(1, 0.3)
"""Of the first two on a row that has none; and the same if the second has had the answers too."""
FLOOR, LEAST_TRUST, EVEN_COUNT = 1e-3, 0.05, 10


@dataclass(frozen=True, eq=False)
class Scores:
    """What the models say of some rows, each as `(rows, classes)`."""

    decisive: np.ndarray
    """The logits by which the model of the answers decides."""
    calibrated: np.ndarray
    neighbours: np.ndarray
    regions: np.ndarray

    def __getitem__(self, where: np.ndarray) -> "Scores":
        return Scores(*(scores[where] for scores in vars(self).values()))


class Blends:
    """One for rows that have a hint, and one for those that have none."""

    def __init__(
        self,
        first: str,
        scores: Scores,
        votes: Votes,
        y: np.ndarray,
        scale: ConfidenceScale,
        without_hints: Sequence[Prior],
        answers: Prior,
    ) -> None:
        """`first` names the scores of the answers' model to go by."""
        self.first, self._bare = first, (self._terms(scores, first)[:2], without_hints, y)
        has = votes.has_any
        priors = answers, NEIGHBOURS, REGIONS
        self.hinted = Blend(self._terms(scores[has], first), priors, y[has], votes[has], scale)

    @cached_property
    def bare(self) -> Blend:
        return Blend(*self._bare)

    @staticmethod
    def _terms(scores: Scores, first: str) -> list[np.ndarray]:
        return [getattr(scores, first), scores.neighbours, scores.regions]

    def logits(self, scores: Scores, votes: Votes) -> np.ndarray:
        logits = self.hinted.logits(self._terms(scores, self.first), votes)
        if (lacks := ~votes.has_any).any():
            logits[lacks] = self.bare.logits(self._terms(scores[lacks], self.first)[:2])
        return logits


class HintedModel:
    """Blends a model of people's answers with the hints. Either may have no features to read.

    With the default model it also blends in `Neighbours`, and a ridge on where the hints go wrong.
    Rows come as the answers' model reads them, together with their `Votes`.
    """

    def __init__(
        self,
        own: Trained | None,
        own_held_out: np.ndarray | None,
        neighbours: Neighbours | None,
        rows: Rows,
        pool_votes: Votes,
        positions: np.ndarray,
        y: np.ndarray,
        classes: int,
    ) -> None:
        """`rows` are the answered ones, at `positions` in the pool.

        `own_held_out` holds their probabilities, if `own` is a user's model.
        """
        self.own, self.neighbours, self.classes = own, neighbours, classes
        votes = self.votes = pool_votes[positions]
        self.y, self.regions = y, None
        priors = AFTER_A_JUDGE if neighbours and neighbours.knows_answers else WITHOUT_HINTS
        self._blends = partial(
            Blends,
            scale=ConfidenceScale(pool_votes),
            without_hints=priors,
            answers=ANSWERS if own else SHARES,
        )
        self.default = own.model.estimator if own and own_held_out is None else None
        # Until there is a model, the classes' shares stand in, drawn halfway to being even.
        counts = np.bincount(y, minlength=classes) + EVEN_COUNT + len(y) / classes
        self.shares, self.offsets = np.log(counts), np.zeros(classes)
        logits = np.log(counts - (y[:, None] == np.arange(classes)))
        if own_held_out is not None:
            logits = np.where(np.isnan(own_held_out), 0, np.log(own_held_out + FLOOR))
        regions = np.zeros((len(y), classes))
        if own and isinstance(self.default, DefaultClassifier):
            self.order = own.model.columns(own.names)
            logits = self.default.held_out_logits()[:, self.order]
            self.offsets = self.default.offsets_[self.order]
            kernel = self.default.calibration_.ridge.kernel
            self.regions = fit_regions(kernel, with_hint(rows, votes.commonest()), y, classes)
            regions = self.regions.held_out
        self._held_out = Scores(logits, logits, self._by_neighbours(rows), regions)
        self.deciding = self._blends("decisive", self._held_out, votes, y)

    @cached_property
    def held_out(self) -> Scores:
        if self.default is None:
            return self._held_out
        proba = self.default.calibration_.held_out_proba()[:, self.order]
        return replace(self._held_out, calibrated=np.log(proba + 1e-12))

    @cached_property
    def calibrating(self) -> Blends:
        """Fitted when first needed, since picks and decisions do without it."""
        if self.default is None:
            return self.deciding
        return self._blends("calibrated", self.held_out, self.votes, self.y)

    def _by_neighbours(self, rows: Rows) -> np.ndarray:
        if self.neighbours is None:
            return np.zeros((count(rows), self.classes), np.float32)
        return self.neighbours.scores(rows)

    def scores(self, rows: Rows, votes: Votes, *, calibrated: bool) -> Scores:
        regions = np.zeros((len(votes), self.classes), np.float32)
        if self.default is not None and self.regions is not None:
            members = self.default.member_scores(rows)
            logits = logs = self.default.weighted(members)[:, self.order]
            if calibrated:
                logs = np.log(self.default.calibration_.proba(rows, members)[:, self.order] + 1e-12)
            regions = self.regions.scores(with_hint(rows, votes.commonest()))
        elif self.own is not None:
            logits = logs = np.log(self.own.model.proba_of(self.own.names, rows) + FLOOR)
        else:
            logits = logs = np.broadcast_to(self.shares, regions.shape)
        return Scores(logits, logs, self._by_neighbours(rows), regions)

    def decision_proba(self, hinted: tuple[Rows, Votes]) -> np.ndarray:
        logits = self.deciding.logits(self.scores(*hinted, calibrated=False), hinted[1])
        return softmax(logits + self.offsets, axis=1)

    def decided(self, hinted: tuple[Rows, Votes]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, and its calibrated probabilities."""
        scores = self.scores(*hinted, calibrated=True)
        return self._decided(self.deciding, self.calibrating, scores, hinted[1])

    def decided_held_out(self, votes: Votes) -> tuple[np.ndarray, np.ndarray]:
        """The same for the answered rows if they had these hints, from blends fitted without them."""
        scores, folds = self.held_out, folds_of(np.arange(len(self.y)), 0)
        places, proba = np.zeros(len(folds), np.int64), np.zeros((len(folds), self.classes))
        for fold in np.unique(folds):
            held, kept = folds == fold, folds != fold
            others = scores[kept], self.votes[kept], self.y[kept]
            blends = self._blends("decisive", *others), self._blends("calibrated", *others)
            places[held], proba[held] = self._decided(*blends, scores[held], votes[held])
        return places, proba

    def _decided(
        self, deciding: Blends, calibrating: Blends, scores: Scores, votes: Votes
    ) -> tuple[np.ndarray, np.ndarray]:
        logits = deciding.logits(scores, votes)
        calibrated = logits if self.default is None else calibrating.logits(scores, votes)
        return (logits + self.offsets).argmax(axis=1), softmax(calibrated, axis=1)


@dataclass(frozen=True, eq=False)
class Hinted:
    blended: HintedModel
    own: Trained | None
    """The model of the labels alone, once they are enough for one. Some strategies look inside it."""
    view: View | None
    """None if no model reads the rows."""
    names: np.ndarray
    votes_of: Callable[[Corpus], Votes]
    held_out: Callable[[], tuple[np.ndarray, np.ndarray]]
    reader: Callable[[], VoteReader]
    gives_probabilities = True

    @property
    def is_network(self) -> bool:
        return self.own is not None and self.own.is_network

    def for_picking(self, corpus: Corpus) -> Pool | None:
        """A pool that reads as what decisions go by, unless `own` will do as well.

        That is so if the hints have proved useless, or are a judge's, which open rows lack.
        """
        if self.own is not self.blended.own:
            return None
        if self.own is not None and self.blended.deciding.hinted.trust < LEAST_TRUST:
            return None
        return self._through(self.blended.decision_proba, corpus, None)

    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        return self._decided(corpus, positions).through(itemgetter(1))

    def decisions(self, corpus: Corpus, positions: np.ndarray | None = None) -> np.ndarray:
        if not len(corpus if positions is None else positions):
            return np.arange(0)
        proba = self._through(self.blended.decision_proba, corpus, positions)
        return proba.map(lambda some: some.argmax(axis=1))

    def verdicts(self, corpus: Corpus, keys: np.ndarray) -> Pool:
        return self._decided(corpus, None).through(partial(verdicts_of, keys, True))

    def standalone(self, corpus: Corpus) -> HintedClassifier:
        """A scikit-learn estimator that takes raw rows."""
        _ = self.blended.calibrating
        steps = self.view.steps(corpus) if self.view else []
        return HintedClassifier(self.blended, steps, self.reader(), self.names)

    def _decided(self, corpus: Corpus, positions: np.ndarray | None) -> Pool:
        _ = self.blended.calibrating  # once, before threads or workers would each have to
        return self._through(self.blended.decided, corpus, positions)

    def _through(
        self, step: Callable[[Any], Any], corpus: Corpus, positions: np.ndarray | None
    ) -> Pool:
        inputs = inputs_of(self.view, corpus).beside(self.votes_of(corpus))
        inputs = inputs if positions is None else inputs.subset(positions)
        threaded = self.own is None or self.own.model.threaded
        return inputs.through(step, threaded=threaded, width=8 * len(self.names))


def inputs_of(view: View | None, corpus: Corpus) -> Pool:
    return Pool(np.empty((len(corpus), 0))) if view is None else view.of(corpus)
