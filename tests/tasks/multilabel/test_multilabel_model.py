"""The model of several classes for a row, its picks and its figures."""

import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nextlabel as nl
from nextlabel.evaluation.goal import coverage
from nextlabel.features.ngrams import columns_of, ngrams, words_of
from nextlabel.models.default.kernels import Blocks, SumKernel
from nextlabel.tasks.multilabel.decision import Confidence, best_threshold, chance_of, size_chances
from nextlabel.tasks.multilabel.logistic import fit_logistic
from nextlabel.tasks.multilabel.model.partial import PartialRidge
from nextlabel.tasks.multilabel.model.words import Keywords

CLASSES = ["north", "east", "up"]


@pytest.fixture
def table():
    rows = np.random.default_rng(0).standard_normal((600, 4))
    return rows, rows[:, :3] > 0.4


def worded(rates, size=600):
    """Texts in which a class shows by one of two words, neither of them its name."""
    random = np.random.default_rng(0)
    y = random.random((size, len(rates))) < rates
    signs = ([f"c{at}{random.choice(['x', 'y'])}" for at in np.flatnonzero(row)] for row in y)
    return [" ".join([*some, *(f"w{at}" for at in random.choice(60, 5))]) for some in signs], y


def taught(rows, y, budget, classes=CLASSES, **options):
    learner = nl.Learner(rows, classes=classes, task="multilabel", **options)
    for _ in range(budget // 20):
        ids = learner.ask(20)
        learner.tell(ids, y[ids])
    return learner


def f1_of(learner, y):
    given = [[name in answer for name in learner.classes] for answer in learner.predict()]
    return f1_score(y, given, average="micro")


def test_newtons_method_finds_what_scikit_learn_does():
    random = np.random.default_rng(0)
    x = 3 * random.standard_normal((2, 3, 200))
    y = 1.0 * (random.random((2, 200)) < expit(x[:, 0] - 2 * x[:, 1]))
    y[1, 100:] = np.nan
    for terms, known, found in zip(x, y, fit_logistic(x, y, [(0, 2)] * 3), strict=True):
        kept = ~np.isnan(known)
        model = LogisticRegression(C=4, fit_intercept=False, tol=1e-8).fit(
            terms.T[kept], known[kept]
        )
        assert found == pytest.approx(model.coef_[0], abs=1e-3)


def test_held_out_scores_are_those_of_a_refit_without_the_row():
    texts, y = worded([0.3, 0.4], 30)
    rows, y = Blocks(words=ngrams(texts)), np.where(np.arange(30)[:, None] < [0, 10], np.nan, y)
    named, y = (columns_of(["c0x"]), np.float32([[0.9, 0.1]])), y.astype(np.float32)
    for fit in (
        lambda rows, y: PartialRidge(SumKernel({"words": 1}), 0.3, rows, y),
        lambda rows, y: Keywords(rows, y, 0.01, *named),
    ):
        others = np.delete(np.arange(30), 17)
        refitted = fit(rows[others], y[others]).scores(rows[np.array([17])])[0]
        assert fit(rows, y).held_out[17] == pytest.approx(refitted, abs=1e-4)


def test_a_words_column_is_where_ngrams_has_it():
    text = "Où est ma CARTE? 卡"
    assert set(columns_of(words_of(text))) < set(ngrams([text]).indices)


def test_the_threshold_and_the_sizes_against_brute_force():
    proba = np.random.default_rng(0).random((1, 7)) ** 2
    answers = np.array(list(itertools.product([0, 1], repeat=7)))
    promised = 2 * (answers @ proba[0]) / (answers.sum(axis=1) + proba.sum())
    assert ((proba[0] > best_threshold(proba)) == answers[promised.argmax()]).all()
    by_size = np.bincount(answers.sum(axis=1), chance_of(answers, proba), 9)
    assert size_chances(proba)[0] == pytest.approx(by_size)


def test_the_confidence_holds_where_classes_exclude_each_other():
    random = np.random.default_rng(0)
    proba = random.dirichlet([0.3] * 8, 4000)
    y = random.multinomial(1, proba).astype(float)
    given = proba > 0.4
    is_right, sure = (given == y).all(axis=1), Confidence(proba[:500], y[:500], 0.4)(given, proba)
    assert is_right[~given.any(axis=1)].sum() == 0 < chance_of(given, proba).min() - 0.1
    for band in np.array_split(np.argsort(sure), 4):
        assert is_right[band].mean() == pytest.approx(sure[band].mean(), abs=0.07)


def test_the_default_learns_tables_texts_and_embeddings(table):
    rows, y = table
    embedded = rows @ np.random.default_rng(0).standard_normal((4, 64))
    for pool, truth, options in [
        (*table, {}),
        (*worded([0.3] * 3), {}),
        (rows, y, {"features": embedded}),
    ]:
        learner = taught(pool, truth, 60, **options)
        assert f1_of(learner, truth) > 0.85
        proba, model = learner.predict_proba(), pickle.loads(pickle.dumps(learner.model))
        assert model.predict_proba(options.get("features", pool)) == pytest.approx(proba, abs=1e-4)
    assert (model.classes_.tolist(), learner.predict(embedded[:0]).tolist()) == (CLASSES, [])


def test_names_are_read_and_a_rare_class_is_looked_for():
    texts, y = worded([0.4, 0.4, 0.005], 2000)
    texts = [text.replace("c2x", "fraud").replace("c2y", "fraud") for text in texts]
    learner = taught(texts, y, 20, ["a", "b", "fraud"])
    assert learner.status().class_counts[2] > 0  # at random, one time in ten
    assert f1_score(y[:, 2], ["fraud" in answer for answer in learner.predict()]) > 0.8


def test_a_description_finds_rows_that_share_no_word_with_it():
    texts = [
        f"{what} {at}"
        for at in range(30)
        for what in ("my puppy barks", "the loan is due", "it rains")
    ]
    classes = {"A7": "dogs and other pets", "B2": "money and banking", "C9": "weather"}
    learner = nl.Learner(texts, classes=classes, task="multilabel", encoder="auto")
    if learner.project.store.corpus.recipe.encoder is None:
        pytest.skip("the encoder cannot be downloaded")
    learner.tell([1, 2], [["B2"], ["C9"]])
    assert learner.predict_proba(["my puppy barks 5"]).argmax() == 0


def test_answers_that_are_all_alike_are_the_prediction(table):
    learner = nl.Learner(table[0], classes=CLASSES, task="multilabel")
    learner.tell(learner.ask(5), [[]] * 5)
    assert (learner.predict(table[0][:2]).tolist(), len(learner.ask(5))) == ([[], []], 5)


@pytest.mark.parametrize("model", [None, LogisticRegression(), RandomForestClassifier(30)])
def test_earlier_answers_say_nothing_against_a_new_class(table, model):
    rows, y = table
    learner = nl.Learner(rows, classes=CLASSES[:2], task="multilabel", model=model)
    learner.tell(range(300), y[:300, :2])
    learner.add_classes("up")
    assert learner.predict_proba().shape == (600, 3)
    learner.tell(range(300, 360), y[300:360])
    assert f1_score(y[:300, 2], ["up" in answer for answer in learner.predict(rows[:300])]) > 0.8
    assert "came before 'up'" in str(learner.figures())
    assert set(learner.recheck("earlier")) == set(range(300))


MODELS = [
    RandomForestClassifier(30),
    KNeighborsClassifier(),
    OneVsRestClassifier(LogisticRegression()),
    MultiOutputClassifier(LogisticRegression()),
    ClassifierChain(LogisticRegression()),
]


@pytest.mark.parametrize("model", [*MODELS, LogisticRegression(), LinearSVC()], ids=repr)
def test_a_users_model_learns_though_a_class_never_comes_up(table, model):
    rows, y = table[0], np.column_stack([table[1], np.zeros(600, bool)])
    learner = taught(rows, y, 100, [*CLASSES, "never"], model=model)
    assert f1_of(learner, y) > 0.75
    assert learner.model.predict(rows[:2]).shape == (2, 4)


def test_a_users_pipeline_reads_the_texts():
    texts, y = worded([0.3] * 3)
    model = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression(C=99)))
    assert f1_of(taught(texts, y, 80, model=model), y) > 0.9


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_select_takes_a_fitted_model_or_its_probabilities(table, model):
    rows, y = table
    proba = model.fit(rows[:80], y[:80]).predict_proba(rows)
    yes = np.array(proba)[:, :, 1].T if isinstance(proba, list) else proba
    doubt = np.minimum(yes, 1 - yes).sum(axis=1)
    for picks in (
        nl.select(None, 5, proba=proba, task="multilabel"),
        nl.select(rows, 5, model=model, strategy="least-confidence"),
    ):
        assert doubt[picks] == pytest.approx(np.sort(doubt)[::-1][:5])
    assert doubt[nl.select(rows, 9, proba=proba, task="multilabel")].mean() > 1.3 * doubt.mean()


def test_select_fits_on_lists_or_a_matrix_and_refuses_what_it_cannot_read(table):
    rows, y = table
    lists = [np.flatnonzero(row).tolist() for row in y[:60]]
    for labels, model in [(lists, None), (y[:60].astype(int), LogisticRegression())]:
        picks = nl.select(
            rows, 9, X_labelled=rows[:60], y_labelled=labels, model=model, task="multilabel"
        )
        assert abs(rows[picks, :3] - 0.4).min(axis=1).mean() < 0.25
    for words, options in {
        "from 0 to 1": {"proba": rows, "task": "multilabel"},
        'task="multilabel"': {"proba": expit(rows)},
        "sum to 1, which": {"proba": expit(rows), "task": "multilabel", "strategy": "badge"},
    }.items():
        with pytest.raises(nl.NextlabelError, match=words):
            nl.select(rows, 3, **options)


def test_a_matrix_can_be_simulated(table):
    found = nl.simulate(
        table[0], table[1].astype(int), task="multilabel", budget=40, runs=1, jobs=1
    )
    assert (found.metric, found.curve("auto")[-1] > 0.8) == ("micro-f1", True)


def test_the_figures_are_scikit_learns_and_cover_the_pool(table):
    rows, y = table[0], table[1] ^ (np.random.default_rng(1).random((600, 3)) < 0.1)
    learner = taught(rows[:500], y, 160, audit=0.4)
    audit, tested = learner.estimate(), learner.estimate(test=(rows[500:], y[500:]))
    given = learner.model.predict(rows)
    assert audit.f1.low < f1_score(y, given, average="micro") < audit.f1.high
    by_class = [tested.by_class[name].f1.value for name in CLASSES]
    assert by_class == pytest.approx(f1_score(y[500:], given[500:], average=None))
    assert tested.accuracy.value == (given == y)[500:].all(axis=1).mean()
    assert learner.figures().class_table[0] == ["Class", "Share", "Precision", "Recall", "F1"]


def test_many_skips_leave_only_ranges(table):
    rows, y = table
    learner = nl.Learner(rows, classes=CLASSES, task="multilabel", audit=0.4)
    ids = learner.ask(100)
    learner.tell(ids, ["(skip)" if row % 4 == 0 else y[row] for row in ids])
    assert str(learner.figures()).startswith("F1 between ")


def test_a_class_that_people_stop_giving_is_noticed(table):
    rows, y = table
    learner = nl.Learner(rows, classes=CLASSES, task="multilabel", audit=0.8)
    for forgotten in (False, True):
        ids = learner.ask(200)
        learner.tell(ids, y[ids] & [True, not forgotten, True])
    assert "the share of 'east' went from" in learner.figures().notices[0].text
    assert len(learner.recheck("later")) > 150


@pytest.mark.parametrize("model", [None, LogisticRegression(C=30)])
def test_a_class_left_out_or_given_in_error_is_doubted(table, model):
    rows, y = table[0][:200], table[1][:200].copy()
    lacking, extra = rows[:, 0].argmax(), rows[:, 1].argmin()
    y[lacking, 0], y[extra, 1] = False, True
    learner = nl.Learner(rows, classes=CLASSES, task="multilabel", model=model)
    learner.tell(range(200), y)
    first = {one["id"]: set(one["label"]) ^ set(one["likelier"]) for one in learner.doubts()[:2]}
    assert first == {lacking: {"north"}, extra: {"east"}}
    assert set(learner.recheck(k=2)) == set(learner.ask(2)) == set(first)


def hinted(wrong):
    """Texts in which a class shows only half of the time, and a hint with that share of cells wrong."""
    texts, shown = worded([0.15] * 3)
    random = np.random.default_rng(1)
    y = shown | (random.random(shown.shape) < 0.15)
    said = y ^ (random.random(y.shape) < wrong)
    cells = ["; ".join(np.array(CLASSES)[row]) or "(none)" for row in said]
    return pl.DataFrame({"text": texts, "old": cells}), y, said


@pytest.mark.parametrize("model", [None, LogisticRegression(C=99)])
def test_hints_count_from_the_start_and_as_far_as_they_are_right(model):
    rows, y, said = hinted([0.02, 0.02, 0.5])
    learner = taught(rows, y, 0, hints=["old"], model=model)
    assert f1_of(learner, said) > 0.9
    learner, plain = (
        taught(some, y, 120, model=model, **more)
        for some, more in [(rows, {"hints": ["old"]}), (rows.drop("old"), {})]
    )
    ours, theirs = (
        average_precision_score(y, one.predict_proba(), average=None) for one in (learner, plain)
    )
    assert ours[:2].min() > 0.9 > theirs[:2].max()
    assert ours[2] > theirs[2] - 0.08
    assert len(learner.predict(rows.drop("old")[:3])) == 3


def test_a_hint_is_scored_on_the_audit_and_in_the_export():
    rows, y, said = hinted(0.05)
    learner = taught(rows.select("old"), y, 100, hints=["old"], audit=0.5)
    found, exported = learner.estimate().hints["old"].f1, learner.export()
    assert found.low < f1_score(y, said, average="micro") < found.high
    assert "The hint 'old', on the audit" in str(learner.figures())
    is_guess = (exported["nl_source"] == "model").to_numpy()
    is_right = (said == y).all(axis=1)[is_guess].mean()
    assert exported["nl_hint_score"].filter(is_guess).mean() == pytest.approx(is_right, abs=0.1)


@pytest.mark.parametrize("imported", [0, 300])
def test_a_goal_is_met_in_whole_answers(imported):
    texts, y = worded([0.3] * 3, 1500)
    answers = [np.array(CLASSES)[row].tolist() for row in y]
    learner = nl.Learner(texts[imported:], classes=CLASSES, task="multilabel", goal=0.95)
    if imported:  # a third of them are wrong
        learner.add(
            texts[:imported], label=[[] if at % 3 == 0 else answers[at] for at in range(imported)]
        )
        answers = answers[imported:] + answers[:imported]
    while len(ids := learner.ask(50)):
        learner.tell(ids, [answers[row] for row in ids])
    exported = learner.export()
    assert (
        np.mean([a == b for a, b in zip(exported["nl_label"].to_list(), answers, strict=True)])
        >= 0.95
    )
    assert (learner.progress().done, (exported["nl_source"] == "person").sum() < 600) == (
        True,
        True,
    )


def test_removing_a_class_takes_no_catch_of_a_goal_back():
    texts, y = worded([0.3] * 3, 1500)
    y[:, 2] ^= np.random.default_rng(1).random(1500) < 0.04
    learner = nl.Learner(texts, classes=CLASSES, task="multilabel", goal=0.92)
    while len(ids := learner.ask(100)):
        learner.tell(ids, y[ids])
    caught = coverage(learner.ledger.state).replays[0].caught
    learner.remove_classes("up", unlabel=True)
    assert coverage(learner.ledger.state).replays[0].caught == caught > 0
    assert (learner.progress().done, "up" in str(learner.export()["nl_label"].to_list())) == (
        True,
        False,
    )
