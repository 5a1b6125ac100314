"""Similarities between rows, as the members and the `auto` strategy use them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from nextlabel.models.default.blocks import Blocks
from nextlabel.pools.containers import is_sparse
from nextlabel.statistics.distances import matern, products

BIAS = 0.3
"""The prior variance of a constant shift in a class's score."""


class Kernel(Protocol):
    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Mix:
    """A weighted sum over unit-length blocks: linear on words, and Gaussian on the others."""

    weights: dict[str, float]

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        total = np.zeros((len(rows), len(others)), np.float32)
        for name, weight in self.weights.items():
            dots = products(rows.named[name], others.named[name])
            if is_sparse(rows.named[name]):
                total += np.multiply(dots, weight, out=dots)
            else:
                total += np.exp(np.add(dots, np.float32(np.log(weight) - 1), out=dots), out=dots)
        return total


@dataclass(frozen=True, eq=False)
class Scaled:
    """A Matérn kernel on one block, with a scale for each column."""

    block: str
    centre: np.ndarray
    scales: np.ndarray

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        left, right = (
            (some.named[self.block] - self.centre) * self.scales for some in (rows, others)
        )
        similarity = matern(left, right)
        similarity += BIAS
        return similarity


def inverse_root(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """R such that `R.T @ R` is the inverse of `matrix + ridge * I`."""
    ridged = matrix.astype(float)
    ridged[np.diag_indices_from(ridged)] += ridge
    lower = cholesky(ridged, lower=True, overwrite_a=True, check_finite=False)
    return get_lapack_funcs("trtri", (lower,))(lower, lower=True, overwrite_c=True)[0].astype(
        np.float32
    )
