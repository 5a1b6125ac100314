"""Random numbers that depend only on a seed, a purpose and the row, never on order or workers."""

from hashlib import blake2b

import numpy as np

MOST_KEYED = 2**20
"""Among more rows, a sample is drawn directly, without a key for every row."""


def derive_seed(*purpose: int | str) -> int:
    """A 64-bit seed for one purpose."""
    return int.from_bytes(blake2b(":".join(map(str, purpose)).encode(), digest_size=8).digest())


def uniform_keys(rows: np.ndarray, *purpose: int | str) -> np.ndarray:
    """A number in (0, 1) for each row, by SplitMix64.

    Stored projects find their audit reserve through this function, so it must never change.

    >>> uniform_keys(np.array([0, 1]), 0, "audit").round(4)
    array([0.0369, 0.3236])
    """
    state = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state += np.uint64(derive_seed(*purpose))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return ((state >> np.uint64(12)) + 0.5) / 2.0**52


def shuffled(rows: np.ndarray, *purpose: int | str) -> np.ndarray:
    """In a random order that more or fewer rows do not disturb."""
    return rows[uniform_keys(rows, *purpose).argsort()]


def smallest(keys: np.ndarray, size: int) -> np.ndarray:
    """The positions of the `size` smallest keys, smallest first."""
    some = np.argpartition(keys, size)[:size] if size < len(keys) else np.arange(len(keys))
    return some[np.argsort(keys[some], kind="stable")]


def sample_besides(closed: np.ndarray, total: int, size: int, *purpose: int | str) -> np.ndarray:
    """`sample_rows` among the rows that are not in `closed`, which is in order."""
    ranks = sample_rows(total - len(closed), size, *purpose)
    return ranks + (closed - np.arange(len(closed))).searchsorted(ranks, "right")


def sample_rows(total: int, size: int, *purpose: int | str) -> np.ndarray:
    """Up to `size` of `total` rows at random, in row order."""
    if total > MOST_KEYED:
        random = np.random.default_rng(derive_seed(*purpose))
        return np.sort(random.choice(total, min(size, total), replace=False))
    return np.sort(smallest(uniform_keys(np.arange(total), *purpose), size))
