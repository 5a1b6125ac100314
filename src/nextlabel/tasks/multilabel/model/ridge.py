"""Kernel ridge regression where some rows say nothing of some classes."""

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.models.default.kernels import Blocks, Kernel
from nextlabel.models.default.ridge import KernelRidge


class PartialRidge:
    """Each class is fitted on the rows whose target for it is not NaN."""

    def __init__(self, kernel: Kernel, noise: float, rows: Blocks, targets: np.ndarray) -> None:
        self.kernel, self.noise = kernel, noise
        self.held_out, dual = np.zeros((2, *targets.shape), np.float32)
        alike: dict[bytes, list[int]] = {}
        for column, is_unknown in enumerate(np.isnan(targets).T):
            alike.setdefault(is_unknown.tobytes(), []).append(column)
        for columns in map(np.array, alike.values()):
            if len(known := np.flatnonzero(~np.isnan(targets[:, columns[0]]))):
                cells, mean = np.ix_(known, columns), np.zeros(len(columns), np.float32)
                ridge = KernelRidge(kernel, noise, rows[known], targets[cells], mean)
                self.held_out[cells] = ridge.held_out
                dual[np.ix_(known[ridge.landmark_places], columns)] = ridge.dual
        used = np.union1d(np.flatnonzero(dual.any(axis=1)), [0])
        self.landmarks, self.dual = rows[used], dual[used]

    def scores(self, rows: Blocks) -> np.ndarray:
        return Pool(rows).map(
            lambda some: self.kernel(some, self.landmarks) @ self.dual, width=8 * len(self.dual)
        )
