"""Committees: models that all fit the labels, and differ elsewhere."""

import re
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from nextlabel.data.containers import Rows, take
from nextlabel.errors import NextlabelError
from nextlabel.models.fitted import Fitted, fit_quietly, fresh_copy
from nextlabel.models.linear import LinearHead

FORESTS = re.compile("(RandomForest|ExtraTrees)(Classifier|Regressor)")
Votes = Callable[[Rows], np.ndarray]
"""From rows to `(rows, members, classes)` of probabilities, or `(rows, members, 1)` of numbers."""


class _Members(BaseEstimator):  # type: ignore[misc]
    def __init__(self, members: Sequence[Any], random_state: int | None = None) -> None:
        self.members, self.random_state = members, random_state

    def fit(self, rows: Rows, y: Any) -> Self:
        seeds = np.random.default_rng(self.random_state).integers(2**31, size=len(self.members))
        copies = map(fresh_copy, self.members, seeds.tolist())
        return self.adopt([fit_quietly(copy, rows, y) for copy in copies])

    def adopt(self, members: list[Fitted]) -> Self:
        """Take members that are fitted already."""
        self.voters_ = members
        return self


class RegressorCommittee(RegressorMixin, _Members):  # type: ignore[misc]
    """A list of regressors as one, which predicts their mean."""

    def votes(self, rows: Rows) -> np.ndarray:
        return np.column_stack([member.numbers(rows) for member in self.voters_])[..., None]

    def predict(self, rows: Rows) -> np.ndarray:
        return self.votes(rows).mean(axis=(1, 2))


class Committee(ClassifierMixin, _Members):  # type: ignore[misc]
    """A list of classifiers as one, which predicts their mean."""

    def adopt(self, members: list[Fitted]) -> Self:
        named = all(hasattr(member.estimator, "classes_") for member in members)
        if named:
            self.classes_ = np.unique(np.concatenate([member.classes for member in members]))
        are_alike = named and all(np.array_equal(m.classes, self.classes_) for m in members)
        self._heads = LinearHead.stacked([member.head for member in members]) if are_alike else None
        return super().adopt(members)

    def votes(self, rows: Rows) -> np.ndarray:
        is_linear = all(member.head and member.fits_head(rows) for member in self.voters_)
        if is_linear and self._heads and (votes := self._heads.proba(rows)) is not None:
            return votes
        if not hasattr(self, "classes_"):
            return np.stack([member.proba(rows) for member in self.voters_], axis=1)
        return np.stack([member.proba_of(self.classes_, rows) for member in self.voters_], axis=1)

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self.votes(rows).mean(axis=1)

    def predict(self, rows: Rows) -> np.ndarray:
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def _votes_of(members: list[Fitted]) -> Votes:
    kind = RegressorCommittee if members[0].gives_numbers else Committee
    return kind([]).adopt(members).votes


def _refitted(model: Fitted, rows: Rows, y: np.ndarray, seed: int) -> Fitted:
    return fit_quietly(fresh_copy(model.estimator, seed, reseed=True), rows, y)


def by_bootstrap(
    model: Fitted, rows: Rows, y: np.ndarray, size: int, random: np.random.Generator
) -> Votes:
    """Each class is resampled on its own, so that every member knows every class."""
    strata = np.zeros(len(y)) if model.gives_numbers else y
    by_class = [np.flatnonzero(strata == name) for name in np.unique(strata)]
    members = []
    for seed in random.integers(2**31, size=size).tolist():
        drawn = np.concatenate([random.choice(some, len(some)) for some in by_class])
        members.append(_refitted(model, take(rows, drawn), y[drawn], seed))
    return _votes_of(members)


def by_seed(
    model: Fitted, rows: Rows, y: np.ndarray, size: int, random: np.random.Generator
) -> Votes:
    seeds = random.integers(2**31, size=size).tolist()
    votes = _votes_of([_refitted(model, rows, y, seed) for seed in seeds])

    def checked(some: Rows) -> np.ndarray:
        found = votes(some)
        if len(found) > 20 and (found == found[:, :1]).all():
            raise NextlabelError(
                'This model is the same whatever its seed: use committee="bootstrap".'
            )
        return found

    return checked


def has_trees(model: Fitted) -> bool:
    return bool(FORESTS.fullmatch(type(model.final).__name__))


def by_trees(model: Fitted) -> Votes:
    if not has_trees(model):
        raise NextlabelError('committee="trees" needs a random forest or extra trees.')

    def votes(rows: Rows) -> np.ndarray:
        matrix = model.transformed(rows).astype(np.float32, copy=False)
        predict = methodcaller("predict" if model.gives_numbers else "predict_proba", matrix)
        return np.atleast_3d(np.stack(list(map(predict, model.final.estimators_)), axis=1))

    return votes
