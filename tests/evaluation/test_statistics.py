"""The arithmetic behind the figures, against brute force and in seeded replays."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nextlabel.evaluation.drift import find_shifts
from nextlabel.evaluation.statistics.intervals import lowest_rate, paired_difference, proportion
from nextlabel.evaluation.statistics.means import guided_mean, mean_interval
from nextlabel.evaluation.statistics.sequential import OPEN, REFUTED, SHOWN, Bet, chance_of_missing
from nextlabel.tasks.classification import metrics
from nextlabel.tasks.classification.metrics import UNKNOWN, ClassSample
from nextlabel.tasks.classification.prevalence import Guesses, sample_shares


def covers(found, truth):
    return found.low <= truth <= found.high


def population(random, shares, accuracy=0.9, size=20_000):
    y = random.choice(len(shares), size, p=shares)
    slips = (random.random(size) > accuracy) * random.integers(1, len(shares), size)
    return y, (y + slips) % len(shares)


@given(st.integers(1, 3000), st.integers(0, 3000))
def test_the_mid_p_limit_leaves_its_tail(hits, misses):
    rate, n = lowest_rate(hits, hits + misses, mid=True), hits + misses
    tail = stats.binom.sf(hits, n, rate) + stats.binom.pmf(hits, n, rate) / 2
    assert tail == pytest.approx(0.025, abs=1e-7)


@pytest.mark.parametrize(("up", "down"), [(0.02, 0.02), (0.1, 0.02), (0.3, 0.2), (0.2, 0.0)])
def test_the_paired_interval_covers_by_enumeration(up, down):
    outcomes = [(a, b, 40 - a - b) for a in range(41) for b in range(41 - a)]
    inside = [covers(paired_difference(a, b, 40), up - down) for a, b, _ in outcomes]
    assert stats.multinomial.pmf(outcomes, 40, [up, down, 1 - up - down])[inside].sum() >= 0.93


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.98, 0.02), (0.6, 0.3, 0.1)])
@pytest.mark.parametrize("n", [30, 150])
def test_class_figures_cover(shares, n):
    random, hits = np.random.default_rng(0), []
    y, predicted = population(random, shares)
    key, counts = len(shares) - 1, Counter(predicted.tolist())
    for rows in random.integers(len(y), size=(400, n)):
        sample, said = ClassSample(rows, y[rows]), predicted[rows]
        found = sample_shares(sample, range(len(shares)), Guesses("model", said, counts, len(y)))
        assert sum(share.value for share in found) == pytest.approx(1)
        recall, precision = metrics.recall(sample, said, key), metrics.precision(sample, said, key)
        hits.append(
            [
                covers(found[key], np.mean(y == key)),
                not recall or covers(recall, np.mean(predicted[y == key] == key)),
                not precision or covers(precision, np.mean(y[predicted == key] == key)),
            ]
        )
    assert np.mean(hits, axis=0).min() >= 0.93


def test_a_good_model_halves_the_labels_that_shares_need():
    random = np.random.default_rng(0)
    y, predicted = population(random, (0.5, 0.5))
    widths, counts = [], Counter(predicted.tolist())
    for rows in random.integers(len(y), size=(100, 100)):
        guesses = Guesses("model", predicted[rows], counts, len(y))
        share = sample_shares(ClassSample(rows, y[rows]), [0, 1], guesses)[0]
        widths.append(share.high - share.low)
    plain = stats.binomtest(100, 200).proportion_ci(method="wilson")
    assert np.mean(widths) < plain.high - plain.low


def test_skips_widen_every_figure_to_whatever_they_could_be():
    random = np.random.default_rng(0)
    y, predicted = population(random, (0.5, 0.3, 0.2), size=60)
    guesses = Guesses("model", predicted, {0: 500, 1: 300, 2: 200}, 1000)

    def figures(truth):
        sample = ClassSample(np.arange(60), truth)
        return [
            metrics.recall(sample, predicted, 1),
            metrics.precision(sample, predicted, 1),
            metrics.difference(sample, predicted, np.ones(60)),
            sample_shares(sample, [0, 1, 2], guesses)[1],
        ]

    skipped = figures(np.append([UNKNOWN] * 8, y[8:]))
    for guess in [y[:8], predicted[:8], *np.repeat([[0], [1], [2]], 8, axis=1)]:
        for wide, full in zip(skipped, figures(np.append(guess, y[8:])), strict=True):
            assert wide.low - 1e-9 <= full.low < full.high <= wide.high + 1e-9


def test_groups_widen_the_interval_as_far_as_their_rows_are_alike():
    random, hits = np.random.default_rng(0), []
    groups = np.arange(200) // 10
    for _ in range(300):
        right = (random.random(20) < 0.85)[groups].astype(int)
        found = metrics.accuracy(ClassSample(groups, right, groups), np.ones(200))
        blind = proportion(int(right.sum()), int(200 - right.sum()))
        hits.append([covers(found, 0.85), covers(blind, 0.85)])
    assert np.mean(hits, axis=0)[0] >= 0.93 > 0.7 > np.mean(hits, axis=0)[1]
    unrelated = ClassSample(groups, (random.random(200) < 0.7).astype(int), groups)
    loose = metrics.accuracy(unrelated, np.ones(200))
    assert loose.high - loose.low < 0.2  # 20 rows would give 0.42, and 200 would give 0.13


@pytest.mark.parametrize("expects_none", [False, True])
def test_the_bet_keeps_its_risk_over_every_order_of_drawing(expects_none):
    def verdicts(wrong):
        bet = Bet(18, 3, 0.2, expects_none)
        return [bet.verdict(np.isin(range(18), at))[0] for at in combinations(range(18), wrong)]

    false, true = verdicts(4), verdicts(3)
    assert 0.03 < false.count(SHOWN) / len(false) <= 0.2
    assert 0.03 < true.count(REFUTED) / len(true) <= 0.2
    assert OPEN not in false + true


def test_certifying_is_cheap_and_safe_to_watch_and_retry():
    random = np.random.default_rng(0)

    def attempt(wrong, number):
        bet = Bet(5000, 500, 0.05 / (number * (number + 1)))
        return bet.play(random.permutation(5000)[:1500] < wrong)

    verdicts, labels = zip(*(attempt(250, 1) for _ in range(200)), strict=True)
    assert verdicts.count(SHOWN) >= 195
    assert np.median(labels) <= 300
    false = [any(attempt(501, k)[0] == SHOWN for k in (1, 2, 3)) for _ in range(200)]
    assert np.mean(false) <= 0.05


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(0, 200), st.integers(1, 9))
def test_the_ranked_recall_test_is_the_least_over_all_windows(relevant, unread, known):
    relevant = np.array(relevant)
    found = known + relevant.sum()
    missed = found * 10 // 8 + 1 - found
    windows = [(j, relevant[-j:].sum()) for j in range(1, len(relevant) + 1)]
    chances = [stats.hypergeom.cdf(k, unread + j, missed + k, j) for j, k in windows]
    expected = min(chances) if missed <= unread else 0
    assert chance_of_missing(relevant, len(relevant) + unread, 0.8, known) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("kind", ["time", "guidelines", "added"])
def test_drift_is_noticed_and_seldom_imagined(kind):
    random, numbers, fired = np.random.default_rng(0), np.arange(300), []
    later = (numbers >= 150).astype(int)
    marks = later * (kind == "guidelines"), later * (kind == "added")
    for _ in range(300):
        y, predicted = population(random, (0.5, 0.5), 0.8, 300)
        moved = np.where(later * random.random(300) > 0.6, 1, y)
        fired.append(
            [find_shifts(ClassSample(numbers, t), predicted, numbers, *marks) for t in (y, moved)]
        )
    assert np.mean([bool(calm) for calm, _ in fired]) <= 0.05
    assert np.mean([kind in [one.kind for one in shifts] for _, shifts in fired]) >= 0.8


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (stats.norm(), 0),
        (stats.expon(), 1),
        (stats.lognorm(0.75), np.exp(0.75**2 / 2)),
        (stats.bernoulli(0.9), 0.9),
    ],
)
def test_intervals_of_a_mean_cover_it(draw, mean):
    random, plain, guided = np.random.default_rng(0), [], []
    for _ in range(200):
        values = draw.rvs(500, random_state=random)
        guesses = values + 0.3 * random.standard_normal(500)
        plain.append(mean_interval(values[:30], spread=1))
        guided.append(guided_mean(values[:30], guesses[:30], guesses, 10**9, None))
    for found in (plain, guided):
        assert np.mean([one.low <= mean <= one.high for one in found]) >= 0.92
