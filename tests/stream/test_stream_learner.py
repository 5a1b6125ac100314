"""The stream learner, and simulate's stream mode."""

import json

import numpy as np
import pandas as pd
import pytest
from river import linear_model, naive_bayes, preprocessing, tree
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import nextlabel as nl
from nextlabel.stream.trainers import ModelSelector

NAMES = np.array(["low", "high"])


def two_blobs(rows):
    random = np.random.default_rng(0)
    y = random.integers(2, size=rows)
    return random.standard_normal((rows, 2)) + 3 * y[:, None] - 1.5, NAMES[y]


def run(learner, X, y, block=20):
    for rows in np.array_split(np.arange(len(y)), len(y) // block):
        for row in rows[learner.offer_many(X[rows], ids=rows).ask]:
            learner.tell(row, y[row])
    return learner


@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier("log_loss"),
        GaussianNB(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(),
        LinearSVC(),
        preprocessing.StandardScaler() | linear_model.LogisticRegression(),
        tree.HoeffdingTreeClassifier(),
        naive_bayes.GaussianNB(),
    ],
    ids=lambda model: f"{type(model).__module__.split('.')[0]} {type(model).__name__}",
)
def test_any_make_of_model_learns_from_late_and_missing_answers(model):
    X, y = two_blobs(600)
    learner, waiting = nl.StreamLearner(model, classes=NAMES, rate=0.15), []
    for rows in np.split(np.arange(600), 15):
        for row in waiting[::-1]:
            if row % 4:
                learner.tell(row, y[row] if row % 7 else None)
        waiting = rows[learner.offer_many(X[rows]).ask]
    assert np.mean(learner.predict(X) == y) > 0.93
    assert learner.estimate().unanswered > 10
    assert learner.model is not model


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda x: sparse.csr_array(x[None]),
        lambda x: pd.Series(x, ["a", "b"]),
        lambda x: pd.DataFrame([x], columns=["a", "b"]),
    ],
)
def test_a_row_may_come_in_any_container_and_its_buffer_be_reused(form):
    X, y = two_blobs(60)
    learner, buffer = nl.StreamLearner(LogisticRegression(), classes=NAMES, rate=0.3), np.zeros(2)
    asked = []
    for buffer[:] in X:
        asked += [decision.id] if (decision := learner.offer(form(buffer))) else []
    for row in asked:
        learner.tell(row, y[row])
    assert (learner.model.coef_ < -0.2).all()  # scikit-learn sorts "high" first


def test_texts_and_rivers_mappings_are_rows(tickets):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    learner = nl.StreamLearner(model, classes=sorted(set(tickets[1])), rate=0.2)
    words = nl.StreamLearner(naive_bayes.MultinomialNB(), classes=learner.classes, rate=0.3)
    counts = [dict.fromkeys(text.split(), 1) for text in tickets[0]]
    for one, rows in ((learner, tickets[0]), (words, counts)):
        for row, label in zip(rows[:200], tickets[1], strict=False):
            if decision := one.offer(row):
                one.tell(decision.id, label)
        assert np.mean(one.predict(rows[200:]) == tickets[1][200:]) > 0.75


@pytest.mark.parametrize("weighted", [True, False])
def test_weights_restore_the_traffics_class_shares(weighted):
    random = np.random.default_rng(0)
    y = (random.random(8000) < 0.1).astype(int)
    X = random.standard_normal((8000, 1)) + 2.5 * y[:, None]
    learner = nl.StreamLearner(GaussianNB(), classes=[0, 1], rate=0.05, weighted=weighted)
    prior = run(learner, X, y, 200).model.class_prior_[1]
    assert (abs(prior - 0.1) < 0.04) == weighted


def stuck(random, rows):
    """The first labels put the boundary at 0, and a far group, 30% of the rows, says otherwise."""
    far = random.random(rows) < 0.3
    X = random.standard_normal((rows, 2))
    X[far] = 0.3 * X[far] + [-3, 6]
    return X, ((X[:, 0] > 0) | far).astype(int), far


@pytest.mark.parametrize(("seed", "weighted"), [(0, True), (1, None)])
def test_it_frees_a_stuck_boundary_where_a_plain_threshold_cannot(seed, weighted):
    X, y, far = stuck(np.random.default_rng(seed), 2000)
    first = np.flatnonzero(~far)[:60]
    known, plain = list(first), LogisticRegression().fit(X[first], y[first])
    for rows in np.split(np.arange(2000), 40):
        known += rows[plain.predict_proba(X[rows]).max(axis=1) < 0.7].tolist()
        plain.fit(X[known], y[known])
    rate = (len(known) - 60) / 2000
    learner = nl.StreamLearner(LogisticRegression(), classes=[0, 1], rate=rate, weighted=weighted)
    learner.teach(X[first], y[first])
    assert plain.predict(X[far]).mean() < 0.1
    assert run(learner, X, y, 100).predict(X[far]).mean() > 0.95
    assert np.mean(learner.predict(X) == y) > plain.score(X, y) + 0.1


@pytest.mark.parametrize(("heavy", "expected"), [(1, 0), (40, 1)])
def test_the_copy_that_errs_less_on_the_traffic_is_used(heavy, expected):
    """Class 1 is one answer in four. Its first row is heavy, and its others are if they are many."""
    selector = ModelSelector(DummyClassifier(), np.arange(2), 0, 100, None)
    row = np.zeros((1, 1))
    for at, key in enumerate([1, 0, 0, 0] * 8):
        weight = 40 if at == 0 else heavy if key else 1
        selector.evaluate(row, key, weight)
        selector.learn(row, key, weight)
    assert selector.best.proba(row).argmax() == expected


def test_it_forgets_after_a_drift_though_its_model_cannot():
    X, y = two_blobs(2400)
    learner = nl.StreamLearner(GaussianNB(), classes=NAMES, rate=0.5)
    learner.teach(X[:500], y[:500])
    assert np.mean(run(learner, -X[500:900], y[500:900], 100).predict(-X) == y) > 0.9


def test_a_fitted_model_serves_until_its_refit_is_better():
    X, y = two_blobs(400)
    learner = nl.StreamLearner(LogisticRegression().fit(X, y), classes=NAMES, rate=0.1)
    learner.teach([[5, 5], [-5, -5]], NAMES)
    assert np.mean(learner.predict(X) == y) > 0.95
    assert np.mean(run(learner, -X, y, 100).predict(-X) == y) > 0.9


def test_an_early_row_with_a_gap_does_not_spoil_later_fits(caplog):
    X, y = two_blobs(200)
    learner = nl.StreamLearner(LogisticRegression(), classes=NAMES, rate=0.1)
    learner.teach([[np.nan, 0]], ["low"])
    assert np.mean(run(learner, X, y, 50).predict(X) == y) > 0.9
    assert "NaN" in caplog.text


def test_a_fitted_model_goes_on_and_is_left_as_it_was():
    X, y = two_blobs(200)
    model = SGDClassifier("log_loss", random_state=0).fit(X, y)
    before, learner = model.coef_.copy(), nl.StreamLearner(model, classes=NAMES, rate=0.2)
    assert learner.predict_proba(X) == pytest.approx(model.predict_proba(X)[:, ::-1])
    run(learner, X, y)
    assert (model.coef_ == before).all()


def test_simulate_pairs_a_stream_against_random(cli, write_csv):
    X, y = two_blobs(400)
    options = {"budget": 40, "first": 10, "runs": 2, "jobs": 1, "stream": True}
    result = nl.simulate(X, y, model=GaussianNB(), **options)
    assert result.labels.tolist() == [10, 20, 30, 40]
    assert (result.scores["margin"][:, 0] == result.scores["random"][:, 0]).all()
    assert (result.scores["margin"] != result.scores["random"]).any()
    assert result.curve("margin")[-1] > 0.93
    with pytest.raises(nl.NextlabelError, match="cannot judge a row alone"):
        nl.simulate(X, y, strategies="badge", **options)
    write_csv("b.csv", [{"a": a, "b": b, "y": c} for (a, b), c in zip(X, y, strict=True)])
    arguments = "b.csv --label y --stream --budget 40 --runs 2 --jobs 1 --json"
    found = json.loads(cli("simulate", *arguments.split()).out)["strategies"]
    assert found["margin"]["mean"][-1] > 0.93
