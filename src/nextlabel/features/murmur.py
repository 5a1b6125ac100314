"""MurmurHash3 of many words at once. scikit-learn has it too, but takes a second to import."""

from collections.abc import Sequence

import numpy as np


def murmur(words: Sequence[str]) -> np.ndarray:
    """The signed 32-bit hash of each word's UTF-8, with a seed of 0.

    >>> murmur(["", "foo"]).tolist()
    [0, -156908512]
    """
    encoded = [word.encode() for word in words]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    cells = b"".join(encoded) + bytes(4)
    quads = np.ndarray(len(cells) - 3, "<u4", cells, strides=(1,))  # the four bytes from each place
    starts, hashes = sizes.cumsum() - sizes, np.zeros(len(sizes), np.uint32)
    going, done = np.arange(len(sizes)), 0
    while len(going := going[sizes[going] >= done + 4]):
        mixed = hashes[going] ^ _scrambled(quads[starts[going] + done])
        hashes[going], done = _rotated(mixed, 13) * 5 + 0xE6546B64, done + 4
    tails = sizes % 4
    hashes ^= _scrambled(quads[starts + sizes - tails] & ((1 << 8 * tails) - 1).astype(np.uint32))
    hashes ^= sizes.astype(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        hashes = (hashes ^ hashes >> shift) * factor
    return hashes.view(np.int32)


def _scrambled(quads: np.ndarray) -> np.ndarray:
    return _rotated(quads * 0xCC9E2D51, 15) * 0x1B873593


def _rotated(quads: np.ndarray, bits: int) -> np.ndarray:
    return quads << bits | quads >> 32 - bits
