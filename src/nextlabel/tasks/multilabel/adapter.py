"""A user's classifier, behind the one form of probabilities that the rest reads."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import get_tags

from nextlabel.data.containers import Rows, count, take
from nextlabel.errors import NextlabelError
from nextlabel.models.validation import is_fitted
from nextlabel.tasks.multilabel.model.partial import known_parts

EVEN = 0.5


class MultiLabelAdapter(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-label classifier is fitted on a 0/1 matrix, and any other once for each class.

    Few classifiers take a class that all rows have or lack, so such a one gets its rate.
    """

    threshold_ = EVEN

    def __init__(self, estimator: Any, classes: Sequence[Any] | None = None) -> None:
        self.estimator, self.classes = estimator, classes

    @classmethod
    def of(cls, model: Any) -> "MultiLabelAdapter":
        return model if isinstance(model, cls) else cls(model)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fits_") or is_fitted(self.estimator)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def __repr__(self) -> str:
        return repr(self.estimator)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def fit(self, rows: Rows, y: Any) -> Self:
        """`y` has a 0/1 column for each class, with NaN where a row's answer does not say."""
        y = np.asarray(y, float)
        known, hits = ~np.isnan(y), np.nansum(y, axis=0)
        self.classes_ = np.arange(y.shape[1]) if self.classes is None else np.asarray(self.classes)
        self.rates_ = (hits + y.shape[1] ** -1) / (known.sum(axis=0) + 1 + y.shape[1] ** -1)
        varied = np.where((hits > 0) & (hits < known.sum(axis=0)), y, np.nan)
        self.takes_several_, self.fits_ = _takes_several(self.estimator), []
        for kept, alike in known_parts(varied):
            for columns in [alike] if self.takes_several_ else alike[:, None]:
                # One column alone would be taken for two classes, so it is given twice.
                targets = y[kept][:, np.resize(columns, max(len(columns), 2))].astype(int)
                fitted = clone(self.estimator, safe=False)
                fitted.fit(take(rows, kept), targets if self.takes_several_ else targets[:, 0])
                self.fits_.append((columns, fitted))
        return self

    def predict_proba(self, rows: Rows) -> np.ndarray:
        if not hasattr(self, "fits_"):  # the user fitted it
            return _proba(self.estimator, rows)
        proba = np.tile(self.rates_, (count(rows), 1))
        for columns, fitted in self.fits_:
            found = _proba(fitted, rows)
            proba[:, columns] = found[:, : len(columns)] if self.takes_several_ else found[:, -1:]
        return proba

    def predict(self, rows: Rows) -> np.ndarray:
        return (self.predict_proba(rows) > self.threshold_).astype(int)


def _takes_several(estimator: Any) -> bool:
    """A model that does not say is taken to."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return True
    tags = get_tags(estimator)
    return tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)


def _proba(estimator: Any, rows: Rows) -> np.ndarray:
    if not hasattr(estimator, "predict_proba"):
        return expit(np.reshape(estimator.decision_function(rows), (count(rows), -1)))
    return by_class(estimator.predict_proba(rows))


def by_class(proba: Any) -> np.ndarray:
    """`(rows, classes)`, also from scikit-learn's list with a `(rows, 2)` array for each class.

    >>> by_class([np.array([[0.9, 0.1]]), np.array([[0.3, 0.7]]), np.array([[1.0]])])
    array([[0.1, 0.7, 0. ]])
    """
    if isinstance(proba, list | tuple | np.ndarray) and len(proba) and np.ndim(proba[0]) == 2:
        if any(np.shape(one)[1] > 2 or len(one) != len(proba[0]) for one in proba):
            raise NextlabelError(
                "Each class's probabilities need a row for each row, and two columns."
            )
        return np.column_stack([np.asarray(one)[:, 1:].sum(axis=1) for one in proba])
    return np.asarray(proba.toarray() if hasattr(proba, "toarray") else proba, float)
