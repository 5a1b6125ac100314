import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from nextlabel import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.models.preferences import model as posterior
from nextlabel.models.preferences.model import Items, Preferences
from nextlabel.tasks.preference.query import choose_pairs


def compared(scores, count, seed=0):
    random = np.random.default_rng(seed)
    first = random.integers(len(scores), size=count)
    pairs = np.column_stack([first, (first + random.integers(1, len(scores), count)) % len(scores)])
    return pairs, random.random(count) < expit(np.subtract(*scores[pairs.T]))


def unordered(pairs):
    return sorted(map(tuple, np.sort(pairs).tolist()))


def table(size):
    rows = np.random.default_rng(0).normal(size=(size, 3))
    return Items.of(Corpus.of(rows)), 2 * rows[:, 0] + 2 * np.sin(2 * rows[:, 1])


def laplace(model, pairs, outcomes):
    """Newton's method on every item's score at once."""
    rows = model.items[np.arange(len(model.items))]
    precision, mean = np.linalg.inv(model.prior(rows, rows).astype(float)), np.zeros(len(rows))
    signs = np.subtract(*np.eye(len(rows))[pairs.T])
    for _ in range(30):
        chance = expit(signs @ mean)
        covariance = np.linalg.inv(precision + signs.T * (chance * (1 - chance)) @ signs)
        mean += covariance @ (signs.T @ (outcomes - chance) - precision @ mean)
    return mean, covariance


def test_the_posterior_matches_brute_force():
    items, scores = table(60)
    pairs, outcomes = compared(scores[:40], 120)
    outcomes = np.where(np.arange(120) % 9, outcomes, 0.5)
    model = Preferences(items, pairs, outcomes)
    mean, covariance = laplace(model, pairs, outcomes)
    found = model.joint(np.arange(60))
    assert found[0] == pytest.approx(mean, abs=0.01)
    assert found[1] == pytest.approx(covariance, abs=0.02)
    drawn = np.random.default_rng(0).multivariate_normal(mean, covariance, 5000, tol=1e-3)
    some = compared(scores, 30, 1)[0]
    chances = expit(drawn[:, some[:, 0]] - drawn[:, some[:, 1]]).mean(axis=0)
    assert model.probability(some) == pytest.approx(chances, abs=0.03)
    assert model.probability(some[:, ::-1]) == pytest.approx(1 - model.probability(some))


@pytest.mark.parametrize("has_features", [True, False])
def test_few_landmarks_lose_little(monkeypatch, has_features):
    monkeypatch.setattr(posterior, "LANDMARKS", 50)
    items, scores = table(150)
    pairs, outcomes = compared(scores, 900)
    model = Preferences(items if has_features else Items.of(150), pairs, outcomes)
    (mean, covariance), found = laplace(model, pairs, outcomes), model.ranking()
    centring = np.eye(150) - 1 / 150
    deviation = np.sqrt((centring @ covariance @ centring).diagonal())
    assert np.corrcoef(mean, found.score)[0, 1] > 0.99
    assert np.median(found.deviation / deviation) == pytest.approx(1, abs=0.15)


def test_rank_intervals_cover():
    covered, widths = [], []
    for seed in range(15):
        scores = 1.5 * np.random.default_rng(seed).normal(size=25)
        found = Preferences(Items.of(25), *compared(scores, 300, seed)).ranking()
        rank = np.argsort(np.argsort(-scores)) + 1
        covered.append((found.best_rank <= rank) & (rank <= found.worst_rank))
        widths.append(found.worst_rank - found.best_rank)
    assert np.mean(covered) > 0.92
    assert np.mean(widths) < 12


def test_features_that_say_nothing_do_not_hinder_an_exact_ranking():
    rows = np.random.default_rng(0).normal(size=(12, 2)).round()
    pairs = np.array(list(combinations(range(12), 2)))
    model = Preferences(Items.of(Corpus.of(rows)), pairs, np.ones(len(pairs)))
    assert model.ranking().rank.tolist() == list(range(1, 13))


def test_ties_draw_scores_together():
    won, tied = (Preferences(Items.of(2), [[0, 1]] * n, [1, 1, *[0.5] * (n - 2)]) for n in (2, 30))
    assert won.probability([[0, 1]])[0] > 0.7
    assert tied.probability([[0, 1]])[0] == pytest.approx(16 / 30, abs=0.01)


def test_it_ranks_texts_that_were_never_compared():
    words = np.random.default_rng(0).choice(["good", "bad", "table", "chair"], (200, 6))
    scores = 2.0 * ((words == "good").sum(1) - (words == "bad").sum(1))
    items = Items.of(Corpus.of(list(map(" ".join, words)), encoder="none"))
    found = Preferences(items, *compared(scores[:100], 200)).ranking()
    assert spearmanr(found.score[100:], scores[100:])[0] > 0.8


@pytest.mark.parametrize("strategy", ["auto", "random"])
@pytest.mark.parametrize("seed", range(6))
def test_every_allowed_pair_comes_once(strategy, seed):
    random = np.random.default_rng(seed)
    groups, among = random.choice(list("abc"), 14), random.permutation(14)[:11]
    given = random.integers(14, size=(40, 2)) if seed % 2 else None
    possible = combinations(range(14), 2) if given is None else unordered(given)
    expected = {
        (a, b)
        for a, b in possible
        if a != b and {a, b} <= set(among) and (given is not None or groups[a] == groups[b])
    }
    model, asked = Preferences(Items.of(14)), np.zeros((0, 2), int)
    options = {"given": given, "groups": groups, "among": among, "strategy": strategy}
    for _ in range(len(expected) // 3 + 2):
        batch = choose_pairs(model, 3, asked=asked[:-2], pending=asked[-2:], **options)
        assert len(batch) == min(3, len(expected) - len(asked))
        asked = np.r_[asked, batch]
    assert unordered(asked) == sorted(expected)


def test_random_pairs_are_uniform_and_sides_are_shuffled():
    model, groups = Preferences(Items.of(6)), [0, 0, 1, 1, 1, 2]
    drawn = Counter(
        tuple(choose_pairs(model, 1, groups=groups, strategy="random", number=n)[0])
        for n in range(800)
    )
    assert len(drawn) == 8
    assert 70 < min(drawn.values()) <= max(drawn.values()) < 130


def test_a_batch_spreads_over_the_items_and_avoids_those_pending():
    model = Preferences(Items.of(30))
    first = choose_pairs(model, 6)
    assert len(np.unique([first, choose_pairs(model, 6, pending=first)])) == 24


def test_auto_ranks_better_than_random():
    errors = Counter()
    for seed, strategy in [(s, name) for s in range(4) for name in ("auto", "random")]:
        scores, asked = np.random.default_rng(seed).permutation(30), np.zeros((0, 2), int)
        model = Preferences(Items.of(30))
        for number in range(10):
            options = {"asked": asked, "strategy": strategy, "seed": seed, "number": number}
            asked = np.r_[asked, choose_pairs(model, 10, **options)]
            model = Preferences(model.items, asked, np.greater(*scores[asked.T]))
        errors[strategy] += abs(model.ranking().rank - (30 - scores)).sum()
    assert errors["auto"] < 0.7 * errors["random"]


@pytest.mark.parametrize("group_size", [2, 200_000])
def test_many_items_are_never_all_paired(group_size):
    groups = np.arange(200_000) // group_size
    tracemalloc.start()
    batch = choose_pairs(Preferences(Items.of(200_000)), 300, groups=groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(unordered(batch))) == 300
    assert np.equal(*groups[batch.T]).all()
    assert peak < 150e6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: Preferences(m.items, [[0, 3]], [1]), "from 0 to 2"),
        (lambda m: Preferences(m.items, [[0, 1]], [np.nan]), "one outcome"),
        (lambda m: Preferences(m.items, [[0, 1]], [1, 0]), "one outcome"),
        (lambda m: m.probability([[0, -1]]), "from 0 to 2"),
        (lambda m: choose_pairs(m, 1, groups=[0]), "one group for each"),
        (lambda m: choose_pairs(m, 1, strategy="margin"), "'auto', 'random'"),
    ],
)
def test_clear_errors(call, message):
    with pytest.raises(NextlabelError, match=message):
        call(Preferences(Items.of(3)))
