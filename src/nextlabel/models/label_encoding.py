"""Named classes for a model that takes only the labels 0 to k - 1, as XGBoost's does."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if

from nextlabel.data.containers import Rows


def _wraps(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class LabelEncodedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a copy of `estimator` on each label's place among the sorted labels."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, rows: Rows, y: Any, **options: Any) -> Self:
        self.classes_, places = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator, safe=False)
        self.estimator_.fit(rows, places, **options)
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        if hasattr(self, "predict_proba"):
            return self.classes_[self.predict_proba(rows).argmax(axis=1)]
        return self.classes_[self.estimator_.predict(rows)]

    @_wraps("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Rows) -> np.ndarray:
        # A model that was told how many classes to expect also scores those with no label yet.
        proba = np.asarray(self.estimator_.predict_proba(rows))[:, : len(self.classes_)]
        return proba / proba.sum(axis=1, keepdims=True)

    @_wraps("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, rows: Rows) -> np.ndarray:
        return np.asarray(self.estimator_.decision_function(rows))
