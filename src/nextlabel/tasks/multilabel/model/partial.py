"""Members for targets that are NaN where a row's answer says nothing of a class."""

from collections.abc import Iterator

import numpy as np

from nextlabel.data.pool import Pool
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.kernels import Blocks, Kernel
from nextlabel.models.default.ridge import KernelRidge


def known_parts(targets: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some rows, and the columns that are known on just those, until every known cell is given."""
    alike: dict[bytes, list[int]] = {}
    for column, is_unknown in enumerate(np.isnan(targets).T):
        alike.setdefault(is_unknown.tobytes(), []).append(column)
    for columns in alike.values():
        if len(known := np.flatnonzero(~np.isnan(targets[:, columns[0]]))):
            yield known, np.array(columns)


class PartialForest:
    def __init__(self, rows: Blocks, targets: np.ndarray, random: np.random.Generator) -> None:
        self.held_out, self.forests = np.zeros(targets.shape, np.float32), []
        self.classes = targets.shape[1]
        for known, columns in known_parts(targets):
            if len(known) > 1:
                cells = known[:, None], columns
                forest = Forest(rows[known], targets[cells], None, random)
                self.held_out[cells] = forest.held_out
                self.forests.append((columns, forest))

    def scores(self, rows: Blocks) -> np.ndarray:
        scores = np.zeros((len(rows), self.classes), np.float32)
        for columns, forest in self.forests:
            scores[:, columns] = forest.scores(rows)
        return scores


class PartialRidge:
    """Its parts share one pass of the kernel over new rows."""

    def __init__(self, kernel: Kernel, noise: float, rows: Blocks, targets: np.ndarray) -> None:
        self.kernel, self.noise = kernel, noise
        self.held_out, dual = np.zeros((2, *targets.shape), np.float32)
        for known, columns in known_parts(targets):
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
