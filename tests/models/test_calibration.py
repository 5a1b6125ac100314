"""The default model's probabilities, and the decisions that go with them."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.models.default import calibration, ridge
from nextlabel.models.default.calibration import unseen_scores
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.kernels import Blocks, Matern
from nextlabel.models.default.setup import preprocessor_of


def rare(seed, size=3000):
    """One row in ten is "yes", and the classes overlap."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((size, 4))
    return X, np.where(random.random(size) < expit(2 * X[:, 0] + X[:, 1] - 3.7), "yes", "no")


def of_the_label(learner):
    given = learner.predict()
    return given, learner.predict_proba()[given[:, None] == np.array(learner.classes)]


def expected_over_true(runs):
    """Of the errors on the unlabelled rows, over some pairs of a learner and its pool's classes."""
    errors = np.zeros(2)
    for learner, y in runs:
        given, chances = of_the_label(learner)
        rest = np.setdiff1d(range(len(y)), list(learner.labels))
        errors += (1 - chances[rest]).sum(), (given != y)[rest].sum()
    return errors[0] / errors[1]


def told(X, y, labels, **options):
    learner = nl.Learner(X, **options)
    learner.tell(range(labels), y[:labels])
    return learner, y


def asked(X, y, labels, **options):
    learner = nl.Learner(X, **options)
    while len(learner.labels) < labels:
        ids = learner.ask(25)
        learner.tell(ids, y[ids])
    return learner, y


def test_replayed_scores_equal_refitting_on_the_other_rows_and_on_the_earlier(blobs):
    rows, y = Blocks(x=blobs[0][:40].astype("f4")), np.eye(3)[blobs[1][:40]]
    kernel = Matern("x", np.zeros(5, "f4"), np.full(5, 0.5, "f4"))
    gram, found = kernel(rows, rows), unseen_scores(kernel, 0.3, rows, y, np.zeros(3))
    for row in range(1, 40):
        for scores, kept in zip(found, [np.arange(40) != row, np.arange(40) < row], strict=True):
            refit = KernelRidge(0.3, kernel="precomputed").fit(gram[kept][:, kept], y[kept])
            np.testing.assert_allclose(scores[row], refit.predict(gram[:, kept])[row], atol=1e-4)


@pytest.mark.parametrize(
    ("teach", "options"),
    [(told, {}), (asked, {}), (asked, {"audit": 0.15, "classes": ["yes", "no"]})],
)
def test_a_rare_class_is_favoured_in_the_decision_and_not_in_its_probability(teach, options):
    runs = [teach(*rare(seed), 300, seed=seed, **options) for seed in range(4)]
    given, chances = map(np.concatenate, zip(*(of_the_label(run[0]) for run in runs), strict=True))
    is_yes, y = given == "yes", np.concatenate([run[1] for run in runs])
    # On picked rows it is about 0.05 too modest, and four seeds move that by 0.03.
    assert -0.1 < chances[is_yes].mean() - (y[is_yes] == "yes").mean() < 0.05
    assert (chances[is_yes] < 0.5).mean() > 0.1
    assert 1 / 1.3 < expected_over_true(runs) < 1.3


def test_scales_learnt_from_noise_do_not_flatter_the_replay():
    right = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        learner, y = told(random.standard_normal((100, 10)), random.integers(2, size=100), 100)
        replay = learner.model[-1].calibration_.replay
        processes = replace(replay, weights=np.array([1, 1, 1, 0]))
        scores = processes.held_out(np.arange(100)), processes.scores(np.arange(100))[0]
        right.append([np.mean(some.argmax(axis=1) == y) for some in scores])
    flattered, replayed = np.mean(right, axis=0)
    assert replayed < 0.52 < flattered


def test_classes_that_nobody_has_named_yet_count_as_errors():
    """A class's name tells its only labelled row, but not a row of a class that has no name."""
    random = np.random.default_rng(0)
    centres, y = random.standard_normal((50, 128)).astype("f4"), random.integers(50, size=1000)
    corpus = Corpus.of(list(map(str, range(1000))), centres[y] + random.normal(size=(1000, 128)))
    (preprocessor, sample), seen = preprocessor_of(corpus), np.unique(y[:60])
    rows, ratios = preprocessor(corpus.features.take()), []
    for is_closed in (True, False):
        model = DefaultClassifier(preprocessor, sample, seen, centres[seen], 0, is_closed)
        columns, proba = model.fit(rows[:60], y[:60]).decided(rows[60:])
        np.testing.assert_allclose(proba.sum(axis=1), 1)
        ratios.append((1 - proba[range(940), columns]).sum() / (seen[columns] != y[60:]).sum())
    assert ratios[0] < 1 / 1.3 < ratios[1] < 1.3


def test_labels_that_come_sorted_by_class_are_not_replayed_in_that_order():
    X, y = rare(0)
    order = np.r_[np.argsort(y[:400]), 400:3000]
    assert 1 / 1.3 < expected_over_true([told(X[order], y[order], 400)]) < 1.3


def test_it_holds_with_more_labels_than_are_replayed_or_are_landmarks(monkeypatch):
    monkeypatch.setattr(calibration, "MOST_REPLAYED", 200)
    monkeypatch.setattr(ridge, "KERNEL_CELLS", 0)
    monkeypatch.setattr(ridge, "FEWEST_LANDMARKS", 300)
    assert 1 / 1.2 < expected_over_true(told(*rare(seed), 1000) for seed in range(4)) < 1.2


@pytest.mark.parametrize("X", [np.arange(20.0)[:, None], np.eye(20)[:, :1], ["a b", "c"] * 10])
@pytest.mark.parametrize("labels", [2, 3, 20])
def test_the_fewest_labels_and_identical_rows_give_probabilities(X, labels):
    proba = told(X, np.arange(20) % 2, labels)[0].predict_proba()
    assert proba.min() >= 0
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_the_export_the_audit_and_the_shipped_model_all_speak_of_the_label_given(cli, tmp_path):
    X, y = rare(0)
    frame = pl.DataFrame(X, schema=list("abcd"))
    learner, _ = asked(frame, y, 200, classes=["yes", "no"], audit=0.15, path="p.nextlabel")
    given, chances = of_the_label(learner)
    assert (chances < 0.5).sum() > 10

    cli("export", "p.nextlabel", "-o", "out.parquet")
    export = pl.read_parquet("out.parquet")
    guessed = (export["nl_source"] == "model").to_numpy()
    assert (export["nl_label"].to_numpy() == given)[guessed].all()
    np.testing.assert_allclose(
        export["nl_confidence"].to_numpy()[guessed], chances[guessed], atol=1e-3
    )

    recorded = learner.trainer.fit().record.confidence
    np.testing.assert_allclose(list(recorded.values()), 100 * chances[list(recorded)], atol=0.51)

    model = pickle.loads(pickle.dumps(learner.model))
    assert (model.predict(frame) == given).all()
    shipped = model.predict_proba(frame)[given[:, None] == model.classes_]
    np.testing.assert_allclose(shipped, chances, atol=1e-4)


def test_the_audits_answers_change_no_probability():
    X, y = rare(0)
    learner, _ = asked(X, y, 100, classes=["yes", "no"], audit=0.15)
    before, held = learner.predict_proba(), learner.ledger.state.reserve[:100]
    learner.tell(held, np.where(y[held] == "yes", "no", "yes"))
    assert (learner.predict_proba() == before).all()
