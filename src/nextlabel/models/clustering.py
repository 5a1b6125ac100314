"""What rows show without labels: the groups that they fall in, and which are unlike the others."""

import warnings

import numpy as np
from scipy.stats import binom
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors

from nextlabel.data.containers import is_sparse
from nextlabel.data.linalg import folded, squared_norms
from nextlabel.data.pool import Pool

MOST_COLUMNS, STARTS = 1024, 3
NEAREST, NEIGHBOURS = 3, 10
FAR, UNLIKELY = 0.8, 0.02


def coordinates(space: Pool, rows: np.ndarray) -> np.ndarray:
    """Of some rows: dense, and of bounded width."""

    def narrow(some: np.ndarray) -> np.ndarray:
        is_wide = is_sparse(some) or some.shape[1] > MOST_COLUMNS
        return folded(some, MOST_COLUMNS) if is_wide else some

    return np.concatenate(space.subset(rows).each_block(lambda some, _: narrow(some), MOST_COLUMNS))


def clusters(points: np.ndarray, k: int, seed: int) -> list[np.ndarray]:
    """Up to `k` by k-means, largest first. In each, the most central come first, and copies last.

    >>> clusters(np.array([[0.0], [9.0], [1.0], [1.0], [3.0]]), 2, seed=0)
    [array([2, 0, 4, 3]), array([1])]
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
        means = KMeans(min(k, len(points)), n_init=STARTS, random_state=seed % 2**32).fit(points)
    distances = squared_norms(points - means.cluster_centers_[means.labels_])
    first: dict[bytes, int] = {}
    is_copy = np.array([first.setdefault(one.tobytes(), at) != at for at, one in enumerate(points)])
    order = np.lexsort((distances, is_copy))
    found = (order[means.labels_[order] == label] for label in np.unique(means.labels_))
    return sorted(found, key=len, reverse=True)


def novelties(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Whether each new point is unlike the known ones.

    It is if it lies further from them than any of them does. It also is if it lies further than most
    do, and more of its neighbours are new than chance explains. The new must be in random order.
    """
    if len(known) <= NEIGHBOURS:
        return np.zeros(len(new), bool)
    index = NearestNeighbors(n_neighbors=NEAREST).fit(known)
    usual, own = index.kneighbors()[0].mean(axis=1), index.kneighbors(new)[0].mean(axis=1)
    both = np.vstack([known, new[: len(known)]])  # with more new points, no count would stand out
    nearest = NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(both).kneighbors(new)[1]
    is_itself = nearest == len(known) + np.arange(len(new))[:, None]
    nearest = np.take_along_axis(nearest, is_itself.argsort(axis=1, kind="stable"), 1)[:, :-1]
    chance = binom.sf(
        (nearest >= len(known)).sum(axis=1) - 1, NEIGHBOURS, 1 - len(known) / len(both)
    )
    return (own > usual.max()) | ((own > np.quantile(usual, FAR)) & (chance < UNLIKELY))
