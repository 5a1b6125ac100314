"""Groups of rows, and the classes that are made from them."""

from collections import Counter
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import nextlabel as nl
from nextlabel.learner import explore

TOPICS = {"billing": "my card was charged twice", "bug": "the app keeps crashing", "中": "密码重置"}


def test_groups_of_texts_have_their_phrases_and_no_audit_row():
    names = [*TOPICS] * 60
    texts = [f"please {TOPICS[name]} w{at}" for at, name in enumerate(names)]
    learner = nl.Learner(texts, audit=0.2)
    groups = learner.explore(3)
    assert sorted(len({names[at] for at in one.ids}) for one in groups) == [1, 1, 1]
    for one in groups:
        assert one.phrases[0] in TOPICS[names[one.ids[0]]]
        assert "please" not in " ".join(one.phrases)
    assert sum(one.size for one in groups) == pytest.approx(180, abs=1)
    shown = {at for one in groups for at in one.ids.tolist()}
    assert shown == set(range(180)) - set(learner.ledger.state.reserve.tolist())


def test_messages_are_grouped_and_found_new_by_what_they_say_whatever_is_beside_them():
    random = np.random.default_rng(0)

    def tickets(names, month):
        return pl.DataFrame(
            {
                "opened": [date(2026, month, day) for day in random.integers(1, 29, len(names))],
                "channel": random.choice(["chat", "email", "form"], len(names)),
                "message": [f"{TOPICS[one]} since I came to w{random.random()}" for one in names],
            }
        )

    names = ["billing", "bug"] * 90
    learner = nl.Learner(tickets(names, 1))
    for one in learner.explore(4):
        assert len({names[at] for at in one.ids}) == 1
        assert not any("opened" in phrase or "channel" in phrase for phrase in one.phrases)
    learner.add(tickets(names[:60], 7))
    assert sum(one.size for one in learner.explore(new=True)) < 10


def test_a_tables_groups_are_described_by_the_columns_on_show(cli):
    random, is_old = np.random.default_rng(0), np.arange(200) % 2 == 0
    pl.DataFrame(
        {
            "age": np.where(is_old, 70, 20) + random.integers(9, size=200),
            "job": np.where(is_old, "retired", "student"),
            "secret": np.where(is_old, "p", "q"),
        }
    ).write_csv("t.csv")
    cli("init", "t.csv", "--show", "age,job", "--audit", 0)
    assert {frozenset(one.phrases) for one in nl.open("t.nextlabel").explore(2)} == {
        frozenset({"age up to 28", "job: student"}),
        frozenset({"age over 28", "job: retired"}),
    }


@pytest.mark.parametrize(
    "pool", [np.ones((40, 3)), np.ones((1, 3)), sparse.eye_array(40, 5000).tocsr(), ["", "a", "a"]]
)
def test_odd_pools_are_grouped_too(pool):
    learner = nl.Learner(pool)
    assert sum(one.size for one in learner.explore(50)) == learner.status().rows


def test_a_large_pool_is_sampled_and_answers_do_not_move_its_groups(blobs, monkeypatch):
    monkeypatch.setattr(explore, "MOST_ROWS", 150)
    learner = nl.Learner(blobs[0])
    before = learner.explore(3)
    assert sum(len(one.ids) for one in before) == 150
    assert sum(one.size for one in before) == pytest.approx(400, abs=1)
    made = learner.make_class("first", before[0].typical, unticked=before[0].typical[-1:])
    after = learner.explore(3)
    assert (made.labelled, after[0].labels, learner.classes) == (23, {"first": 23}, ["first"])
    assert after[1].ids.tolist() == before[1].ids.tolist()
    assert not {*after[0].typical} & {*before[0].typical}
    with pytest.raises(nl.NextlabelError, match="already"):
        learner.make_class("First", after[1].typical)
    with pytest.raises(nl.NextlabelError, match="needs at least one row"):
        learner.make_class("empty", [])
    learner.unconfirm(made.key)
    assert (learner.labels, learner.classes) == ({}, [])


def test_splitting_moves_labelled_rows_and_undoing_brings_them_back(blobs):
    X, y = blobs
    learner = nl.Learner(X, classes=["one", "two"])
    learner.tell(range(30), np.where(y[:30] == 0, "one", "two"), who="a")
    learner.confirm([at for at in range(30, 40) if y[at]], "two", who="b")
    before, parts = learner.labels, learner.explore(2, split="two")
    assert {Counter(y[one.ids]).most_common(1)[0][0] for one in parts} == {1, 2}
    part = next(one for one in parts if np.mean(y[one.ids] == 2) > 0.5)
    assert {*part.typical} & before.keys() == {*part.ids} & before.keys() != set()
    made = learner.make_class("three", part.typical, who="b")
    assert learner.labels == before | dict.fromkeys(part.typical.tolist(), "three")
    assert not learner.conflicts
    assert np.mean(learner.predict()[y == 2] == "three") > 0.7
    learner.unconfirm(made.key)
    assert (learner.labels, learner.classes) == (before, ["one", "two"])


@pytest.mark.parametrize("usual", [30, 900])
def test_added_rows_that_are_unlike_the_rest_are_shown_until_they_have_a_class(blobs, usual):
    random = np.random.default_rng(1)
    learner = nl.Learner(blobs[0], path="p")
    with pytest.raises(nl.NextlabelError, match="No rows have been added"):
        learner.explore(new=True)
    strange = random.standard_normal((40, 5)) / 2 + [0, 0, 0, 5, -5]
    learner.add(
        np.vstack(
            [strange, random.standard_normal((usual, 5)) + 2.5 * np.eye(5)[np.arange(usual) % 3]]
        )
    )
    shown = np.concatenate([one.ids for one in learner.explore(new=True)])
    assert shown.min() >= 400
    assert (shown < 440).sum() == 40
    assert (shown >= 440).sum() <= 0.04 * usual
    learner.make_class("strange", range(400, 424))
    assert sum((one.ids < 440).sum() for one in learner.explore(new=True)) <= 2
