"""What one row's label tells of a committee, once other rows' labels are known.

Votes are `(rows, members, classes)`. Other labels matter only through the belief that they leave in
each member, so both methods come down to the entropy of the votes mixed by such beliefs.
"""

from dataclasses import dataclass

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.query.scores.committee import bald
from nextlabel.query.scores.uncertainty import entropy

CACHED_CELLS = 2**16
"""Blocks that stay in the processor's cache are several times as quick."""
LEAST_VOTE, LEAST_BELIEF = 1e-15, 1e-10
"""Their product is a normal float32. Smaller numbers are slow, and zero has no logarithm."""
MOST_OUTCOMES = 512
SETTLED = 1e-3
"""Nats. With less doubt than this about the members, no label has anything left to tell."""
FIRST_RESCORED = 256


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Ways that some rows could be labelled: the chance of each, and the belief in the members after it."""

    chances: np.ndarray
    beliefs: np.ndarray

    @classmethod
    def of_no_rows(cls, members: int) -> "Outcomes":
        return cls(np.ones(1), np.full((1, members), 1 / members))

    def after_one_of(self, votes: np.ndarray) -> "Outcomes":
        """With the label of one more row, drawn evenly from those that `votes` are for."""
        joint = np.einsum("o,om,rmc->orcm", self.chances / len(votes), self.beliefs, votes)
        joint = joint.reshape(-1, votes.shape[1])
        joint = joint[joint.any(axis=1)]
        chances = joint.sum(axis=1)
        return Outcomes(chances, joint / chances[:, None])

    def thinned(self, most: int, random: np.random.Generator) -> "Outcomes":
        """A sample, reweighted, that leans to outcomes that are likely and leave the members in doubt.

        It is Duffield, Lund and Thorup's priority sample, so sums over it are unbiased.
        """
        if len(self.chances) <= most:
            return self
        weights = self.chances * np.maximum(entropy(self.beliefs), LEAST_BELIEF)
        priorities = weights / (1 - random.random(len(weights)))
        *kept, next_best = np.argsort(-priorities)[: most + 1]
        raised = np.maximum(priorities[next_best] / weights[kept], 1)
        return Outcomes(self.chances[kept] * raised, self.beliefs[kept])

    def entropy_of(self, votes: np.ndarray) -> np.ndarray:
        """The entropy that each row's label is expected to keep, once the outcome is known."""
        _, members, classes = votes.shape
        chances = self.chances.astype("f4")
        beliefs = np.maximum(self.beliefs.T, LEAST_BELIEF, dtype="f4", order="C")
        size = max(CACHED_CELLS // len(chances), 1)

        def of_block(some: np.ndarray) -> np.ndarray:
            flat = np.maximum(some.transpose(0, 2, 1), LEAST_VOTE, dtype="f4", order="C")
            flat, found = flat.reshape(-1, members), []
            for start in range(0, len(flat), size):
                mixed = flat[start : start + size] @ beliefs
                mixed *= np.log(mixed)
                found.append(mixed @ chances)
            return -np.concatenate(found).reshape(-1, classes).sum(axis=1, dtype=float)

        return Pool(votes).map(of_block, len(chances) * classes)


def epig(votes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The mutual information of each row's label and a target's, as a mean over the targets.

    This is Bickford Smith et al.'s expected predictive information gain (2023). In nats:

    >>> votes = np.array([[[1.0, 0.0], [0.0, 1.0]], [[0.5, 0.5], [0.5, 0.5]]])
    >>> epig(votes, votes[:1]).round(4)
    array([0.6931, 0.    ])
    """
    outcomes = Outcomes.of_no_rows(votes.shape[1]).after_one_of(targets)
    return np.maximum(entropy(votes.mean(axis=1)) - outcomes.entropy_of(votes), 0)


def greedy_information(
    votes: np.ndarray, weights: np.ndarray, k: int, random: np.random.Generator
) -> np.ndarray:
    """`k` rows whose labels together tell most of the members: Kirsch et al.'s BatchBALD (2019).

    Once the picks would tell the members apart, the rest of the batch is chosen as a new one.
    """
    own, alone = entropy(votes), bald(votes) * weights
    outcomes = fresh = Outcomes.of_no_rows(votes.shape[1])
    bounds, picks = alone.copy(), list[int]()
    for _ in range(k):
        if outcomes.chances @ entropy(outcomes.beliefs) < SETTLED:
            outcomes, bounds = fresh, alone.copy()
        bounds[picks] = -np.inf
        # Gains only fall as the batch grows, so a row whose last gain is beaten needs no new one.
        stale = np.argsort(-bounds, kind="stable")[: len(votes) - len(picks)]
        best, size = -np.inf, FIRST_RESCORED
        while outcomes is not fresh and len(stale) and bounds[stale[0]] > best:
            some, stale, size = stale[:size], stale[size:], 2 * size
            inherent = own[some] @ (outcomes.chances @ outcomes.beliefs)
            bounds[some] = (outcomes.entropy_of(votes[some]) - inherent) * weights[some]
            best = max(best, bounds[some].max())
        picks.append(int(bounds.argmax()))
        outcomes = outcomes.after_one_of(votes[picks[-1:]]).thinned(MOST_OUTCOMES, random)
    return np.array(picks)
