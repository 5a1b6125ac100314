"""The default model of numbers, as a scikit-learn regressor of `Blocks`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, RegressorMixin

from nextlabel.data.linalg import squared_norms
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.gaussian_process import TUNING_ROWS, fit_processes
from nextlabel.models.default.kernels import (
    Blocks,
    Kernel,
    inverse_root,
    own_similarity,
    sum_kernels,
)
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.ridge import KernelRidge, first_kernel, leading_kernel

USUAL_NOISE = 0.2
NOISES = np.geomspace(0.003, 10, 15)
EVEN_PULL = 3.0
"""The members' weights are drawn towards equal ones as if by this many labels."""
MOST_KEPT = 1000
USUAL_NEIGHBOURS = 5
"""The usual error counts as this many neighbours in a row's own."""


class DefaultRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`preprocessor` made the blocks, and `sample` holds some unlabelled ones."""

    def __init__(
        self, preprocessor: Preprocessor, sample: Blocks, random_state: int | None = None
    ) -> None:
        self.preprocessor, self.sample, self.random_state = preprocessor, sample, random_state

    def fit(self, rows: Blocks, y: Any) -> Self:
        random, y = np.random.default_rng(self.random_state), np.asarray(y, float)
        if len(y) < 2:
            raise NextlabelError("There is no model yet: it needs two labels.")
        self.centre_, self.spread_ = y.mean(), y.std() or 1.0
        z = ((y - self.centre_) / self.spread_).astype(np.float32)
        order = random.permutation(len(z))
        few, mean, ridges = order[:TUNING_ROWS], np.zeros(1, np.float32), []
        for kernel, _ in sum_kernels(rows):
            noise = _likeliest_noise(kernel, rows[few], z[few])
            ridges.append(KernelRidge(kernel, noise, rows, z[:, None], mean))
        if tabular := fit_processes(self.preprocessor, rows, z[:, None], random):
            tabular.append(Forest(rows, z, None, random))
        self.members_ = [*ridges, *tabular]
        held_out = np.hstack([member.held_out for member in self.members_])
        self.weights_ = weights = _stacked(held_out, z)
        self.kernel_, self.noise_ = leading_kernel(self.members_, weights)
        kept = order[:MOST_KEPT]
        self.known_ = known = rows[kept]
        self.root_ = inverse_root(self.kernel_(known, known), self.noise_)
        # Each squared held-out error, over the variance that the kernel expected of it.
        expected = 1 / np.square(self.root_).sum(axis=0)
        self.error_ratios_ = np.square(z - held_out @ weights)[kept] / expected
        self.usual_ratio_ = (self.error_ratios_.sum() + 1 / expected.mean()) / (len(kept) + 1)
        return self

    def predict(self, rows: Blocks, return_std: bool = False) -> Any:
        """Each row's number, and with `return_std` how far from it a label is expected to lie."""
        pairs = zip(self.weights_, self.members_, strict=True)
        z = sum(weight * member.scores(rows)[:, 0] for weight, member in pairs)
        mean = self.centre_ + self.spread_ * z
        return (mean, self.spread_ * np.sqrt(self._variance(rows))) if return_std else mean

    def _variance(self, rows: Blocks) -> np.ndarray:
        """The Gaussian process's, scaled by how wrong it was on the nearest labelled rows."""
        size = int(len(self.known_) ** 0.5)

        def of(some: Blocks) -> np.ndarray:
            likeness = self.kernel_(some, self.known_)
            left = own_similarity(self.kernel_, some) - squared_norms(likeness @ self.root_.T)
            nearest = np.argpartition(likeness, -size, axis=1)[:, -size:]
            near = self.error_ratios_[nearest].sum(axis=1)
            scale = (near + USUAL_NEIGHBOURS * self.usual_ratio_) / (size + USUAL_NEIGHBOURS)
            return scale * (left.clip(0) + self.noise_)

        return Pool(rows).map(of, width=8 * len(self.known_))

    def guide(self) -> tuple[Kernel, float, None, Callable[[Blocks], np.ndarray] | None]:
        """As the classifier's, with no class names, and once fitted with the predictive variance."""
        if hasattr(self, "members_"):
            return self.kernel_, self.noise_, None, self._variance
        return first_kernel(self.sample), USUAL_NOISE, None, None


def _likeliest_noise(kernel: Kernel, rows: Blocks, z: np.ndarray) -> float:
    """By marginal likelihood, with the kernel's amplitude at its best and a weak prior."""
    sizes, axes = np.linalg.eigh(kernel(rows, rows))
    variances = sizes.clip(0) + NOISES[:, None]
    misfit = np.log((np.square(z @ axes) / variances).mean(axis=1) + 1e-12)
    surprise = len(z) * misfit + np.log(variances).sum(axis=1)
    return float(NOISES[(surprise + np.log(NOISES / USUAL_NOISE) ** 2 / 2).argmin()])


def _stacked(held_out: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Positive weights under which the members' held-out predictions fit best."""
    members = held_out.shape[1]
    pull = np.sqrt(EVEN_PULL * np.square(held_out - z[:, None]).mean()) * np.eye(members)
    return nnls(np.vstack([held_out, pull]), np.r_[z, pull.diagonal() / members])[0] + 1e-9
