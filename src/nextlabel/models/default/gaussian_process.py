"""Learn how much each column matters, from a Gaussian process's marginal likelihood."""

from typing import Any

import numpy as np

from nextlabel.data.linalg import squared_distances
from nextlabel.models.default.kernels import BIAS, Blocks, Kernel, Matern, inverse_root
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.ridge import KernelRidge

STEPS = 7
TUNING_ROWS = 400
LOG_VARIANCE = {"even": 0.36, "ramps": 1.0}
"""The prior variance of each column's log scale: one process keeps all columns, the other picks."""


def fit_processes(
    preprocessor: Preprocessor, rows: Blocks, y: np.ndarray, random: np.random.Generator
) -> list[Any]:
    """A Gaussian process on each form of the table. `y` is one-hot classes, or a column of numbers."""
    kernels = table_kernels(preprocessor, rows, y, random)
    return [KernelRidge(kernel, noise, rows, y, y.mean(axis=0)) for kernel, noise in kernels]


def table_kernels(
    preprocessor: Preprocessor, rows: Blocks, y: np.ndarray, random: np.random.Generator
) -> list[tuple[Kernel, float]]:
    """Each process's kernel and noise."""
    found, mean = list[tuple[Kernel, float]](), y.mean(axis=0)
    for block in (name for name in LOG_VARIANCE if name in rows.named):
        assert preprocessor.table is not None
        columns, sources = rows.named[block], preprocessor.table.sources[block]
        centre, few = columns.mean(axis=0), random.permutation(len(rows))[:TUNING_ROWS]
        targets = (y - mean)[few][:, y.any(axis=0)]
        scales, noise = learn_scales(columns[few] - centre, targets, sources, LOG_VARIANCE[block])
        found.append((Matern(block, centre, scales), noise))
    return found


def learn_scales(
    rows: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    log_variance: float,
    spread: float | None = None,
) -> tuple[np.ndarray, float]:
    """A scale for each column of centred rows, shared within a source column, and the noise.

    The parameters are logarithms with normal priors: one for each source, one that all share, and
    the noise. Steps follow the slope's sign (Rprop), so there is no rate to tune. The scales
    start from `spread`, which is by default the rows' total variance.
    """
    sources = np.unique(sources, return_inverse=True)[1]
    spread = rows.var(axis=0).sum() if spread is None else spread
    outputs, base = max(targets.shape[1] - 1, 1), 1.5 / (spread + 1e-9)
    prior_variance = np.r_[np.full(sources.max() + 1, log_variance), 2, 2]
    logs, previous = np.zeros((2, len(prior_variance)))
    step = np.full(len(logs), 0.5)

    def unpacked() -> tuple[np.ndarray, float]:
        scales = np.sqrt(base * np.exp(logs[sources] + logs[-2])).astype(np.float32)
        return scales, float(np.exp(logs[-1] - 2) + 1e-3)

    for _ in range(STEPS):
        scales, noise = unpacked()
        points = rows * scales
        apart = np.sqrt(squared_distances(points, points))
        decay = np.exp(-apart)
        root = inverse_root((1 + apart) * decay + BIAS, noise)
        precision = root.T @ root
        dual = precision @ targets
        amplitude = (dual * targets).sum() / (len(rows) * outputs) + 1e-9
        by_kernel = (dual @ dual.T / amplitude - outputs * precision) / 2
        pull = by_kernel * decay
        by_column = (points * (pull @ points)).sum(axis=0) - pull.sum(axis=1) @ np.square(points)
        slope = np.r_[np.bincount(sources, by_column), by_column.sum(), noise * by_kernel.trace()]
        slope -= logs / prior_variance
        step *= np.where(slope * previous < 0, 0.5, 1.15)
        logs += np.sign(slope) * step.clip(max=1)
        previous = slope
    return unpacked()
