"""One multinomial logit over models' scores and hints, fitted to people's answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from nextlabel.models.hints.votes import ConfidenceScale, Votes


class Prior(NamedTuple):
    """Of a weight."""

    mean: float
    deviation: float


SHARED = Prior(1.5, 1.2)
"""Of the log odds that a row's hints are right."""
OWN, RANK, ODDS = Prior(0, 0.7), Prior(0.3, 0.6), Prior(0.2, 0.3)
"""Of what each hint adds to them: always, by its confidence's rank, and by its log odds."""
CLASS, CONFUSION = Prior(0, 0.8), Prior(0, 0.7)
"""Of what a hint that names one class says for that class, and for another."""
MOST_PAIRS = 1000
FEW_CLASSES, FEWEST_OF_A_PAIR = 100, 10
"""Among more classes, a weight from only a few answers adds more noise than it is worth."""
FAITH = 3.0
"""The log odds, before any answer, that the blend is better than the first model alone."""


class Blend:
    """Weighs some scores, and the hints if there are `votes`, against the first scores alone.

    The answers give a probability, `trust`, that the blend is the better of the two, by Laplace's
    approximation. The weights are averaged by it, so hints that say nothing come to add no noise.
    """

    def __init__(
        self,
        scores: Sequence[np.ndarray],
        priors: Sequence[Prior],
        y: np.ndarray,
        votes: Votes | None = None,
        scale: ConfidenceScale | None = None,
    ) -> None:
        """Each of `scores` is `(rows, classes)`, from a model that did not see the row's answer."""
        self.scale, self.classes, self.models = scale, scores[0].shape[1], len(scores)
        priors = list(priors)
        if votes is not None:
            self.pairs = _pairs_seen(votes, y, self.classes)
            is_same = self.pairs // self.classes % self.classes == self.pairs % self.classes
            priors.append(Prior(SHARED.mean + np.log(self.classes - 1), SHARED.deviation))
            priors += [OWN, RANK, ODDS] * votes.hints
            priors += [CLASS if same else CONFUSION for same in is_same.tolist()]
        means, deviations = np.array(priors).T
        self.width = len(means)
        design = sparse.csr_array(np.reshape(scores, (len(scores), -1)).T)
        if votes is not None:
            design = sparse.hstack([design, self._design(votes)], "csr")
        weights, evidence = _fitted(design, y, self.classes, means, deviations)
        alone = log_softmax(scores[0], axis=1)[np.arange(len(y)), y].sum()
        self.trust = float(expit(FAITH + evidence - alone))
        self.weights = self.trust * weights
        self.weights[0] += 1 - self.trust

    def logits(self, scores: Sequence[np.ndarray], votes: Votes | None = None) -> np.ndarray:
        logits = sum(weight * own for weight, own in zip(self.weights, scores, strict=False))
        if votes is not None:
            logits += (self._design(votes) @ self.weights[self.models :]).reshape(-1, self.classes)
        return np.asarray(logits)

    def _design(self, votes: Votes) -> sparse.csr_array:
        """A row for each row and class, and a column for each weight of the hints."""
        assert self.scale is not None
        classes, hints, entries = self.classes, votes.hints, []
        # Hints tend to err together, so four that agree count as two.
        shares = (votes.places >= 0).sum(axis=1).clip(1) ** -0.5
        for hint in range(hints):
            rows = np.flatnonzero(votes.places[:, hint] >= 0)
            said, share = votes.places[rows, hint], shares[rows]
            terms = 1, 1, *self.scale(hint, votes.confidence[rows, hint])
            for column, term in zip((0, *range(1 + 3 * hint, 4 + 3 * hint)), terms, strict=True):
                entries.append((share * term, rows * classes + said, np.full(len(rows), column)))
            first = (hint * classes + said.astype(np.int64)) * classes
            start, stop = self.pairs.searchsorted([first, first + classes])
            each = np.arange(len(rows)).repeat(stop - start)
            pairs = start[each] + np.arange(len(each)) - each.searchsorted(each)
            cells = rows[each] * classes + self.pairs[pairs] % classes
            entries.append((share[each], cells, 1 + 3 * hints + pairs))
        values, cells, columns = map(np.concatenate, zip(*entries, strict=True))
        shape = len(votes) * classes, self.width - self.models
        return sparse.coo_array((values, (cells, columns)), shape)


def _pairs_seen(votes: Votes, y: np.ndarray, classes: int) -> np.ndarray:
    """In order, a number for each hint, class that it names, and class that was answered or named."""
    rows, hints = np.nonzero(votes.places >= 0)
    fewest = 1 if classes <= FEW_CLASSES else FEWEST_OF_A_PAIR
    said = votes.places[rows, hints]
    first = (hints * classes + said) * classes
    pairs, counts = np.unique(np.r_[first + y[rows], first + said], return_counts=True)
    pairs, counts = pairs[counts >= fewest], counts[counts >= fewest]
    return np.sort(pairs[np.argsort(-counts, kind="stable")[:MOST_PAIRS]])


def _fitted(
    design: sparse.csr_array, y: np.ndarray, classes: int, means: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, float]:
    """The likeliest weights, and the log probability of the answers over all weights."""
    if not len(y):
        return means, 0.0
    truth, start = np.arange(len(y)) * classes + y, design @ means
    design = sparse.csr_array(design * deviations)
    turned = design.T

    def log_proba(away: np.ndarray) -> np.ndarray:
        return log_softmax((start + design @ away).reshape(-1, classes), axis=1).ravel()

    def loss(away: np.ndarray) -> tuple[float, np.ndarray]:
        miss = np.exp(logs := log_proba(away))
        miss[truth] -= 1
        return away @ away / 2 - logs[truth].sum(), turned @ miss + away

    best = minimize(loss, 0 * means, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    weighted = sparse.csr_array(design * np.exp(log_proba(best.x))[:, None])
    by_row = sparse.kron(sparse.eye_array(len(y)), np.ones((1, classes)), "csr") @ weighted
    curvature = (turned @ weighted - by_row.T @ by_row).toarray() + np.eye(len(means))
    return means + deviations * best.x, -best.fun - np.linalg.slogdet(curvature)[1] / 2
