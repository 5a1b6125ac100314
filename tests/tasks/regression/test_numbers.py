import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.setup import default_regressor
from nextlabel.models.training import TooFewLabels, train
from nextlabel.query.strategy import names
from nextlabel.tasks.regression.target import NumberTarget

X, Y = make_friedman1(500, 6, noise=0.5, random_state=0)
KNOWN = {"X_labelled": X[:40], "y_labelled": Y[:40]}


def predicted(corpus, y, labels):
    """Predictions and deviations for the rows after the labelled ones."""
    trained = train(default_regressor(corpus), corpus, np.arange(labels), y[:labels], None, 0)
    return trained.numbers(corpus, np.arange(labels, len(y))).take().T


@pytest.mark.parametrize(
    ("rows", "y", "lead"), [(X, Y, 0.04), (*load_diabetes(return_X_y=True), -0.03)]
)
def test_the_default_matches_usual_models_and_knows_its_error(rows, y, lead):
    mean, deviation = predicted(Corpus.of(rows), y, 150)
    rivals = RandomForestRegressor(30, random_state=0), LinearRegression()
    best = max(rival.fit(rows[:150], y[:150]).score(rows[150:], y[150:]) for rival in rivals)
    assert r2_score(y[150:], mean) > best + lead
    assert 0.88 < (abs(y[150:] - mean) < 1.96 * deviation).mean() < 0.995


def test_the_deviation_follows_the_noise():
    random = np.random.default_rng(0)
    rows = random.uniform(-1, 1, (900, 2))
    y = 3 * rows[:, 0] + np.where(rows[:, 0] > 0, 1, 0.1) * random.normal(size=900)
    _, deviation = predicted(Corpus.of(rows), y, 300)
    assert deviation[rows[300:, 0] > 0.3].mean() > 2 * deviation[rows[300:, 0] < -0.3].mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_effects_that_multiply_are_learnt_from_few_labels(sign):
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 6))
    y = sign * np.exp(0.6 * rows.sum(axis=1))
    assert r2_score(y[50:], predicted(Corpus.of(rows), y, 50)[0]) > 0.97


def test_a_slope_is_carried_on_beyond_the_labelled_rows():
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    rows = rows[np.argsort(abs(rows[:, 0]))]
    y = 3 * rows[:, 0] + rows[:, 1]
    assert r2_score(y[120:], predicted(Corpus.of(rows), y, 120)[0]) > 0.9


def test_a_number_that_is_mostly_zero_is_predicted_at_its_mean():
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(900, 3)), (random.random(900) < 0.25) * random.gamma(4, size=900)
    assert predicted(Corpus.of(rows), y, 300)[0].mean() == pytest.approx(y[:300].mean(), rel=0.1)


def test_a_few_rows_far_out_do_not_break_the_fit():
    rows = np.random.default_rng(0).normal(size=(1500, 4))
    rows[:3, 0] = 1e6
    assert abs(predicted(Corpus.of(rows), rows[:, 0], 700)[0]).max() < 1e4


def test_units_do_not_matter():
    plain, moved = (predicted(Corpus.of(X), y, 60) for y in (Y, 1e12 + 1e3 * Y))
    assert (moved[0] - 1e12) / 1e3 == pytest.approx(plain[0], abs=0.3)
    assert moved[1] / 1e3 == pytest.approx(plain[1], rel=0.1)


def test_texts_embeddings_and_sparse_rows():
    random = np.random.default_rng(0)
    words = random.choice(["good", "bad", "table", "chair", "river"], (300, 6))
    texts, y = list(map(" ".join, words)), (words == "good").sum(1) - (words == "bad").sum(1)
    counts = TfidfVectorizer().fit_transform(texts)
    vectors = counts @ random.normal(size=(5, 48))
    for corpus in (
        Corpus.of(texts, encoder="none"),
        Corpus.of(texts, vectors),
        Corpus.of(sparse.csr_array(counts)),
    ):
        mean, deviation = predicted(corpus, y, 120)
        assert r2_score(y[120:], mean) > 0.75
        assert (deviation > 0).all()
    own = make_pipeline(TfidfVectorizer(), Ridge())
    assert len(nl.select(texts, 3, model=own, X_labelled=texts[:20], y_labelled=y[:20])) == 3


@pytest.mark.parametrize("name", [*names(NumberTarget()), "committee-variance+cluster"])
@pytest.mark.parametrize("model", [None, Ridge(), Ridge().fit(X[:40], Y[:40])])
def test_every_strategy_gives_a_full_batch(name, model):
    name += ",members=2" * ("committee" in name)
    picks = nl.select(X, 7, model=model, strategy=name, task="number", exclude=range(40), **KNOWN)
    assert len(set(picks.tolist())) == 7
    assert picks.min() >= 40


@pytest.mark.parametrize("y", [[], [3.0], [3.0, 3.0], [3.0, 4.0], [3, 3, 4]])
@pytest.mark.parametrize("name", ["auto", "committee-variance"])
def test_the_first_rounds(y, name):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0.5, "x", "y")})
    known = {"X_labelled": frame[: len(y)], "y_labelled": y}
    assert len(set(nl.select(frame, 5, strategy=name, task="number", **known).tolist())) == 5


def test_committee_variance_is_that_of_the_members():
    forest = RandomForestRegressor(8, random_state=0).fit(X[:40], Y[:40])
    spread = np.var([tree.predict(X) for tree in forest.estimators_], axis=0)
    for model in forest, forest.estimators_:
        picks = nl.select(X, 6, model=model, strategy="committee-variance")
        assert picks.tolist() == np.argsort(-spread)[:6].tolist()


@pytest.mark.parametrize("name", ["d-optimal", "a-optimal", "v-optimal"])
def test_designs_match_brute_force(name):
    rows, picks = np.column_stack([X, np.ones(len(X))]), []

    def loss(row):
        seen = rows[[*range(40), *picks, row]]
        covariance = np.linalg.inv(seen.T @ seen + 2 * np.eye(7))
        if name == "d-optimal":
            return np.linalg.slogdet(covariance)[1]
        return np.trace(covariance if name == "a-optimal" else covariance @ rows.T @ rows)

    for _ in range(5):
        picks.append(min(set(range(len(X))) - set(picks), key=loss))
    assert nl.select(X, 5, model=Ridge(2), strategy=name, **KNOWN).tolist() == picks


def test_auto_beats_random_where_rows_crowd_together():
    def error(name, seed):
        random = np.random.default_rng(seed)
        rows = random.uniform(-3, 3, (600, 2)) * np.where(random.random((600, 1)) < 0.8, 0.05, 1)
        y, corpus, seen = np.sin(rows).sum(axis=1), Corpus.of(rows), np.arange(0)
        for _ in range(3):
            known = {"X_labelled": rows[seen], "y_labelled": y[seen], "exclude": seen}
            seen = np.r_[seen, nl.select(rows, 12, strategy=name, task="number", **known)]
        trained = train(default_regressor(corpus), corpus, seen, y[seen], None, 0)
        return np.square(trained.numbers(corpus).take()[:, 0] - y).mean()

    ours, theirs = (sum(error(name, seed) for seed in range(3)) for name in ("auto", "random"))
    assert ours < theirs / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "auto,calibrate=platt"}, "calibrate needs"),
        ({"strategy": lambda proba: proba[:, 0]}, "Your score needs"),
        ({"model": LogisticRegression()}, "not a regressor"),
        ({"model": [Ridge(), LogisticRegression()]}, "not a regressor"),
        ({"model": Ridge}, "instance"),
        ({"y_labelled": [*Y[:39], np.nan]}, "finite numbers"),
        ({"y_labelled": ["high"] * 40}, "finite numbers"),
        ({"proba": np.full((500, 2), 0.5)}, "for classes"),
        ({"task": "numbers"}, "Did you mean 'number'"),
    ],
)
def test_clear_errors(options, message):
    with pytest.raises(nl.NextlabelError, match=message):
        nl.select(X, 3, **{"task": "number", **KNOWN, **options})


def test_scores_of_probabilities_are_refused():
    for name in set(names()) - set(names(NumberTarget())):
        with pytest.raises(nl.NextlabelError, match=f"{name} needs the probabilities"):
            nl.select(X, 3, model=Ridge(), strategy=name, **KNOWN)


def test_a_users_regressor_may_wait_for_more_labels():
    corpus = Corpus.of(X)
    with pytest.raises(TooFewLabels, match="on 3 labels: "):
        train(KNeighborsRegressor(), corpus, np.arange(3), Y[:3], None, 0)
    found = train(Ridge(), corpus, np.arange(40), Y[:40], None, 0).numbers(corpus).take()
    assert found[:, 0] == pytest.approx(Ridge().fit(X[:40], Y[:40]).predict(X))
    assert np.isnan(found[:, 1]).all()
