"""A pair of items as one number, so that it can be asked, leased and answered as a row is."""

import numpy as np

from nextlabel.data.sampling import uniform_keys

MOST_ITEMS = 2**26
"""So that a question's number is exact in JSON."""


def questions_of(pairs: np.ndarray, seed: int) -> np.ndarray:
    """The same for a pair either way round. Which item comes first is a toss of a seeded coin."""
    low, high = pairs.min(axis=1).astype(np.int64), pairs.max(axis=1).astype(np.int64)
    is_swapped = uniform_keys(low * MOST_ITEMS + high, seed, "sides") < 0.5
    return np.where(is_swapped, high * MOST_ITEMS + low, low * MOST_ITEMS + high)


def items_of(questions: np.ndarray | list[int]) -> np.ndarray:
    """`(questions, 2)`, in the order shown.

    >>> items_of(questions_of(np.array([[3, 8], [8, 3]]), 0)).tolist()
    [[3, 8], [3, 8]]
    """
    return np.column_stack(np.divmod(np.asarray(questions, np.int64), MOST_ITEMS))
