"""No figure or advice speaks of what nothing has measured."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.evaluation.team import people
from nextlabel.project.answers import record_value
from nextlabel.project.history import shared_votes
from nextlabel.project.records import Answer

NAMES = np.array(["a", "b", "c"])


def world(seed=0, rows=1500, gap=3.0):
    random = np.random.default_rng(seed)
    y = random.choice(3, rows, p=[0.45, 0.3, 0.25])
    return random.standard_normal((rows, 3)) + gap * np.eye(3)[y], NAMES[y]


def learner_of(X, **options):
    usual = {"model": LogisticRegression(), "strategy": "margin", "audit": 0.3}
    return nl.Learner(X, **usual | options)


def label(learner, y, k, rounds=1, **options):
    for _ in range(rounds):
        learner.tell(ids := learner.ask(k), y[ids.astype(int)], **options)
    return ids


def lacking_c(y):
    return np.where(y == "c", "a", y)


def covers(interval, truth):
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


def test_intervals_cover_after_a_missing_class_is_added():
    covered = []
    for seed in range(20):
        X, y = world(seed)
        learner = learner_of(X, classes=["a", "b"], seed=seed)
        label(learner, lacking_c(y), 100, 2)
        learner.add_classes("c")
        with pytest.raises(nl.NextlabelError, match="asked again"):
            learner.estimate()
        label(learner, y, 50, 2)
        found = learner.estimate()
        covered += [covers(found.shares[name], np.mean(y == name)) for name in NAMES]
        covered.append(covers(found.accuracy, np.mean(learner.predict() == y)))
    assert np.mean(covered) >= 0.93


def test_the_audit_is_asked_again_first_and_without_a_flood():
    X, y = world()
    learner = learner_of(X, classes=["a", "b"])
    label(learner, lacking_c(y), 100, 3, who="first")
    audited, before = set(learner.ledger.state.audit.rows), set(learner.labels)
    learner.add_classes("c")
    batches = [label(learner, y, 40, who="second").tolist() for _ in range(6)]
    assert set(batches[0][:20]) <= audited
    assert [len(before.intersection(batch)) for batch in batches] == [20, 20, 20, 20, 10, 0]
    assert {row: learner.labels[row] for row in audited} == {row: y[row] for row in audited}
    assert not learner.conflicts
    assert learner.history[0]["classes"] == ("a", "b")
    figures = learner.figures()
    assert figures.advice.action == "go on"
    assert "210 labels came before 'c' was a class" in repr(figures)
    assert set(learner.recheck("earlier")) == before - audited


def test_a_sheet_from_before_a_class_does_not_count_for_the_audit(cli, project, write_csv, tickets):
    sheet = cli("ask", project, "-k", 100).rows
    cli("classes", project, "add", "refund")
    sheet = [row | {"nl_label": tickets[1][int(row["nl_id"])]} for row in sheet]
    cli("tell", project, write_csv("s.csv", sheet))
    again = cli("ask", project, "-k", 15).rows
    assert "asked again" in cli("status", project).out
    cli("tell", project, write_csv("copy.csv", sheet))
    assert len(nl.open(project).pending) == 15
    again = [row | {"nl_label": tickets[1][int(row["nl_id"])]} for row in again]
    assert "15 confirmed" in cli("tell", project, write_csv("s.csv", again)).out
    assert nl.open(project).estimate().accuracy.n == 15


@pytest.mark.parametrize(
    "change",
    [
        lambda learner: learner.merge_classes(["a", "c"], "a or c"),
        lambda learner: learner.rename_class("a", "z"),
        lambda learner: (learner.add_classes("oops"), learner.remove_classes("oops")),
    ],
)
def test_a_change_that_offers_nothing_new_keeps_the_audit(change):
    X, y = world()
    label(learner := learner_of(X, classes=NAMES), y, 100)
    change(learner)
    assert learner.estimate().accuracy.n == 30
    assert learner.labels.keys().isdisjoint(learner.ask(20).tolist())


@pytest.mark.parametrize(("answers", "is_new"), [(20, False), (200, True)])
def test_a_class_that_an_answer_makes_is_new_only_once_the_list_has_settled(answers, is_new):
    X, y = world()
    label(learner := learner_of(X), lacking_c(y), answers)
    label(learner, y, 40)
    assert learner.labels.keys().isdisjoint(learner.ask(20).tolist()) != is_new


def test_a_certificate_lapses_when_a_class_is_added():
    X, y = world(gap=5)
    label(learner := learner_of(X, classes=["a", "b"]), lacking_c(y), 100)
    learner.certify(0.8)
    label(learner, lacking_c(y), 80)
    assert learner.figures().advice.action == "stop"
    learner.add_classes("c")
    assert (learner.certificate.state, learner.figures().advice.action) == ("lapsed", "go on")


def test_skipped_rows_cannot_refute_a_true_claim():
    X, y = world(gap=8)
    label(learner := learner_of(X), y, 100)
    learner.certify(0.98)
    ids = learner.ask(5)
    learner.skip(ids[:3])
    learner.tell(ids[3:], y[ids[3:]])
    assert "Cannot tell until 3 skipped rows are answered" in repr(learner.figures())
    assert learner.certify(0.98).attempt == 1
    learner.tell(ids[:3], y[ids[:3]])
    label(learner, y, 400)
    assert (learner.certificate.attempt, learner.certificate.state) == (1, "shown")


def as_file(write_csv, name, X, start=0, **columns):
    rows = [{"id": start + at, "p": p, "q": q, "r": r} for at, (p, q, r) in enumerate(X)]
    rows = [row | {key: cells[at] for key, cells in columns.items()} for at, row in enumerate(rows)]
    return write_csv(name, rows)


def test_added_rows_are_never_told_to_stop_and_the_audit_catches_up(cli, write_csv):
    (X, y), (later, others) = world(gap=8, rows=1000), world(1, 2000)
    cli("init", as_file(write_csv, "f.csv", X), "--id", "id", "--classes", "a,b,c", "--audit", 0.3)
    learner = nl.open("f.nextlabel", model=LogisticRegression(), strategy="margin")
    label(learner, y, 150, 4)
    assert learner.figures().advice.action == "stop"
    cli("add", "f.nextlabel", as_file(write_csv, "g.csv", -later, 1000))
    figures, y = learner.figures(), np.append(y, others)
    assert (figures.advice.action, figures.estimate.unmeasured) == ("go on", 2000)
    assert "Accuracy on the earlier rows: 100.0%" in repr(figures)
    label(learner, y, 100, 3)
    found = learner.estimate()
    assert (found.rows, found.unmeasured) == (3000, 0)
    assert covers(found.accuracy, np.mean(learner.predict() == y))


def test_imported_labels_are_said_to_be_unchecked(cli, write_csv):
    X, y = world(rows=200)
    cli("init", as_file(write_csv, "f.csv", X, y=y), "--label", "y")
    said, status = (cli("status", "f.nextlabel", *how).out for how in ([], ["--json"]))
    assert "Advice: go on. Nothing has checked the 200 imported labels." in said
    assert "Finished" not in said
    assert not json.loads(status)["finished"]


def test_a_screening_does_not_stop_on_reads_from_before_an_add(cli, write_csv):
    X, y = world(gap=8, rows=400)
    cli("init", as_file(write_csv, "f.csv", X), "--id", "id", "--find", "c")
    learner = nl.open("f.nextlabel")
    label(learner, np.where(y == "c", "c", "not c"), 60, 6)
    assert learner.figures().advice.action == "stop"
    cli("add", "f.nextlabel", as_file(write_csv, "g.csv", X[y == "c"][:20] + 0.1, 400))
    assert learner.figures().advice.action == "go on"


def test_copies_do_not_cost_the_audit_its_share():
    X, y = world(rows=4000)
    X[::3] = X[0]
    label(learner := learner_of(X, audit=0.15), y, 500, 2)
    assert learner.estimate().accuracy.n == 150


def test_the_figures_of_an_ended_audit_follow_later_changes():
    X, y = world(rows=400)
    learner = learner_of(X, classes=NAMES)
    while len(label(learner, y, 70)):
        pass
    learner.merge_classes(["c"], "b")
    found = learner.estimate()
    assert found.frozen
    assert found.shares.keys() == {"a", "b"}
    assert (found.shares["b"].low, found.shares["b"].high) == pytest.approx([np.mean(y != "a")] * 2)
    learner.add_classes("c")
    with pytest.raises(nl.NextlabelError, match="asked again"):
        learner.estimate()
    label(learner, y, 200)
    assert covers(learner.estimate().shares["c"], np.mean(y == "c"))
    assert not learner.status().finished


def test_skips_do_not_inflate_the_headline():
    X, y = world(rows=4000, gap=2)
    margin = np.diff(np.sort(X, axis=1)[:, 1:])[:, 0]
    label(
        learner := learner_of(X), np.where(margin < np.quantile(margin, 0.25), "(skip)", y), 500, 2
    )
    figures, truth = learner.figures(), np.mean(learner.predict() == y)
    assert figures.estimate.accuracy.value < truth < figures.estimate.accuracy.high
    assert repr(figures).startswith("Accuracy: between ")
    assert figures.advice.action == "go on"


def test_the_export_tells_certified_labels_apart(cli, write_csv):
    X, y = world(rows=900)
    cli("init", as_file(write_csv, "f.csv", X), "--id", "id", "--classes", "a,b,c")
    label(learner := nl.open("f.nextlabel"), y, 100)
    found = learner.certify(0.85, above=0.95, oracle=lambda rows: y[rows["id"].cast(int)])
    rows = cli("export", "f.nextlabel").rows
    marks = {(row["nl_source"], row["nl_certified"]) for row in rows}
    assert marks == {("person", ""), ("model", "true"), ("model", "false")}
    assert sum(row["nl_certified"] == "true" for row in rows) == found.rows - found.answers
    assert all(float(r["nl_confidence"]) >= 0.95 for r in rows if r["nl_certified"] == "true")


def customers(size=60, each=10):
    random = np.random.default_rng(0)
    owner = np.arange(size).repeat(each)
    cells = random.standard_normal((size, 6))[owner] + 0.01 * random.standard_normal(
        (len(owner), 6)
    )
    return pl.DataFrame(cells), owner, NAMES[owner % 3]


@pytest.mark.parametrize("has_id", [True, False])
def test_related_rows_are_noticed(has_id):
    frame, owner, y = customers()
    frame = frame.with_columns(customer_id=owner) if has_id else frame
    label(learner := nl.Learner(frame, audit=0.3), y, 60)
    assert learner.estimate().related == {"column": "customer_id" if has_id else None, "share": 1}
    assert "The figures describe this file's rows" in repr(learner.figures())


def test_near_copies_of_texts_are_noticed_and_other_rows_are_not(tickets, blobs):
    copies = [
        f"{text} and then a long tail, order {at}" for text in tickets[0][:30] for at in range(9)
    ]
    for rows, is_related in ((copies, True), (tickets[0], False), (blobs[0], False)):
        label(learner := nl.Learner(rows, audit=0.3), NAMES[np.arange(400) % 3], 50)
        assert bool(learner.estimate().related) == is_related


def test_overruled_answers_count_against_their_giver():
    X, y = world(rows=24)
    learner = nl.Learner(X, classes=NAMES)
    wrong = np.where(np.arange(24) < 4, np.where(y == "a", "b", "a"), y)
    for who, labels in {"first": y, "second": y, "third": wrong}.items():
        learner.tell(range(24), labels, who=who)
    for row in range(4):
        settled = Answer(row, "label", NAMES.tolist().index(y[row]), who="first", key=f"k{row}")
        record_value(learner.ledger, settled, settles=True)
    accuracy = {
        person.name: person.accuracy
        for person in people(learner.ledger, shared_votes(learner.ledger))
    }
    assert accuracy == pytest.approx({"first": 1, "second": 1, "third": 20 / 24}, abs=0.01)


@pytest.mark.parametrize("shown", ["p,q,r", "id"])
def test_changing_only_unlabelled_rows_restarts_the_audit(cli, write_csv, shown):
    X, y = world(gap=8, rows=2000)
    as_file(write_csv, "f.csv", X)
    cli("init", "f.csv", "--id", "id", "--classes", "a,b,c", "--audit", 0.3, "--show", shown)
    learner = nl.open("f.nextlabel", model=LogisticRegression(), strategy="margin")
    label(learner, y, 150, 4)
    assert learner.figures().advice.action == "stop"
    X[np.setdiff1d(range(1300), list(map(int, learner.labels)))] *= -1
    cli("add", "f.nextlabel", as_file(write_csv, "g.csv", X))
    assert "Accuracy: unknown" in cli("status", "f.nextlabel").out
    assert learner.figures().advice.action == "go on"
    label(learner, y, 100, 2)
    assert covers(learner.estimate().accuracy, np.mean(learner.predict() == y))


def test_other_columns_void_the_last_models_figures(cli, write_csv):
    X, y = world()
    cli("init", as_file(write_csv, "f.csv", X), "--id", "id", "--classes", "a,b,c")
    label(learner := nl.open("f.nextlabel"), y, 100)
    learner.estimate()
    cli("columns", "f.nextlabel", "--use", "p")
    assert "Accuracy: unknown" in cli("status", "f.nextlabel").out


@pytest.mark.parametrize("put_off", ["(skip)", ""])
def test_a_screening_does_not_stop_while_likely_finds_are_unread(put_off):
    X, y = world(gap=8, rows=400)
    said = np.where(y == "c", np.where(np.arange(400) % 8, "c", put_off), "not c")
    label(learner := nl.Learner(X, find="c"), said, 60, 6)
    assert "may be relevant" in learner.figures().advice.reason


@pytest.mark.parametrize("who", [None, "another"])
def test_skipping_a_row_that_is_asked_again_keeps_its_label(who):
    X, y = world()
    label(learner := learner_of(X, classes=["a", "b"]), lacking_c(y), 60)
    before = learner.labels
    learner.add_classes("c")
    again = learner.ask(18)
    learner.skip(again[:4], who=who)
    learner.tell(again[4:], y[again[4:]], who=who)
    assert all(learner.labels[row] == before[row] for row in again[:4])
    assert (set(learner.skipped), learner.estimate().skipped) == (set(again[:4]), 4)
    assert before.keys().isdisjoint(learner.ask(10).tolist())


def test_a_typo_that_is_merged_back_costs_no_audit():
    X, y = world()
    label(learner := learner_of(X), y, 100, 2)
    learner.tell(learner.ask(1), ["aa"])
    learner.merge_classes(["aa"], "a")
    assert learner.estimate().accuracy.n == 60


def test_a_certificate_falls_once_too_many_of_its_labels_are_corrected():
    X, y = world(gap=8)
    label(learner := learner_of(X), y, 100)
    learner.certify(0.9)
    label(learner, y, 80)
    assert learner.certificate.shown
    rest = np.setdiff1d(range(1500), list(learner.labels))[:141]
    learner.tell(rest, np.where(y[rest] == "a", "b", "a"))
    assert learner.certificate.state == "refuted"
