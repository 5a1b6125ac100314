"""Labels that are confirmed in bulk train the model, and are never taken for the truth."""

import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fixed_model import FixedModel, confirm_carelessly, rows_with_errors

import nextlabel as nl
from nextlabel.evaluation.goal import coverage


@pytest.fixture
def taught(blobs):
    X, y = blobs
    learner = nl.Learner(X, classes=[0, 1, 2], audit=0.2)
    learner.run(
        lambda rows: y[[X[:, 0].tolist().index(x) for x in rows[:, 0]]], budget=70, batch=35
    )
    return learner, y


def offered(learner):
    return {i for one in learner.screenfuls() for i in one.ids.tolist()}


def test_a_screenful_shares_a_guess_and_has_the_surest_rows_first(taught):
    learner, y = taught
    found, proba = learner.screenfuls(10), learner.predict_proba()
    assert found[0].label == np.argmin(learner.status().class_counts)
    assert {one.label for one in found[:6]} == {0, 1, 2}
    for one in found:
        assert set(learner.predict()[one.ids]) == {one.label}
        assert (np.diff(proba[one.ids, one.label]) <= 1e-6).all()
        assert proba[one.ids, one.label].min() > 0.699
    assert np.mean([y[one.ids] == one.label for one in found[:3]]) > 0.95
    assert nl.Learner(np.eye(30), classes=[0, 1]).screenfuls() == []


def test_no_row_of_a_random_sample_or_that_is_out_is_offered_or_answered(taught):
    learner, _ = taught
    state, out = learner.ledger.state, learner.ask(5).tolist()
    barred = {*state.reserve.tolist(), *out, *learner.labels}
    before, estimate = learner.labels, learner.estimate()
    assert offered(learner).isdisjoint(barred)
    done = learner.confirm(range(400), 0)
    assert (done.labelled, done.passed_over) == (400 - len(barred), len(barred))
    assert learner.labels == before | dict.fromkeys(set(range(400)) - barred, 0)
    assert learner.pending.tolist() == out
    assert learner.estimate().accuracy.n == estimate.accuracy.n
    assert learner.estimate().labels == estimate.labels + done.labelled > estimate.labels


def test_rows_that_are_drawn_to_certify_are_not_offered(taught):
    learner, _ = taught
    one = learner.screenfuls()[0]
    learner.certify(0.8)
    assert offered(learner).isdisjoint(learner.ledger.state.attempts[-1].draw)
    assert learner.confirm(one.ids, one.label).passed_over == len(one.ids)


def test_unticked_rows_are_asked_next_and_one_step_undoes_it_all(taught):
    learner, _ = taught
    before, one = learner.labels, learner.screenfuls()[0]
    wrong = one.ids[:2].tolist()
    first = learner.confirm(one.ids, one.label, unticked=wrong, who="a")
    assert learner.labels == before | dict.fromkeys(one.ids[2:].tolist(), one.label)
    assert offered(learner).isdisjoint(one.ids.tolist())
    assert set(learner.ask(4).tolist()) >= set(wrong)
    learner.give_back(learner.pending)
    for _ in range(2):
        learner.unconfirm(first.key)
        assert (learner.labels, learner.ledger.state.leases.requests) == (before, {})
    assert learner.confirm(one.ids, one.label, who="b").labelled == len(one.ids)
    learner.unconfirm(first.key)
    assert len(learner.labels) == len(before) + len(one.ids)
    with pytest.raises(nl.NextlabelError, match="under that key"):
        learner.unconfirm(first.key[:-1])


def test_any_persons_answer_replaces_it_without_a_conflict(taught):
    learner, _ = taught
    one = learner.screenfuls()[0]
    done, row, other = learner.confirm(one.ids, one.label, who="a"), one.ids[0], (one.label + 1) % 3
    assert learner.tell([row], [other], who="b").corrected == 1
    assert (learner.labels[row], learner.conflicts) == (other, {})
    learner.unconfirm(done.key)
    assert learner.labels[row] == other
    assert one.ids[1] not in learner.labels


def test_history_exports_and_figures_tell_them_apart(project, cli, tickets):
    learner, ids = nl.open(project), [f"{at:03}" for at in range(300)]
    learner.tell(asked := learner.ask(80), [tickets[1][int(at)] for at in asked])
    one = learner.screenfuls()[0]
    learner.confirm(one.ids, one.label)
    assert [(a["source"], a["guess_shown"]) for a in learner.history[79:81]] == [
        ("person", False),
        ("bulk", True),
    ]
    assert f"Nothing has checked the {len(one.ids)} labels confirmed" in cli("status", project).out
    cli("report", project, "-o", "report.html")
    cli("export", project, "-o", "out.csv")
    lines = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert {i for i, line in zip(ids, lines, strict=True) if line["nl_source"] == "bulk"} == {
        *one.ids
    }
    answers = len(learner.history)
    cli("tell", project, "out.csv")
    assert len(learner.history) == answers
    cli("init", "out.csv", "-p", "again", "--label", "nl_label", "--id", "id")
    assert nl.open("again").labels.keys() == set(asked)


@pytest.mark.parametrize("seed", range(3))
def test_a_goal_holds_though_a_fifth_of_the_wrong_rows_are_missed(seed):
    random = np.random.default_rng(seed)
    rows, y = rows_with_errors(1000, 0.45, random, claimed=0.01)
    model = {"model": FixedModel(), "strategy": "margin"}
    learner = nl.Learner(rows, classes=range(3), goal=0.95, seed=seed, **model)
    learner.tell(range(20), y[:20])
    assert len(confirm_carelessly(learner, y, random)) > 60
    while len(ids := learner.ask(100)):
        learner.tell(ids, y[ids])
    export = learner.export()
    assert learner.progress().done
    assert np.mean(export["nl_label"].to_numpy() == y) >= 0.95
    assert "bulk" in export["nl_source"].to_list()


def test_a_goals_checks_and_frozen_guesses_are_not_offered():
    rows, y = rows_with_errors(2000, 0.03, 0)
    learner = nl.Learner(rows, classes=range(3), goal=0.95, model=FixedModel(), strategy="margin")
    while not (cover := coverage(learner.ledger.state)).checks():
        learner.tell(ids := learner.ask(5), y[ids])
    checks = [ask.row for ask in cover.checks()]
    assert offered(learner).isdisjoint(cover.replays[0].rows.tolist())
    assert learner.confirm(checks, 0).labelled == 0
    assert {*checks}.isdisjoint(np.concatenate([one.ids for one in learner.explore(3)]).tolist())


def test_rows_that_share_a_hint_are_offered_before_any_answer(tickets):
    frame = pl.DataFrame({"text": tickets[0], "guess": tickets[1]})
    learner = nl.Learner(frame, hints=["guess"])
    found = learner.screenfuls()
    assert {one.label for one in found} == {*tickets[1]}
    assert all({*frame["guess"].gather(one.ids)} == {one.label} for one in found)
    assert not any("guess" in phrase for one in learner.explore(3) for phrase in one.phrases)


def test_screening_and_other_kinds_refuse(blobs):
    for options, why in (
        ({"find": 1}, "Screening cannot"),
        ({"task": "number"}, "needs one class"),
    ):
        learner = nl.Learner(blobs[0], **options)
        for act in (learner.screenfuls, lambda learner=learner: learner.confirm([0], 1)):
            with pytest.raises(nl.NextlabelError, match=why):
                act()
