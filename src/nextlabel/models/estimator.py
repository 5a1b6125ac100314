"""scikit-learn's protocol for a classifier, without the second that importing its base classes takes."""

from inspect import signature
from typing import Any, Self


class Classifier:
    """A subclass keeps each argument of `__init__` under its name, and has `fit` and `predict`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        vars(self).update(params)
        return self

    def score(self, rows: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.base import ClassifierMixin

        return ClassifierMixin.score(self, rows, y, sample_weight)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
