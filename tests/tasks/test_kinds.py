"""Numbers, preferences and panels, through the loop, the command line, the judge and simulate."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judge_server import PRICES, MockServer
from scipy import stats
from sklearn.linear_model import Ridge

import nextlabel as nl
from nextlabel.evaluation.statistics.krippendorff import krippendorff_alpha
from nextlabel.evaluation.statistics.means import guided_mean, mean_interval
from nextlabel.learner.importing.create import ProjectConfig, resumed
from nextlabel.tasks.preference.task import items_of, questions_of


@pytest.fixture
def measured():
    random = np.random.default_rng(0)
    X = random.standard_normal((600, 3))
    return X, 10 + 3 * X[:, 0] + X[:, 1] ** 2 + 0.3 * random.standard_normal(600)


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


def test_alpha_is_krippendorffs_published_value():
    # The four observers of "Computing Krippendorff's Alpha-Reliability" (2011).
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(v) for v in unit if v != "."] for unit in zip(*observers, strict=True)]
    units = [votes for votes in units if len(votes) > 1]
    assert krippendorff_alpha(units).value == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(units, are_numbers=True).value == pytest.approx(0.849, abs=5e-4)
    assert krippendorff_alpha([[0, 0], [1, 1], [0, 0]]).low < 0.5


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


def test_numbers_in_the_loop(measured):
    X, y = measured
    learner = nl.Learner(X, task="number", audit=0.3, path="n")
    for _ in range(4):
        ids = learner.ask(25)
        learner.tell(ids, y[ids])
    predicted, deviation = nl.open("n").predict(return_std=True)
    found, error = learner.estimate(), abs(predicted - y)
    assert found.error.low < error.mean() < found.error.high < found.plain_error
    assert found.mean.low < y.mean() < found.mean.high
    assert (found.error.n, found.labels, found.narrowed_by) == (30, 70, "model")
    assert np.mean(error < 2 * deviation) > 0.85
    assert learner.estimate(test=(X, y)).error.value == pytest.approx(error.mean())
    for call in (learner.predict_proba, learner.doubts, lambda: learner.certify(0.9)):
        with pytest.raises(nl.NextlabelError, match="is for classes"):
            call()
    learner.tell(range(600), y)
    learner.predict()
    assert learner.estimate().frozen


def test_numbers_through_sheets(cli, write_csv, measured):
    X, y = measured
    rows = [
        {"a": a, "b": b, "y": round(y[at], 1) if at < 9 else ""} for at, (a, b, _) in enumerate(X)
    ]
    cli("init", write_csv("n.csv", rows), "--scale", "-9,30", "--label", "y", "--audit", 0.4)
    sheet = cli("ask", "n.nextlabel", "-k", 60).rows
    for bad, words in (("lots", "not a number"), ("31", "off the scale"), ("1,234", "could be")):
        cli("tell", "n.nextlabel", write_csv("s.csv", [sheet[0] | {"nl_label": bad}]), fails=words)
    said = {row["nl_id"]: round(y[int(row["nl_id"])], 1) for row in sheet}
    told = [row | {"nl_label": str(said[row["nl_id"]]).replace(".", ",")} for row in sheet]
    assert "60 new labels" in cli("tell", "n.nextlabel", write_csv("s.csv", told)).out
    cli("export", "n.nextlabel", "-o", "out.csv")
    exported = pd.read_csv("out.csv")
    assert exported["nl_label"][list(map(int, said))].tolist() == list(said.values())
    assert (exported["nl_deviation"].notna() == (exported["nl_source"] == "model")).all()
    assert np.corrcoef(exported["nl_label"], y)[0, 1] > 0.9
    assert "0 new labels" in cli("tell", "n.nextlabel", "out.csv").out
    edited = exported.index[exported["nl_source"] == "model"][0]
    exported.loc[edited, "nl_label"] = 29
    exported.to_csv("out.csv", index=False)
    cli("export", "n.nextlabel", "-o", "out.csv", fails="holds 1 answer")
    assert "1 new label" in cli("tell", "n.nextlabel", "out.csv").out
    assert "Mean absolute error" in cli("status", "n.nextlabel").out
    assert "Mean of 600 rows" in cli("report", "n.nextlabel").out
    assert len(cli("predict", "n.nextlabel", "n.csv").rows) == 600
    cli("classes", "n.nextlabel", "add", "x", fails="is for classes")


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
    cli("tell", "p.nextlabel", write_csv("t.csv", [swapped]), fails="turned round")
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


def test_a_judge_scores_and_narrows_the_mean():
    scores = np.random.default_rng(0).integers(1, 6, 300)
    texts = [f"essay {at}" for at in range(300)]

    def estimate(with_judge):
        learner = nl.Learner(texts, task="number", scale=(1, 5), audit=0.4, strategy="random")
        if with_judge:
            judge = nl.Judge(server.url, "m", max_cost=9, **PRICES)
            assert judge.label(learner, ranked=False).labelled == 299
            assert set(learner.labels.values()) == {1, 2, 3, 4, 5}
        while len([one for one in learner.history if one["purpose"] == "audit"]) < 40:
            ids = learner.ask(10)
            learner.tell(ids, scores[ids])
        return learner.estimate()

    with MockServer(
        lambda row: int(scores[at]) if (at := int(row["text"].split()[1])) else None
    ) as server:
        alone, helped = estimate(False), estimate(True)
    assert (helped.narrowed_by, helped.judge_error.value) == ("judge", 0)
    assert helped.mean.low < scores.mean() < helped.mean.high
    assert helped.mean.high - helped.mean.low < 0.7 * (alone.mean.high - alone.mean.low)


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


def test_simulate_takes_numbers_and_pairs(measured, items, cli, write_csv):
    X, y = measured
    options = {"runs": 2, "jobs": 1, "budget": 60, "batch": 20}
    result = nl.simulate(X, y, model=Ridge(), strategies="v-optimal", **options)
    assert result.metric == "r2"
    assert 0.5 < result.curve("v-optimal")[-1] < 0.9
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
    found = cli("simulate", "p.csv", "--task", "number", "--label", "a", *quick)
    assert json.loads(found.out)["metric"] == "r2"


def test_a_judges_labels_in_an_export_never_become_a_persons(cli, project, write_csv):
    with MockServer(lambda row: "bug") as server:
        nl.Judge(server.url, "m", max_cost=9, **PRICES).label(nl.open(project), ranked=False)
    exported = cli("export", project).rows
    exported[0]["nl_label"], exported[1]["nl_source"] = "other", "person"
    cli("tell", project, write_csv("e.csv", exported), "--overrule")
    bare = [
        {name: row[name] for name in ("nl_id", "nl_label", "nl_confidence")} for row in exported
    ]
    cli("tell", project, write_csv("f.csv", bare), "--overrule")
    theirs = [one for one in nl.open(project).history if one["source"] == "person"]
    assert [(one["id"], one["label"]) for one in theirs] == [("000", "other"), ("001", "bug")]


def test_a_sheet_with_a_column_named_chosen_is_not_overwritten(cli, write_csv):
    write_csv("d.csv", [{"chosen": f"good w{at}", "rejected": f"bad w{at}"} for at in range(20)])
    cli("init", "d.csv", "--scale", "1,5")
    write_csv("s.csv", [row | {"nl_label": 3} for row in cli("ask", "d.nextlabel", "-k", 4).rows])
    cli("ask", "d.nextlabel", "-o", "s.csv", fails="holds 4 answers")


def test_ids_that_look_like_pairs_stay_apart(cli, write_csv):
    names = ["x vs y", "z", "x", "y vs z", '"q', "vs"]
    write_csv("i.csv", [{"id": name, "text": f"item w{at}"} for at, name in enumerate(names)])
    cli("init", "i.csv", "--task", "preference", "--id", "id", "--seed", 1)
    sheet = [row | {"nl_label": "first"} for row in cli("ask", "i.nextlabel").rows]
    assert "15 new labels" in cli("tell", "i.nextlabel", write_csv("s.csv", sheet)).out


@pytest.mark.parametrize(("scale", "is_passed_over"), [("1,5.0", False), ("0,10", True)])
def test_going_on_with_another_scale_is_noted(cli, write_csv, caplog, scale, is_passed_over):
    cli("init", write_csv("s.csv", [{"size": size} for size in range(30)]), "--scale", "1,5")
    resumed(ProjectConfig(Path("s.csv"), Path("s.nextlabel"), task="number", scale=scale))
    assert ("passed over: --scale" in caplog.text) == is_passed_over


def test_a_mean_comes_back_from_a_workbook_as_no_new_answer(cli, write_csv):
    cli("init", write_csv("d.csv", [{"text": f"essay w{at}"} for at in range(9)]), "--scale", "1,5")
    votes = [{"nl_id": 0, "nl_label": 1 + (who == "c"), "nl_who": who} for who in "abc"]
    cli("tell", "d.nextlabel", write_csv("s.csv", votes))
    cli("export", "d.nextlabel", "--no-guesses", "-o", "e.xlsx")
    assert "0 new labels, 1 already known" in cli("tell", "d.nextlabel", "e.xlsx").out


def test_another_projects_pairs_are_not_written_over(cli, write_csv):
    write_csv("d.csv", [{"a": f"good w{at}", "b": f"bad w{at}", "won": "a"} for at in range(9)])
    cli("init", "d.csv", "--pair", "a,b", "--label", "won")
    cli("init", "d.csv", "--pair", "a,b", "-p", "other")
    cli("export", "d.nextlabel", "--no-guesses", "-o", "train.jsonl")
    cli("export", "other", "--no-guesses", "-o", "train.jsonl", fails="--force")
