"""Per-class figures, groups, judges, the baseline, advice, second looks and the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import nextlabel as nl
from nextlabel.project.answers import record_answers
from nextlabel.project.records import Answer, Ask
from nextlabel.tasks.base import evaluator_of


@pytest.fixture
def halves():
    """Two even classes, on which the best model is 90% right."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=3000)
    return random.standard_normal((3000, 2)) + np.outer(y, [2.56, 0]), y


def learner_of(X, **options):
    return nl.Learner(
        X, **{"model": LogisticRegression(), "strategy": "margin", "audit": 0.3} | options
    )


def label(learner, y, k, rounds=1, **options):
    for _ in range(rounds):
        learner.tell(ids := learner.ask(k), y[ids.astype(int)], **options)
    return ids


def judge(learner, rows, labels, who="a-model"):
    like = Answer(0, "label", None, "judge", who)
    record_answers(learner.ledger, list(map(int, rows)), labels.tolist(), str, like)


def width(found):
    return found.high - found.low


def test_class_figures_are_the_audits_and_follow_the_classes(blobs):
    X, y = blobs
    learner = learner_of(X)
    label(learner, y, 100, 2)
    rows, found = sorted(learner.ledger.state.audit.rows), learner.estimate()
    for figure, score in ((found.precision, precision_score), (found.recall, recall_score)):
        expected = score(y[rows], learner.predict(X[rows]), average=None)
        assert [figure[name].value for name in range(3)] == pytest.approx(expected)
    assert [found.recall[name].n for name in range(3)] == np.bincount(y[rows]).tolist()
    assert sum(share.value for share in found.shares.values()) == pytest.approx(1)
    assert sum(band.n for _, band in found.calibration) == 60
    learner.merge_classes([1], 2)
    merged = evaluator_of(learner.ledger).figures().estimate  # from the old fit
    assert merged.shares[2].low < np.mean(y > 0) < merged.shares[2].high
    assert learner.estimate(test=(X, y)).shares[0].value == np.mean(y == 0)


def test_shares_are_narrowed_by_the_model_and_add_known_labels(halves):
    X, y = halves
    learner = learner_of(X)
    label(learner, y, 100, 4)
    learner.predict()
    from_the_ledger, found = (
        evaluator_of(learner.ledger).figures().estimate.shares[1],
        learner.estimate(),
    )
    assert width(found.shares[1]) < width(from_the_ledger) < 0.15  # counting gives 0.185
    assert found.shares[1].low < y.mean() < found.shares[1].high
    learner, imported = learner_of(X), np.flatnonzero(y == 1)[:1200].tolist()
    record_answers(learner.ledger, imported, [1] * 1200, str, Answer(0, "", 0, "import"))
    label(learner, y, 100, 3)
    share = learner.estimate().shares[1]
    assert len(imported) / 3000 < share.low < y.mean() < share.high


def test_too_few_answers_say_how_many_more(halves):
    learner = learner_of(halves[0])
    label(learner, halves[1], 20)
    found = learner.figures()
    assert (found.estimate, found.answers_needed, found.advice.action) == (None, 4, "go on")
    label(learner, halves[1], 20)
    assert "not yet. The audit needs 18 more answers" in str(learner.figures())


def test_systems_are_scored_and_paired(halves):
    X, y = halves
    worse = np.where(np.arange(3000) % 3, y, 1 - y)
    frame = pd.DataFrame({"x": X[:, 0], "old": worse, "blank": [None] * 3000})
    learner = learner_of(frame, use=["x"], model=None)
    label(learner, y, 300)
    rows = sorted(learner.ledger.state.audit.rows)
    found = learner.estimate(systems={"old": "old", "perfect": y.astype(float)})
    assert found.systems["old"].value == np.mean(worse[rows] == y[rows])
    lead = found.difference("perfect", "old")
    assert 0 < lead.low < 1 / 3 < lead.high
    assert found.difference("old").value == pytest.approx(
        found.systems["old"].value - found.accuracy.value
    )
    for systems, fault in (
        (["x"], "none of the classes"),
        (["olde"], "old"),
        ({"a": [1]}, "1 value"),
    ):
        with pytest.raises(nl.NextlabelError, match=fault):
            learner.estimate(systems=systems)


def test_groups_stay_on_one_side_so_that_memorising_them_does_not_flatter():
    random = np.random.default_rng(0)
    group = random.permutation(1200) // 6
    X = random.standard_normal((200, 4))[group] + 0.01 * random.standard_normal((1200, 4))
    y, found = random.integers(2, size=200)[group], {}
    for name, given in (("rows", None), ("groups", group)):
        learner = learner_of(X, model=KNeighborsClassifier(1), strategy="random", group=given)
        label(learner, y, 600)
        found[name] = learner.estimate()
    assert not set(group[learner.ledger.state.reserve]) & set(group[learner.trainer.fit().rows])
    assert (
        found["groups"].accuracy.low
        < 0.5
        < found["groups"].accuracy.high
        < found["rows"].accuracy.low
    )
    assert width(found["groups"].accuracy) > 0.24  # 180 unrelated rows would give 0.15
    few = learner_of(X, group=group % 5)
    with pytest.raises(nl.NextlabelError, match="too few"):
        few.estimate()
    learner_of(X, group=group, path="p")
    assert len(nl.open("p").ledger.state.groups) == 1200
    frame = pd.DataFrame({"x": X[:, 0], "thread": group})
    for _ in range(2):
        by_name = learner_of(frame, group="thread", path="q").ledger.state.groups
    assert np.array_equal(by_name, learner.ledger.state.groups)
    with pytest.raises(nl.NextlabelError, match="other groups"):
        learner_of(X, group=group // 2, path="p")


def test_a_files_groups_hold_through_imports_and_added_rows(cli, write_csv, halves):
    X, y = halves
    rows = [
        {"id": at, "x": X[at, 0], "who": f"c{at % 120}", "y": y[at] if at < 100 else ""}
        for at in range(600)
    ]
    made = cli(
        "init", write_csv("g.csv", rows[:400]), "--group", "Who", "--label", "y", "--id", "id"
    )
    assert "'who': it is the group" in made.err
    rows[0]["who"] = "moved"
    cli("add", "g.nextlabel", write_csv("more.csv", rows))
    learner = nl.open("g.nextlabel")
    label(learner, y, 300)
    held, trained = learner.ledger.state.reserve, learner.trainer.fit().rows
    assert held.max() >= 400
    assert not set(held % 120) & set(trained % 120) - {0}
    assert "groups that it never saw" in cli("status", "g.nextlabel").out
    cli("add", "g.nextlabel", write_csv("bad.csv", [{"id": 900, "x": 1}]), fails="'who'")


def test_a_judge_is_scored_by_people_and_narrows_the_shares(halves):
    X, y = halves
    learner = learner_of(X[:, 1:], classes=[0, 1])
    said = np.where(np.arange(3000) % 20, y, 1 - y)
    judge(learner, range(3000), said)
    with pytest.raises(nl.NextlabelError, match="a judge's do not count"):
        learner.estimate()
    ids = label(learner, y, 100)
    assert ids.tolist() == learner.ledger.state.reserve[:100].tolist()
    found = learner.estimate()
    assert (found.frozen, found.narrowed_by) == (False, "judge")
    assert found.systems["judge"].value == np.mean(said[ids] == y[ids])
    assert found.difference("judge").low > 0.2
    assert found.shares[1].low < y.mean() < found.shares[1].high < found.shares[1].low + 0.12
    learner.skip(ids[:1])  # the judge's label then stands, but not as the truth
    assert sum(one.recall.n for one in learner.estimate().classes) == 99
    assert "An export has the judge's label on 2,901 rows" in str(
        evaluator_of(learner.ledger).figures()
    )
    judge(learner, ids, 1 - y[ids], "pilot")
    both = learner.estimate()
    assert (both.systems["judge: pilot"].value, both.systems["judge: a-model"].n) == (0, 100)
    assert both.shares[1].low < y.mean() < both.shares[1].high


def test_requests_go_by_score_and_leave_the_audit_its_share(halves):
    X, y = halves
    learner = learner_of(X, audit=0.1)
    order = learner.ledger.state.reserve
    rows = np.setdiff1d(range(3000), order)[:2000]
    judge(learner, rows, y[rows])
    learner.tell(order[:3], y[order[:3]])
    learner.ledger.add_requests(Ask(row, "recheck", "judge", score=row) for row in rows.tolist())
    ids = label(learner, y, 200)
    assert set(ids) == {*order[3:123], *rows[-80:]}  # a tenth of 200, and 100 for the judge
    ids = np.concatenate([label(learner, y, 1) for _ in range(100)])
    assert 7 <= np.isin(ids, order).sum() <= 10


@pytest.mark.parametrize(("read", "by"), [("audited", "model"), ("most", "judge")])
def test_a_judge_narrows_shares_only_from_rows_taken_at_random(halves, read, by):
    X, y = halves
    learner = learner_of(X[:, 1:])
    label(learner, y, 300)
    rows = (
        [*learner.ledger.state.audit.rows, 2999]
        if read == "audited"
        else np.flatnonzero(np.arange(3000) % 10)
    )
    judge(learner, rows, y[rows])
    assert learner.estimate().narrowed_by == by


def test_the_baseline_says_who_is_ahead(halves):
    X, y = halves
    found = {}
    one_corner = nl.Strategy(
        lambda features: 1.0 * (features[:, 0] < np.quantile(features[:, 0], 0.3))
    )
    for name, strategy in (("margin", "margin"), ("one corner", one_corner)):
        learner = learner_of(X, audit=0.5, model=KNeighborsClassifier(1))
        learner.strategy = strategy
        label(learner, y, 50, 8)
        found[name] = learner.figures()
    baseline = found["one corner"].baseline
    assert (baseline.labels, baseline.lead.n, baseline.verdict) == (160, 200, "behind")
    assert "are behind" in str(found["one corner"])
    assert baseline.random.value == found["margin"].baseline.random.value > baseline.active.value
    assert found["margin"].baseline.verdict == "ahead"


def test_the_baseline_never_takes_random_rows_for_active_picks(halves):
    X, y = halves
    learner = learner_of(X, audit=0.5, model=KNeighborsClassifier(1))
    learner.strategy = "random"
    label(learner, y, 80, 1)
    assert learner.figures().baseline is None
    learner.strategy = "margin"
    label(learner, y, 20, 1)
    baseline = learner.figures().baseline
    assert (baseline.imported, baseline.labels) == (40, 10)


def test_screening_never_doubts_a_find_and_plots_the_finds(halves):
    X, y = halves[0][:600], halves[1][:600].copy()
    y[:] = np.random.default_rng(0).random(600) < 0.05
    learner = nl.Learner(X, classes=[0, 1], find=1)
    label(learner, y, 100, 3)
    assert all(doubt["label"] == 0 for doubt in learner.doubts())
    found = learner.report("r.html")
    assert found.doubts == 0
    assert f"{sum(learner.labels.values())} found" in repr(found)
    assert "Found so far" in Path("r.html").read_text()


def test_advice_stops_at_a_plateau_but_not_for_steadiness_alone(halves):
    X, y = halves
    learner = learner_of(X)
    label(learner, y, 20, 3)
    assert learner.figures().advice.action == "go on"
    label(learner, y, 150, 5)
    advice = learner.figures().advice
    assert advice.action == "stop"
    assert 0 <= advice.gain.value <= advice.gain.high < 0.01
    learner.add_classes(2)
    label(learner, y, 100, 5)
    assert "No row has the label 2" in learner.figures().advice.reason
    stuck = learner_of(X, model=DummyClassifier(strategy="constant", constant=1))
    label(stuck, y, 900)
    advice = stuck.figures().advice
    assert advice.gain.high < 0.01
    assert (advice.action, "misses most rows of 0" in advice.reason) == ("go on", True)


@pytest.mark.parametrize("model", [None, LogisticRegression(), LinearSVC()])
def test_a_second_look_finds_slips_and_never_takes_the_audit(blobs, model):
    X, y = blobs
    told = np.where(np.arange(400) % 10, y, (y + 1) % 3)
    learner = learner_of(X, model=model, strategy="random")
    label(learner, told, 300, who="first")
    doubts = [doubt["id"] for doubt in learner.doubts()]
    assert learner.ledger.state.audit.rows.isdisjoint(doubts)
    assert (learner.doubts()[0]["chance"] is None) == isinstance(model, LinearSVC)
    assert (evaluator_of(learner.ledger).figures().doubts > 0) != isinstance(model, LinearSVC)
    ids = learner.recheck(k=15)
    assert ids.tolist() == doubts[:15] == learner.ask(15).tolist()
    assert np.mean(told[ids] != y[ids]) >= 0.8
    assert learner.tell(ids[:1], told[ids[:1]], who="first").confirmed == 1
    learner.skip(ids[1:2], who="first")
    learner.tell(ids[2:], y[ids[2:]], who="second")
    assert [learner.labels[i] for i in ids] == [*told[ids[:2]], *y[ids[2:]]]
    assert not learner.conflicts
    assert not learner.ledger.state.leases.requests
    assert not set(ids) & set(learner.recheck())
    learner.tell(ids[2:3], (y[ids[2:3]] + 2) % 3, who="third")
    assert list(learner.conflicts) == [ids[2]]


def test_a_second_look_by_sheet(cli, project, tickets, write_csv):
    learner, truth = (
        nl.open(project),
        dict(zip(map("{:03}".format, range(300)), tickets[1], strict=True)),
    )
    first = [{"nl_id": i, "nl_label": truth[i]} for i in learner.ask(100)]
    slip = next(row for row in first if int(row["nl_id"]) not in learner.ledger.state.audit.rows)
    slip["nl_label"] = "bug" if slip["nl_label"] != "bug" else "other"
    cli("tell", project, write_csv("sheet.csv", first))
    assert "Added 1 row" in cli("recheck", project, "-k", 1).out
    assert "100 already known" in cli("tell", project, "sheet.csv").out
    assert [row["nl_id"] for row in cli("ask", project, "-k", 1).rows] == [slip["nl_id"]]
    assert "1 confirmed" in cli("tell", project, write_csv("sheet.csv", [slip])).out
    cli("recheck", project, "--earlier", fails="No drift")
    cli("recheck", project, "--added", fails="No rows have been added")


def test_a_change_of_guidelines_is_noticed_and_can_be_mended(halves):
    X, y = halves
    learner, wider = learner_of(X, audit=0.5), np.where(X[:, 0] > 0, 1, y)
    label(learner, y, 300)
    assert not learner.figures().notices
    before = learner.labels
    learner.ledger.add_guidelines("When in doubt, it is 1.")
    label(learner, wider, 300)
    (notice,) = learner.figures().notices
    assert (notice.kind, "the share of 1 went from" in notice.text) == ("guidelines", True)
    ids, audited = learner.recheck("earlier"), learner.ledger.state.audit.rows
    assert set(ids) == {row for row, key in before.items() if key == 0 or row in audited}
    label(learner, wider, len(ids))
    assert not learner.figures().notices
    assert all(key == wider[row] for row, key in learner.labels.items())


def test_a_shift_in_time_is_noticed_but_not_a_sheet_sorted_by_class(halves):
    X, y = halves
    learner = learner_of(X, audit=0.5)
    ids = sorted(learner.ask(300), key=lambda row: y[row])
    learner.tell(ids, y[ids])
    assert not learner.figures().notices
    tired = label(learner, np.where(np.arange(3000) % 5 < 2, 1, y), 300)
    assert [notice.kind for notice in learner.figures().notices] == ["time"]
    again = learner.recheck("later")
    assert np.isin(again, tired).mean() > 0.8
    assert np.isin([row for row in tired if learner.labels[row] != y[row]], again).mean() > 0.8


def test_added_rows_are_noticed_only_if_they_differ(cli, write_csv, halves):
    rows = [{"a": a + (at >= 600), "b": b} for at, (a, b) in enumerate(halves[0][:800])]
    cli("init", write_csv("f.csv", rows[:400]))
    assert "differ" not in cli("add", "f.nextlabel", write_csv("same.csv", rows[400:600])).err
    assert "'new.csv' differ" in cli("add", "f.nextlabel", write_csv("new.csv", rows[600:])).err
    assert json.loads(cli("status", "f.nextlabel", "--json").out)["notices"][0]["kind"] == "added"
    cli("recheck", "f.nextlabel", "--added", "-k", 50)
    learner = nl.open("f.nextlabel")
    assert (label(learner, halves[1], 59) >= 600).sum() >= 50  # the audit keeps its share
    assert not evaluator_of(learner.ledger).figures().notices


def test_the_report_stands_alone_and_keeps_text_as_text(cli, write_csv, halves):
    X, y = halves
    names = np.array(["<script>$x$", "a&b"])[y]
    write_csv("f.csv", [{"a": X[at, 0], "old": names[at // 2 * 2]} for at in range(300)])
    cli("init", "f.csv", "--ignore", "old", "--audit", 0.3)
    assert "Not yet" in cli("report", "f.nextlabel").out
    learner = nl.open("f.nextlabel")
    label(learner, names, 150)
    said = cli("report", "f.nextlabel", "--system", "old").out
    assert "With 36 labels each" in said
    assert said.splitlines()[1] in cli("status", "f.nextlabel", "--system", "old").out
    page = Path("f-report.html").read_text()
    assert ("<script" in page, "http" in page, page.count("<img")) == (False, False, 2)
    for words in ("&lt;script&gt;$x$", "Confusion", "Calibration", "150 answers", "<th>audit</th>"):
        assert words in page
    cli("report", "f.nextlabel", "-o", "f.csv", fails=".html")
    label(learner, names, 150)
    learner.predict()
    learner.rename_class("a&b", "new")
    last = learner.report("last.html")
    assert (last.estimate.frozen, last.advice.action, len(last.curve) > 1) == (True, "stop", True)
    assert last.estimate.recall["new"].n > 20
