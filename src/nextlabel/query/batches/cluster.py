"""The best row of each of k clusters (after Zhdanov, 2019)."""

import warnings

import numpy as np

from nextlabel.data.containers import Matrix, is_sparse


def best_of_each_cluster(rows: Matrix, scores: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Cluster by k-means, weighted by score. The rows must be in order, best first."""
    from scipy import sparse
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if is_sparse(rows):  # k-means keeps dense centres, so empty columns would fill memory
        rows = sparse.csr_matrix(rows[:, np.unique(rows.indices) if rows.nnz else [0]].tocoo())
    weights = scores + 1e-6 * (scores.max() or 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
        clusters = KMeans(min(k, len(scores)), n_init=1, random_state=seed)
        clusters.fit(rows, sample_weight=weights)
    return np.sort(np.unique(clusters.labels_, return_index=True)[1])
