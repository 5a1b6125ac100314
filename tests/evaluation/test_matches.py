"""Precision, recall, F1 and agreement, where an answer holds several items."""

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from nextlabel.evaluation.statistics.matches import match_scores
from nextlabel.evaluation.statistics.raters import alpha_of_sets


def counts_of(truth, given):
    return [cells.sum(axis=1) for cells in (truth & given, ~truth & given, truth & ~given)]


def test_the_values_are_scikit_learns_and_one_class_has_exact_intervals():
    truth, given = np.random.default_rng(0).random((2, 80, 5)) < 0.4
    found = match_scores(*counts_of(truth, given), np.ones(80, bool))
    expected = precision_recall_fscore_support(truth, given, average="micro")[:3]
    assert [one.value for one in vars(found).values()] == pytest.approx(expected)
    recall = match_scores(*counts_of(truth[:, :1], given[:, :1]), np.ones(80, bool)).recall
    exact = binomtest((truth & given)[:, 0].sum(), truth[:, 0].sum()).proportion_ci()
    assert (recall.low, recall.high) == pytest.approx(exact)


@pytest.mark.parametrize("rows", [12, 60])
@pytest.mark.parametrize(("items", "skips"), [(0.3, False), (3, False), (3, True), (20, False)])
def test_the_intervals_cover_though_errors_gather_in_some_rows(rows, items, skips):
    random, size = np.random.default_rng(0), 20_000
    present, skill = random.poisson(random.exponential(items, size)), random.beta(2, 0.5, size)
    hits = random.binomial(present, skill)
    counts = np.array([hits, random.poisson((1 - skill) * (present + 0.2)), present - hits])
    right, extra, missed = counts.sum(axis=1)
    truths = right / (right + np.array([extra, missed, (extra + missed) / 2]))
    known = skill > 0.4 * skips  # people skip the hard rows
    counts[:, ~known] = np.outer([0, 1, 0], counts[:2, ~known].sum(axis=0))
    covered = [
        [
            found is None or found.low <= truth <= found.high
            for found, truth in zip(
                vars(match_scores(*counts[:, some], known[some])).values(), truths, strict=True
            )
        ]
        for some in random.integers(size, size=(300, rows))
    ]
    assert np.mean(covered, axis=0).min() >= 0.93


def test_alpha_of_sets_is_krippendorffs_with_the_items_that_differ_as_its_distance():
    random = np.random.default_rng(0)
    units = [
        [frozenset(np.flatnonzero(usual ^ (random.random(4) < 0.15))) for _ in range(people)]
        for usual, people in zip(random.random((30, 4)) < 0.3, [2, 3] * 15, strict=True)
    ]
    votes = [vote for unit in units for vote in unit]
    seen = sum(len(a ^ b) / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2))
    by_chance = np.mean([len(a ^ b) for a, b in combinations(votes, 2)])
    found = alpha_of_sets(units)
    assert found.low < found.value == pytest.approx(1 - seen / len(votes) / by_chance)
    assert alpha_of_sets([[frozenset(), frozenset()]]) is None
