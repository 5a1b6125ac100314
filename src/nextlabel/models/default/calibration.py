"""Turn the blended scores into probabilities that hold on the unlabelled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_rows
from nextlabel.data.softmax import softmax
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.gaussian_process import learn_kernel, processes_for
from nextlabel.models.default.kernels import Blocks, Kernel, Matern, inverse_root, own_similarity
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.ridge import KernelRidge

FLOOR = 0.04
"""What a score of 0 counts as under the logarithm. Ridge scores stray below 0."""
PRIOR_MEANS, PRIOR_DEVIATIONS = np.array([1, 1, 0, 0]), np.array([2, 0.5, 0.5, 2])
"""Of the coefficients of a class's score, its logarithm, its log count, and being a new class."""
BOUNDS = [(0, None), (0, None), (None, None), (None, None)]
MOST_REPLAYED, MOST_HELD_OUT = 800, 5000
WARM_UP = 0.25
"""The share of the replay that is left out, as its models are too unlike the present one."""
FEWEST_SINGLETONS, RULED_OUT = 0.1, -1e4


def unseen_scores(
    kernel: Kernel, noise: float, rows: Blocks, y: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """`(2, rows, classes)`: each row's scores from all the other rows, and from the earlier ones."""
    root = inverse_root(kernel(rows, rows), noise)
    surprises = root @ (y - mean)  # the root is triangular, so each rests on earlier rows alone
    by_others = root.T @ surprises / np.square(root).sum(axis=0)[:, None]
    return y - np.array([by_others, surprises / root.diagonal()[:, None]])


@dataclass(frozen=True, eq=False)
class Replay:
    """A fitted blend, which can score each training row as if its label were not known yet."""

    preprocessor: Preprocessor
    members: list[Any]
    weights: np.ndarray
    rows: Blocks
    codes: np.ndarray
    seed: int

    def mean(self, scores: list[np.ndarray]) -> np.ndarray:
        """Of the members' scores, which is a least-squares estimate of each class's probability."""
        return np.average(scores, axis=0, weights=self.weights)

    def held_out(self, places: np.ndarray) -> np.ndarray:
        """As the members have it, which is without the row but with scales that it helped to set."""
        return self.mean([member.held_out[places] for member in self.members])

    def scores(self, places: np.ndarray) -> np.ndarray:
        """The blend's `unseen_scores` among some training rows, taken in that order."""
        rows, found = self.rows[places], []
        y = np.eye(self.members[0].held_out.shape[1], dtype=np.float32)[self.codes[places]]
        for member in self.members:
            if isinstance(member, Forest):  # too slow to grow again, so out-of-bag serves for both
                found.append(np.array([member.held_out[places]] * 2))
            elif isinstance(member.kernel, Matern):
                found.append(self._cross_fitted(member.kernel, rows, y))
            else:
                mean = member.mean + member.trust * member.by_names(rows)
                found.append(unseen_scores(member.kernel, member.noise, rows, y, mean))
        return self.mean(found)

    def _cross_fitted(self, kernel: Matern, rows: Blocks, y: np.ndarray) -> np.ndarray:
        """Scales learnt with a row's label would flatter its score, so the other half sets them."""
        process = next(one for one in processes_for(rows) if one.block == kernel.block)
        mean, found = y.mean(axis=0), np.empty((2, *y.shape))
        targets = (y - mean)[:, y.any(axis=0)]
        is_odd = np.random.default_rng(self.seed).permutation(len(y)) % 2 == 1
        for half in (is_odd, ~is_odd):
            own, noise = learn_kernel(self.preprocessor, process, rows, targets, ~half)
            found[:, half] = unseen_scores(own, noise, rows, y, mean)[:, half]
        return found


class Evidence(NamedTuple):
    """What a model knows of some rows, none of which it was trained on."""

    scores: np.ndarray
    variance: np.ndarray
    counts: np.ndarray
    """How many labels of each class it had."""


class Calibration:
    """A multinomial logit, fitted when first needed, since picks and decisions do without it.

    Leaving one out is too gloomy about chosen rows: a surprising label draws later picks to its
    neighbours, which then speak against it. A row's score from the earlier labels alone is free
    of that, but such scores lie near a boundary and say little of confident rows. So the logit is
    fitted to each kind, and the two fits are averaged.
    """

    def __init__(self, replay: Replay, order: np.ndarray, classes: int, is_closed: bool) -> None:
        """`order` lists the training rows as they were chosen."""
        self.replay, self.order, self.is_closed = replay, order, is_closed
        self.counts = np.bincount(replay.codes, minlength=classes)
        ridges = [at for at, member in enumerate(replay.members) if isinstance(member, KernelRidge)]
        # The heaviest kernel says how far a row is from the labels.
        self.ridge: KernelRidge = replay.members[max(ridges, key=replay.weights.__getitem__)]

    def proba(self, rows: Blocks, scores: list[np.ndarray]) -> np.ndarray:
        """From each member's scores for new rows."""

        def of(some: Blocks, where: slice) -> np.ndarray:
            mean = self.replay.mean([own[where] for own in scores])
            counts = np.broadcast_to(self.counts, mean.shape)
            return self._proba(Evidence(mean, self._variance(some), counts))

        _ = self.coefficients  # before the threads start
        return np.concatenate(Pool(rows).each_block(of, 32 * len(self.counts)))

    def held_out_proba(self) -> np.ndarray:
        places = np.arange(len(self.order))
        return self._proba(self._left_out(places, self.replay.held_out(places)))

    @cached_property
    def coefficients(self) -> np.ndarray:
        size, codes = len(self.order), self.replay.codes
        places = self.order[sample_rows(size, MOST_REPLAYED, "replay")]
        by_others, by_earlier = self.replay.scores(places)
        late = slice(int(WARM_UP * len(places)), None)
        evidence = Evidence(*(part[late] for part in self._in_turn(places, by_earlier)))
        in_turn = self._fitted(evidence, codes[places][late])
        share = len(places) / size / 2  # a replay of few of the labels says less of the model
        if len(places) < size:  # most of so many rows had no part in setting the scales
            places = sample_rows(size, MOST_HELD_OUT, "held out")
            by_others = self.replay.held_out(places)
        left_out = self._fitted(self._left_out(places, by_others), codes[places])
        return share * in_turn + (1 - share) * left_out

    def _left_out(self, places: np.ndarray, scores: np.ndarray) -> Evidence:
        variance = self._variance(self.replay.rows[places], places)
        return Evidence(scores, variance, self.counts - self._onehot(places))

    def _in_turn(self, places: np.ndarray, scores: np.ndarray) -> Evidence:
        onehot, rows = self._onehot(places), self.replay.rows[places]
        gram = self.ridge.kernel(rows, rows)
        prior = gram.diagonal() + self.ridge.noise
        variance = _given_nearest(np.tril(gram, -1), prior, prior, self.ridge.noise)
        return Evidence(scores, variance, onehot.cumsum(axis=0) - onehot)

    def _onehot(self, places: np.ndarray) -> np.ndarray:
        return self.replay.codes[places, None] == np.arange(len(self.counts))

    @cached_property
    def _landmark_variance(self) -> np.ndarray:
        return own_similarity(self.ridge.kernel, self.ridge.landmarks) + self.ridge.noise

    @cached_property
    def _usual_variance(self) -> float:
        places = sample_rows(len(self.order), MOST_REPLAYED, "replay")
        return float(np.exp(np.log(self._variance(self.replay.rows[places], places)).mean()))

    def _variance(self, rows: Blocks, places: np.ndarray | None = None) -> np.ndarray:
        """Training rows come with their `places`, so that none counts as its own nearest."""
        ridge, landmarks = self.ridge, self._landmark_variance

        def of(some: Blocks, where: slice) -> np.ndarray:
            similarity = ridge.kernel(some, ridge.landmarks)
            if places is not None:
                similarity[places[where, None] == ridge.landmark_places] = 0
            prior = own_similarity(ridge.kernel, some) + ridge.noise
            return _given_nearest(similarity, prior, landmarks, ridge.noise)

        return np.concatenate(Pool(rows).each_block(of, 8 * len(landmarks)))

    def _terms(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """What the coefficients multiply, and what is added, with a last column for a new class."""
        scores, counts = (np.pad(x, [(0, 0), (0, 1)]) for x in (evidence.scores, evidence.counts))
        sharpness = np.sqrt(self._usual_variance / evidence.variance)[:, None]
        positive = FLOOR * np.exp(np.arcsinh(scores / (2 * FLOOR)))  # a smooth max(scores, 0)
        is_new, offsets = np.zeros((2, *scores.shape))
        is_new[:, -1], offsets[:, -1] = 1, RULED_OUT
        if not self.is_closed:
            # A class is known only from its first label on. As Good and Turing found, new ones
            # turn up in proportion to those that were seen once.
            offsets[:, :-1][(evidence.counts == 0) & (self.counts > 0)] = RULED_OUT
            offsets[:, -1] = np.log((counts == 1).sum(axis=1) + FEWEST_SINGLETONS)
        terms = [scores * sharpness, np.log(positive) * sharpness, np.log1p(counts), is_new]
        return np.array(terms), offsets

    def _fitted(self, evidence: Evidence, codes: np.ndarray) -> np.ndarray:
        (terms, offsets), rows = self._terms(evidence), np.arange(len(codes))
        truth = rows, np.where(offsets[rows, codes] == RULED_OUT, -1, codes)

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            log_proba = log_softmax(np.tensordot(coefficients, terms, 1) + offsets, axis=1)
            away, miss = (coefficients - PRIOR_MEANS) / PRIOR_DEVIATIONS, np.exp(log_proba)
            miss[truth] -= 1
            slope = np.tensordot(terms, miss, 2) + away / PRIOR_DEVIATIONS
            return away @ away / 2 - log_proba[truth].sum(), slope

        return minimize(loss, PRIOR_MEANS, jac=True, bounds=BOUNDS).x

    def _proba(self, evidence: Evidence) -> np.ndarray:
        terms, offsets = self._terms(evidence)
        proba = softmax(np.tensordot(self.coefficients, terms, 1) + offsets, axis=1)
        # A new class has no column of its own, so all the known ones share its chance.
        return proba[:, :-1] + proba[:, -1:] / len(self.counts)


def _given_nearest(
    similarity: np.ndarray, prior: np.ndarray, of_labelled: np.ndarray, noise: float
) -> np.ndarray:
    """The variance of each row's label, given the one label that says most of it.

    It serves as well as the variance given all of them, whose cost is their number squared.
    """
    explained = np.square(similarity, out=similarity)
    explained /= of_labelled
    return np.maximum(prior - explained.max(axis=1), noise)
