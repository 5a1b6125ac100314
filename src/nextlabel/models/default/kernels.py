"""The forms in which the default model reads rows, and the similarities between them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from nextlabel.data.containers import Matrix, is_sparse, stack
from nextlabel.data.linalg import matern, products
from nextlabel.data.parallel import blas_on_one_thread

BIAS = 0.3
"""The prior variance of a constant shift in a class's score."""
SMALL = "small "
"""It starts the names of the small encoder's blocks, where a strong encoder has the plain ones."""


class Blocks:
    """Named matrices with the same rows. Index it to take rows."""

    def __init__(self, **named: Matrix) -> None:
        self.named = named

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and dense columns."""
        dense = sum(block.shape[1] for block in self.named.values() if not is_sparse(block))
        return next(iter(self.named.values())).shape[0], dense

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: slice | np.ndarray) -> "Blocks":
        return Blocks(**{name: block[where] for name, block in self.named.items()})

    def __deepcopy__(self, memo: Any) -> "Blocks":
        return self  # never changed, and copied with every clone of a model

    def joined(self, *others: "Blocks") -> "Blocks":
        parts = self, *others
        return Blocks(**{name: stack([part.named[name] for part in parts]) for name in self.named})


class Kernel(Protocol):
    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class SumKernel:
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
class Matern:
    """A Matérn kernel on one block, with a scale for each column.

    Once scaled, the first columns gain `mixing` times themselves. `trend` weighs a linear kernel,
    and `detail` one of short reach.
    """

    block: str
    centre: np.ndarray
    scales: np.ndarray
    mixing: np.ndarray | None = None
    trend: float = 0.0
    detail: float = 0.0

    def placed(self, centred: np.ndarray) -> np.ndarray:
        """The coordinates in which distances are taken."""
        points = centred * self.scales
        if self.mixing is not None:
            points[:, : len(self.mixing)] += points[:, : len(self.mixing)] @ self.mixing
        return points

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        left, right = (self.placed(some.named[self.block] - self.centre) for some in (rows, others))
        similarity = matern(left, right, self.detail)
        similarity += BIAS
        if self.trend:
            similarity += left @ (self.trend * right.T)
        return similarity


def sum_kernels(rows: Blocks) -> list[tuple[SumKernel, str | None]]:
    """Kernels for topic, detail, form and a second encoder, and where each reads class names."""
    has = rows.named.keys()
    if "broad" not in has:
        return [(SumKernel({"words": 1}), None)] if "words" in has else []
    topic = SumKernel({"smooth": 1}), "smooth"
    if "words" not in has:
        return [topic, (SumKernel({"broad": 1}), "broad"), (SumKernel({"fine": 1}), None)]
    form = SumKernel({"broad": 0.3} | ({"opening": 0.7} if "opening" in has else {"words": 1}))
    small = [(SumKernel({name: 1}), name) for name in has & {SMALL + "smooth"}]
    return [topic, (SumKernel({"broad": 1, "words": 0.3}), "broad"), (form, None), *small]


def blended(sums: list[SumKernel], weights: np.ndarray) -> SumKernel:
    """The weighted mean of some kernels."""
    total: dict[str, float] = {}
    for kernel, share in zip(sums, weights / weights.sum(), strict=True):
        for name, weight in kernel.weights.items():
            total[name] = total.get(name, 0) + share * weight
    return SumKernel(total)


def even_kernel(sample: Blocks) -> Matern:
    """For a table, until labels show which columns matter."""
    even = sample.named["even"]
    scale = np.sqrt(3 / (even.var(axis=0).sum() + 1e-9))
    return Matern("even", even.mean(axis=0), np.full(even.shape[1], scale, np.float32))


def own_similarity(kernel: Kernel, rows: Blocks) -> np.ndarray:
    """The diagonal of `kernel(rows, rows)`, without the rest of it."""
    parts = (rows[at : at + 128] for at in range(0, len(rows) or 1, 128))
    return np.concatenate([kernel(part, part).diagonal() for part in parts])


def inverse_root(matrix: np.ndarray, ridge: float, dtype: type = float) -> np.ndarray:
    """R such that `R.T @ R` is the inverse of `matrix + ridge * I`, worked out in `dtype`."""
    ridged: np.ndarray = matrix.astype(dtype)
    ridged[np.diag_indices_from(ridged)] += ridge
    with blas_on_one_thread():  # SciPy's threads would wait for cores on which NumPy's still spin
        lower = cholesky(ridged, lower=True, overwrite_a=True, check_finite=False)
        root, _ = get_lapack_funcs("trtri", (lower,))(lower, lower=True, overwrite_c=True)
    return root.astype(np.float32)
