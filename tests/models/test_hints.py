"""The model with hints: what it gains, what it cannot lose, and what it says of its own errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, logsumexp
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.models.hints.blend import FAITH, Blend, Prior
from nextlabel.models.hints.votes import Votes
from nextlabel.project import Answer

NAMES = np.array(["red", "blue", "green"], object)


def table(rows=900, noise=1.0, seed=0):
    """Features that say something of the class, and the classes as 0 to 2."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    points = 1.5 * np.eye(3)[y] + random.normal(0, noise, (rows, 3))
    return pd.DataFrame(points, columns=list("abc")), y


def wrong_on(y, is_wrong, seed=1):
    return NAMES[(y + is_wrong * np.random.default_rng(seed).integers(1, 3, len(y))) % 3]


def sometimes(share, rows=900, seed=2):
    return np.random.default_rng(seed).random(rows) < share


def taught(frame, y, answers=100, **options):
    learner = nl.Learner(frame, classes=NAMES, **options)
    for _ in range(answers // 25):
        learner.tell(ids := learner.ask(25), NAMES[y[ids]])
    return learner


def accuracy(learner, y, rows=None):
    return np.mean(learner.predict(rows) == NAMES[y])


def test_with_no_answer_it_predicts_the_hints_and_asks_about_the_unsure_ones():
    frame, y = table()
    is_unsure = sometimes(0.1)
    frame = frame.assign(gpt=wrong_on(y, sometimes(0.05)), sure=np.where(is_unsure, 0.5, 0.95))
    learner = nl.Learner(frame, classes=NAMES, hints={"gpt": "sure"})
    assert np.mean(learner.predict() == frame["gpt"]) > 0.93
    assert is_unsure[learner.ask(20)].mean() > 0.6
    assert accuracy(learner, y, frame[list("abc")]) > 0.7


@pytest.mark.parametrize("flaw", ["class", "confidence", "region"])
def test_it_learns_where_a_hint_goes_wrong(flaw):
    frame, y = table(noise=1.5)
    frame["d"], frame["sure"] = np.random.default_rng(3).random((2, len(y)))
    if flaw == "class":  # two names are swapped
        frame["gpt"] = NAMES[[1, 0, 2]][y]
    elif flaw == "confidence":  # it is wrong where it is surest
        frame["gpt"] = wrong_on(y, frame["sure"].to_numpy() > 0.7)
    else:
        frame["gpt"] = NAMES[(y + (frame["d"] > 0.7)) % 3]
    learner = taught(frame, y, 200, hints={"gpt": "sure"})
    rest = np.setdiff1d(np.arange(len(y)), list(learner.labels))
    found = np.mean(learner.predict()[rest] == NAMES[y][rest])
    assert found > {"class": 0.97, "confidence": 0.86, "region": 0.86}[flaw]


@pytest.mark.parametrize("share_wrong", [2 / 3, 1])
def test_random_and_contrary_hints_cost_nothing(share_wrong):
    frame, y = table()
    frame["gpt"] = wrong_on(y, sometimes(share_wrong))
    hinted, plain = (
        nl.Learner(frame, classes=NAMES, **{key: ["gpt"]}) for key in ("hints", "ignore")
    )
    for learner in (hinted, plain):
        learner.tell(range(100), NAMES[y[:100]])
    assert accuracy(hinted, y) > accuracy(plain, y) - 0.005


def test_a_blank_column_changes_no_pick_and_no_probability():
    frame, y = table(300)
    hinted, plain = taught(frame.assign(gpt=None), y, 50, hints=["gpt"]), taught(frame, y, 50)
    assert list(hinted.labels) == list(plain.labels)
    assert np.array_equal(hinted.predict_proba(), plain.predict_proba())


def test_it_forecasts_its_own_errors():
    frame, y = table(2000, noise=1.3)
    sure = np.random.default_rng(4).uniform(0.5, 1, len(y))
    frame = frame.assign(gpt=wrong_on(y, np.random.default_rng(5).random(len(y)) > sure), sure=sure)
    learner = taught(frame, y, 300, hints={"gpt": "sure"})
    rest = np.setdiff1d(np.arange(len(y)), list(learner.labels))
    given, proba = learner.predict()[rest], learner.predict_proba()[rest]
    expected = (1 - proba[given[:, None] == NAMES]).sum()
    assert 0.7 < expected / (given != NAMES[y][rest]).sum() < 1.4


def test_a_pool_may_have_nothing_but_hints():
    y = table()[1]
    frame = pd.DataFrame(
        {"good": wrong_on(y, sometimes(0.05)), "bad": wrong_on(y, sometimes(0.7, seed=7), 8)}
    )
    learner = taught(frame, y, hints=["bad", "good"])
    assert len(learner.labels) == 100
    assert accuracy(learner, y) > 0.92
    assert learner.model.predict(pd.DataFrame({"good": ["Blue"]})).tolist() == ["blue"]


@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_new_rows_and_the_pickled_model_are_read_as_the_pool_is(model):
    frame, y = table(400)
    frame["gpt"], frame["logprob"] = wrong_on(y, sometimes(0.1, 400)), -frame["a"].abs().round()
    learner = taught(frame, y, 75, hints={"gpt": "logprob"}, model=model)
    shipped = pickle.loads(pickle.dumps(learner.model))
    assert accuracy(learner, y) > 0.88
    assert accuracy(learner, y, frame[list("abc")]) > 0.6
    certain = np.flatnonzero(frame["logprob"] == 0)
    expected = learner.predict_proba()[certain]
    assert np.allclose(learner.predict_proba(frame.iloc[certain]), expected, atol=1e-4)
    assert np.allclose(
        shipped.predict_proba(frame.iloc[certain]), expected[:, NAMES.argsort()], atol=1e-4
    )
    assert np.array_equal(shipped.predict(frame), learner.predict())


@pytest.mark.parametrize(
    "strategy", ["margin", "badge", "bald", "gradient-length", "relevance,find=red"]
)
def test_every_kind_of_strategy_works_from_the_first_row(strategy):
    frame, y = table(200)
    frame["gpt"] = NAMES[y]
    learner = taught(frame, y, 50, hints=["gpt"], strategy=strategy, model=LogisticRegression())
    assert len(learner.labels) == 50
    assert "find" not in strategy or set(learner.labels.values()) == {"red"}


def test_peoples_answers_say_how_far_to_trust_a_judge():
    frame, y = table(noise=0.7)
    found = {}
    for kind, said in {"right": y, "shifted": (y + 1) % 3}.items():
        learner = nl.Learner(frame, classes=NAMES)
        learner.ledger.add_answers(
            Answer(row, "label", int(said[row]), "judge", "m") for row in range(400)
        )
        assert np.mean(learner.predict()[450:] == NAMES[said[450:]]) > 0.8
        learner.tell(range(380, 450), NAMES[y[380:450]])
        found[kind] = np.mean(learner.predict()[450:] == NAMES[y[450:]])
        assert {doubt["id"] for doubt in learner.doubts()} <= set(range(450))
    assert min(found.values()) > 0.8


def test_trust_is_the_posterior_that_integration_gives():
    random = np.random.default_rng(0)
    y = random.integers(2, size=60)
    first, second = (gain * np.eye(2)[y] + random.normal(size=(60, 2)) for gain in (1, 0))
    priors = Prior(0.5, 0.4), Prior(0.8, 0.4)
    grid = np.linspace(-2, 3, 201)
    logits = grid[:, None, None, None] * first + grid[:, None, None] * second
    joint = log_softmax(logits, axis=-1)[..., np.arange(60), y].sum(axis=-1)
    joint += norm.logpdf(grid, *priors[0])[:, None] + norm.logpdf(grid, *priors[1])
    evidence = logsumexp(joint) + 2 * np.log(grid[1] - grid[0])
    odds = FAITH + evidence - log_softmax(first, axis=1)[np.arange(60), y].sum()
    trust = Blend([first, second], priors, y).trust
    assert np.log(trust / (1 - trust)) == pytest.approx(odds, abs=0.05)


def test_tied_hints_teach_nothing():
    places = np.array([[0, 1, -1], [2, 1, 2], [-1, -1, -1], [-1, 1, -1]])
    assert Votes(places, np.zeros(places.shape)).commonest().tolist() == [-1, 2, -1, 1]
