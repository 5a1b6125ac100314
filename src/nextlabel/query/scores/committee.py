"""Scores from a committee's probabilities, given as `(rows, members, classes)`."""

import numpy as np

from nextlabel.query.scores.uncertainty import entropy


def vote_shares(committee: np.ndarray) -> np.ndarray:
    """The share of the members that favour each class. A member that is torn splits its vote."""
    votes = (committee == committee.max(axis=2, keepdims=True)).astype(committee.dtype)
    votes /= votes.sum(axis=2, keepdims=True)
    return votes.mean(axis=1)


def vote_entropy(committee: np.ndarray) -> np.ndarray:
    """The entropy of the members' votes.

    This is Seung, Opper and Sompolinsky's query by committee.

    >>> vote_entropy(np.array([[[0.9, 0.1], [0.4, 0.6]], [[0.9, 0.1], [0.6, 0.4]]])).round(4)
    array([0.6931, 0.    ])
    """
    return entropy(vote_shares(committee))


def bald(committee: np.ndarray) -> np.ndarray:
    """The members' mean divergence from their consensus, which mere class overlap does not raise."""
    # Houlsby et al. (2011)
    return np.maximum(entropy(committee.mean(axis=1)) - entropy(committee).mean(axis=1), 0)


def variance(committee: np.ndarray) -> np.ndarray:
    """The variance of the members' probabilities.

    It is summed over the classes.
    """
    return committee.var(axis=1).sum(axis=1)


def disagreement(committee: np.ndarray) -> np.ndarray:
    """A random sample of the rows on which the members' votes differ.

    Those score 1 and the rest 0, and ties are broken at random.
    """
    return (vote_shares(committee).max(axis=1) < 1 - 1e-6).astype(committee.dtype)


BY_NAME = {
    "vote-entropy": vote_entropy,
    "bald": bald,
    "committee-variance": variance,
    "disagreement": disagreement,
}
