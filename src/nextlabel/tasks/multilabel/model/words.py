"""The evidence of a text's most telling word, which a kernel would drown among the others."""

import numpy as np
from scipy import sparse

from nextlabel.data.containers import Matrix
from nextlabel.models.default.kernels import Blocks

PRIOR_ROWS, SHARPNESS, MOST_CELLS = 2, 4, 2**22
NAME_RATE = 0.8
"""The share of rows that have a class, before any label, among those with a word of its name."""


def present(words: Matrix) -> Matrix:
    return sparse.csr_array(words != 0, dtype=np.float32)


def soft_maximum(words: Matrix, scores: np.ndarray, power: int) -> np.ndarray:
    """Nearly the highest of the `(words, classes)` scores, from 0 to 1, among each row's words.

    >>> soft_maximum(sparse.csr_array([[3, 1, 0]]), np.array([[0.2], [0.5], [0.9]]), 8).round(3)
    array([[0.5]])
    """
    return (present(words) @ scores**power) ** (1 / power)


class Keywords:
    """For each word and class, the share of the labelled rows with that word that have the class.

    It starts from the rate of all classes, and higher for a word that is like the class's name.
    """

    def __init__(
        self, rows: Blocks, y: np.ndarray, rate: float, named: np.ndarray, likeness: np.ndarray
    ) -> None:
        """`named` holds the columns of the words whose `likeness` to each class is known."""
        words = rows.named["words"]
        seen, times = np.unique(words.indices, return_counts=True)
        commonest = seen[np.argsort(-times, kind="stable")[: MOST_CELLS // y.shape[1]]]
        self.columns = np.union1d(commonest, named)
        words, has = present(words[:, self.columns]), y == 1
        hits = words.T @ has.astype(np.float32) + np.float32(PRIOR_ROWS * rate)
        hits[self.columns.searchsorted(named)] += PRIOR_ROWS * NAME_RATE * likeness**3
        trials = words.T @ (~np.isnan(y)).astype(np.float32) + PRIOR_ROWS
        self.shares = (hits / trials).clip(0, 1)
        without = (((hits - own) / (trials - 1)).clip(0, 1) for own in (1, 0))
        if_had, if_lacked = (soft_maximum(words, shares, SHARPNESS) for shares in without)
        self.held_out = np.where(has, if_had, if_lacked)

    def scores(self, rows: Blocks) -> np.ndarray:
        return soft_maximum(rows.named["words"][:, self.columns], self.shares, SHARPNESS)
