"""Probabilities from a logistic model's weights, at close to the speed of reading the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.pools.containers import Matrix, is_sparse
from nextlabel.pools.pool import ROW_GROUP


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Softmax weights for every class but the first, whose logit is fixed at 0."""

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, estimator: Any) -> "LinearHead | None":
        """The head of a fitted logistic regression. A subclass may predict otherwise."""
        kind = type(estimator)
        if not kind.__module__.startswith("sklearn.") or not kind.__name__.startswith(
            "LogisticRegr"
        ):
            return None
        if is_sparse(weights := estimator.coef_):
            return None
        bias = np.broadcast_to(estimator.intercept_, len(weights))
        return (
            cls(weights, bias)
            if len(weights) == 1
            else cls(weights[1:] - weights[0], bias[1:] - bias[0])
        )

    def logits(self, rows: Matrix) -> np.ndarray:
        """`(classes, rows)`, so that each class's values lie together in memory."""
        size, width = rows.shape
        weights = self.weights.astype(rows.dtype, copy=False)
        logits = np.empty((len(weights) + 1, size), rows.dtype)
        if is_sparse(rows) or size % ROW_GROUP or not rows.flags.c_contiguous:
            logits[1:] = (rows @ weights.T).T
        else:
            # BLAS copies its input; a group this small is still in cache when it is multiplied.
            groups = rows.reshape(-1, ROW_GROUP, width)
            logits[1:] = (groups @ np.ascontiguousarray(weights.T)).reshape(size, -1).T
        logits[0] = 0
        logits[1:] += self.bias.astype(rows.dtype)[:, None]
        return logits


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    """In place."""
    logits -= logits.max(axis=axis, keepdims=True)
    np.exp(logits, out=logits)
    logits *= 1 / logits.sum(axis=axis, keepdims=True)
    return logits
