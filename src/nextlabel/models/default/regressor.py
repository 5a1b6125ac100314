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
from nextlabel.models.default.gaussian_process import (
    FOR_NUMBERS,
    TUNING_ROWS,
    guiding_noise,
    table_kernels,
)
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
EVEN_PULL = 6.0
"""The members' weights are drawn towards equal ones as if by this many labels."""
MOST_KEPT = 1000
USUAL_NEIGHBOURS = 5
"""The usual error counts as this many neighbours in a row's own."""
LOG_OFFSET, LOG_HEADROOM = 0.5, 0.3
"""In deviations: how far short of the labels the logarithm starts, and how far beyond them it may
predict."""


class LogScale:
    """The logarithm of standardised labels, which draws in their longer tail.

    Where effects multiply, as they do for prices and counts, they add up on this scale.
    """

    def __init__(self, z: np.ndarray) -> None:
        self.sign = 1.0 if np.mean(z**3) >= 0 else -1.0
        self.origin = float((self.sign * z).min()) - LOG_OFFSET
        logs = np.log(self.sign * z - self.origin)
        self.centre, self.spread = float(logs.mean()), float(logs.std()) or 1.0
        self.labels = (logs - self.centre) / self.spread

    def undone(self, predicted: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """Means and not medians, by Duan's smearing with a member's held-out errors."""
        smear = np.exp(self.spread * (self.labels - held_out)).mean()
        logs = self.centre + self.spread * predicted.clip(max=self.labels.max() + LOG_HEADROOM)
        return self.sign * (smear * np.exp(logs) + self.origin)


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
        self.log_scale_, few = LogScale(z), order[:TUNING_ROWS]
        # Each kernel fits the labels on both scales, and the held-out errors choose between them.
        both, mean = np.column_stack([z, self.log_scale_.labels]), np.zeros(2, np.float32)
        kernels: list[tuple[Kernel, float]] = [
            (kernel, _likeliest_noise(kernel, rows[few], z[few])) for kernel, _ in sum_kernels(rows)
        ]
        kernels += table_kernels(self.preprocessor, rows, both[:, 1:], random, FOR_NUMBERS)
        self.members_: list[Any] = [KernelRidge(*one, rows, both, mean) for one in kernels]
        if "table" in rows.named:
            self.members_.append(Forest(rows, z, None, random))
        held_out = self._side_by_side([member.held_out for member in self.members_])
        self.weights_ = weights = _stacked(held_out, z)
        of_members = np.add.reduceat(weights, range(0, len(weights), 2))
        self.kernel_, self.noise_ = leading_kernel(self.members_, of_members)
        kept = order[:MOST_KEPT]
        self.known_ = known = rows[kept]
        gram = self.kernel_(known, known)
        self.root_, self.own_likeness_ = inverse_root(gram, self.noise_), gram.diagonal().copy()
        # Each squared held-out error, over the variance that the kernel expected of it.
        expected = 1 / np.square(self.root_).sum(axis=0)
        self.error_ratios_ = np.square(z - held_out @ weights)[kept] / expected
        self.usual_ratio_ = (self.error_ratios_.sum() + 1 / expected.mean()) / (len(kept) + 1)
        return self

    def _side_by_side(self, scores: list[np.ndarray]) -> np.ndarray:
        """The members' predictions, all on the labels' own scale: two for a kernel, one for trees."""
        columns = []
        for member, own in zip(self.members_, scores, strict=True):
            columns.append(own[:, 0])
            if isinstance(member, KernelRidge):
                columns.append(self.log_scale_.undone(own[:, 1], member.held_out[:, 1]))
        return np.column_stack(columns)

    def predict(self, rows: Blocks, return_std: bool = False) -> Any:
        """Each row's number, and with `return_std` how far from it a label is expected to lie."""
        z = self._side_by_side([member.scores(rows) for member in self.members_]) @ self.weights_
        mean = self.centre_ + self.spread_ * z
        return (mean, self.spread_ * np.sqrt(self._variance(rows))) if return_std else mean

    def _variance(self, rows: Blocks) -> np.ndarray:
        """The Gaussian process's, scaled by how wrong it was on the nearest labelled rows."""

        def of(some: Blocks) -> np.ndarray:
            likeness = self.kernel_(some, self.known_)
            left = own_similarity(self.kernel_, some) - squared_norms(likeness @ self.root_.T)
            return self._error_ratio(likeness) * (left.clip(0) + self.noise_)

        return Pool(rows).map(of, width=8 * len(self.known_))

    def _error_ratio(self, likeness: np.ndarray) -> np.ndarray:
        """Of the labelled rows nearest to each row, from its likeness to them all."""
        size = int(len(self.known_) ** 0.5)
        nearest = np.argpartition(likeness - self.own_likeness_ / 2, -size, axis=1)[:, -size:]
        near = self.error_ratios_[nearest].sum(axis=1)
        return (near + USUAL_NEIGHBOURS * self.usual_ratio_) / (size + USUAL_NEIGHBOURS)

    def _scatter(self, rows: Blocks) -> np.ndarray:
        """The variance without the part that is due to a lack of labels, which picks weigh anyway."""
        return self.noise_ * Pool(rows).map(
            lambda some: self._error_ratio(self.kernel_(some, self.known_)),
            width=8 * len(self.known_),
        )

    def guide(self) -> tuple[Kernel, float, None, Callable[[Blocks], np.ndarray] | None]:
        """As the classifier's, with no class names, and once fitted with how labels scatter."""
        if hasattr(self, "members_"):
            return self.kernel_, guiding_noise(self.kernel_, self.noise_), None, self._scatter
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
