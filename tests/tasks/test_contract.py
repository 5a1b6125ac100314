"""What every kind of answer must do. Each test runs on each kind in the registry."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from judge_server import PRICES, MockServer
from playwright.sync_api import expect
from sklearn.dummy import DummyClassifier, DummyRegressor

import nextlabel as nl
from nextlabel.data import pool as pools
from nextlabel.project.task import Capability
from nextlabel.tasks.registry import TASKS, task_class
from nextlabel.web.session import Session

ROWS, CLASSES = 120, ["red", "blue"]
TEXTS = [f"{('warm fire brick', 'cold sea sky')[at % 2]} w{at}" for at in range(ROWS)]
refused = lambda words=None: pytest.raises(nl.NextlabelError, match=words)  # noqa: E731


class Kind:
    """A project of one kind. The right answer goes by the first row that a question shows."""

    def __init__(self, name, cli, write_csv):
        self.name, self.cli, self.write_csv = name, cli, write_csv
        self.task = task_class(name)
        self.classes = CLASSES if self.can(Capability.CLASS_CHANGES) else None
        write_csv("rows.csv", [{"id": f"r{at}", "text": text} for at, text in enumerate(TEXTS)])
        classes = ["--classes", ",".join(CLASSES)] if self.classes else []
        cli("init", "rows.csv", "-p", "p", "--id", "id", "--task", name, "--audit", 0.4, *classes)
        self.learner = nl.open("p")

    def can(self, capability):
        return capability in self.task.capabilities

    def answer(self, number, wrong=False):
        return self.task.examples[(self.learner.project.task.rows_shown(number)[0] + wrong) % 2]

    def answers(self, ids, wrong=False):
        return [
            self.answer(number, wrong) for number in self.learner.questions.numbers(ids).tolist()
        ]

    def label(self, k):
        ids = self.learner.ask(k)
        self.learner.tell(ids, self.answers(ids))
        return ids

    def labels_of(self, ids):
        keys = self.learner.questions.keys(self.learner.questions.numbers(ids))
        return list(map(self.learner.labels.get, keys))

    def cell(self, written_id, wrong=False):
        answer = self.answer(self.learner.questions.find_written([written_id])[0], wrong)
        return json.dumps(answer) if isinstance(answer, list) else answer

    def tell(self, lines, *options, **expected):
        return self.cli("tell", "p", self.write_csv("told.csv", lines), *options, **expected).out


@pytest.fixture(params=TASKS)
def kind(request, cli, write_csv):
    return Kind(request.param, cli, write_csv)


def test_one_kind_has_structured_answers():
    assert any(isinstance(task_class(name).examples[0], list) for name in TASKS)


def test_ask_tell_skip_and_retract(kind):
    learner, ids = kind.learner, kind.label(12)
    assert (
        kind.labels_of(ids) == kind.answers(ids) == [one["label"] for one in nl.open("p").history]
    )
    assert learner.tell(ids, kind.answers(ids)).known == 12
    assert learner.tell(ids[:2], kind.answers(ids[:2], wrong=True)).corrected == 2
    with refused("No answer was recorded"):
        learner.tell(ids[:2], [kind.answers(ids)[0], "no such answer"])
    assert kind.labels_of(ids[:2]) == kind.answers(ids[:2], wrong=True)
    more = learner.ask(6)
    assert not {*learner.questions.numbers(more)} & {*learner.questions.numbers(ids)}
    learner.skip(more[:2])
    learner.give_back(more[2:3])
    learner.retract(ids[:1])
    now = learner.status()
    assert (now.task, now.labelled, now.skipped, now.pending) == (kind.name, 11, 2, 3)


def test_an_oracle_is_run(kind):
    learner = nl.Learner(TEXTS, task=kind.name, classes=kind.classes)
    assert learner.run(lambda rows: kind.task.examples, budget=8, batch=2) == 8
    assert list(learner.labels.values()) == 4 * list(kind.task.examples)


def test_people_who_differ_are_a_conflict_until_it_is_settled(kind):
    learner, ids = kind.learner, kind.learner.ask(12)
    for who in ("a", "b"):
        learner.tell(ids, kind.answers(ids), who=who)
    learner.tell(ids, kind.answers(ids[:1], wrong=True) + kind.answers(ids[1:]), who="c")
    (opinions,) = learner.conflicts.values()
    assert opinions["a"] == opinions["b"] != opinions["c"]
    assert 0.7 < json.loads(kind.cli("status", "p", "--json").out)["agreement"]["value"] < 1
    (line,) = kind.cli("ask", "p", "--conflicts").rows
    kind.tell([line | {"nl_label": kind.cell(line["nl_id"])}], "--who", "a")
    assert (learner.conflicts, kind.labels_of(ids)) == ({}, kind.answers(ids))


def test_a_sheet_goes_round(kind):
    kind.cli("ask", "p", "-k", 3, "-o", "sheet.xlsx")
    sheet = kind.cli("ask", "p", "--pending").rows
    ids = kind.learner.pending
    filled = [line | {"nl_label": kind.cell(line["nl_id"])} for line in sheet[:2]]
    filled.append(sheet[2] | {"nl_label": "(skip)"})
    kind.cli("ask", "p", "-o", kind.write_csv("told.csv", filled), fails="holds 3 answers")
    assert "2 new labels, 1 skipped" in kind.tell(filled)
    assert kind.labels_of(ids) == [*kind.answers(ids[:2]), None]
    assert "3 already known" in kind.tell(filled)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_exported_labels_come_back_as_no_news(kind, suffix):
    kind.label(30)
    kind.cli("export", "p", "--labels-only", "-o", f"out.{suffix}")
    assert "0 new labels, 30 already known" in kind.cli("tell", "p", f"out.{suffix}").out


def test_an_export_gives_its_correction_and_none_of_its_guesses(kind):
    kind.label(30)
    if "nl_label" not in (lines := kind.cli("export", "p").rows)[0]:
        lines = kind.cli("export", "p", "--labels-only").rows
    before, changed = kind.learner.labels, max(lines, key=lambda line: line["nl_source"] == "model")
    changed["nl_label"] = kind.cell(changed["nl_id"], wrong=True)
    kind.tell([{name: line[name] for name in ("nl_id", "nl_label", "nl_source")} for line in lines])
    (number,) = kind.learner.questions.find_written([changed["nl_id"]])
    (key,) = kind.learner.questions.keys([number])
    assert kind.learner.labels == before | {key: kind.answer(number, wrong=True)}


def test_a_changed_row_loses_its_labels_and_is_asked_again(kind):
    first = kind.learner.questions.numbers(kind.label(10))[0]
    row = kind.learner.project.task.rows_shown(first)[0]
    kind.cli("add", "p", kind.write_csv("more.csv", [{"id": f"r{row}", "text": "green leaf"}]))
    assert kind.learner.questions.keys([first])[0] not in kind.learner.labels
    assert kind.learner.history[0]["row_changed"]
    assert first in kind.learner.questions.numbers(kind.learner.ask(10))


def test_the_model_predicts_answers_and_the_audit_scores_it(kind):
    with refused("no model yet"):
        kind.learner.predict(kind.learner.ask(2) if kind.can(Capability.PAIRS) else None)
    kind.learner.give_back(kind.learner.pending)
    ids = np.concatenate([kind.label(30), kind.label(30)])
    predicted = kind.learner.predict(ids if kind.can(Capability.PAIRS) else kind.learner.rows(ids))
    task = kind.learner.project.task
    pairs = zip(predicted.tolist(), kind.answers(ids), strict=True)
    assert np.mean([not task.differ([*map(task.parse, pair)]) for pair in pairs]) > 0.8
    estimate = json.loads(json.dumps(kind.learner.estimate().to_json()))
    assert json.loads(kind.cli("status", "p", "--json").out)["estimate"] == estimate
    assert "95% interval" in kind.cli("report", "p", "-o", "report.html").out


def test_a_long_export_is_the_same_when_its_predictions_were_kept(kind, monkeypatch):
    kind.label(20)
    whole = kind.cli("export", "p").out
    monkeypatch.setattr(pools, "MOST_SPAN_ROWS", 50)
    assert kind.cli("export", "p").out == kind.cli("export", "p").out == whole


def test_a_judge_labels_and_is_tried_on_peoples_labels(kind):
    kind.learner.tell(ids := kind.learner.ask(8), [kind.task.examples[0]] * 8)
    kind.learner.tell(ids[:2], [kind.task.examples[1]] * 2)
    with MockServer(lambda row: kind.task.examples[0]) as server:
        judge = nl.Judge(server.url, "m", max_cost=9, **PRICES)
        pilot, tally = judge.pilot(kind.learner), judge.label(kind.learner, 10)
    assert (pilot.agreement.value, pilot.baseline, tally.labelled) == (0.75, 0.75, 10)
    assert pilot.differences == [(*kind.task.examples[::-1], 2)]
    judged = [one["label"] for one in kind.learner.history if one["source"] == "judge"]
    assert judged == [kind.task.examples[0]] * len(judged)


def test_it_can_be_simulated(kind):
    y, given = [kind.task.examples[at % 2] for at in range(ROWS)], {}
    if kind.can(Capability.PAIRS):
        given["pairs"] = [(at, (at + step) % ROWS) for step in (1, 3, 5) for at in range(ROWS)]
        y *= 3
    result = nl.simulate(TEXTS, y, task=kind.name, first=6, budget=16, runs=2, jobs=1, **given)
    assert result.labels.tolist() == [6, 16]
    assert result.curve("auto")[-1] > 0.7


def test_the_pages_api(kind, serve):
    server, task = serve("label", "p"), kind.learner.project.task
    (card,), project = server.post("hand"), server.get("project")
    row, (value, other) = card["row"], map(task.parse, kind.task.examples)
    assert (project["status"]["task"], "w" in card["fields"][0]["text"]) == (kind.name, True)
    for bad in ("no such value", {"a": []}, [[None]], True):
        assert (
            server.http.post("answers", json={"key": "k", "row": row, "value": bad}).status_code
            == 400
        )
    server.post("answers", key="first", row=row, value=value)
    server.post("answers", key="second", row=row, value=other)
    assert list(kind.learner.labels.values()) == [kind.task.examples[1]]
    server.post("undo", key="undo", row=row, undone="second")
    assert server.get("history", who="another")["rows"][0]["answers"][0]["value"] == value
    assert server.http.post("export", json={"guesses": False}).is_success
    server.wait_for_the_model()
    assert server.get("progress")["no_estimate"]


def test_the_page_loads_its_widget(kind, serve, visit):
    kind.label(2)
    page = visit(serve("label", "p"))
    expect(page.locator("#card")).to_contain_text(" w", timeout=30_000)
    expect(page.locator("#picker > *").first).to_be_visible()
    page.get_by_role("link", name="History").click()
    expect(page.locator("#history-results .said b")).to_have_count(2)
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#figures")).to_contain_text("How good the model is")
    expect(page.locator("#certify")).to_be_visible(visible=kind.can(Capability.CERTIFY))


def test_answers_follow_changes_to_the_classes(kind):
    if not kind.classes:
        return
    ids, exported = kind.label(20), kind.cli("export", "p").rows
    kind.learner.rename_class("red", "rose")
    assert json.dumps(kind.labels_of(ids)) == json.dumps(kind.answers(ids)).replace("red", "rose")
    kind.learner.merge_classes(["blue"], "rose")
    assert "blue" not in json.dumps(kind.labels_of(ids))
    assert "0 new labels" in kind.tell(exported)
    assert len(kind.learner.labels) == 20


def test_labels_that_a_file_has_are_imported(kind):
    if kind.can(Capability.PAIRS):
        return
    known = [kind.task.examples[at % 2] if at < 10 else None for at in range(ROWS)]
    lines = (json.dumps({"text": text, "y": y}) for text, y in zip(TEXTS, known, strict=True))
    Path("known.jsonl").write_text("\n".join(lines))
    kind.cli("init", "known.jsonl", "--task", kind.name, "--label", "y")
    labels = nl.open("known.nextlabel").labels
    assert [sorted(one) if isinstance(one, list) else one for one in labels.values()] == [
        sorted(one) if isinstance(one, list) else one for one in known[:10]
    ]


def _own_model(kind):
    return nl.open("p", model=DummyRegressor() if kind.can(Capability.SCALE) else DummyClassifier())


def _other_rows(kind):
    return pd.DataFrame({"text": ["warm fire", "cold sea"]}), kind.task.examples


def _ship(kind):
    with patch.multiple("nextlabel.shipping.student", HIDDEN=(8,), STEPS=(5, 5)):
        kind.learner.save_model("shipped")
    assert Path("shipped/predict.py").is_file()


USES = {
    Capability.CLASS_CHANGES: lambda kind: kind.learner.add_classes("green"),
    Capability.CERTIFY: lambda kind: kind.learner.certify_cost(0.5),
    Capability.GOAL: lambda kind: nl.Learner(TEXTS, task=kind.name, classes=kind.classes, goal=0.9),
    Capability.BULK: lambda kind: kind.learner.screenfuls(),
    Capability.SECOND_LOOK: lambda kind: (kind.learner.doubts(), kind.learner.recheck()),
    Capability.SCREENING: lambda kind: nl.Learner(TEXTS, task=kind.name, find="red"),
    Capability.HINTS: lambda kind: nl.Learner(
        pd.DataFrame({"text": TEXTS, "old": [kind.task.examples[0]] * ROWS}),
        task=kind.name,
        hints=["old"],
    ),
    Capability.SYSTEMS: lambda kind: kind.learner.figures(systems={"old": ["red"] * ROWS}),
    Capability.PROBABILITIES: lambda kind: kind.learner.predict_proba(
        [("r0", "r1")] if kind.can(Capability.PAIRS) else None
    ),
    Capability.STREAM: lambda kind: nl.simulate(
        TEXTS,
        kind.task.examples * (ROWS // 2),
        task=kind.name,
        stream=True,
        budget=30,
        runs=1,
        jobs=1,
    ),
    Capability.SCALE: lambda kind: nl.Learner(TEXTS, task=kind.name, scale=(0, 9)),
    Capability.DEVIATIONS: lambda kind: kind.learner.predict(return_std=True),
    Capability.PAIRS: lambda kind: nl.Learner(TEXTS, task=kind.name, pairs=[(0, 1)]),
    Capability.RANKING: lambda kind: kind.learner.ranking(),
    Capability.OWN_MODEL: lambda kind: (
        _own_model(kind).model,
        nl.select(TEXTS, 2, task=kind.name),
    ),
    Capability.TEST_ROWS: lambda kind: kind.learner.estimate(test=_other_rows(kind)),
    Capability.PREDICT_FILE: lambda kind: kind.learner.predict_file("rows.csv"),
    Capability.SHARES: lambda kind: nl.Learner(TEXTS, task=kind.name, audit=1).progress(),
    Capability.SHIPPING: _ship,
    Capability.CONLL: lambda kind: kind.learner.export(format="conll"),
    Capability.SEARCH: lambda kind: Session(kind.learner.project).search(
        "sea", None, unlabelled=True
    ),
}


def test_each_capability_works_or_else_is_refused(kind):
    kind.label(20)
    assert set(USES) == set(Capability)
    for capability, use in reversed(USES.items()):
        if kind.can(capability):
            use(kind)
        else:
            with refused() as refusal:
                use(kind)
            assert refusal.traceback[-1].name == "require", capability
