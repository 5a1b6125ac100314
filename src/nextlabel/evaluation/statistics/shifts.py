"""Whether values change along a sequence, or differ between two samples."""

from math import erfc, exp, sqrt

import numpy as np

PERMUTATIONS = 999


def shift_at(values: np.ndarray, is_later: np.ndarray, effect: float = 1.0) -> float:
    """The p-value of a difference between the means of two given parts."""
    size, later, deviations = len(values), int(is_later.sum()), values - values.mean()
    variance = effect * (deviations @ deviations) * later * (size - later) / (size * (size - 1))
    return erfc(abs(deviations[is_later].sum()) / sqrt(2 * variance)) if variance > 1e-9 else 1.0


def shift_anywhere(values: np.ndarray) -> tuple[float, int]:
    """The p-value of a change in the mean at some point, and how many values come before it.

    The running sum of deviations is a Brownian bridge; 0.583 is Siegmund's allowance for its steps.
    """
    deviations = values - values.mean()
    if (spread := sqrt(deviations @ deviations)) < 1e-6:
        return 1.0, 0
    sums = np.abs(np.cumsum(deviations))
    height = sums.max() / spread + 0.583 / sqrt(len(values))
    return min(2 * exp(-2 * height**2), 1.0), int(sums.argmax()) + 1


def samples_differ(gram: np.ndarray, is_new: np.ndarray, random: np.random.Generator) -> float:
    """The permutation p-value of the maximum mean discrepancy, given the rows' inner products."""
    norms = np.diag(gram)
    squared = (norms[:, None] + norms - 2 * gram).clip(0).astype(np.float32)
    if not (apart := squared[squared > 1e-6 * norms.max()]).size:
        return 1.0
    kernel = np.exp(-2 * squared / np.median(apart))
    np.fill_diagonal(kernel, 0)
    sides = np.tile((is_new - is_new.mean()).astype(np.float32), (PERMUTATIONS + 1, 1))
    sides[1:] = random.permuted(sides[1:], axis=1)
    gaps = np.einsum("ij,ij->i", sides @ kernel, sides)
    return float(np.mean(gaps >= gaps[0] - 1e-4))
