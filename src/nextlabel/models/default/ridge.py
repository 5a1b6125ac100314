"""Kernel ridge regression on the labels, whose leave-one-out scores come free."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.models.default.blocks import Blocks
from nextlabel.models.default.kernels import Kernel, inverse_root
from nextlabel.models.default.names import NamePrior
from nextlabel.models.distances import squared_norms

KERNEL_CELLS, FEWEST_LANDMARKS = 5e6, 1000
"""The fit is exact while labels squared are within this, and beyond it has fewer landmarks."""
TRUST = 0.3
"""The prior mean, and deviation, of the weight on class names."""


def _fill(out: np.ndarray, rows: Any, per_row: Callable[[Any], np.ndarray]) -> None:
    """A block at a time, as whole temporaries would take several times the memory."""
    Pool(rows).each_block(
        lambda some, where: np.copyto(out[where], per_row(some)), 8 * out.shape[1]
    )


class Ridge:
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
        trust = ((left_of_names * targets).sum() + pull * TRUST) / (
            (left_of_names * names).sum() + pull
        )
        self.trust = float(np.clip(trust, 0, 1))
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
