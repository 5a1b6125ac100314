"""Probabilities from logistic models' weights, at close to the speed of reading the rows."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix, Rows, as_matrix, is_sparse
from nextlabel.data.softmax import softmax
from nextlabel.io.onnx import onnx_session

FEWEST_ONNX_ROWS = 2048
ROUNDING = 1e-5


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
        return cls(np.vstack([h.weights for h in linear]), np.vstack([h.bias for h in linear]))

    def proba(self, rows: Rows) -> np.ndarray | None:
        """`(rows, models, classes)`; None if a cell is not finite, for the estimator to word."""
        with np.errstate(invalid="ignore", over="ignore"):
            logits = self._logits(as_matrix(rows))
            if not np.isfinite(logits[:, 1].sum()):  # a bad cell shows in every class's logit
                return None
            return softmax(logits, axis=1).transpose(2, 0, 1)

    def near_ties(self, rows: Rows, lead: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Of one model: the rows whose likeliest class may lead by `lead` or less, and their
        probabilities. Others are ruled out by their logits, which spares them the softmax.

        The likeliest of k classes has at least 1/k, so it leads by at least (1 - exp(-gap)) / k.
        """
        with np.errstate(invalid="ignore", over="ignore"):
            (logits,) = self._logits(as_matrix(rows))
            if not np.isfinite(logits[1].sum()):
                return None
        least = logits.max(axis=0)
        least += np.log(max(1 - len(logits) * (lead + ROUNDING), 1e-30))
        rivals = (logits >= least).view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(logits)))
        near = np.flatnonzero(rivals > 1)
        # A lone row would be summed in another order, and so differ in its last digit.
        return near, softmax(logits.take(np.append(near, [0, 0]), axis=1), axis=0).T[:-2]

    def _logits(self, rows: Matrix) -> np.ndarray:
        """`(models, classes, rows)`, so that each class's values lie together in memory."""
        (size, width), (models, others, _) = rows.shape, self.weights.shape
        weights = self.weights.reshape(-1, width).astype(rows.dtype, copy=False)
        raw = (rows @ weights.T).T if is_sparse(rows) else thin_product(rows, weights)
        logits = np.empty((models, others + 1, size), rows.dtype)
        logits[:, 0] = 0
        bias = self.bias.astype(rows.dtype)[..., None]
        np.add(raw.reshape(models, others, size), bias, out=logits[:, 1:])
        return logits


@cache
def _session() -> Any:
    return onnx_session(Path(__file__).with_name("matmul.onnx"))  # by tools/make_matmul_graph.py


def thin_product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights @ rows.T`, which is where scoring a large pool spends its time.

    BLAS first copies the rows into its own layout. ONNX Runtime's kernel reads them where they lie,
    which is measurably quicker when so little arithmetic is done on each.

    >>> rows, weights = np.ones((5000, 3), np.float32), np.array([[1, 2, 3], [0, 0, 1]], np.float32)
    >>> thin_product(rows, weights)[:, -1]
    array([6., 1.], dtype=float32)
    """
    is_large = len(rows) >= FEWEST_ONNX_ROWS and len(weights) > 1
    if not (is_large and rows.dtype == np.float32 and rows.flags.c_contiguous):
        return weights @ rows.T
    return _session().run(None, {"a": rows, "b": np.ascontiguousarray(weights.T)})[0].T
