"""Probabilities from logistic models' weights, at close to the speed of reading the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix, Rows, as_matrix, is_sparse
from nextlabel.models.softmax import softmax
from nextlabel.models.thin_product import thin_product


def is_logistic(estimator: Any) -> bool:
    """scikit-learn's own: a subclass may predict otherwise."""
    kind = type(estimator)
    return kind.__module__.startswith("sklearn.") and kind.__name__.startswith("LogisticRegression")


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Softmax weights of some models, as `(models, classes - 1, features)`.

    The first class's logit is fixed at 0, which saves its share of the work.
    """

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, estimator: Any) -> "LinearHead | None":
        if not is_logistic(estimator) or is_sparse(weights := estimator.coef_):
            return None
        bias = np.broadcast_to(estimator.intercept_, len(weights))
        if len(weights) > 1:
            weights, bias = weights[1:] - weights[0], bias[1:] - bias[0]
        return cls(weights[None], bias[None])

    @classmethod
    def stacked(cls, heads: "list[LinearHead | None]") -> "LinearHead | None":
        """Several heads as one matrix product, if all are linear and of one shape."""
        linear = [head for head in heads if head is not None]
        if len(linear) < len(heads) or len({head.weights.shape for head in linear}) > 1:
            return None
        return cls(
            np.concatenate([h.weights for h in linear]), np.concatenate([h.bias for h in linear])
        )

    def proba(self, rows: Rows) -> np.ndarray | None:
        """`(rows, models, classes)`; None if a cell is not finite, for the estimator to word."""
        with np.errstate(invalid="ignore", over="ignore"):
            logits = self._logits(as_matrix(rows))
            if not np.isfinite(logits[:, 1].sum()):  # a bad cell shows in every class's logit
                return None
            return softmax(logits, axis=1).transpose(2, 0, 1)

    def _logits(self, rows: Matrix) -> np.ndarray:
        """`(models, classes, rows)`, so that each class's values lie together in memory."""
        (size, width), (models, others, _) = rows.shape, self.weights.shape
        weights = self.weights.reshape(-1, width).astype(rows.dtype, copy=False)
        raw = (rows @ weights.T).T if is_sparse(rows) else thin_product(rows, weights)
        logits = np.empty((models, others + 1, size), rows.dtype)
        logits[:, 0] = 0
        np.add(
            raw.reshape(models, others, size),
            self.bias.astype(rows.dtype)[..., None],
            out=logits[:, 1:],
        )
        return logits
