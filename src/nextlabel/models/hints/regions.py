"""Where among the features each hinted class goes wrong."""

from dataclasses import dataclass

import numpy as np

from nextlabel.models.default.kernels import Blocks, Kernel
from nextlabel.models.default.ridge import KernelRidge

UNLIKE_HINTS, NOISE = 0.3, 0.4


@dataclass(frozen=True, eq=False)
class SameHintKernel:
    """Rows are most alike where their hints agree."""

    kernel: Kernel

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        similarity = self.kernel(rows, others)
        is_unlike = rows.named["hint"] != others.named["hint"].T
        return np.multiply(similarity, UNLIKE_HINTS, out=similarity, where=is_unlike)


def with_hint(rows: Blocks, said: np.ndarray) -> Blocks:
    return Blocks(**rows.named, hint=said[:, None])


def fit_regions(kernel: Kernel, rows: Blocks, y: np.ndarray, classes: int) -> KernelRidge:
    """`rows` are `with_hint`."""
    onehot = (y[:, None] == np.arange(classes)).astype(np.float32)
    even = np.full(classes, 1 / classes, np.float32)
    return KernelRidge(SameHintKernel(kernel), NOISE, rows, onehot, even)
