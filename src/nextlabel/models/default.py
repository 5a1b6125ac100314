"""The model that is used when the user names none."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from nextlabel.features.features import Features


class DefaultClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression on all the features, averaged with extra trees where there is a table."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, features: Features, y: Any) -> Self:
        self.seen_columns_ = np.unique(features.sparse.indices)
        self.linear_ = LogisticRegression(C=1 if features.table.shape[1] else 20, max_iter=300)
        self.linear_.fit(self._all(features), y)
        self.classes_, self.trees_ = self.linear_.classes_, None
        if features.table.shape[1]:
            self.trees_ = ExtraTreesClassifier(max_features=0.5, random_state=self.random_state)
            self.trees_.fit(features.table, y)
        return self

    def predict_proba(self, features: Features) -> np.ndarray:
        proba = self.linear_.predict_proba(self._all(features))
        return (
            proba
            if self.trees_ is None
            else (proba + self.trees_.predict_proba(features.table)) / 2
        )

    def predict(self, features: Features) -> np.ndarray:
        return self.classes_[self.predict_proba(features).argmax(axis=1)]

    def _all(self, features: Features) -> Any:
        dense = np.hstack([np.arcsinh(features.table), features.vectors])
        if not len(self.seen_columns_):
            return dense
        return sparse.hstack(
            [sparse.csr_array(dense), features.sparse[:, self.seen_columns_]], "csr"
        )
