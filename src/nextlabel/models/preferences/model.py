"""The posterior of the items' scores, by Laplace's approximation.

A score is a function of the landmarks, which are the items compared most, plus a remainder of the
item's own. While every compared item is a landmark, that is the whole Gaussian process.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from nextlabel.data.linalg import squared_norms
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.kernels import Blocks, inverse_root, own_similarity
from nextlabel.models.default.setup import preprocessor_of
from nextlabel.models.preferences.prior import Prior
from nextlabel.models.training import View

LANDMARKS, TUNING_ANSWERS = 600, 400
RANK_DRAWS, MOST_DRAWN_SCORES, LEVEL = 1000, 2e7, 0.95


@dataclass(frozen=True, eq=False)
class Items:
    """The things that are compared, as the model reads them. Index it to take some."""

    size: int
    features: Pool | None
    sample: Blocks

    @classmethod
    def of(cls, items: Corpus | int) -> "Items":
        """A corpus with a row for each item, or only their number if they have no features."""
        if not isinstance(items, Corpus):
            return cls(items, None, Blocks())
        preprocessor, sample = preprocessor_of(items)
        return cls(len(items), View(True, preprocessor).of(items), sample)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, positions: np.ndarray) -> Blocks:
        named = {} if self.features is None else self.features.take(positions).named
        return Blocks(**named, item=positions[:, None])


class Scores(NamedTuple):
    """A joint normal belief about some items' scores, which are in log odds."""

    mean: np.ndarray
    shared: np.ndarray
    """Factors of the covariance."""
    own: np.ndarray
    """The rest of each variance."""


class Ranking(NamedTuple):
    score: np.ndarray
    """In log odds, from the mean of the items ranked."""
    deviation: np.ndarray
    rank: np.ndarray
    """1 is the best."""
    best_rank: np.ndarray
    worst_rank: np.ndarray


def as_pairs(pairs: Any, items: int) -> np.ndarray:
    """`(pairs, 2)` of positions."""
    pairs = np.asarray(pairs)
    if not pairs.size:
        return np.zeros((0, 2), np.int64)
    if (
        pairs.shape[1:] != (2,)
        or pairs.dtype.kind not in "iu"
        or not 0 <= pairs.min() <= pairs.max() < items
    ):
        raise NextlabelError(f"Each pair must be two items' positions, from 0 to {items - 1}.")
    return pairs.astype(np.int64)


def renumbered(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct items of some pairs, and the pairs as places among those."""
    return np.unique(pairs, return_inverse=True)


def win_chance(gap: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The logistic function averaged over a normal gap, as MacKay (1992) approximates it."""
    return expit(gap / np.sqrt(1 + np.pi / 8 * variance))


class Preferences:
    """Fitted when made, on any number of answers, even none.

    An outcome is 1 if a pair's first item won, 0 if its second did, and 0.5 for a tie.

    >>> model = Preferences(Items.of(3), [[0, 1], [2, 0], [1, 2]], [1, 1, 0])
    >>> model.ranking().rank
    array([2, 3, 1])
    """

    def __init__(self, items: Items, pairs: Any = (), outcomes: Any = (), seed: int = 0) -> None:
        pairs, outcomes = as_pairs(pairs, len(items)), np.asarray(outcomes, float)
        if outcomes.shape != (len(pairs),) or not ((outcomes >= 0) & (outcomes <= 1)).all():
            raise NextlabelError("Each pair needs one outcome: 1, 0, or 0.5 for a tie.")
        self.items, self.seed, self.prior = items, seed, Prior.of(items.sample)
        self.compared, pairs = renumbered(pairs)
        random, rows = np.random.default_rng(seed), items[self.compared]
        times = np.bincount(pairs.ravel(), minlength=len(rows))
        order = np.lexsort((random.random(len(rows)), -times))
        self.landmarks = rows[order[:LANDMARKS]]
        self.whiten = self.shrink = np.zeros((0, 0), np.float32)
        self.weights = self.own_mean = self.own_precision = np.zeros(0)
        if len(pairs):
            few = random.permutation(len(pairs))[:TUNING_ANSWERS]
            some, their_pairs = renumbered(pairs[few])
            self.prior = self.prior.tuned(rows[some], their_pairs, outcomes[few])
            self._fit(rows, pairs, outcomes)

    def _split(self, rows: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """What the landmarks' scores say of the rows', and the prior variance that they leave."""
        features = self.prior(rows, self.landmarks) @ self.whiten.T
        return features, (own_similarity(self.prior, rows) - squared_norms(features)).clip(1e-6)

    def _fit(self, rows: Blocks, pairs: np.ndarray, outcomes: np.ndarray) -> None:
        gram = self.prior(self.landmarks, self.landmarks)
        self.whiten = inverse_root(gram, 1e-5 * gram.diagonal().mean())
        features, left = self._split(rows)
        signs, starts = np.tile([1.0, -1.0], len(pairs)), np.arange(0, pairs.size + 1, 2)
        to_gaps = sparse.csr_array((signs, pairs.ravel(), starts), (len(pairs), len(rows)))
        self.weights, self.own_mean, gaps = _mode(features.astype(float), left, to_gaps, outcomes)
        chance = win_chance(gaps, left[pairs].sum(axis=1))
        information = chance * (1 - chance)
        self.own_precision = abs(to_gaps).T @ information
        # To the landmarks, what is unknown of two items' remainders is noise in their answer.
        information /= 1 + information * left[pairs].sum(axis=1)
        laplacian = (to_gaps.T @ to_gaps.multiply(information[:, None])).astype(np.float32)
        self.shrink = inverse_root(features.T @ (laplacian @ features), 1)

    def _posterior(self, rows: Blocks) -> tuple[Scores, np.ndarray]:
        features, left = self._split(rows)
        mean, positions = features @ self.weights, rows.named["item"][:, 0]
        seen = np.isin(positions, self.compared)
        at = self.compared.searchsorted(positions[seen])
        mean[seen] += self.own_mean[at]
        left[seen] /= 1 + left[seen] * self.own_precision[at]
        return Scores(mean, features @ self.shrink.T, left), features

    def _scores(self, positions: np.ndarray) -> Scores:
        return self._posterior(self.items[positions])[0]

    def joint(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the scores of a few thousand items at most."""
        rows = self.items[positions]
        scores, features = self._posterior(rows)
        covariance = self.prior(rows, rows) - features @ features.T
        kept = np.sqrt(scores.own / covariance.diagonal().clip(1e-6)).clip(max=1)
        return scores.mean, covariance * np.outer(kept, kept) + scores.shared @ scores.shared.T

    def probability(self, pairs: Any) -> np.ndarray:
        """The chance that each pair's first item wins, where a tie counts as half a win."""

        def of(some: np.ndarray) -> np.ndarray:
            positions, places = renumbered(some)
            (mean, shared, own), (first, second) = self._scores(positions), places.T
            variance = squared_norms(shared[first] - shared[second]) + own[places].sum(axis=1)
            return win_chance(mean[first] - mean[second], variance)

        return Pool(as_pairs(pairs, len(self.items))).map(of, width=4 * LANDMARKS)

    def ranking(self, groups: np.ndarray | None = None) -> Ranking:
        """With a 95% interval for each rank. With `groups`, ranks and scores are within each group."""
        size, random = len(self.items), np.random.default_rng(self.seed)
        draws = int(np.clip(MOST_DRAWN_SCORES / size, 100, RANK_DRAWS))
        shocks = random.standard_normal((len(self.weights), draws), np.float32)

        def of(some: np.ndarray) -> np.ndarray:
            mean, shared, own = self._scores(some)
            return np.column_stack([mean, own**0.5, shared @ shocks]).astype(np.float32)

        found = Pool(np.arange(size)).map(of, width=4 * LANDMARKS).T
        codes = np.zeros(size, int) if groups is None else np.unique(groups, return_inverse=True)[1]
        mean = _centred(found[0], codes)
        drawn = mean + found[2:] + found[1] * random.standard_normal((draws, size), np.float32)
        drawn = _centred(drawn, codes)  # answers say nothing of a shift in all scores
        rank, tail = _ranks(mean, codes), (1 - LEVEL) / 2
        ranks = [_ranks(some, codes).astype(np.int32) for some in np.array_split(drawn, 10)]
        best, worst = np.quantile(np.vstack(ranks), [tail, 1 - tail], axis=0, method="nearest")
        return Ranking(mean, drawn.std(axis=0), rank, best.clip(max=rank), worst.clip(min=rank))


def _centred(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    members = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    return scores - (scores @ members.T / members.sum(axis=1))[..., groups]


def _ranks(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    ranks, in_order = np.empty(scores.shape, int), np.sort(groups)
    order = np.argsort(groups * (2.0 * float(abs(scores).max()) + 1) - scores)
    within_group = np.arange(len(groups)) - in_order.searchsorted(in_order)
    np.put_along_axis(ranks, order, within_group + 1, -1)
    return ranks


def _mode(
    features: np.ndarray, left: np.ndarray, to_gaps: Any, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The likeliest weights of the features, the items' remainders, and the pairs' gaps."""
    width, spread = features.shape[1], np.sqrt(left)

    def gaps_at(point: np.ndarray) -> np.ndarray:
        return to_gaps @ (features @ point[:width] + spread * point[width:])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        gaps = gaps_at(point)
        pull = to_gaps.T @ (expit(gaps) - outcomes)
        misfit = np.logaddexp(0, gaps).sum() - outcomes @ gaps
        return misfit + point @ point / 2, np.r_[pull @ features, spread * pull] + point

    point = minimize(loss, np.zeros(width + len(left)), jac=True, method="L-BFGS-B").x
    return point[:width], spread * point[width:], gaps_at(point)
