"""Models from outside scikit-learn, which make demands of their own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nextlabel as nl


class Boosted(ClassifierMixin, BaseEstimator):
    """Like XGBoost, it takes only the labels 0 to k - 1, and scores `num_class` classes if told to."""

    def __init__(self, num_class=0):
        self.num_class = num_class

    def fit(self, rows, y, sample_weight=None):
        self.classes_ = np.arange(len(set(y)))
        if set(y) != set(self.classes_):
            raise ValueError("Invalid classes inferred from unique values of `y`.")
        self.inner_ = LogisticRegression().fit(rows, y, sample_weight)
        return self

    def predict_proba(self, rows):
        spare = max(self.num_class - len(self.classes_), 0)
        proba = np.pad(self.inner_.predict_proba(rows), [(0, 0), (0, spare)], constant_values=0.01)
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)


MODELS = {
    "alone": Boosted(),
    "told the classes": Boosted(num_class=3),
    "pipeline": make_pipeline(StandardScaler(), Boosted()),
    "search": GridSearchCV(Boosted(), {"num_class": [0]}, cv=2, error_score="raise"),
    "committee": [Boosted(), LogisticRegression()],
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize("names", [["spam", "ham", "eggs"], [7, -1, 3], [0, 1, 2], [0, 2, 1]])
def test_any_classes_are_learnt_while_one_has_no_label_and_after(blobs, model, names):
    X, y = blobs[0], np.array(names)[blobs[1]]
    learner, two = nl.Learner(X, classes=names, model=model), np.flatnonzero(blobs[1] < 2)
    learner.tell(two[:60], y[two[:60]])
    assert np.mean(learner.predict()[two] == y[two]) > 0.85
    np.testing.assert_allclose(learner.predict_proba()[:, :2].sum(axis=1), 1)
    learner.tell(range(100), y[:100])
    assert np.mean(learner.predict() == y) > 0.85
    shipped = pickle.loads(pickle.dumps(learner.model))
    assert (shipped.predict(X) == learner.predict()).all()
    assert clone(shipped).fit(X, y).score(X, y) > 0.85


@each_model
@pytest.mark.parametrize(
    "strategy", ["bald", "margin,calibrate=platt", "error-reduction,candidates=3"]
)
def test_strategies_that_refit_it_take_named_classes(blobs, model, strategy):
    X, names = blobs[0], np.array(["a", "b", "c"])
    named, numbered = (
        nl.select(X[40:], 3, model=model, X_labelled=X[:40], y_labelled=y[:40], strategy=strategy)
        for y in (names[blobs[1]], blobs[1])
    )
    assert named.tolist() == numbered.tolist()


def test_it_learns_named_classes_from_a_stream(blobs):
    X, y = blobs[0], np.array(["spam", "ham", "eggs"])[blobs[1]]
    learner = nl.StreamLearner(Boosted(), classes=["spam", "ham", "eggs"], rate=0.5)
    for row in range(200):
        if learner.offer(X[row], id=row).ask:
            learner.tell(row, y[row])
    assert np.mean(learner.predict(X) == y) > 0.85


class Weighted(LogisticRegression):
    """Of another make, and takes names."""


def test_class_weights_by_name_still_apply(blobs):
    X, y = blobs[0], np.where(blobs[1], "ham", "spam")
    model = Weighted(class_weight={"spam": 50, "ham": 1})
    learner = nl.Learner(X, model=model)
    learner.tell(range(400), y)
    assert (learner.predict() == model.fit(X, y).predict(X)).all()


class CatBoostError(Exception):
    __module__ = "_catboost"


class NumbersOnly(Boosted):
    def fit(self, rows, y, sample_weight=None):
        if isinstance(rows, pd.DataFrame):
            raise CatBoostError("Cannot convert 'red' to float")
        return super().fit(rows, y)


def test_a_model_that_refuses_words_with_its_own_error_is_given_features(blobs):
    frame = pd.DataFrame(blobs[0]).assign(colour=["red", "blue"] * 200)
    learner = nl.Learner(frame, model=NumbersOnly())
    learner.tell(range(100), blobs[1][:100])
    assert np.mean(learner.predict() == blobs[1]) > 0.85
