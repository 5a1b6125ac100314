"""Numbers through the loop, the command line, the judge and simulate."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from judge_server import PRICES, MockServer
from sklearn.linear_model import Ridge

import nextlabel as nl
from nextlabel.learner.importing.create import ProjectConfig, resumed


@pytest.fixture
def measured():
    random = np.random.default_rng(0)
    X = random.standard_normal((600, 3))
    return X, 10 + 3 * X[:, 0] + X[:, 1] ** 2 + 0.3 * random.standard_normal(600)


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
        with pytest.raises(nl.NextlabelError, match="this project's task is"):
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
    cli("classes", "n.nextlabel", "add", "x", fails="no classes to change")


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


def test_a_sheet_with_a_column_named_chosen_is_not_overwritten(cli, write_csv):
    write_csv("d.csv", [{"chosen": f"good w{at}", "rejected": f"bad w{at}"} for at in range(20)])
    cli("init", "d.csv", "--scale", "1,5")
    write_csv("s.csv", [row | {"nl_label": 3} for row in cli("ask", "d.nextlabel", "-k", 4).rows])
    cli("ask", "d.nextlabel", "-o", "s.csv", fails="holds 4 answers")


@pytest.mark.parametrize(("scale", "is_passed_over"), [("1,5.0", False), ("0,10", True)])
def test_going_on_with_another_scale_is_noted(cli, write_csv, caplog, scale, is_passed_over):
    cli("init", write_csv("s.csv", [{"size": size} for size in range(30)]), "--scale", "1,5")
    resumed(ProjectConfig(Path("s.csv"), Path("s.nextlabel"), task="number", scale=scale))
    assert ("ignored: --scale" in caplog.text) == is_passed_over


def test_a_mean_comes_back_from_a_workbook_as_no_new_answer(cli, write_csv):
    cli("init", write_csv("d.csv", [{"text": f"essay w{at}"} for at in range(9)]), "--scale", "1,5")
    votes = [{"nl_id": 0, "nl_label": 1 + (who == "c"), "nl_who": who} for who in "abc"]
    cli("tell", "d.nextlabel", write_csv("s.csv", votes))
    cli("export", "d.nextlabel", "--no-guesses", "-o", "e.xlsx")
    assert "0 new labels, 1 already known" in cli("tell", "d.nextlabel", "e.xlsx").out


def test_simulate_takes_numbers(measured, cli, write_csv):
    X, y = measured
    options = {"runs": 2, "jobs": 1, "budget": 60, "batch": 20}
    result = nl.simulate(X, y, model=Ridge(), strategies="v-optimal", **options)
    assert result.metric == "r2"
    assert 0.5 < result.curve("v-optimal")[-1] < 0.9
    write_csv("p.csv", [{"a": a, "b": b} for a, b in zip(y, X[:, 0], strict=True)])
    quick = ["--runs", 1, "--jobs", 1, "--budget", 40, "--json"]
    found = cli("simulate", "p.csv", "--task", "number", "--label", "a", *quick)
    assert json.loads(found.out)["metric"] == "r2"
