"""The intervals behind `--estimate` and `--by`, against exact values and brute force."""

from itertools import combinations
from math import inf

import numpy as np
import pytest
from scipy import stats

from nextlabel.evaluation.statistics.prediction_powered import Answers, Guesses, Mean, urn_reach


def counted(hits, size, total):
    return Mean.of(Answers.of(1.0 * (np.arange(size) < hits), (0, 1)), total, [])


def guesses(features, sample, **more):
    lines, codes, counts = np.unique(features, axis=0, return_inverse=True, return_counts=True)
    return Guesses(lines, counts, codes[sample], **more)


@pytest.mark.parametrize("size", [10, 30, 300])
@pytest.mark.parametrize("tail", [0.025, 0.002])
def test_plain_counts_give_clopper_and_pearsons_interval(size, tail):
    for hits in range(0, size + 1, max(size // 30, 1)):
        exact = stats.binomtest(hits, size).proportion_ci(1 - 2 * tail)
        found, width = counted(hits, size, inf).interval(tail), exact.high - exact.low
        assert -0.02 < (exact.low - found.low) / width < 0.12
        assert -0.02 < (found.high - exact.high) / width < 0.12


@pytest.mark.parametrize(("total", "size"), [(40, 10), (40, 39), (200, 20), (200, 195)])
def test_every_share_of_a_small_file_is_covered(total, size):
    found = [counted(hits, size, total).interval() for hits in range(size + 1)]
    low, high = np.array([(one.low, one.high) for one in found]).T * total
    for members in range(total + 1):
        holds = (np.floor(low + 1e-6) <= members) & (members <= np.ceil(high - 1e-6))
        assert stats.hypergeom.pmf(range(size + 1), total, members, size) @ holds >= 0.95


def test_the_reach_is_that_of_a_simulated_urn():
    random = np.random.default_rng(0)
    values, worst, others = random.exponential(size=25), 8.0, 60
    balls = np.append(values, worst)
    drawn = random.multinomial(others, random.dirichlet(np.ones(26), 100_000)) @ balls
    simulated = np.quantile((values.sum() + drawn) / 85, 0.975) - values.mean()
    assert urn_reach(values, worst, 25, 85, 0.025) == pytest.approx(simulated, rel=0.02)


def test_over_all_samples_the_estimate_is_nearly_unbiased_and_covers():
    truth = np.array([1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1.0])
    hint = np.array([1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0.0])[:, None]
    means = [
        Mean.of(Answers.of(truth[rows], (0, 1)), 14, [guesses(hint, rows, names=["hint"])])
        for rows in map(list, combinations(range(14), 11))
    ]
    found = [mean.interval() for mean in means]
    assert any(mean.helped_by for mean in means)
    assert np.mean([one.value for one in found]) == pytest.approx(0.5, abs=0.005)
    assert np.mean([one.low <= 0.5 <= one.high for one in found]) >= 0.95


@pytest.mark.parametrize(
    ("share", "finds", "spares", "size", "most_width"),
    [
        (0.5, 0.9, 0.9, 200, 0.72),
        (0.5, 0.1, 0.1, 200, 0.72),  # a hint that is nearly always wrong tells as much
        (0.5, 0.5, 0.5, 40, 1.01),
        (0.03, 0.9, 0.99, 150, 1.0),
        (0.2, 0.96, 1.0, 60, 0.85),  # its errors are too rare for most samples to show
        (0.4, 0.85, 0.85, 12, 1.0),
    ],
)
def test_hints_narrow_an_interval_and_it_still_covers(share, finds, spares, size, most_width):
    random = np.random.default_rng(1)
    truth = 1.0 * (np.arange(2000) < 2000 * share)
    hint = 1.0 * np.where(truth, random.random(2000) < finds, random.random(2000) > spares)
    helped, plain = [], []
    for _ in range(300):
        rows = random.choice(2000, size, replace=False)
        answers = Answers.of(truth[rows], (0, 1))
        said = Guesses(np.eye(2)[:, 1:], np.bincount(hint.astype(int)), hint[rows].astype(int))
        helped.append(Mean.of(answers, 2000, [said]).interval())
        plain.append(Mean.of(answers, 2000, []).interval())
    assert np.mean([one.low <= share <= one.high for one in helped]) >= 0.935
    ours, theirs = (sum(one.high - one.low for one in found) for found in (helped, plain))
    assert ours <= most_width * theirs


def test_guesses_at_only_some_rows_leave_their_own_doubt():
    random, covered = np.random.default_rng(2), []
    truth = 1.0 * (np.arange(5000) < 2000)
    for _ in range(300):
        head = random.choice(5000, 400, replace=False)
        perfect = Guesses(
            np.eye(2), np.bincount(truth[head].astype(int)), truth[head[:200]].astype(int)
        )
        found = Mean.of(Answers.of(truth[head[:200]], (0, 1)), 5000, [perfect]).interval()
        covered.append(found.low <= 0.4 <= found.high)
    assert np.mean(covered) >= 0.935
    assert found.high - found.low < 0.115  # 0.14 without them


def test_rows_that_come_in_groups_count_for_less():
    random, covered = np.random.default_rng(3), {True: [], False: []}
    groups = np.repeat(np.arange(30), random.integers(1, 15, 30))
    for _ in range(300):
        values = 1.0 * (random.random(30) < 0.3)[groups]
        for is_told, holds in covered.items():
            found = Mean.of(Answers.of(values, (0, 1), groups if is_told else None), inf, [])
            holds.append(found.interval().low <= 0.3 <= found.interval().high)
    assert np.mean(covered[False]) < 0.7 < 0.95 <= np.mean(covered[True])


def test_unknown_answers_could_be_anything():
    values = np.repeat([1, 0, np.nan], [30, 60, 10])
    found = Mean.of(Answers.of(values, (0, 1)), inf, []).interval()
    assert found.value == pytest.approx(1 / 3)
    assert found.low == pytest.approx(counted(30, 100, inf).interval().low)
    assert found.high == pytest.approx(counted(40, 100, inf).interval().high)


@pytest.mark.parametrize("total", [1500, inf])
def test_the_answers_for_a_margin_are_the_fewest_that_give_it(total):
    size = counted(20, 100, total).answers_for(0.03)
    found = counted(round(size / 5), size, total).interval()
    assert (found.high - found.low) / 2 == pytest.approx(0.03, abs=0.0002)
    skipping = Mean.of(Answers.of(np.repeat([1, 0, np.nan], 30), (0, 1)), total, [])
    assert skipping.answers_for(0.03) is None
