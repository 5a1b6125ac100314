"""A linear-chain conditional random field over tags of words (Lafferty et al. 2001).

Tag 0 is outside any span. Each class then has four: a span's first word, one inside it, its last,
and a word that is a span alone. Arrays hold the words of several texts end to end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

FIRST, INSIDE, LAST, ALONE, OUTSIDE = range(5)
STEP_KINDS = 50
"""A step's score depends on the two tags' positions, and on whether their class is the same."""
WEIGHT_PENALTY, BIAS_PENALTY, STEP_PENALTY = 0.1, 2.0, 0.5
WEIGHT_UNIT = 3.0
"""Weights are searched for in this unit, which makes them about as steep as the rest."""
ITERATIONS = 20


class WordSpans(NamedTuple):
    """Each span's first and last word, and its class's place among the classes."""

    first: np.ndarray
    last: np.ndarray
    classes: np.ndarray


def tag_of(classes: np.ndarray, position: int) -> np.ndarray:
    return 1 + 4 * classes + position


def tags_of(spans: WordSpans, words: int) -> np.ndarray:
    """
    >>> tags_of(WordSpans(*np.array([[1, 3, 0], [4, 4, 1]]).T), 6).tolist()
    [0, 1, 2, 3, 8, 0]
    """
    first, last, classes = spans
    changes = np.zeros(words + 1, np.int64)
    changes[first] += tag_of(classes, INSIDE)
    changes[last + 1] -= tag_of(classes, INSIDE)
    tags = changes.cumsum()[:-1]
    tags[last] = tag_of(classes, LAST)
    tags[first] = np.where(first == last, tag_of(classes, ALONE), tag_of(classes, FIRST))
    return tags


@dataclass(frozen=True)
class Tags:
    classes: int

    def __len__(self) -> int:
        return 1 + 4 * self.classes

    @cached_property
    def positions(self) -> np.ndarray:
        return np.append(OUTSIDE, np.tile(np.arange(4), self.classes))

    @cached_property
    def can_start(self) -> np.ndarray:
        return ~np.isin(self.positions, (INSIDE, LAST))

    @cached_property
    def can_end(self) -> np.ndarray:
        return ~np.isin(self.positions, (FIRST, INSIDE))

    @cached_property
    def _are_of_one_class(self) -> np.ndarray:
        owners = (np.arange(len(self)) - 1) // 4
        return owners[:, None] == owners

    @cached_property
    def can_follow(self) -> np.ndarray:
        goes_on = np.outer(~self.can_end, ~self.can_start) & self._are_of_one_class
        return goes_on | np.outer(self.can_end, self.can_start)

    @cached_property
    def step_kinds(self) -> np.ndarray:
        return 10 * self.positions[:, None] + 2 * self.positions + self._are_of_one_class


class Lattice:
    """The probabilities of all the taggings of some texts, by the scaled forward-backward pass."""

    def __init__(self, tags: Tags, scores: np.ndarray, steps: np.ndarray, sizes: np.ndarray):
        """`scores` is `(words, tags)` and `steps` is `(tags, tags)`, both in logs."""
        self.tags, self.sizes, self.steps = tags, sizes, np.exp(steps) * tags.can_follow
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        firsts, lengths = (sizes.cumsum() - sizes)[order], sizes[order]
        # The texts that are longer than each place come first, and advance together.
        longer = (-lengths).searchsorted(-np.arange(sizes.max(initial=0))).tolist()
        odds = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=float) + 1e-30
        odds[firsts] *= tags.can_start
        odds[firsts + lengths - 1] *= tags.can_end
        forward, backward = np.empty_like(odds), np.ones_like(odds)
        totals, reached = np.empty((len(odds), 1)), np.ones((len(firsts), 1))
        for place, count in enumerate(longer):
            at = firsts[:count] + place
            found = odds[at] * reached[:count]
            totals[at] = total = found.sum(axis=1, keepdims=True)
            forward[at] = found = found / total
            reached = found @ self.steps
        odds /= totals
        for place in range(len(longer) - 1, 0, -1):
            at = firsts[: longer[place]] + place
            backward[at - 1] = (odds[at] * backward[at]) @ self.steps.T
        self._odds, self._forward, self._backward = odds, forward, backward
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._later = np.flatnonzero(np.diff(self._owners) == 0) + 1

    @cached_property
    def marginals(self) -> np.ndarray:
        """`(words, tags)` of probabilities."""
        return self._forward * self._backward

    def log_chances(self, tags: np.ndarray) -> np.ndarray:
        """For each text, of one whole tagging."""
        terms, later = np.log(self._odds[np.arange(len(tags)), tags]), self._later
        terms[later] += np.log(self.steps[tags[later - 1], tags[later]])
        return np.bincount(self._owners, terms, len(self.sizes)).clip(max=0)

    def excess_steps(self, tags: np.ndarray) -> np.ndarray:
        """`(tags, tags)`: how many more of each step are expected than a tagging has."""
        later = self._later
        found = self._forward[later - 1].T @ (self._odds * self._backward)[later] * self.steps
        np.subtract.at(found, (tags[later - 1], tags[later]), 1)
        return found

    def spans(self, least: float) -> tuple[WordSpans, np.ndarray]:
        """Every span that is more probable than `least`, and its probability."""
        alone = self.marginals[:, 1 + ALONE :: 4]
        first, classes = np.nonzero(alone > least)
        found = [(first, first, classes, alone[first, classes])]
        first, classes = np.nonzero(self.marginals[:, 1 + FIRST :: 4] > least)
        last, tag = first, tag_of(classes, FIRST)
        so_far = self._forward[first, tag]
        while len(first):
            last, closing, inside = last + 1, tag_of(classes, LAST), tag_of(classes, INSIDE)
            closed = so_far * self.steps[tag, closing] * self._odds[last, closing]
            found.append((first, last, classes, closed * self._backward[last, closing]))
            so_far = so_far * self.steps[tag, inside] * self._odds[last, inside]
            kept = so_far * self._backward[last, inside] > least
            first, last, classes, so_far, tag = (
                one[kept] for one in (first, last, classes, so_far, inside)
            )
        *columns, chances = map(np.concatenate, zip(*found, strict=True))
        return WordSpans(*(one[chances > least] for one in columns)), chances[chances > least]

    def likely_spans(self, least: float) -> WordSpans:
        """Those of `spans` that overlap no likelier one, in order."""
        spans, chances = self.spans(least)
        is_taken, kept = np.zeros(len(self._owners), bool), []
        for at in np.argsort(-chances, kind="stable").tolist():
            if not (own := is_taken[spans.first[at] : spans.last[at] + 1]).any():
                own[:] = True
                kept.append(at)
        kept.sort(key=spans.first.__getitem__)
        return WordSpans(*(one[kept] for one in spans))


@dataclass(frozen=True, eq=False)
class Crf:
    """A word's score for a tag is a weighted sum of a few kinds of evidence for it, and a bias."""

    tags: Tags
    weights: np.ndarray
    biases: np.ndarray
    steps: np.ndarray

    def scores(self, evidence: np.ndarray) -> np.ndarray:
        """From `(kinds, words, tags)`."""
        return np.tensordot(self.weights.astype(evidence.dtype), evidence, 1) + self.biases

    def lattice(self, scores: np.ndarray, sizes: np.ndarray) -> Lattice:
        return Lattice(self.tags, scores, self.steps, sizes)


def fit_crf(
    tags: Tags, evidence: np.ndarray, truth: np.ndarray, sizes: np.ndarray, usual: np.ndarray
) -> Crf:
    """By penalised likelihood. The weights are drawn to the `usual` ones, and the rest to 0."""
    counts = len(usual), len(tags), STEP_KINDS
    penalty = np.repeat([WEIGHT_PENALTY * WEIGHT_UNIT**2, BIAS_PENALTY, STEP_PENALTY], counts)

    def crf_at(point: np.ndarray) -> Crf:
        weights, biases, steps = np.split(point, np.cumsum(counts)[:2])
        return Crf(tags, usual + WEIGHT_UNIT * weights, biases, steps[tags.step_kinds])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        crf = crf_at(point)
        lattice = crf.lattice(crf.scores(evidence), sizes)
        excess = lattice.marginals.astype(evidence.dtype)
        excess[np.arange(len(truth)), truth] -= 1
        slopes = (
            WEIGHT_UNIT * np.tensordot(evidence, excess, 2),
            excess.sum(axis=0),
            np.bincount(tags.step_kinds.ravel(), lattice.excess_steps(truth).ravel(), STEP_KINDS),
        )
        value = penalty @ point**2 / 2 - lattice.log_chances(truth).sum()
        return value, penalty * point + np.concatenate(slopes)

    start, options = np.zeros(sum(counts)), {"maxiter": ITERATIONS}
    return crf_at(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
