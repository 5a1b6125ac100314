"""Score each training row as if its label were not known yet, for the calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.models.default.blocks import Blocks
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.kernels import Kernel, Scaled, inverse_root
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.scales import LEEWAY, learn_scales


def unseen_scores(
    kernel: Kernel, noise: float, rows: Blocks, y: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """`(2, rows, classes)`: each row's scores from all the other rows, and from the earlier ones."""
    root = inverse_root(kernel(rows, rows), noise)
    surprises = root @ (y - mean)  # the root is triangular, so each rests on earlier rows alone
    by_others = root.T @ surprises / np.square(root).sum(axis=0)[:, None]
    return y - np.array([by_others, surprises / root.diagonal()[:, None]])


@dataclass(frozen=True, eq=False)
class Replay:
    """A fitted blend, and the labels that it was fitted on."""

    lens: Preprocessor
    members: list[Any]
    weights: np.ndarray
    rows: Blocks
    codes: np.ndarray
    seed: int

    def mean(self, scores: list[np.ndarray]) -> np.ndarray:
        """Of the members' scores, which is a least-squares estimate of each class's probability."""
        return np.average(scores, axis=0, weights=self.weights)

    def held_out(self, places: np.ndarray) -> np.ndarray:
        """As the members have it, which is without the row but with scales that it helped to set."""
        return self.mean([member.held_out[places] for member in self.members])

    def scores(self, places: np.ndarray) -> np.ndarray:
        """The blend's `unseen_scores` among some training rows, taken in that order."""
        rows, found = self.rows[places], []
        y = np.eye(self.members[0].held_out.shape[1], dtype=np.float32)[self.codes[places]]
        for member in self.members:
            if isinstance(member, Forest):  # too slow to grow again, so out-of-bag serves for both
                found.append(np.array([member.held_out[places]] * 2))
            elif isinstance(member.kernel, Scaled):
                found.append(self._cross_fitted(member.kernel, rows, y))
            else:
                mean = member.mean + member.trust * member.by_names(rows)
                found.append(unseen_scores(member.kernel, member.noise, rows, y, mean))
        return self.mean(found)

    def _cross_fitted(self, kernel: Scaled, rows: Blocks, y: np.ndarray) -> np.ndarray:
        """Scales learnt with a row's label would flatter its score, so the other half sets them."""
        assert self.lens.table is not None
        block, mean, found = kernel.block, y.mean(axis=0), np.empty((2, *y.shape))
        columns, targets = rows.named[block] - kernel.centre, (y - mean)[:, y.any(axis=0)]
        terms = self.lens.table.sources[block], LEEWAY[block], np.square(columns).mean(axis=0).sum()
        is_odd = np.random.default_rng(self.seed).permutation(len(y)) % 2 == 1
        for half in (is_odd, ~is_odd):
            scales, noise = learn_scales(columns[~half], targets[~half], *terms)
            own = Scaled(block, kernel.centre, scales)
            found[:, half] = unseen_scores(own, noise, rows, y, mean)[:, half]
        return found
