"""Scores from a committee's probabilities, given as `(rows, members, classes)`."""

import numpy as np

from nextlabel.query.scores.uncertainty import entropy


def vote_shares(committee: np.ndarray) -> np.ndarray:
    """The share of the members that favour each class. A member that is torn splits its vote."""
    votes = (committee == committee.max(axis=2, keepdims=True)).astype(committee.dtype)
    votes /= votes.sum(axis=2, keepdims=True)
    return votes.mean(axis=1)


def vote_entropy(committee: np.ndarray) -> np.ndarray:
    """Seung, Opper and Sompolinsky's query by committee.

    >>> vote_entropy(np.array([[[0.9, 0.1], [0.4, 0.6]], [[0.9, 0.1], [0.6, 0.4]]])).round(4)
    array([0.6931, 0.    ])
    """
    return entropy(vote_shares(committee))


def bald(committee: np.ndarray) -> np.ndarray:
    """The entropy of the consensus less the members' mean entropy (Houlsby et al., 2011)."""
    return np.maximum(entropy(committee.mean(axis=1)) - entropy(committee).mean(axis=1), 0)


def variance(committee: np.ndarray) -> np.ndarray:
    """The variance of the members' probabilities, summed over the classes."""
    return committee.var(axis=1).sum(axis=1)


def disagreement(committee: np.ndarray) -> np.ndarray:
    """1 where the members' votes are not all alike, else 0."""
    return (vote_shares(committee).max(axis=1) < 1 - 1e-6).astype(committee.dtype)
