"""A certificate is about frozen labels, and rests on fresh random rows that people answer."""

import json
import shutil

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.project.answers import record_answers
from nextlabel.project.records import Answer

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=1500)
X = RANDOM.standard_normal((1500, 2)) + np.outer(Y, [3.6, 0])  # 96% can be told apart
TRUTH = dict(zip(X[:, 1], Y, strict=True))


def oracle(rows):
    return [TRUTH[value] for value in rows[:, 1]]


@pytest.fixture
def learner():
    learner = nl.Learner(X, model=LogisticRegression(), strategy="margin", audit=0.3)
    learner.run(oracle, budget=150, batch=50)
    return learner


@pytest.fixture
def stored(cli, write_csv):
    write_csv("f.csv", [{"id": at, "a": a} for at, a in enumerate(X[:600, 0])])
    cli("init", "f.csv", "--id", "id", "--classes", "0,1")
    learner = nl.open("f.nextlabel")
    learner.tell(ids := learner.ask(100), Y[ids.astype(int)])
    return learner


def test_the_cost_comes_first_and_the_test_stops_as_soon_as_it_can(learner, caplog):
    plan, before = learner.certify_cost(0.85), set(learner.labels)
    assert learner.certificate is None
    assert plan.fewest <= plan.answers < 200
    assert plan.success > 0.8
    assert learner.certify(0.85, oracle=oracle, budget=5).state == "open"
    assert str(plan) in caplog.text
    found = learner.certify(0.85, oracle=oracle)
    assert (found.shown, found.attempt, found.rows, found.risk) == (True, 1, 1350, 0.025)
    assert len(set(learner.labels) - before) == found.answers < 150
    learner.retract([learner.history[-1]["id"]])
    assert learner.certificate.state == "open"


def test_each_attempt_has_less_risk_and_a_failure_leaves_a_success_standing(learner):
    learner.certify(0.8, oracle=oracle)
    found = learner.certify(0.999, oracle=oracle)
    assert (found.state, found.risk) == ("refuted", 0.05 / 6)
    assert [one.state for one in learner.figures().certificates] == ["shown", "refuted"]
    learner.certify(0.9)
    with pytest.raises(nl.NextlabelError, match="still open"):
        learner.certify(0.7)
    learner.drop_certificate()
    assert learner.certify(0.7).risk == 0.05 / 20


def test_blanks_skips_and_judges_cannot_help_it(learner):
    learner.certify(0.85)
    ids = learner.ask(200)
    learner.tell(ids[1:], Y[ids[1:]])
    record_answers(
        learner.ledger, [int(ids[0])], [Y[ids[0]].item()], str, Answer(0, "", 0, "judge")
    )
    learner.give_back(ids[:1])
    assert (learner.certificate.state, learner.certificate.answers) == ("open", 0)
    assert learner.ask(1).tolist() == [ids[0]]
    learner.skip(ids[:30])
    assert learner.certificate.state == "undecided"
    audited = len(learner.ledger.state.audit.rows)
    learner.ask(10)
    by_people = [answer for answer in learner.history[150:] if answer["source"] == "person"]
    assert {answer["purpose"] for answer in by_people} == {"certify"}
    assert len(learner.ledger.state.audit.rows) - audited < 10


def test_above_a_confidence_people_label_only_the_rest(learner):
    confidence, before = learner.predict_proba().max(axis=1).round(4), set(learner.labels)
    found = learner.certify(0.93, above=0.9, oracle=oracle)
    doubtful, drawn = set(np.flatnonzero(confidence < 0.9)) - before, set(learner.labels) - before
    assert (found.shown, found.rest, drawn & doubtful) == (True, len(doubtful), set())
    assert learner.figures().advice.action == "go on"
    assert learner.run(oracle, budget=5000, batch=100) == len(doubtful)
    assert learner.figures().advice.action == "stop"


def test_export_has_the_frozen_labels_whatever_comes_after(cli, stored, write_csv):
    def export():
        return {
            int(row["nl_id"]): (row["nl_label"], row["nl_source"])
            for row in cli("export", "f.nextlabel").rows
        }

    frozen = export()
    assert (
        "verdict after about" in cli("certify", "f.nextlabel", "--accuracy", 0.8, "--dry-run").out
    )
    assert (
        json.loads(cli("certify", "f.nextlabel", "--accuracy", 0.8, "--json").out)["attempt"] == 1
    )
    sheet = [
        {"nl_id": row["nl_id"], "nl_label": Y[int(row["nl_id"])]}
        for row in cli("ask", "f.nextlabel", "-k", 80).rows
    ]
    assert (
        "Certified: at least 80% of 500"
        in cli("tell", "f.nextlabel", write_csv("s.csv", sheet)).out
    )
    turned = [row for row in range(600) if frozen[row][1] == "person" or row < 90]
    stored.tell(turned, 1 - Y[turned])
    stored.tell([row["nl_id"] for row in sheet], [row["nl_label"] for row in sheet])
    changed = next(
        row for row in range(300, 600) if str(row) not in stored.labels and X[row, 0] < 0
    )
    cli(
        "add",
        "f.nextlabel",
        write_csv("more.csv", [{"id": changed, "a": -0.5}, {"id": 600, "a": -0.5}]),
    )
    shutil.rmtree("f.nextlabel/cache")
    now = export()
    assert now.pop(600) == now.pop(changed) == ("1", "model")
    assert all(now[row] == frozen[row] for row in now if now[row][1] == "model")
    assert "added or changed since are not covered" in cli("status", "f.nextlabel").out
    stored.rename_class("1", "one")
    assert {label for label, _ in export().values()} == {"0", "one"}
    stored.add_classes("two")
    stored.remove_classes("one", unlabel=True)
    assert "no longer holds" in cli("certify", "f.nextlabel").out


def test_a_judges_labels_are_certified_as_they_are_exported(stored):
    rows = [row for row in range(600) if str(row) not in stored.labels][:300]
    record_answers(stored.ledger, rows, (1 - Y[rows]).tolist(), str, Answer(0, "", 0, "judge"))
    before = stored.export()
    stored.certify(0.8)
    assert stored.export().equals(before)
    stored.tell(ids := stored.ask(40), Y[ids.astype(int)])
    assert stored.certificate.state == "refuted"


def test_recall_is_certified_from_unread_rows():
    sought = (X[:, 0] > 4.2).astype(int)
    truth = dict(zip(X[:, 1], sought, strict=True))
    learner = nl.Learner(X, model=LogisticRegression(), classes=[0, 1], find=1)

    def read(rows):
        return [truth[value] for value in rows[:, 1]]

    learner.run(read, budget=100, batch=25)
    assert learner.figures().advice.action == "go on"
    assert learner.certify(recall=0.9, oracle=read).state == "refuted"
    learner.run(read, budget=600, batch=100)
    advice = learner.figures().advice
    assert (advice.action, "That is an estimate" in advice.reason) == ("stop", True)
    plan, found = learner.certify_cost(recall=0.9), learner.certify(recall=0.9, oracle=read)
    assert (found.shown, found.answers) == (True, plan.fewest)
    assert found.answers < found.rows / 3


@pytest.mark.parametrize(
    ("terms", "fault"),
    [
        ({}, "either"),
        ({"accuracy": 90}, "between 0 and 1"),
        ({"accuracy": float("nan")}, "between 0 and 1"),
        ({"recall": 0.9}, "screening"),
        ({"accuracy": 0.9}, "no model"),
    ],
)
def test_bad_terms_start_nothing(terms, fault):
    learner = nl.Learner(X)
    with pytest.raises(nl.NextlabelError, match=fault):
        learner.certify(**terms)
    assert learner.certificate is None


def test_merging_confused_classes_cannot_turn_a_failure_into_a_success():
    random = np.random.default_rng(0)
    x = random.standard_normal((800, 1))
    y = np.where(x[:, 0] < 0, "low", random.choice(["high", "tall"], 800))
    learner = nl.Learner(x, model=LogisticRegression(), strategy="random")
    learner.tell(range(100), y[:100])
    learner.certify(0.9)
    ids = learner.ask(150)
    learner.tell(ids, y[ids])
    assert learner.certificate.state == "refuted"
    learner.merge_classes(["tall"], "high")
    assert learner.certificate.state == "lapsed"
