"""The default model and `auto`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_predict, cross_val_score

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.models.default import gaussian_process, ridge
from nextlabel.models.default.classifier import blend_weights
from nextlabel.models.default.gaussian_process import Process, learn_kernel, likelihood_slopes
from nextlabel.models.default.kernels import BIAS, Blocks, Matern
from nextlabel.models.default.neighbourhood import Neighbourhood
from nextlabel.models.default.setup import preprocessor_of
from nextlabel.query.batches.variance import reduce_variance


def taught(pool, y, rounds, k=20, **options):
    learner = nl.Learner(pool, **options)
    for _ in range(rounds):
        ids = learner.ask(k)
        learner.tell(ids, np.asarray(y)[ids])
    return learner


@pytest.mark.parametrize(("landmarks", "tolerance"), [(60, 1e-5), (45, 0.01)])
def test_held_out_scores_equal_refitting_without_the_row(blobs, landmarks, tolerance, monkeypatch):
    monkeypatch.setattr(ridge, "KERNEL_CELLS", 0)
    monkeypatch.setattr(ridge, "FEWEST_LANDMARKS", landmarks)
    rows, onehot = Blocks(x=blobs[0][:60, :2].astype("f4")), np.eye(3, dtype="f4")[blobs[1][:60]]
    kernel = Matern("x", np.zeros(2, "f4"), np.full(2, 0.5, "f4"))
    fitted, gram = (
        ridge.KernelRidge(kernel, 0.3, rows, onehot, np.zeros(3, "f4")),
        kernel(rows, rows),
    )

    def refit(kept):
        return (
            KernelRidge(0.3, kernel="precomputed")
            .fit(gram[kept][:, kept], onehot[kept])
            .predict(gram[:, kept])
        )

    expected = [refit(np.arange(60) != row)[row] for row in range(60)]
    assert abs(fitted.held_out - expected).mean() < tolerance
    assert abs(fitted.scores(rows) - refit(np.arange(60))).mean() < tolerance


def kernel_learnt(X, y, process):
    corpus = Corpus.of(X)
    preprocessor = preprocessor_of(corpus)[0]
    rows, targets = preprocessor(corpus.features.take()), np.eye(2)[y * 1] - 0.5
    return learn_kernel(preprocessor, process, rows, targets, np.arange(len(y)))


def test_scales_favour_the_columns_that_matter():
    X = np.random.default_rng(0).standard_normal((200, 6))
    scales = kernel_learnt(X, X[:, 0] * X[:, 1] > 0, Process("plain", 1.0))[0].scales
    assert scales[:2].min() > 2 * scales[2:].max()


def test_copies_of_labelled_rows_do_not_hide_the_noise():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((60, 3)), random.integers(2, size=60)
    once, thrice = (
        kernel_learnt(X.repeat(n, 0), y.repeat(n), Process("plain", 1.0))[1] for n in (1, 3)
    )
    assert thrice == pytest.approx(once, rel=0.2)


def test_labels_beyond_those_that_tune_the_kernel_resolve_fine_detail(monkeypatch):
    monkeypatch.setattr(gaussian_process, "TUNING_ROWS", 60)
    X = np.random.default_rng(0).uniform(size=(1200, 2))
    y = X[:, 0] + 0.5 * np.sin(60 * X[:, 0]) > 0.5
    corpus, onehot = Corpus.of(X), np.eye(2, dtype="f4")[y[:600] * 1]
    preprocessor = preprocessor_of(corpus)[0]
    rows = preprocessor(corpus.features.take())

    def accuracy(most_detail):
        wanted, random = [Process("ramps", 1.0, most_detail=most_detail)], np.random.default_rng(0)
        [found] = gaussian_process.table_kernels(preprocessor, rows[:600], onehot, random, wanted)
        fitted = ridge.KernelRidge(*found, rows[:600], onehot, onehot.mean(axis=0))
        return np.mean(fitted.scores(rows[600:]).argmax(axis=1) == y[600:])

    assert accuracy(0.8) > accuracy(0) + 0.03


def test_scales_are_learnt_from_a_few_distinct_rows_whose_labels_vary():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(400, 4)).astype(float)
    y = (X[:, 0] == 1) ^ (random.random(400) < 0.2)
    scales = kernel_learnt(X, y, Process("ramps", 1.0))[0].scales
    assert scales[0] > 2 * scales[1:].max()


def test_mixing_turns_the_kernel_across_a_slanting_boundary():
    X = np.random.default_rng(0).standard_normal((200, 3))
    kernel, _ = kernel_learnt(X, X[:, 0] > X[:, 1], Process("plain", 0.5, 0.6))
    across, along = np.linalg.norm(kernel.placed(np.array([[1.0, -1, 0], [1, 1, 0]])), axis=1)
    assert across > 3 * along


@pytest.mark.parametrize(("trend", "classes"), [(0, 3), (1, 1)])
def test_the_slopes_are_those_of_the_marginal_likelihood(trend, classes):
    random = np.random.default_rng(0)
    points, targets = random.standard_normal((12, 2)), random.standard_normal((12, classes))

    def likelihood(both):
        moved, outputs = both[:-1].reshape(12, 2), max(classes - 1, 1)
        apart = cdist(moved, moved)
        gram = (1 + apart) * np.exp(-apart) + BIAS + trend * moved @ moved.T + both[-1] * np.eye(12)
        misfit = (targets * np.linalg.solve(gram, targets)).sum()
        return -outputs * (12 * np.log(misfit) + np.linalg.slogdet(gram)[1]) / 2

    by_point, by_noise = likelihood_slopes(points, targets, 0.3, trend)
    expected = approx_fprime(np.r_[points.ravel(), 0.3], likelihood)
    np.testing.assert_allclose(np.r_[by_point.ravel(), by_noise], expected, atol=1e-3)


def test_rows_move_towards_their_own_cluster():
    X, y = make_blobs(900, centers=[[0, 0, 0, 0, 0, 0], [3, 3, 3, 3, 3, 3]], random_state=0)
    moved = Neighbourhood(X[:600].astype("f4"))(X[600:].astype("f4"))
    assert np.square(moved - 3 * y[600:, None]).mean() < 0.4  # and 1 before


def test_a_row_has_the_same_neighbours_in_any_batch():
    """On a grid, many anchors are equally near."""
    X = np.random.default_rng(0).integers(4, size=(1000, 7)).astype("f4")
    neighbourhood = Neighbourhood(X[:800])
    one_by_one = np.vstack([neighbourhood(row[None]) for row in X[800:]])
    np.testing.assert_allclose(one_by_one, neighbourhood(X[800:]), atol=1e-5)


def test_only_tied_members_are_drawn_together():
    random = np.random.default_rng(0)
    scores = random.standard_normal((3, 30, 2)) / 3
    y = (scores[0] + scores[1]).argmax(axis=1)
    free, tied = (blend_weights(scores, y, np.ones(3), some) for some in (slice(0), slice(1, 3)))
    assert 0 < tied[1] - tied[2] < (free[1] - free[2]) / 3
    assert tied[0] == pytest.approx(free[0], rel=0.15)


def test_the_blend_finds_the_true_weights():
    random = np.random.default_rng(0)
    scores = random.standard_normal((2, 4000, 3))
    y = (2 * scores[0] + random.gumbel(size=(4000, 3))).argmax(axis=1)
    np.testing.assert_allclose(blend_weights(scores, y, np.ones(2)), [2, 0], atol=0.12)


@given(st.integers(0, 10**6))
def test_variance_reduction_equals_conditioning_afresh(seed):
    random = np.random.default_rng(seed)
    points, weights = random.random((25, 2)), random.random(25)
    prior = np.exp(-4 * cdist(points, points))

    def left(rows):
        return weights @ np.diag(
            prior
            - prior[:, rows]
            @ np.linalg.solve(prior[np.ix_(rows, rows)] + 0.1 * np.eye(len(rows)), prior[rows])
        )

    picks = []
    for _ in range(5):
        before = left(picks)
        picks.append(
            max(
                set(range(15)) - set(picks),
                key=lambda row: weights[row] * (before - left([*picks, row])),
            )
        )
    assert (
        reduce_variance(prior[:15], weights, weights[:15], np.eye(15) > 0, 0.1, 5).tolist() == picks
    )


def test_a_rare_class_behind_sharp_thresholds_is_found_and_predicted():
    X = np.random.default_rng(0).uniform(size=(3000, 8))
    y = (X[:, 0] > 0.8) & (X[:, 1] < 0.15)
    assert recall_score(y, taught(X, y, 8, classes=[False, True]).predict()) > 0.8


def test_a_declared_class_of_one_in_a_thousand_is_looked_for():
    random = np.random.default_rng(0)
    X = random.standard_normal((4000, 5))
    y = np.where(X[:, 0] > 0, "a", "b")
    X[:4], y[:4] = X[:4] * 0.3 + [5, -5, 5, 0, 0], "c"
    assert "c" in taught(X, y, 4, classes=["a", "b", "c"]).labels.values()


def test_columns_that_say_nothing_cost_little(tickets):
    texts, labels = tickets
    random = np.random.default_rng(0)
    when = pd.Timestamp("2026-01-01") + pd.to_timedelta(random.uniform(0, 300, 300), "D")
    frame = pd.DataFrame({"text": texts, "when": when, "by": random.choice(list("abc"), 300)})
    assert np.mean(taught(frame, labels, 3).predict() == labels) > 0.93


def test_a_table_still_counts_beside_text_that_says_nothing(tickets, blobs):
    frame = pd.DataFrame(blobs[0][:300]).assign(text=tickets[0])
    assert np.mean(taught(frame, blobs[1], 3).predict() == blobs[1][:300]) > 0.85


def test_a_batch_has_no_near_copies(blobs):
    X, y = blobs
    crowd = np.random.default_rng(1).normal([1.25, 1.25, 0, 0, 0], 1e-3, (900, 5))
    learner = nl.Learner(np.vstack([X, crowd]))
    learner.tell(range(40), y[:40])
    assert (learner.ask(20) >= 400).sum() <= 2


@pytest.mark.parametrize("width", [3, 40, 150])
@pytest.mark.parametrize("given", [False, True])
def test_any_width_of_table_or_given_features(width, given):
    random = np.random.default_rng(0)
    y = random.integers(2, size=500)
    X = 100 + 50 * (random.standard_normal((500, width)) + y[:, None] * 4 / width**0.5)
    learner = taught(list(map(str, range(500))), y, 3, features=X) if given else taught(X, y, 3)
    assert np.mean(learner.predict() == y) > 0.88


def test_it_is_an_ordinary_estimator(blobs):
    X, y = blobs
    model = pickle.loads(pickle.dumps(taught(X, y, 2).model))
    assert model.score(X, y) > 0.85
    assert clone(model).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


def test_scikit_learn_can_score_it_whatever_the_order_of_the_classes(blobs):
    X, y = blobs[0], np.where(blobs[1], "ham", "spam")
    model = taught(X, y, 1, classes=["spam", "ham"]).model
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.9
    assert cross_val_predict(model, X, y, cv=2, method="predict_proba").shape == (400, 2)


def test_a_narrow_sparse_matrix_is_a_table(blobs):
    X, y = blobs
    X = X * [1, 10, 100, 1000, 1] + 50
    assert (taught(sparse.csr_array(X), y, 2).predict() == taught(X, y, 2).predict()).mean() > 0.95


def test_screening_starts_from_known_examples_alone(tickets):
    texts, labels = tickets[0], np.array(tickets[1])
    learner = nl.Learner(texts, find="other")
    learner.tell(np.flatnonzero(labels == "other")[:5], ["other"] * 5)
    assert np.mean(labels[learner.ask(20)] == "other") > 0.8
    with pytest.raises(nl.NextlabelError, match="looks for"):
        learner.remove_classes(["other"], unlabel=True)


def test_screening_finds_a_class_sooner_than_reading_everything(cli, write_csv, tickets):
    texts, labels = tickets
    truth = np.where(np.array(labels) == "other", "keep", "not keep")
    cli("init", write_csv("f.csv", [{"text": text} for text in texts]), "--find", "keep")
    learner, read = nl.open("f.nextlabel"), 0
    while list(learner.labels.values()).count("keep") < (truth == "keep").sum():
        ids = learner.ask(10)
        learner.tell(ids, truth[ids])
        read += 10
    assert read <= (truth == "keep").sum() + 40
    assert {answer["purpose"] for answer in learner.history} == {"train"}
    assert "screening project has no audit" in cli("status", "f.nextlabel").out


def test_a_model_with_a_guide_of_its_own_is_not_taken_for_the_default(blobs):
    model = LogisticRegression().fit(*blobs)
    picks = nl.select(blobs[0], 5, model=model, strategy="relevance,find=1").tolist()
    model.guide = "as a variational model has"
    assert nl.select(blobs[0], 5, model=model, strategy="relevance,find=1").tolist() == picks


def test_relevance_ranks_by_one_class():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], 50)
    assert (
        nl.select(None, 50, proba=proba, strategy="relevance,find=2").tolist()
        == np.argsort(-proba[:, 2]).tolist()
    )
    with pytest.raises(nl.NextlabelError, match="class to look for"):
        nl.select(None, 5, proba=proba, strategy="relevance")
