"""A fitted classifier of any make, behind the few calls that nextlabel needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.models.linear import LinearHead, softmax
from nextlabel.pools.containers import Rows, as_matrix, is_frame, is_numeric
from nextlabel.pools.pool import Pool


def parts(estimator: Any) -> Iterator[Any]:
    """An estimator, and every estimator within it."""
    yield estimator
    if hasattr(estimator, "get_params"):
        yield from (part for part in estimator.get_params().values() if hasattr(part, "fit"))


def check_classifier(estimator: Any, *, fitted: bool) -> None:
    name = getattr(estimator, "__name__", type(estimator).__name__)
    if isinstance(estimator, type):
        raise NextlabelError(f"The model must be an instance, such as {name}(), not the class.")
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise NextlabelError(
            f"{name} has neither predict_proba nor decision_function, so it cannot say which rows "
            "it is unsure of. Use a classifier that has one."
        )
    if not fitted and not hasattr(estimator, "fit"):
        raise NextlabelError(f"{name} has no fit method, so it cannot learn from labels.")


class Fitted:
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.gives_probabilities = hasattr(estimator, "predict_proba")
        self.head = LinearHead.of(estimator)
        # Other makers' models may keep state while they predict.
        self.threaded = all(
            type(part).__module__.startswith(("sklearn.", "nextlabel."))
            for part in parts(estimator)
        )

    @property
    def classes(self) -> np.ndarray:
        return np.asarray(self.estimator.classes_)

    def proba(self, rows: Rows) -> np.ndarray:
        """`(rows, classes)`. From decision scores, it ranks rows but is no probability."""
        if self.head and self._fits_head(rows):
            with np.errstate(invalid="ignore", over="ignore"):
                logits = self.head.logits(as_matrix(rows))
                if np.isfinite(logits.sum()):  # else the estimator words the error
                    return softmax(logits, axis=0).T
        if self.gives_probabilities:
            return np.asarray(self.estimator.predict_proba(rows))
        scores = np.array(self.estimator.decision_function(rows), float)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        elif getattr(self.estimator, "decision_function_shape", None) == "ovo":
            raise NextlabelError(
                'The model must score each class: set decision_function_shape="ovr".'
            )
        return softmax(scores, axis=1)

    def _fits_head(self, rows: Rows) -> bool:
        named = getattr(self.estimator, "feature_names_in_", None)
        if is_frame(rows) and named is not None and list(rows.columns) != list(named):
            return False
        return is_numeric(rows) and rows.shape[1:] == (self.estimator.coef_.shape[1],)

    def over(self, inputs: Pool) -> Pool:
        """A pool that reads as this model's probabilities."""
        width = len(getattr(self.estimator, "classes_", ()))
        return inputs.through(self.proba, threaded=self.threaded, width=width)
