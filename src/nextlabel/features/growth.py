"""How much of a large file of texts or images is encoded before a model picks from it.

The rows have one random order, and the *part* is its start. Any other row is encoded when something
reads it, so the audit, a sweep and an export still speak of the whole file.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from nextlabel.data.containers import Rows
from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.features.columns import IMAGE, TEXT
from nextlabel.features.passages import LONGEST_TEXT
from nextlabel.features.recipes import TableRecipe

USUAL_FIRST, FEWEST_FIRST, FIRST_IMAGES = 1000, 30, 200
FIRST_CHARACTERS = 64_000
WITHOUT_ENCODER = 10
"""Words and pixels are read so many times as fast."""
MOST_IN_PART = 2**17
SCREENED_ANSWERS = 200
LAST_STAGE = 10_000


@dataclass(frozen=True)
class Growth:
    """What the part's size goes by: counts from the ledger, so that a seed gives the same picks."""

    answers: int = 0
    is_screening: bool = False
    is_live: bool = False
    """In the page the rest is encoded in the background, and the part is whatever is ready."""

    def size(self, total: int, first: int) -> int:
        """By counts. It grows ever more slowly, so no ask waits for much.

        >>> [Growth(answers).size(100_000, 1000) for answers in (0, 25, 400, 2500)]
        [1000, 6000, 21000, 100000]
        """
        size = first + int(sqrt(first * max(first, USUAL_FIRST) * self.answers))
        if self.is_screening:  # finds can lie anywhere
            size = max(size, total * self.answers // SCREENED_ANSWERS)
        return total if 2 * size >= total else min(size, MOST_IN_PART)


def first_size(recipe: TableRecipe, sample: Rows) -> int:
    """How many rows like these are encoded in a second or two."""
    sizes = []
    if recipe.of_kind(IMAGE):
        sizes.append(FIRST_IMAGES * (1 if recipe.image_encoder else WITHOUT_ENCODER))
    if recipe.of_kind(TEXT):
        length = np.mean(
            [min(len(text), LONGEST_TEXT) for text in recipe.texts(recipe.used(sample))]
        )
        size = int(np.clip(FIRST_CHARACTERS / (length + 1), FEWEST_FIRST, USUAL_FIRST))
        sizes.append(size * (1 if recipe.encoder else WITHOUT_ENCODER))
    return min(sizes)


def first_among(rows: np.ndarray, size: int) -> np.ndarray:
    """In the order of encoding. The audit and every other random sample are independent of it."""
    return rows[smallest(uniform_keys(rows, "lens"), size)]


def stage_at(size: int, first: int) -> int:
    """The rows that models learn the pool from. They double, since each change is paid for again.

    >>> [stage_at(size, 1000) for size in (1000, 1999, 6000, 21_000)]
    [1000, 1000, 4000, 10000]
    """
    return LAST_STAGE if size >= LAST_STAGE else first << (size // first).bit_length() - 1
