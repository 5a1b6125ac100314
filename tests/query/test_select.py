"""What every strategy must do, and `select`'s own arguments."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import nextlabel as nl
from nextlabel.data import parallel as threads
from nextlabel.data import pool
from nextlabel.query.batches.facility import greedy_cover
from nextlabel.query.registry import BATCH_RULES
from nextlabel.query.strategy import names

EVERY = [
    *(name + ",find=1" * (name == "relevance") for name in names()),
    *(f"margin+{rule}" for rule in BATCH_RULES),
]
DEFINITIONS = {
    "least-confidence": lambda p: 1 - max(p),
    "margin": lambda p: sorted(p)[-2] - sorted(p)[-1],
    "entropy": stats.entropy,
}


def known(X, y, model=None):
    model = (LogisticRegression() if model is None else model).fit(X[:40], y[:40])
    return {"model": model, "X_labelled": X[:40], "y_labelled": y[:40]}


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("classes", [2, 5, 40])
@pytest.mark.parametrize("model", [LogisticRegression(), make_pipeline(LogisticRegression())])
def test_uncertainty_equals_its_definition(name, classes, model):
    X = np.random.default_rng(0).standard_normal((pool.MOST_BLOCK_ROWS + 300, 6))
    model.fit(X[:200], np.arange(200) % classes)
    proba = model.predict_proba(X)
    scores = (
        stats.entropy(proba, axis=1)
        if name == "entropy"
        else list(map(DEFINITIONS[name], proba.tolist()))
    )
    expected = np.argsort(scores)[::-1][:25]
    np.testing.assert_array_equal(nl.select(X, 25, model=model, strategy=name), expected)
    np.testing.assert_array_equal(nl.select(None, 25, proba=proba, strategy=name), expected)


@given(st.integers(0, 10**6))
def test_the_three_uncertainty_scores_rank_two_classes_alike(seed):
    proba = np.random.default_rng(seed).random(50)
    first, *rest = (
        nl.select(None, 50, proba=proba, strategy=name).tolist() for name in DEFINITIONS
    )
    assert rest == [first, first]


@given(st.integers(0, 10**6))
def test_lazy_greedy_is_greedy_and_near_the_optimum(seed):
    random = np.random.default_rng(seed)
    similarity, weights, start = (
        random.random((60, 30)) ** 4,
        random.random(30),
        random.random(30) / 9,
    )

    def coverage(rows):
        return weights @ (np.max([start, *similarity[list(rows)]], axis=0) - start)

    expected = []
    for _ in range(6):
        expected.append(max(range(60), key=lambda row: coverage([*expected, row])))
    assert greedy_cover(similarity, weights, start, 6).tolist() == expected
    optimum = max(map(coverage, combinations(range(12), 3)))
    assert coverage(greedy_cover(similarity[:12], weights, start, 3)) >= (1 - 1 / np.e) * optimum


@pytest.mark.parametrize("strategy", EVERY)
class TestEveryStrategy:
    def test_it_gives_distinct_rows_and_touches_nothing(self, strategy, blobs):
        X, y = blobs
        X.flags.writeable = False
        picks = nl.select(X, 15, strategy=strategy, exclude=range(200), **known(X, y))
        assert len(set(picks)) == 15
        assert picks.min() >= 200
        assert sorted(nl.select(X[:3], 10, strategy=strategy, **known(X, y))) == [0, 1, 2]
        assert len(nl.select(X[:0], 10, strategy=strategy, **known(X, y))) == 0

    def test_picks_do_not_depend_on_blocks_or_workers(self, strategy, blobs, monkeypatch):
        X, y = blobs
        expected = nl.select(X, 10, strategy=strategy, seed=3, **known(X, y))
        monkeypatch.setattr(pool, "MOST_BLOCK_ROWS", 37)
        monkeypatch.setattr(threads, "cores", lambda: 3)
        found = nl.select(X, 10, strategy=strategy, seed=3, **known(X, y))
        np.testing.assert_array_equal(found, expected)

    def test_identical_rows_count_once(self, strategy, blobs):
        X, y = blobs
        copies = np.vstack([X[40:140], np.tile(X.mean(axis=0), (200, 1))])
        assert (nl.select(copies, 10, strategy=strategy, **known(X, y)) >= 100).sum() <= 1
        assert len(set(nl.select(copies[100:], 10, strategy=strategy, **known(X, y)))) == 10

    @pytest.mark.parametrize("container", [sparse.csr_matrix, pd.DataFrame, pl.DataFrame])
    def test_any_container_gives_the_same_picks(self, strategy, blobs, container):
        X, y = blobs
        expected = nl.select(X, 5, strategy=strategy, **known(X, y))
        found = nl.select(container(X), 5, strategy=strategy, **known(container(X), y))
        np.testing.assert_array_equal(found, expected)

    def test_text_and_forests(self, strategy, tickets, blobs):
        texts, labels = tickets[0], list(map(len, tickets[1]))
        labels = np.unique(labels, return_inverse=True)[1]
        pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
        assert (
            len(set(nl.select(texts, 4, strategy=strategy, **known(texts, labels, pipeline)))) == 4
        )
        X, y = blobs
        X[50::9, 0] = np.nan
        forest = RandomForestClassifier(5, random_state=0)
        assert len(set(nl.select(X, 4, strategy=strategy, **known(X, y, forest)))) == 4

    def test_it_drives_the_loop(self, strategy, blobs):
        X, y = blobs
        learner = nl.Learner(X, strategy=strategy)
        for _ in range(2):
            ids = learner.ask(12)
            learner.tell(ids, y[ids])
        assert learner.history[-1]["strategy"] == nl.Strategy.of(strategy).name
        assert len(learner.labels) == 24


def test_ties_spread_over_the_file():
    tied = {"proba": np.full((1000, 2), 0.5), "strategy": "margin"}
    picks = nl.select(None, 100, **tied)
    assert stats.kstest(picks / 1000, "uniform").pvalue > 0.01
    assert picks.tolist() == nl.select(None, 100, **tied).tolist()
    assert picks.tolist() != nl.select(None, 100, seed=1, **tied).tolist()


def test_an_unfitted_or_default_model_is_fitted_on_the_labelled_rows(blobs):
    X, y = blobs
    fitted = known(X, y)
    expected = nl.select(X, 5, strategy="margin", **fitted).tolist()
    assert (
        nl.select(X, 5, strategy="margin", **fitted | {"model": LogisticRegression()}).tolist()
        == expected
    )
    doubted = nl.select(X, 20, strategy="margin", **fitted | {"model": None})
    confidence = fitted["model"].predict_proba(X).max(axis=1)
    assert confidence[doubted].mean() < np.quantile(confidence, 0.25)


def test_own_scores_and_rules(blobs):
    X, _ = blobs
    farthest = nl.Strategy(lambda features: abs(features[:, 0]))
    assert nl.select(X, 1, strategy=farthest)[0] == abs(X[:, 0]).argmax()
    nearest = nl.Strategy(farthest.score, lambda scores, features, k: scores.argsort()[:k])
    assert nl.select(X, 1, strategy=nearest)[0] == abs(X[:, 0]).argmin()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "margn"}, "Did you mean 'margin'"),
        ({"strategy": "margin"}, "needs a fitted model"),
        ({"strategy": "top"}, "needs a score"),
        ({"model": LogisticRegression()}, "needs a fitted model"),
        ({"proba": np.ones((400, 3))}, "sum to 1"),
        ({"proba": np.full((3, 2), 0.5)}, "a row for each row"),
        ({"exclude": [400]}, "positions from 0 to 399"),
        ({"y_labelled": [1]}, "needs X_labelled"),
        ({"strategy": lambda features: -features[:, 0]}, "0 or more"),
    ],
)
def test_bad_arguments_name_the_cause(blobs, options, cause):
    with pytest.raises(nl.NextlabelError, match=cause):
        nl.select(blobs[0], 5, **options)


@pytest.mark.parametrize("strategy", ["margin", "facility"])
def test_infinity_is_named(blobs, strategy):
    X, y = blobs
    X[77, 2] = -np.inf
    with pytest.raises(nl.NextlabelError, match="Row 77, column 2 is infinite"):
        nl.select(X, 5, strategy=strategy, **known(X, y))


def test_a_no_data_marker_is_refused_not_squared(blobs):
    X, y = blobs
    X[77, 2] = 1.7e308
    with pytest.raises(nl.NextlabelError, match="Row 77, column 2 is infinite or too large"):
        nl.select(X, 5, X_labelled=X[:30], y_labelled=y[:30])


def test_a_large_float32_pool_gives_the_models_own_ranking():
    X = np.random.default_rng(0).standard_normal((40_000, 20), np.float32)
    model = LogisticRegression().fit(X[:100], np.arange(100) % 4)
    second, first = np.sort(model.predict_proba(X))[:, -2:].T
    picks = nl.select(X, 50, model=model, strategy="margin")
    np.testing.assert_allclose((first - second)[picks], np.sort(first - second)[:50], atol=1e-6)
