"""Kernel ridge regression on the labels, whose leave-one-out scores come free."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from nextlabel.data.linalg import squared_norms, unit_length
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.models.default import kernels
from nextlabel.models.default.kernels import Blocks, Kernel, SumKernel, blended, inverse_root
from nextlabel.models.default.preprocessor import VectorPreprocessor

NAME_SHARPNESS = 3.0
"""The spread of the logits that names give."""
KERNEL_CELLS, FEWEST_LANDMARKS = 5e6, 1000
"""The fit is exact while labels squared are within this, and beyond it has fewer landmarks."""
TRUST = 0.3
"""The prior mean, and deviation, of the weight on class names."""


class NamePrior:
    """Probabilities before any label, by likeness to the class names.

    Each is first drawn towards the pool rows that it wins.
    """

    def __init__(self, vectors: VectorPreprocessor, names: np.ndarray, block: str) -> None:
        # A name speaks only of the text's own embedding, which comes first among the vectors.
        names = np.hstack([names, np.tile(vectors.centre[names.shape[1] :], (len(names), 1))])
        pool, names, self.block = vectors.sample, vectors.centred(names), block
        if block.endswith("smooth"):
            pool, names = vectors.smooth_sample, unit_length(names @ vectors.to_fine)
        won = softmax(pool @ _aimed(pool, names), axis=1).T @ pool
        self.weights = _aimed(pool, unit_length(names + unit_length(won)))
        self.to_plain = np.linalg.inv(vectors.to_broad) if block == "broad" else None

    def __call__(self, rows: Blocks) -> np.ndarray:
        seen = rows.named[self.block]
        seen = seen if self.to_plain is None else unit_length(seen @ self.to_plain)
        return softmax(seen @ self.weights, axis=1)


def _aimed(pool: np.ndarray, directions: np.ndarray) -> np.ndarray:
    spread = np.sqrt((pool @ directions.T).var(axis=1).mean())
    return directions.T * (NAME_SHARPNESS / (spread + 1e-6))


def _fill(out: np.ndarray, rows: Any, per_row: Callable[[Any], np.ndarray]) -> None:
    """A block at a time, as whole temporaries would take several times the memory."""
    Pool(rows).each_block(lambda some, at: np.copyto(out[at], per_row(some)), 8 * out.shape[1])


class KernelRidge:
    """Fits what `mean`, and the class names as far as the labels bear them out, leave unexplained."""

    def __init__(
        self,
        kernel: Kernel,
        noise: float,
        rows: Blocks,
        onehot: np.ndarray,
        mean: np.ndarray,
        prior: NamePrior | None = None,
    ) -> None:
        self.kernel, self.noise, self.mean, self.prior = kernel, noise, mean, prior
        size = min(len(rows), max(int(KERNEL_CELLS / len(rows)), FEWEST_LANDMARKS))
        self.landmark_places = np.linspace(0, len(rows) - 1, size).round().astype(int)
        self.landmarks = rows[self.landmark_places]
        targets, names = onehot - mean, self.by_names(rows)
        both = np.hstack([targets, names])
        gram = kernel(self.landmarks, self.landmarks)
        if size == len(rows):
            root = inverse_root(gram, noise)
            dual = root.T @ (root @ both)
            left, freedom = noise * dual, noise * np.square(root).sum(axis=0)
        else:
            whiten = inverse_root(gram, 1e-2 * noise + 1e-3)
            # First the rows' features. In the end, times its transpose, it maps targets to fits.
            hat = np.empty((len(rows), size), np.float32)
            _fill(hat, rows, lambda some: kernel(some, self.landmarks) @ whiten.T)
            shrink = inverse_root(hat.T @ hat, noise)
            _fill(hat, hat, lambda features: features @ shrink.T)
            projected = hat.T @ both
            dual = whiten.T @ (shrink.T @ projected)
            left, freedom = both - hat @ projected, 1 - squared_norms(hat)
        (left, left_of_names), (dual, dual_of_names) = np.hsplit(left, 2), np.hsplit(dual, 2)
        # The names' weight is a regression coefficient under the kernel's covariance.
        pull = (left * targets).sum() / (len(rows) * max(len(mean) - 1, 1)) / TRUST**2 + 1e-9
        covariance, variance = (left_of_names * targets).sum(), (left_of_names * names).sum()
        self.trust = float(np.clip((covariance + pull * TRUST) / (variance + pull), 0, 1))
        self.dual = dual - self.trust * dual_of_names
        self.held_out = onehot - (left - self.trust * left_of_names) / freedom.clip(1e-4)[:, None]

    def by_names(self, rows: Blocks) -> np.ndarray:
        if self.prior is None:
            return np.zeros((len(rows), len(self.mean)), np.float32)
        return self.prior(rows) - 1 / len(self.mean)

    def scores(self, rows: Blocks) -> np.ndarray:
        def of(some: Blocks) -> np.ndarray:
            return self.kernel(some, self.landmarks) @ self.dual + self.trust * self.by_names(some)

        return Pool(rows).map(of, width=8 * len(self.landmarks)) + self.mean


def leading_kernel(members: list[Any], weights: np.ndarray) -> tuple[Kernel, float]:
    """With its noise: the sum kernels' mean if they have half the weight, else the table's first."""
    sums = list(takewhile(lambda member: isinstance(member.kernel, SumKernel), members))
    if 2 * (shares := weights[: len(sums)]).sum() < weights.sum():
        return members[len(sums)].kernel, members[len(sums)].noise
    noise = float(np.average([member.noise for member in sums], weights=shares))
    return blended([member.kernel for member in sums], shares), noise


def first_kernel(sample: Blocks) -> Kernel:
    """For use before any label."""
    sums = [kernel for kernel, _ in kernels.sum_kernels(sample)]
    return blended(sums, np.ones(len(sums))) if sums else kernels.even_kernel(sample)
