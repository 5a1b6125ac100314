import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import nextlabel as nl
from nextlabel.evaluation.statistics.raters import krippendorff_alpha, merge_votes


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
    code = "import sys, nextlabel.evaluation.statistics.raters; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_alpha_is_krippendorffs_published_value():
    # The four observers of "Computing Krippendorff's Alpha-Reliability" (2011).
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(v) for v in unit if v != "."] for unit in zip(*observers, strict=True)]
    units = [votes for votes in units if len(votes) > 1]
    assert krippendorff_alpha(units).value == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(units, are_numbers=True).value == pytest.approx(0.849, abs=5e-4)
    assert krippendorff_alpha([[0, 0], [1, 1], [0, 0]]).low < 0.5


def test_a_reliable_rater_outweighs_two_careless_ones(cli, project, tickets, write_csv):
    random, truth, rows = np.random.default_rng(0), tickets[1], []
    skills = {"sure": 0.98, "able": 0.9, "rash": 0.45, "idle": 0.4, "hasty": 0.45}
    for who, skill in skills.items():
        for at, label in enumerate(truth):
            wrong = random.choice(sorted(set(truth) - {label}))
            said = label if random.random() < skill else wrong
            rows.append({"nl_id": f"{at:03}", "nl_label": said, "nl_who": who})
    cli("tell", project, write_csv("votes.csv", rows))
    majority = pd.DataFrame(rows).groupby("nl_id")["nl_label"].agg(lambda votes: votes.mode()[0])
    merged = pd.Series(nl.open(project).labels).sort_index()
    assert np.mean(merged == truth) > np.mean(majority == truth) + 0.05
    people = json.loads(cli("status", project, "--json").out)["people"]
    assert {one["name"]: one["accuracy"] for one in people} == pytest.approx(skills, abs=0.12)
