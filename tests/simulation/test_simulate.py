import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.evaluation.statistics.curves import paired_saving
from nextlabel.simulation.demo import crossed_blobs, plain_logistic


def surest_first(proba):
    return proba.max(axis=1)


@pytest.fixture(scope="module")
def result():
    X = np.random.default_rng(0).standard_normal((1500, 8))
    return nl.simulate(
        X,
        X[:, :3].sum(axis=1) > 0,
        strategies=["margin", surest_first],
        model=LogisticRegression(),
        budget=100,
        runs=8,
        jobs=1,
    )


def test_a_win_is_a_win_and_a_loss_is_a_loss(result):
    assert result.verdict("margin") == "beats random"
    assert result.verdict("surest_first") == "loses to random"
    assert result.saved["surest_first"].high < 0 < result.saved["margin"].low
    assert "loses to random" in str(result)
    assert result.labels_to_reach("margin") < result.labels_to_reach("random")
    assert result.labels_to_reach("margin", 1.0) is None


def test_runs_are_paired(result):
    starts = np.array([runs[:, 0] for runs in result.scores.values()])
    assert (starts == starts[0]).all()
    assert len(set(starts[0])) > 1


def test_equal_strategies_are_rarely_told_apart():
    random, labels, claims = np.random.default_rng(0), np.arange(20, 201, 20), 0
    for _ in range(40):
        ours, theirs = 0.9 - 2 / labels + random.normal(0, 0.006, (2, 6, 10)).cumsum(axis=2)
        saved = paired_saving(labels, ours, theirs)
        claims += saved.low > 0 or saved.high < 0
    assert claims <= 4


def test_it_equals_the_loop_written_out():
    random = np.random.default_rng(0)
    (X, y), test = crossed_blobs(400, random), crossed_blobs(400, random)
    first = random.choice(400, 40, replace=False)
    rows, expected = sorted(first), []
    for _ in range(4):
        model = plain_logistic().fit(X[rows], y[rows])
        expected.append(model.score(*test))
        closest = np.argsort(abs(model.predict_proba(X)[:, 1] - 0.5))
        rows = sorted(rows + [row for row in closest if row not in rows][:10])
    options = {"model": plain_logistic(), "test": test, "first": first, "budget": 70, "runs": 2}
    found = [nl.simulate(X, y, strategies="margin", jobs=jobs, **options) for jobs in (1, 2)]
    np.testing.assert_allclose(found[0].curve("margin"), expected)
    assert found[0].to_json() == found[1].to_json()
    assert "too few runs" in found[0].verdict("margin")


def test_the_command(cli, write_csv, tickets):
    rows = [
        {"text": text, "topic": label, "copy": len(label)}
        for text, label in zip(*tickets, strict=True)
    ]
    options = ["--label", "topic", "--first", 0, "--budget", 25, "--runs", 2, "--jobs", 1]
    done = cli("simulate", write_csv("f.csv", rows), *options, "--json", "-o", "r.html")
    assert "'copy': it may copy the label" in done.err
    found = json.loads(done.out)
    assert (found["labels"], list(found["strategies"])) == ([10, 20, 25], ["random", "auto"])
    assert "<td>auto</td>" in Path("r.html").read_text()
    cli("simulate", "f.csv", *options, "--strategy", "margn", fails="Did you mean 'margin'")


def test_the_demo(cli):
    found = json.loads(cli("demo", "--runs", 2, "--json", "-o", "d.png").out)
    assert found["labels"] == list(range(20, 301, 10))
    assert 0.84 < found["strategies"]["margin"]["mean"][-1] < 0.88
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_of_a_goal_meets_it_and_spares_most_rows(cli):
    last = cli("demo", "--goal", 0.9).out.splitlines()[-1]
    answers, right = re.fullmatch(r"The person labelled (\d+) of 1,797 .* (\S+)% .*", last).groups()
    assert int(answers) < 600
    assert float(right) >= 90
    cli("demo", "--goal", 0.9, "--page", fails="cannot be used with")
