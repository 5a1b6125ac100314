"""What class names and descriptions say of each row, before any label."""

import numpy as np

from nextlabel.models.default.blocks import Blocks
from nextlabel.models.default.preprocessor import VectorLens
from nextlabel.models.distances import unit_length
from nextlabel.models.softmax import softmax

SHARPNESS = 3.0
"""The spread of the logits that names give."""


class NamePrior:
    """Probabilities by likeness to the names, each first drawn towards the pool rows that it wins."""

    def __init__(self, lens: VectorLens, names: np.ndarray, block: str) -> None:
        # A name speaks only of the text's own embedding, which comes first among the vectors.
        names = np.hstack([names, np.tile(lens.centre[names.shape[1] :], (len(names), 1))])
        pool, names, self.block = lens.sample, lens.centred(names), block
        if block == "smooth":
            pool, names = lens.smooth_sample, unit_length(names @ lens.to_fine)
        won = softmax(pool @ _aimed(pool, names), axis=1).T @ pool
        self.weights = _aimed(pool, unit_length(names + unit_length(won)))
        self.to_plain = np.linalg.inv(lens.to_broad) if block == "broad" else None

    def __call__(self, rows: Blocks) -> np.ndarray:
        seen = rows.named[self.block]
        seen = seen if self.to_plain is None else unit_length(seen @ self.to_plain)
        return softmax(seen @ self.weights, axis=1)


def _aimed(pool: np.ndarray, directions: np.ndarray) -> np.ndarray:
    spread = np.sqrt((pool @ directions.T).var(axis=1).mean())
    return directions.T * (SHARPNESS / (spread + 1e-6))
