"""The loop in Python: ids, classes, batches, models and oracles."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import nextlabel as nl

refused = lambda words: pytest.raises(nl.NextlabelError, match=words)  # noqa: E731


def test_ids_never_shift(blobs):
    X, y = blobs[0][:30], blobs[1][:30]
    learner, offered = nl.Learner(X), []
    for _ in range(6):
        ids = learner.ask(5)
        np.testing.assert_array_equal(learner.rows(ids), X[ids])
        learner.tell(ids, y[ids])
        offered += ids.tolist()
    assert sorted(offered) == list(range(30))
    assert learner.labels == dict(enumerate(y))


@pytest.mark.parametrize(
    "index",
    [range(1, 401), np.random.default_rng(0).permutation(400), [f"r{n}" for n in range(400)]],
)
def test_an_id_is_never_a_position(blobs, index):
    frame, truth = pd.DataFrame(blobs[0], index), pd.Series(blobs[1], index)
    learner = nl.Learner(frame)
    ids = learner.ask(30)
    pd.testing.assert_frame_equal(learner.rows(ids), frame.loc[ids])
    learner.tell(truth.loc[ids])
    assert learner.labels == truth.loc[ids].to_dict()
    assert np.mean(learner.predict(frame) == truth) > 0.8


@pytest.mark.parametrize("index", [[1, 1, 2], [1, "1", 2]])
def test_clashing_ids_are_refused_by_name(index):
    with refused("repeat: '1'"):
        nl.Learner(pd.DataFrame({"x": [0.1, 0.5, 0.7]}, index))


@pytest.mark.parametrize("unknown", [-1, 400, 1.5, True, "x"])
def test_unknown_ids_are_refused(blobs, unknown):
    with refused("No row has the id"):
        nl.Learner(blobs[0]).tell([unknown], ["a"])


@pytest.mark.parametrize("model", [None, LogisticRegression()])
@pytest.mark.parametrize("classes", [None, ["dog", "yak", "cat", "ant"]])
def test_probability_columns_follow_the_classes(blobs, model, classes):
    X, y = blobs
    names = np.array(["cat", "dog", "ant"])[y]
    learner = nl.Learner(X, classes=classes, model=model)
    for rows in (np.flatnonzero(y < 2)[:40], np.flatnonzero(y == 2)[:20]):
        learner.tell(rows, names[rows])
        proba = learner.predict_proba(X)
    assert learner.classes == (classes or ["cat", "dog", "ant"])
    np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=1e-5)
    assert np.mean(np.array(learner.classes)[proba.argmax(axis=1)] == names) > 0.85


@pytest.mark.parametrize(
    ("classes", "answers"),
    [
        ([2, 9], ["2", 9.0]),
        ([True, False], ["TRUE", "false"]),
        (["1", "b"], [1, " B "]),
        ([1, "x"], ["1", "X"]),
    ],
)
def test_an_answer_maps_to_its_declared_class(blobs, classes, answers):
    learner = nl.Learner(blobs[0], classes=classes)
    learner.tell([0, 1], answers)
    assert repr(list(learner.labels.values())) == repr(classes)
    assert {repr(name) for name in learner.predict().tolist()} == set(map(repr, classes))
    with refused("Row 3: 'maybe' is not one of"):
        learner.tell([2, 3], [answers[0], "maybe"])
    assert len(learner.labels) == 2


def test_one_class_never_splits_in_two(blobs):
    learner = nl.Learner(blobs[0])
    learner.tell([0, 1, 2], [1, "1", 1.0])
    learner.tell([3, 4], ["Bug", "bug "])
    assert learner.classes == [1, "Bug"]
    with refused("same class"):
        nl.Learner(blobs[0], classes=[1, "1"])


def test_renames_merges_and_corrections_reach_the_model(blobs):
    X, y = blobs
    learner = nl.Learner(X, model=RandomForestClassifier(5, bootstrap=False))
    learner.tell(range(60), np.array(["a", "b", "c"])[y[:60]])
    before = learner.predict()
    learner.rename_class("a", "z")
    assert learner.predict(X[:60]).tolist() == [name.replace("a", "z") for name in before[:60]]
    learner.merge_classes(["b"], "c")
    assert set(learner.predict()) == set(learner.classes) == {"z", "c"}
    wrong = "z" if learner.labels[0] == "c" else "c"
    assert learner.tell([0], [wrong]).corrected == 1
    assert learner.predict(X[:1])[0] == learner.labels[0] == wrong
    assert len(learner.history) == 61
    with refused("has .* labels"):
        learner.remove_classes("z")
    learner.remove_classes("z", unlabel=True)
    assert set(learner.labels.values()) == {"c"}


def test_conflicting_answers_are_both_kept(blobs):
    learner = nl.Learner(blobs[0])
    learner.tell([0], ["a"], who="first")
    learner.tell([0], ["b"], who="second")
    assert learner.conflicts == {0: {"first": "a", "second": "b"}}
    learner.tell([0], ["a"], who="third")
    assert learner.labels == {0: "a"}
    learner.retract([0])
    assert not learner.labels
    assert not learner.conflicts


def test_a_resend_does_not_undo_a_correction(blobs):
    learner = nl.Learner(blobs[0])
    learner.tell([0], ["a"], key="k1")
    learner.tell([0], ["b"], key="k2")
    learner.tell([0], ["a"], key="k1")
    assert learner.labels == {0: "b"}


@pytest.mark.parametrize("strategy", ["auto", "margin", "entropy+facility"])
def test_a_cold_start_gives_full_batches_and_says_so(blobs, strategy, caplog):
    learner = nl.Learner(blobs[0], strategy=strategy)
    for _ in range(2):
        caplog.clear()
        ids = learner.ask(10)
        assert len(set(ids)) == 10
        assert "No model is in use yet" in caplog.text
        learner.tell(ids, ["only"] * 10)
    assert np.isfinite([answer["score"] for answer in learner.history]).all()


def test_the_first_batch_reaches_every_cluster():
    random = np.random.default_rng(0)
    cluster = np.repeat(np.arange(8), [400, 200, 100, 50, 50, 50, 25, 25])
    X = 10 * random.standard_normal((8, 6))[cluster] + 0.3 * random.standard_normal((900, 6))
    assert len(set(cluster[nl.Learner(X).ask(12)])) == 8


def test_a_rare_class_can_be_searched_for_and_learnt_from_one_example(tickets):
    texts, labels = tickets
    learner = nl.Learner([*texts, "my lawyer will sue"], classes=[*sorted(set(labels)), "legal"])
    learner.tell(range(30), labels[:30])
    assert learner.status().class_counts[-1] == 0
    learner.tell(learner.search("LAWYER"), ["legal"])
    assert learner.predict_proba(["a lawyer will sue", texts[40]])[:, -1].argmax() == 0
    assert len(learner.ask(5)) == 5


def test_short_batches_and_finishing(blobs, caplog):
    learner = nl.Learner(blobs[0][:3])
    ids = learner.ask(10)
    assert len(ids) == 3
    assert len(learner.ask(10)) == 0
    assert "No row is left to ask for: 0 labelled, 3 pending" in caplog.text
    learner.tell(ids[:2], ["a", "b"])
    learner.skip(ids[2])
    assert len(learner.ask(1)) == 0
    assert (learner.status().skipped, learner.status().finished) == (1, False)
    assert learner.classes == ["a", "b"]
    learner.tell(learner.skipped, ["a"])
    assert learner.status().finished
    with refused("0 or more"):
        learner.ask(-1)
    assert len(nl.Learner([]).ask(5)) == len(nl.Learner(np.zeros((0, 3))).ask(5)) == 0


def test_an_abandoned_row_comes_back(blobs):
    learner = nl.Learner(blobs[0][:4])
    held, abandoned = learner.ask(2), learner.ask(2, lease=1e-6)
    assert set(learner.pending) == set(held)
    assert set(learner.ask(4)) == set(abandoned)


@pytest.mark.parametrize("audit", [0, 0.3])
@pytest.mark.parametrize("strategy", ["auto", "margin", "random"])
@pytest.mark.parametrize("copy", ["invoice crash", " "])
def test_copies_and_empty_texts_count_once(tickets, strategy, copy, audit):
    texts, labels = tickets
    learner = nl.Learner(texts[:100] + [copy] * 200, strategy=strategy, audit=audit)
    learner.tell(range(20), labels[:20])
    ids = learner.ask(10)
    assert len(set(ids)) == 10
    assert (ids >= 100).sum() <= 1


def frame_of(kind, texts, X):
    return kind({"text": texts, "size": X[:300, 0]})


def by_columns():
    return make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), ["size"]))


@pytest.mark.parametrize(
    ("pool", "model"),
    [
        (lambda texts, X: texts, None),
        (lambda texts, X: texts, MultinomialNB(alpha=0.001)),
        (lambda texts, X: texts, LogisticRegression()),
        (lambda texts, X: texts, make_pipeline(TfidfVectorizer(), LinearSVC())),
        (lambda texts, X: np.array(texts), make_pipeline(TfidfVectorizer(), LogisticRegression())),
        (lambda texts, X: pd.Series(texts), make_pipeline(StandardScaler(), LogisticRegression())),
        (lambda texts, X: pl.Series("t", texts), None),
        (lambda texts, X: TfidfVectorizer().fit_transform(texts), None),
        (lambda texts, X: TfidfVectorizer().fit_transform(texts), LogisticRegression()),
        (
            lambda texts, X: frame_of(pd.DataFrame, texts, X),
            make_pipeline(by_columns(), LinearSVC()),
        ),
        (
            lambda texts, X: frame_of(pl.DataFrame, texts, X),
            make_pipeline(by_columns(), LinearSVC()),
        ),
        (lambda texts, X: frame_of(pd.DataFrame, texts, X), RandomForestClassifier(30)),
        (
            lambda texts, X: frame_of(pl.DataFrame, texts, X),
            make_pipeline(TfidfVectorizer(), LinearSVC()),
        ),
    ],
)
@pytest.mark.parametrize("path", [None, "p.nextlabel"])
def test_any_model_on_any_container(tickets, blobs, pool, model, path):
    texts, labels = tickets
    pool, y = pool(texts, blobs[0]), np.array(labels)
    learner = nl.Learner(pool, model=model, path=path)
    for _ in range(3):
        ids = learner.ask(25)
        learner.tell(ids, y[ids])
        learner = nl.open(path, model=model) if path else learner
    assert type(learner.rows(ids)) is type(pool)
    assert np.mean(learner.predict(pool) == y) > 0.8
    assert not hasattr(model, "classes_")


def test_the_model_can_be_taken_away(tickets):
    texts, labels = tickets
    learner = nl.Learner(texts)
    learner.tell(range(40), labels[:40])
    model = pickle.loads(pickle.dumps(learner.model))
    assert model.predict(texts[40:]).tolist() == learner.predict(texts[40:]).tolist()


@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_huge_sparse_input_stays_sparse(model):
    X = sparse.random_array((100_000, 100_000), density=5e-5, rng=0, format="csr")
    learner = nl.Learner(X, model=model)
    for _ in range(2):
        learner.tell(learner.ask(10), ["a", "b"] * 5)
    assert len(learner.labels) == 20


@pytest.mark.parametrize(
    "model", [None, HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=3)]
)
def test_nan_works_and_infinity_is_named(blobs, model):
    X, y = blobs
    X[::7, 1] = np.nan
    learner = nl.Learner(X, model=model)
    for _ in range(2):
        ids = learner.ask(30)
        learner.tell(ids, y[ids])
    assert np.mean(learner.predict() == y) > 0.7
    X[17, 3] = np.inf
    for pool in (X, sparse.csr_array(X)):
        with refused("Row 17, column 3 is infinite"):
            nl.Learner(pool, model=model)
    with refused("Row 117, column 'd' is infinite"):
        nl.Learner(pd.DataFrame(X, range(100, 500), list("abcde")))


def test_decision_scores_are_never_shown_as_probabilities(blobs):
    X, y = blobs
    learner = nl.Learner(X, model=LinearSVC(), strategy="margin")
    learner.tell(range(30), y[:30])
    assert len(learner.ask(5)) == 5
    with refused("not probabilities"):
        learner.predict_proba(X)
    with refused("neither predict_proba nor decision_function"):
        nl.Learner(X, model=LinearRegression())


def test_it_fits_only_when_a_model_is_needed(blobs):
    fits = []

    class Counting(LogisticRegression):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    learner = nl.Learner(blobs[0], model=Counting())
    learner.tell(range(10), blobs[1][:10])
    learner.tell(range(10, 20), blobs[1][10:20])
    learner.ask(3), learner.predict(), learner.ask(3)
    assert fits == [20]


def test_run_never_overspends(blobs):
    shown = []
    learner = nl.Learner(blobs[0], audit=0.2)
    oracle = lambda rows: shown.append(len(rows)) or [None, *(rows[1:, 0] > 1)]  # noqa: E731
    assert learner.run(oracle, budget=25, batch=10) == 25
    assert shown == [10, 10, 5]
    assert (len(learner.labels), len(learner.skipped)) == (22, 3)


@pytest.mark.parametrize("stop", [RuntimeError, KeyboardInterrupt])
def test_run_keeps_what_was_paid_for(blobs, stop):
    paid = []

    def oracle(rows):
        for row in rows:
            if len(paid) == 13:
                raise stop
            paid.append(row)
            yield row[0] > 1

    with pytest.raises(stop):
        nl.Learner(blobs[0], path="p").run(oracle, budget=50)
    learner = nl.open("p")
    np.testing.assert_array_equal(learner.rows(list(learner.labels)), paid)
    assert len(learner.pending) == 0


def test_one_bad_answer_from_an_oracle_does_not_lose_the_rest(blobs):
    learner = nl.Learner(blobs[0], classes=["a", "b"])
    with refused("'zebra' is not one of"):
        learner.run(lambda rows: ["a", "zebra", "b"], budget=9, batch=3)
    with refused("but gave 1"):
        learner.run(lambda rows: ["a"], budget=9, batch=3)
    assert (sorted(learner.labels.values()), len(learner.pending)) == (["a", "b"], 0)


def test_a_path_resumes_the_same_pool_and_refuses_another(blobs):
    frame = pd.DataFrame({"x": blobs[0][:, 0], 7: pd.Categorical(["p", "q"] * 200)}, range(5, 405))
    nl.Learner(frame, path="p").tell([5], ["a"])
    assert nl.Learner(frame, path="p").labels == {5: "a"}
    pd.testing.assert_frame_equal(nl.open("p").rows(frame.index), frame, check_index_type=False)
    with refused("other rows"):
        nl.Learner(frame[::-1].set_axis(frame.index), path="p")


def test_labels_with_an_index_go_by_it(blobs):
    truth = pd.Series(blobs[1], np.random.default_rng(0).permutation(400))
    learner = nl.Learner(pd.DataFrame(blobs[0], truth.index))
    ids = learner.ask(20)
    learner.tell(ids, truth[truth.index.isin(ids)])
    learner.run(lambda rows: truth[rows.index].sort_index(), budget=10)
    learner.run(lambda rows: truth[rows.index].sort_index().to_dict(), budget=10)
    assert learner.labels == truth[list(learner.labels)].to_dict()
    assert len(learner.labels) == 40


@pytest.mark.parametrize("path", [None, "p"])
def test_a_label_column_in_the_pool_is_found_out(blobs, path, caplog):
    frame = pd.DataFrame(blobs[0]).assign(answer=np.array(["ant", "bee", "cow"])[blobs[1]])
    learner = nl.Learner(frame, ignore=[4], path=path)
    learner.run(lambda rows: rows["answer"], budget=30)
    assert "Leaving out 'answer': it may copy the label" in caplog.text
    assert (learner.predict(frame[[0, 1, 2, 3]]) == learner.predict()).all()


@pytest.mark.parametrize("model", [KNeighborsClassifier(15), CalibratedClassifierCV(LinearSVC())])
def test_the_loop_goes_on_until_the_model_can_be_fitted(blobs, model, caplog):
    X, y = blobs
    learner = nl.Learner(X, model=model)
    for _ in range(5):
        ids = learner.ask(8)
        learner.tell(ids, y[ids])
    assert "could not be fitted on 8 labels" in caplog.text
    assert np.mean(learner.predict() == y) > 0.7


def test_the_same_text_at_another_time_is_a_copy(tickets):
    when = pd.date_range("2026-01-01", periods=300, freq="7h")
    learner = nl.Learner(pd.DataFrame({"text": tickets[0][:100] + ["hello"] * 200, "when": when}))
    assert (learner.ask(10) >= 100).sum() <= 1


@pytest.mark.parametrize("labels", [0, 10])
@pytest.mark.parametrize("variants", [200, 40])
def test_a_batch_has_few_copies_of_a_form_letter(tickets, labels, variants):
    letters = [
        f"my card payment froze on the login screen, order {at % variants}" for at in range(200)
    ]
    learner = nl.Learner(tickets[0][:100] + letters, classes=sorted({*tickets[1]}))
    learner.tell(range(labels), tickets[1][:labels])
    assert (learner.ask(10) >= 100).sum() <= 2


def test_labels_in_the_reserve_are_named_as_the_reason_for_no_model(tickets, caplog):
    learner = nl.Learner(tickets[0], classes=["a", "b"], audit=0.3)
    reserve = learner.ledger.state.reserve
    others = np.setdiff1d(np.arange(300), reserve)
    learner.tell([*reserve[:2], *others[:2]], ["a", "a", "b", "b"])
    for call in (learner.export, learner.predict):
        caplog.clear()
        call()
        assert "not counting 2 labels on audit rows" in caplog.text
