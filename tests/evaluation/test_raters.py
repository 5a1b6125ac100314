import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from nextlabel.evaluation.statistics.dawid_skene import merge_votes


def panel(accuracies, items, classes, each=None, seed=0):
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=items)
    rater = random.random((items, len(accuracies))).argsort()[:, :each]
    errs = random.random(rater.shape) > np.array(accuracies)[rater]
    votes = (truth[:, None] + errs * random.integers(1, classes, rater.shape)) % classes
    return truth, rater, votes


def merged(rater, votes):
    return merge_votes(np.arange(len(votes)).repeat(votes.shape[1]), rater.ravel(), votes.ravel())


def weighted_vote(votes, weights, classes):
    tally = np.zeros((len(votes), classes))
    np.add.at(tally, (np.arange(len(votes))[:, None], votes), weights)
    return (tally + 1e-6 * np.random.default_rng(0).random(tally.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_it_nears_the_rule_that_knows_each_accuracy(classes):
    accuracies = np.array([0.97, 0.9, 0.55, 0.55, 0.5])
    truth, rater, votes = panel(accuracies, 2000, classes)
    found = merged(rater, votes)
    odds = np.log(accuracies * (classes - 1) / (1 - accuracies))
    best, majority = (weighted_vote(votes, w, classes) == truth for w in (odds[rater], 1))
    assert (found.classes == truth).mean() > (3 * best.mean() + 2 * majority.mean()) / 5
    assert found.accuracy == pytest.approx(accuracies, abs=0.06)


def test_it_learns_which_classes_raters_confuse():
    truth, rater, votes = panel([0.9] * 5, 1500, 3)
    slips = np.random.default_rng(1).random(votes.shape) < 0.55
    votes[(rater < 3) & (votes == 1) & slips] = 0
    majority = (weighted_vote(votes, 1, 3) == truth).mean()
    assert (merged(rater, votes).classes == truth).mean() > (1 + majority) / 2


@pytest.mark.parametrize(
    ("accuracies", "items", "classes", "each"),
    [
        ([0.9, 0.7], 100, 3, 2),
        ([0.9, 0.7, 0.8], 8, 2, 3),
        ([0.75] * 5, 60, 2, 3),
        (np.linspace(0.5, 0.95, 150), 100, 4, 3),
    ],
)
def test_scarce_votes_do_as_well_as_the_majority(accuracies, items, classes, each):
    lead = []
    for seed in range(60):
        truth, rater, votes = panel(accuracies, items, classes, each, seed)
        found, tally = merged(rater, votes).classes, np.eye(classes)[votes].sum(axis=1)
        tied = tally == tally.max(axis=1, keepdims=True)
        lead.append((found == truth).mean() - (tied[range(items), truth] / tied.sum(axis=1)).mean())
        assert (found[:, None] == votes).any(axis=1).all()
    assert np.mean(lead) > -0.01


def test_a_lone_rater_is_believed_and_not_scored():
    found = merge_votes(*map(np.array, ([5, 3, 5], ["r", "r", "r"], ["cat", "dog", "eel"])))
    assert (found.items.tolist(), found.classes.tolist()) == ([3, 5], ["dog", "eel"])
    assert np.isnan(found.accuracy).all()


def test_no_votes_and_one_class():
    assert not len(merge_votes(*np.zeros((3, 0), int)).classes)
    found = merge_votes(np.array([0, 0, 1]), np.array([0, 1, 2]), np.array([4, 4, 4]))
    assert found.classes.tolist() == [4, 4]
    assert np.isnan(found.accuracy).tolist() == [False, False, True]


def test_a_thousand_classes_take_little_memory():
    truth, rater, votes = panel(np.linspace(0.3, 0.95, 200), 3000, 1000, 4)
    tracemalloc.start()
    found = merged(rater, votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert (found.classes == truth).mean() > (weighted_vote(votes, 1, 1000) == truth).mean() + 0.02


def test_it_needs_only_numpy():
    code = (
        "import sys, nextlabel.evaluation.statistics.dawid_skene; sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
