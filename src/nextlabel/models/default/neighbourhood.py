"""Move a table's rows towards their neighbours in the pool, as a cluster tends to share a label."""

import numpy as np
from scipy import sparse

from nextlabel.data.linalg import squared_norms

ANCHORS, LOTS, AXES, STEPS = 4000, 4, 24, 3
JITTER = 0.01
"""Of each axis's deviation. Ties between anchors would otherwise be broken by rounding errors,
which differ with the batch that a row comes in."""
ROWS_AT_ONCE = 128
"""So that their distances to the anchors stay in the processor's cache."""


class Neighbourhood:
    """Gives each row the mean of the pool's rows at which a short random walk from it would end.

    The walk is among a sample, the anchors, which is dealt into a few lots. A row's neighbours are
    the nearest anchor of each lot, along the main axes: far quicker to find than the few nearest of all.
    """

    def __init__(self, pool: np.ndarray) -> None:
        from sklearn.utils.extmath import randomized_svd  # texts are spared the import

        random, self.lots = np.random.default_rng(0), min(LOTS, len(pool))
        anchors = pool[
            random.permutation(len(pool))[: min(len(pool), ANCHORS) // self.lots * self.lots]
        ]
        self.centre = anchors.mean(axis=0)
        self.axes = randomized_svd(anchors - self.centre, AXES, n_iter=2, random_state=0)[2].T
        places = (anchors - self.centre) @ self.axes
        places += JITTER * places.std(axis=0) * random.standard_normal(places.shape, np.float32)
        self.to_distances = np.vstack([-2 * places.T, squared_norms(places)])
        links = self._links(anchors)
        links = links + links.T
        for _ in range(STEPS):
            anchors = links @ anchors / links.sum(axis=1)[:, None]
        self.ends = anchors

    def _links(self, rows: np.ndarray) -> sparse.csr_array:
        """Rows by anchors, with an equal share for each of a row's neighbours."""
        places = np.pad((rows - self.centre) @ self.axes, [(0, 0), (0, 1)], constant_values=1)
        anchors, nearest = self.to_distances.shape[1], np.empty((len(rows), self.lots), int)
        size = anchors // self.lots
        for at in range(0, len(rows), ROWS_AT_ONCE):
            apart = places[at : at + ROWS_AT_ONCE] @ self.to_distances  # less the row's own norm
            nearest[at : at + ROWS_AT_ONCE] = apart.reshape(-1, self.lots, size).argmin(axis=2)
        nearest += np.arange(0, anchors, size)
        shares = np.full(nearest.size, 1 / self.lots, np.float32)
        starts = np.arange(0, nearest.size + 1, self.lots)
        return sparse.csr_array((shares, nearest.ravel(), starts), (len(rows), anchors))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._links(rows) @ self.ends
