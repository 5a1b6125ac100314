"""Figures come from a random sample that the model never saw."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import nextlabel as nl
from nextlabel.evaluation.statistics.intervals import proportion


def label(learner, y, k):
    ids = learner.ask(k)
    learner.tell(ids, y[ids])
    return ids


def audited(learner):
    return [answer["id"] for answer in learner.history if answer["purpose"] == "audit"]


@given(st.integers(0, 400), st.integers(1, 400))
def test_the_interval_is_clopper_pearsons(right, wrong):
    found, exact = proportion(right, wrong), stats.binomtest(right, right + wrong).proportion_ci()
    assert (found.low, found.high) == pytest.approx(tuple(exact), abs=1e-9)


def test_no_figure_without_a_random_sample(blobs):
    X, y = blobs
    learner = nl.Learner(X)
    label(learner, y, 50)
    with pytest.raises(nl.NextlabelError, match="audit="):
        learner.estimate()
    rows = list(learner.labels)
    with pytest.raises(nl.NextlabelError, match="trained on these rows"):
        learner.estimate(test=(X[rows], y[rows]))
    accuracy = learner.estimate(test=(X, y)).accuracy
    assert (accuracy.value, accuracy.n) == (np.mean(learner.predict(X) == y), 400)


def test_the_scored_model_never_trains_on_the_audit(blobs):
    noise = np.random.default_rng(1).integers(2, size=400)
    learner = nl.Learner(blobs[0], model=KNeighborsClassifier(1), audit=0.4)
    for _ in range(4):
        label(learner, noise, 50)
    rows, estimate = audited(learner), learner.estimate()
    assert (len(rows), estimate.accuracy.n, estimate.labels) == (80, 80, 120)
    assert set(rows) == set(learner.labels) & set(learner.ledger.state.reserve)
    assert estimate.accuracy.value == np.mean(learner.predict(blobs[0][rows]) == noise[rows]) < 0.7


def test_intervals_cover_the_truth():
    random, covered, errors = np.random.default_rng(0), 0, []
    for seed in range(60):
        X = random.standard_normal((600, 3))
        y = (X[:, 0] + 0.6 * random.standard_normal(600) > 0).astype(int)
        learner = nl.Learner(X, model=LogisticRegression(), strategy="margin", audit=0.3, seed=seed)
        learner.tell(range(10), y[:10])
        label(learner, y, 100)
        truth, found = np.mean(learner.predict() == y), learner.estimate().accuracy
        covered += found.low <= truth <= found.high
        errors.append(found.value - truth)
    assert covered >= 55
    assert abs(np.mean(errors)) < 0.03


def test_volunteered_blank_and_skipped_answers_cannot_flatter(blobs):
    X, y = blobs
    learner = nl.Learner(X, model=LogisticRegression(), audit=0.3)
    order = learner.ledger.state.reserve
    learner.tell(order[:15], y[order[:15]])
    with pytest.raises(nl.NextlabelError, match="needs 10 more"):
        learner.estimate()
    ids = learner.ask(50)
    ids = ids[ids != order[20]]
    learner.tell(ids, y[ids])
    before = learner.estimate().accuracy
    assert before.n == 20
    learner.tell([order[20]], [y[order[20]]])
    full = learner.estimate().accuracy
    learner.skip([order[20]])
    skipped = learner.estimate().accuracy
    assert skipped.n == full.n == 30
    assert skipped.high - skipped.low > full.high - full.low
    assert skipped.low <= full.low < full.high <= skipped.high


def test_the_reserve_is_released_last_and_freezes_the_estimate(blobs):
    X, y = blobs
    learner = nl.Learner(X, model=LogisticRegression(), strategy="margin", audit=0.2)
    reserved = len(learner.ledger.state.reserve)
    while len(label(learner, y, 70)):
        pass
    assert learner.status().finished
    estimate = learner.estimate()
    assert (estimate.frozen, estimate.labels) == (True, 400 - reserved)
    assert len(learner.trainer.fit().rows) == 400


def test_added_rows_wait_for_their_audit_and_imports_never_audit(cli, write_csv, blobs):
    X, y = blobs
    rows = [{"a": a, "b": b, "y": y[at] if at < 50 else ""} for at, (a, b) in enumerate(X[:, :2])]

    def estimate_after(k):
        learner = nl.open("f.nextlabel")
        label(learner, y, k)
        cli("export", "f.nextlabel")
        assert min(audited(learner)) >= 50
        return json.loads(cli("status", "f.nextlabel", "--json").out)["estimate"]

    cli("init", write_csv("f.csv", rows[:250]), "--label", "y", "--audit", "0.4")
    first = estimate_after(50)
    assert (first["rows"], first["accuracy"]["n"], first["labels"]) == (200, 20, 80)
    cli("add", "f.nextlabel", write_csv("more.csv", rows[250:]))
    waiting = estimate_after(0)
    assert (waiting["rows"], waiting["accuracy"]["n"], waiting["labels"]) == (200, 20, 80)
    assert estimate_after(60)["rows"] == 350


def test_labels_imported_once_the_audit_has_begun_do_not_bias_it(cli, write_csv, blobs):
    X, y = blobs
    rows = [{"a": a, "b": b, "y": ""} for a, b in X[:, :2]]
    cli("init", write_csv("f.csv", rows), "--label", "y", "--audit", "0.4")
    learner = nl.open("f.nextlabel")
    label(learner, y, 50)
    order = learner.ledger.state.reserve.tolist()
    ones = [row | {"y": 1 if y[at] == 1 else ""} for at, row in enumerate(rows)]
    cli("add", "f.nextlabel", write_csv("ones.csv", ones))
    label(learner, y, 50)
    found = nl.open("f.nextlabel").estimate()
    assert sorted(audited(learner)[-20:]) == sorted(order[20:40])
    assert (found.rows, found.recall[1].n) == (400, np.sum(y[order[:40]] == 1))
    assert found.shares[1].low <= np.mean(y == 1) < found.shares[1].high
