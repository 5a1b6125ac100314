"""Preferences through the loop, the command line, the judge and simulate."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judge_server import PRICES, MockServer
from scipy import stats

import nextlabel as nl
from nextlabel.tasks.preference.task import items_of, questions_of


@pytest.fixture
def items():
    """400 items of known quality, in 8 groups."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((400, 2)).round(3), columns=["u", "v"])
    frame["topic"], frame.index = (
        [f"t{at % 8}" for at in range(400)],
        [f"i{at}" for at in range(400)],
    )
    return frame, 2 * frame["u"] - frame["v"]


def better(quality, pairs):
    return ["first" if quality[a] > quality[b] else "second" for a, b in pairs]


@given(
    st.lists(st.tuples(st.integers(0, 2**26 - 1), st.integers(0, 2**26 - 1)), min_size=1),
    st.integers(0, 9),
)
def test_a_pair_has_one_number(pairs, seed):
    pairs = np.array(pairs)
    questions = questions_of(pairs, seed)
    assert np.array_equal(questions, questions_of(pairs[:, ::-1], seed))
    assert np.array_equal(np.sort(items_of(questions)), np.sort(pairs))


def test_items_are_ranked_and_the_audit_reserves_items(items):
    frame, quality = items
    learner = nl.Learner(frame, task="preference", group="topic", audit=0.25, path="p")
    assert learner.run(
        lambda two: better(quality, zip(*(side.index for side in two), strict=True)),
        budget=160,
        batch=40,
    )
    asked = pd.DataFrame(learner.history)
    pairs = np.array(asked["id"].tolist())
    assert len({frozenset(pair) for pair in pairs}) == 160
    assert (frame["topic"][pairs[:, 0]].to_numpy() == frame["topic"][pairs[:, 1]].to_numpy()).all()
    assert 0.35 < np.mean([int(a[1:]) < int(b[1:]) for a, b in pairs]) < 0.65
    is_audit = asked["purpose"] == "audit"
    assert is_audit.sum() == 40
    assert not set(pairs[is_audit].ravel()) & set(pairs[~is_audit].ravel())
    found = nl.open("p").estimate()
    assert (found.labels, found.accuracy.n) == (120, 40)
    assert found.accuracy.value > 0.85
    ranking = pd.DataFrame(learner.ranking()).set_index("id")
    truth = quality.groupby(frame["topic"]).rank(ascending=False)
    assert stats.spearmanr(ranking["rank"], truth).statistic > 0.95
    assert truth.between(ranking["best_rank"], ranking["worst_rank"]).mean() > 0.9


def test_a_pair_can_be_told_either_way_round(items):
    learner = nl.Learner(items[0][:4], task="preference", audit=0.5)
    pairs = learner.ask(10)
    assert len(pairs) == 6
    learner.tell(pairs[:3], ["first", "right", "tie"])
    before = learner.labels
    assert learner.tell(pairs[:3, ::-1], ["second", "left", "="]).known == 3
    assert before == dict(zip(map(tuple, pairs[:3]), ["first", "second", "tie"], strict=True))
    assert learner.pending.tolist() == pairs[3:].tolist()
    assert learner.predict([pairs[0], pairs[0][::-1]]).tolist() == ["first", "second"]
    with pytest.raises(nl.NextlabelError, match="two different ids"):
        learner.tell(["i0", "i1"], ["first", "first"])


def test_given_pairs_from_a_file_to_chosen_and_rejected(cli, write_csv):
    random = np.random.default_rng(0)
    rows = []
    for at in range(150):
        texts = [f"{word} reply r{at}" for word in ("helpful clear", "rude vague")]
        a, b = random.permutation(texts)
        rows.append(
            {"prompt": f"q{at}", "x": a, "z": b, "won": ("x" if a == texts[0] else "z") * (at < 10)}
        )
    cli("init", write_csv("p.csv", rows), "--pair", "x,z", "--label", "won", "--audit", 0.3)
    for turn in range(2):
        sheet = cli("ask", "p.nextlabel", "-k", 25).rows
        assert list(sheet[0]) == ["nl_id", "nl_label", "prompt", "first", "second", "nl_project"]
        told = [
            row | {"nl_label": "first" if "helpful" in row["first"] else "second"} for row in sheet
        ]
        told[0]["nl_label"] = "tie" if turn else told[0]["nl_label"]
        cli("tell", "p.nextlabel", write_csv("s.csv", told))
    swapped = told[1] | {"nl_id": " vs ".join(told[1]["nl_id"].split(" vs ")[::-1])}
    cli("tell", "p.nextlabel", write_csv("t.csv", [swapped]), fails="swapped")
    for _ in range(2):
        cli("export", "p.nextlabel", "-o", "out.jsonl")
    exported = pd.read_json("out.jsonl", lines=True)
    assert list(exported)[:3] == ["prompt", "chosen", "rejected"]
    assert exported["nl_source"].value_counts().to_dict() == {
        "model": 90,
        "person": 49,
        "import": 10,
    }
    assert (exported["chosen"] == "helpful clear reply r" + exported["prompt"].str[1:]).all()
    confirmed = cli("export", "p.nextlabel", "--no-guesses").rows
    confirmed = [{"nl_id": row["nl_id"], "nl_label": "first", "nl_who": "two"} for row in confirmed]
    assert "59 new labels" in cli("tell", "p.nextlabel", write_csv("c.csv", confirmed)).out
    assert cli("export", "p.nextlabel", "--no-guesses").out.count("helpful clear reply r") == 59
    assert not nl.open("p.nextlabel").conflicts
    ranked = cli("export", "p.nextlabel", "--ranking").rows
    assert np.mean([("helpful" in row["item"]) == (row["nl_rank"] == "1") for row in ranked]) > 0.98
    assert (
        json.loads(cli("status", "p.nextlabel", "--json").out)["estimate"]["accuracy"]["value"] == 1
    )
    while sheet := cli("ask", "p.nextlabel", "-k", 60).rows:
        cli("tell", "p.nextlabel", write_csv("s.csv", [row | {"nl_label": "tie"} for row in sheet]))
    assert "Finished" in cli("status", "p.nextlabel").out


def test_a_judge_compares_and_people_audit_it(items):
    frame, quality = items

    def by_u(row):
        assert row["topic"]
        return "first" if float(row["first: u"]) > float(row["second: u"]) else "second"

    learner = nl.Learner(frame, task="preference", group="topic", audit=0.3)
    with MockServer(by_u) as server:
        judge = nl.Judge(server.url, "m", max_cost=9, **PRICES)
        assert judge.estimate(learner, 150).rows == learner.run(judge, budget=150, batch=50) == 150
        assert list(learner.labels.values()) == better(frame["u"], learner.labels)
        with pytest.raises(nl.NextlabelError, match="needs 10 more"):
            learner.estimate()
        pairs = learner.ask(40)
        learner.tell(pairs, better(quality, pairs))
        assert judge.pilot(learner, 20).agreement.n == 20
    found = learner.estimate().judge_accuracy
    assert found.low < 0.85 < found.high


def test_ids_that_look_like_pairs_stay_apart(cli, write_csv):
    names = ["x vs y", "z", "x", "y vs z", '"q', "vs"]
    write_csv("i.csv", [{"id": name, "text": f"item w{at}"} for at, name in enumerate(names)])
    cli("init", "i.csv", "--task", "preference", "--id", "id", "--seed", 1)
    sheet = [row | {"nl_label": "first"} for row in cli("ask", "i.nextlabel").rows]
    assert "15 new labels" in cli("tell", "i.nextlabel", write_csv("s.csv", sheet)).out


def test_another_projects_pairs_are_not_written_over(cli, write_csv):
    write_csv("d.csv", [{"a": f"good w{at}", "b": f"bad w{at}", "won": "a"} for at in range(9)])
    cli("init", "d.csv", "--pair", "a,b", "--label", "won")
    cli("init", "d.csv", "--pair", "a,b", "-p", "other")
    cli("export", "d.nextlabel", "--no-guesses", "-o", "train.jsonl")
    cli("export", "other", "--no-guesses", "-o", "train.jsonl", fails="--force")


def test_simulate_takes_pairs(items, cli, write_csv):
    options = {"runs": 2, "jobs": 1, "budget": 60, "batch": 20}
    frame, quality = items
    pairs = np.array(
        [(f"i{at}", f"i{(at + 8 * step) % 400}") for at in range(400) for step in (1, 2)]
    )
    result = nl.simulate(frame, better(quality, pairs), pairs=pairs, group="topic", **options)
    assert result.curve("auto")[0] == result.curve("random")[0] < result.curve("auto")[-1]
    rows = [
        {"a": quality[a], "b": quality[b], "won": "ab"[int(quality[a] < quality[b])]}
        for a, b in pairs
    ]
    quick = ["--runs", 1, "--jobs", 1, "--budget", 40, "--json"]
    found = cli("simulate", write_csv("p.csv", rows), "--pair", "a,b", "--label", "won", *quick)
    assert json.loads(found.out)["strategies"]["auto"]["mean"][-1] > 0.9
    with_features = ["--pair", "a,b", "--label", "won", "--features", "f.npy"]
    cli("simulate", "p.csv", *with_features, *quick, fails="does not go with --features")
