"""The test behind a promise, against its exact chance of error."""

import numpy as np
import pytest

from nextlabel.evaluation.statistics import thresholds
from nextlabel.evaluation.statistics.thresholds import counted, evidence, loosest_passed


@pytest.mark.parametrize("allowed", [0.01, 0.05, 0.3])
def test_looking_after_every_answer_keeps_the_risk(allowed):
    """Every path of answers, at an error rate that only just breaks the promise."""
    alive, passed = np.ones(1), 0.0
    for size in range(1, 1500):
        alive = np.convolve(alive, [1 - allowed, allowed])
        wrong = np.arange(size + 1)
        passes = evidence(size - wrong, wrong, allowed) >= -np.log(0.04)
        passed, alive = passed + alive[passes].sum(), alive * ~passes
    assert 0.02 < passed <= 0.04


def test_the_search_stops_at_the_first_threshold_that_fails():
    given, wrong = np.ones((4, 200), bool), np.zeros((4, 200), bool)
    wrong[2, ::5] = True
    assert loosest_passed(given, wrong, np.array([0.04, 0, 0, 0]), 0.05) == 1
    assert loosest_passed(given, wrong, np.array([0.02, 0, 0, 0.02]), 0.05) == 3
    assert loosest_passed(given, wrong, np.array([0, 0, 0.04, 0]), 0.05) is None


def test_answers_count_only_up_to_the_first_that_is_missing():
    given = np.array([[1, 0, 1, 1], [1, 1, 1, 1]], bool)
    found = counted(given, np.array([1, 0, 1, 1], bool))
    assert found.tolist() == [[True, False, True, True], [True, False, False, False]]


def test_the_risk_is_all_shared_out_and_most_goes_where_a_proof_is_quickest():
    coverage, errors = np.linspace(0.1, 1, 10), np.r_[np.full(7, 0.005), 0.04, 0.08, 0.1]
    shares = thresholds.shares_of_risk(coverage, errors, 0.05)
    assert (shares.sum(), shares.argmax()) == (pytest.approx(1), 6)


def test_the_best_evidence_is_that_of_some_first_answers():
    errors = np.random.default_rng(0).random(300) < 0.03
    every = evidence((~errors).cumsum(), errors.cumsum(), 0.05)
    assert thresholds.best_evidence(errors, 0.05) == pytest.approx(every.max())


def test_a_threshold_must_pass_on_every_part():
    given, is_seen = np.ones((1, 1000), bool), np.arange(1000) % 2 == 0
    terms = given, np.arange(1000)[None] % 18 == 1, np.array([0.04]), 0.1
    assert loosest_passed(*terms) == 0
    assert loosest_passed(*terms, [True, ~is_seen]) is None
