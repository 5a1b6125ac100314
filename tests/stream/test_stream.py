"""The sampler: its pace, its cap, its state and its estimates."""

import json
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nextlabel as nl
from nextlabel.evaluation.statistics.weighted import Mass, weighted_share
from nextlabel.stream import tally
from nextlabel.stream.scoring import OF_ONE_MODEL, POINTWISE

DAY, ROWS = 86_400, 10_000
SO_FAR = np.arange(ROWS) / ROWS
SHAPES = {
    "steady": lambda noise: noise,
    "rising": lambda noise: SO_FAR,
    "falling": lambda noise: -SO_FAR,
    "all tied": lambda noise: 0 * noise,
    "three values": lambda noise: (2 * noise).round(),
    "bursts": lambda noise: noise + 5 * (7 * SO_FAR % 1 > 0.9),
    "wandering": lambda noise: (noise - 0.5).cumsum(),
}


def a_day(random, rows, busiest=14):
    hours = np.arange(1440) / 60
    shape = 1 + 0.9 * np.cos((hours - busiest) * np.pi / 12)
    return np.sort(random.choice(1440, rows, p=shape / shape.sum()) + random.random(rows)) * 60


def answer(sampler, decisions, labels):
    for name, label in zip(decisions.id[decisions.ask], labels[decisions.ask], strict=True):
        sampler.tell(name, label)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rate", "focus"), [(0.02, None), (0.05, None), (0.05, 4), (0.5, None)])
def test_spend_is_within_two_percent_and_every_row_has_a_chance(shape, rate, focus):
    scores = SHAPES[shape](np.random.default_rng(0).random(ROWS))
    found = nl.StreamSampler(rate, focus=focus).offer_many(scores=scores)
    assert abs(found.ask.sum() - rate * ROWS) <= 0.02 * rate * ROWS
    assert found.probability.min() >= rate / 5 - 1e-15
    capped = nl.StreamSampler(rate, budget=100).offer_many(scores=scores)
    last = np.flatnonzero(capped.ask)[-1]
    assert capped.ask.sum() == 100
    assert capped.probability[: last + 1].all()
    assert not capped.probability[last + 1 :].any()


@pytest.mark.parametrize(("explore", "doubtful"), [(None, 0.4), (0.2, 0.8)])
def test_the_asks_that_are_not_random_are_the_highest_scores(explore, doubtful):
    scores = np.random.default_rng(0).random(ROWS)
    asked = scores[nl.StreamSampler(0.05, explore=explore).offer_many(scores=scores).ask]
    assert np.mean(asked > 0.9) == pytest.approx(doubtful + 0.1 * (1 - doubtful), abs=0.06)


def test_the_recorded_chance_is_the_true_one():
    scores = SHAPES["bursts"](np.random.default_rng(0).random(ROWS)).round(1)
    runs = [nl.StreamSampler(0.1, seed=seed).offer_many(scores=scores) for seed in range(20)]
    ask, chance = (np.concatenate([run[at] for run in runs]) for at in (0, 1))
    for low, high in [(0, 0.061), (0.061, 0.3), (0.3, 0.7), (0.7, 0.999), (0.999, 1)]:
        some = (low < chance) & (chance <= high)
        spread = np.sqrt(np.sum(chance[some] * (1 - chance[some])))
        assert some.sum() > 100
        assert abs(ask[some].sum() - chance[some].sum()) <= 4 * spread + 1e-6


def test_a_fixed_threshold_takes_every_row_above_it_and_some_below():
    scores = np.random.default_rng(0).random(ROWS)
    found = nl.StreamSampler(threshold=0.9).offer_many(scores=scores)
    assert found.ask[scores >= 0.9].all()
    assert found.probability[scores < 0.9].mean() == pytest.approx(found.ask.mean() / 5, rel=0.15)
    assert nl.StreamSampler(threshold=2).offer_many(scores=scores).probability.all()


@pytest.mark.parametrize("busiest", [6, 14, 21])
def test_a_daily_budget_follows_the_cycle(busiest):
    random, sampler = np.random.default_rng(0), nl.StreamSampler(budget=200, period="day")
    for day, rows in enumerate([8000, 8000, 3000, 9000]):
        times = a_day(random, rows, busiest)
        found = sampler.offer_many(scores=random.random(rows), at=times + day * DAY)
        morning = times < DAY / 2
        assert 196 <= found.ask.sum() <= 200
        assert np.mean(found.probability == 0) < 0.02
        # With no day to go by, the first is spread by the clock.
        expected = morning.mean() if day else 0.55
        assert found.ask[morning].sum() / 200 == pytest.approx(expected, abs=0.09)


def test_a_flood_in_the_morning_leaves_labels_for_the_afternoon():
    random, sampler = np.random.default_rng(0), nl.StreamSampler(budget=200, period="day")
    sampler.offer_many(scores=random.random(5000), at=a_day(random, 5000))
    times = np.sort(np.r_[a_day(random, 5000), 9 * 3600 + 60 * random.random(50_000)])
    ask = sampler.offer_many(scores=random.random(len(times)), at=times + DAY).ask
    assert ask[times > DAY / 2].sum() > 80
    assert 196 <= ask.sum() <= 200


@given(
    st.lists(st.floats(-50, 100), min_size=1, max_size=300),
    st.sampled_from([{}, {"rate": 1}, {"threshold": 0}]),
    st.integers(0, 5),
)
def test_the_cap_holds_however_time_moves(steps, settings, budget):
    times = np.cumsum(steps)
    sampler = nl.StreamSampler(budget=budget, period=600, **settings)
    ask = sampler.offer_many(scores=np.ones(len(times)), at=times).ask
    periods = np.maximum.accumulate(times) // 600
    assert all(ask[periods == period].sum() <= budget for period in periods)


@pytest.mark.parametrize("strategy", [*POINTWISE, "relevance,find=2"])
@pytest.mark.parametrize(
    "settings", [{"rate": 0.1}, {"threshold": 0.6, "budget": 60}, {"budget": 30, "period": "hour"}]
)
def test_rows_blocks_and_restarts_decide_alike(strategy, settings):
    random = np.random.default_rng(0)
    proba = random.dirichlet([1] * 9, (3, 500)).astype("f4")
    proba = proba[0] if strategy in OF_ONE_MODEL or "find" in strategy else proba
    times = random.normal(30, 40, 500).cumsum()
    alone, blocks = (nl.StreamSampler(strategy=strategy, **settings) for _ in range(2))
    one_by_one = [alone.offer(proba[..., row, :], at=times[row]) for row in range(500)]
    together = []
    for rows in np.split(np.arange(500), [1, 1, 77, 300]):
        together += zip(*blocks.offer_many(proba[..., rows, :], at=times[rows]), strict=True)
        blocks.estimate()
        blocks = nl.StreamSampler.from_json(
            json.loads(json.dumps(blocks.to_json(), allow_nan=False))
        )
    assert one_by_one == together
    assert alone.to_json() == blocks.to_json()


def test_threads_share_one_budget():
    sampler, asked = nl.StreamSampler(0.5, budget=3000), []

    def work():
        for _ in range(2000):
            if decision := sampler.offer([0.4, 0.6]):
                asked.append(decision.id)
                sampler.tell(decision.id, 1)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(set(asked)) == sampler.estimate().answers == 3000
    assert sampler.seen == 8000


def test_the_state_stays_small_and_unanswered_asks_stay_counted(monkeypatch):
    monkeypatch.setattr(tally, "MOST_PENDING", 100)
    sampler, sizes = nl.StreamSampler(0.05), []
    for seed in range(6):
        found = sampler.offer_many(np.random.default_rng(seed).random(20_000))
        sampler.tell(sampler.pending[-1], 1)
        sizes.append(len(json.dumps(sampler.to_json())))
    assert max(sizes) < 1.2 * min(sizes) < 70_000
    assert sampler.estimate().unanswered == sampler.asked - 6
    assert sampler.estimate().accuracy.low < 0.01
    with pytest.raises(nl.NextlabelError, match="was dropped"):
        sampler.tell(found.id[found.ask][0], 1)


def test_a_saved_state_keeps_what_was_spent_under_new_settings(tmp_path):
    sampler = nl.StreamSampler(1, budget=5, period="day", strategy=lambda proba: proba[:, 0])
    sampler.offer_many([0.5] * 4, at=0)
    sampler.save("s.json")
    with pytest.raises(nl.NextlabelError, match="pass your strategy"):
        nl.StreamSampler.load("s.json")
    again = nl.StreamSampler.load("s.json", strategy="margin", threshold=0, budget=7)
    assert again.offer_many([0.5] * 9, at=1).ask.sum() == 3
    assert again.offer_many([0.5] * 9, at=DAY).ask.sum() == 7
    for text in ("{", "[]", '{"format": 1}'):
        (tmp_path / "s.json").write_text(text)
        with pytest.raises(nl.NextlabelError, match="not a sampler's state"):
            nl.StreamSampler.load("s.json")


@given(st.integers(0, 3000), st.integers(0, 40), st.floats(1, 1000))
def test_equal_weights_give_the_exact_binomial_interval(hits, misses, weight):
    hits += not hits + misses
    masses = (Mass(n, n * weight, n * weight**2) for n in (hits, misses, 0))
    found, exact = weighted_share(*masses, weight), stats.binomtest(hits, hits + misses)
    assert (found.low, found.high) == pytest.approx(tuple(exact.proportion_ci()), abs=2e-5)


ERRORS = {
    "calibrated": lambda p: np.minimum(p, 1 - p),
    "near perfect": lambda p: 0.004 + 0 * p,
    "wrong only when sure": lambda p: 0.3 * (abs(p - 0.5) > 0.45),
}


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("errors", ERRORS)
def test_intervals_cover_the_truth(errors, rows):
    covered, offsets = [], []
    for seed in range(100):
        random, sampler = (
            np.random.default_rng(seed),
            nl.StreamSampler(0.05, seed=seed, classes=range(3)),
        )
        p = random.random(rows)
        labels = np.where(
            random.random(rows) < 0.01, 2, (p > 0.5) ^ (random.random(rows) < ERRORS[errors](p))
        )
        answer(sampler, sampler.offer_many(np.c_[1 - p, p, 0 * p]), labels)
        found, right = sampler.estimate(), labels == (p > 0.5)
        pairs = [
            (found.accuracy, right.mean()),
            (found.recent.accuracy, right[-found.recent.rows :].mean()),
            (found.shares[2], np.mean(labels == 2)),
        ]
        covered.append([one.low <= truth <= one.high for one, truth in pairs])
        offsets.append(found.accuracy.value - right.mean())
    assert np.mean(covered, axis=0).min() >= 0.93
    assert rows < 1000 or abs(np.mean(offsets)) < 0.015


def test_intervals_cover_a_flood_that_the_model_gets_wrong():
    covered = 0
    for seed in range(30):
        random, sampler = (
            np.random.default_rng(seed),
            nl.StreamSampler(budget=90, period="day", seed=seed),
        )
        times = np.sort(np.r_[a_day(random, 1500), 30_000 + random.random(500)])
        p, in_flood = random.random(2000), times // 1 == 30_000
        wrong = random.random(2000) < np.where(in_flood, 0.6, 0.02)
        answer(sampler, found := sampler.offer_many(p, at=times), ((p > 0.5) ^ wrong).astype(int))
        accuracy = sampler.estimate().accuracy
        covered += accuracy.low <= 1 - wrong[found.probability > 0].mean() <= accuracy.high
    assert covered >= 28


def test_answers_that_go_missing_for_a_reason_widen_the_interval():
    random, sampler = np.random.default_rng(0), nl.StreamSampler(0.1)
    p = random.random(ROWS)
    labels = (random.random(ROWS) < p).astype(int)
    found, right = sampler.offer_many(p), labels == (p > 0.5)
    for row in np.flatnonzero(found.ask & right):
        sampler.tell(row, labels[row])
    estimate = sampler.estimate()
    assert estimate.accuracy.low == pytest.approx(right.mean(), abs=0.06)
    assert estimate.unanswered > 250
    assert "Without a label" in str(estimate)


def test_a_backlog_and_the_cap_are_left_out_and_counted():
    sampler = nl.StreamSampler(1, budget=30)
    sampler.offer_many([0.9] * 50)
    assert sampler.estimate().accuracy is None
    for row in range(20):
        sampler.tell(row, 1)
    found = sampler.estimate()
    assert (found.rows, found.unreviewed, found.uncovered, found.unanswered) == (20, 10, 20, 0)
    assert found.accuracy.low == pytest.approx(0.025 ** (1 / 20), abs=1e-4)
    sampler.tell(19, 0)
    assert sampler.estimate().accuracy.value == 0.95
    json.dumps(found.to_json(), allow_nan=False)


def notices(seed, later_errors, skips=False):
    """After 700 answers about a model that errs on 13% of any rows, and 300 more."""
    random, sampler = np.random.default_rng(seed), nl.StreamSampler(0.05, seed=seed)
    p, is_later = random.random(20_000), np.arange(20_000) >= 14_000
    wrong = random.random(20_000) < np.where(is_later, later_errors, 0.13)
    truth = ((p > 0.5) ^ wrong).astype(int).astype(object)
    if skips:  # first of the model's mistakes, and later of rows that it gets right
        truth[np.where(is_later, ~wrong & (random.random(20_000) < 0.5), wrong)] = None
    answer(sampler, sampler.offer_many(p), truth)
    return " ".join(sampler.estimate().drift)


def test_a_fall_from_87_to_76_is_mostly_noticed_and_calm_rarely():
    assert sum("accuracy fell" in notices(seed, 0.24) for seed in range(40)) >= 24
    assert sum(bool(notices(seed, 0.13)) for seed in range(100)) <= 4
    assert "accuracy rose" in notices(0, 0.01)


def test_a_change_in_what_is_skipped_is_no_drift():
    assert sum(bool(notices(seed, 0.13, skips=True)) for seed in range(20)) <= 1


def test_a_threshold_keeps_its_few_random_asks():
    paced = nl.StreamSampler(0.05).to_json()
    for sampler in (
        nl.StreamSampler(threshold=0.9),
        nl.StreamSampler.from_json(paced, threshold=0.9),
    ):
        asked = sampler.offer_many(scores=np.random.default_rng(0).random(20_000)).ask
        assert asked.mean() == pytest.approx(0.1 + 0.9 * 0.025, abs=0.01)


def test_classes_come_from_mappings_in_any_order_and_ids_may_repeat():
    sampler = nl.StreamSampler(1)
    assert sampler.offer({"cat": 0.75, "dog": 0.25}, id="a").score == 0.5
    assert sampler.offer({"dog": 0.5, "ant": 0.25}, id=7).score == 0.75
    sampler.offer(score=3, guess="cat", id="7")
    sampler.tell("a", "Cat")
    sampler.tell(7.0, "dog")
    found = sampler.estimate()
    assert found.accuracy.value == found.shares["dog"].value == 2 / 3
    assert list(found.shares) == ["cat", "dog", "ant"]


def test_times_in_any_spelling_fall_in_the_same_period():
    sampler, monday = nl.StreamSampler(1, budget=1, period="week"), datetime(2024, 1, 1, tzinfo=UTC)
    times = [
        monday - timedelta(seconds=1),
        "2024-01-01T00:30+01:00",
        np.datetime64("2024-01-01"),
        0,
    ]
    assert [sampler.offer(0.5, at=at).ask for at in times] == [True, False, True, False]
    assert sampler.offer_many([0.5], at=np.array(["2024-01-08"], "M8[ns]")).ask.all()


@pytest.mark.parametrize(
    ("offer", "cause"),
    [
        ({"proba": [np.nan, 1]}, "no NaN"),
        ({"proba": [1, np.nan]}, "no NaN"),
        ({"proba": [-2.0, 3.0]}, "logits"),
        ({"proba": ["0.5", "0.5"]}, "Expected numbers"),
        ({"proba": [[0.5, 0.5]] * 2}, "one row"),
        ({"proba": [0.2, 0.3, 0.5]}, "3 probabilities for 2"),
        ({"proba": {"a": 0.5, "c": 0.5}}, "not one of the classes"),
        ({"proba": {"a": 0.1}}, "which is likeliest"),
        ({"proba": {"a": np.inf}}, "sum to 1"),
        ({"proba": {"a": 1e-9, "b": 1e-9}}, "sum to 1"),
        ({"score": np.inf}, "finite"),
        ({}, "probabilities or a score"),
        ({"score": 1, "at": 1.7e12}, "milliseconds"),
        ({"score": 1, "at": "2999-01-01"}, "in the future"),
        ({"score": 1, "at": "yesterday"}, "ISO 8601"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(offer, cause):
    sampler = nl.StreamSampler(budget=9, period="day", classes=["a", "b"])
    sampler.offer([0.5, 0.5], at=0)
    before = sampler.to_json()
    with pytest.raises(nl.NextlabelError, match=cause):
        sampler.offer(**offer)
    assert sampler.to_json() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "how much"),
        ({"rate": 5}, "to 1"),
        ({"rate": 0.1, "threshold": 1}, "not both"),
        ({"rate": 0.1, "period": "day"}, "needs a budget"),
        ({"budget": 1, "period": "fortnight"}, "A period is"),
        ({"rate": 0.1, "explore": 0}, "from 0.2"),
        ({"rate": 0.1, "strategy": "badge"}, "cannot judge a row alone"),
        ({"rate": 0.1, "strategy": "margin,density=1"}, "cannot judge a row alone"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(nl.NextlabelError, match=cause):
        nl.StreamSampler(**settings)


def test_a_named_answer_to_numbered_columns_is_refused():
    sampler = nl.StreamSampler(1)
    sampler.offer([0.1, 0.9])
    with pytest.raises(nl.NextlabelError, match="classes="):
        sampler.tell(0, "spam")
    assert sampler.pending == ["0"]
