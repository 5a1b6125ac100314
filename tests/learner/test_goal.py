import json
from itertools import product
from math import prod

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fixed_model import FixedModel, rows_with_errors
from scipy.stats import nbinom
from sklearn.datasets import load_digits

import nextlabel as nl
from nextlabel.data.labels import SKIP
from nextlabel.evaluation.goal import coverage
from nextlabel.learner.goal.doubts import OF_A_MODEL, fit_curve
from nextlabel.learner.goal.plan import check_rate, new_terms, risks_of

FIXED = {"model": FixedModel(), "strategy": "margin"}


def started(size=2000, errors=0.06, seed=0, goal=0.95, claimed=None, **options):
    rows, truth = rows_with_errors(size, errors, seed, claimed=claimed)
    rows = pd.DataFrame(rows, columns=["guess", "sure", "noise"])
    return nl.Learner(rows, classes=range(3), goal=goal, seed=seed, **FIXED, **options), truth


def finish(learner, truth, k=100, until=lambda ids: False):
    answers = 0
    while len(ids := learner.ask(k)) and not until(ids):
        learner.tell(ids, truth[ids])
        answers += len(ids)
    return answers


def accuracy(learner, truth):
    return np.mean(np.asarray(learner.export()["nl_label"]) == truth)


def checks(learner):
    return [one["id"] for one in learner.history if one["strategy"] == "check"]


def due(learner):
    return [ask.row for ask in coverage(learner.ledger.state).checks()]


def accepted(learner):
    export = learner.export()
    return np.flatnonzero(export["nl_certified"].fillna(False).to_numpy(bool))


def caught(learner):
    return sum(replay.caught for replay in coverage(learner.ledger.state).replays)


@pytest.mark.parametrize(("catches", "allowance"), [(1, 0), (1, 4), (2, 3), (4, 5)])
def test_the_rate_gives_exactly_its_risk(catches, allowance):
    rate, risk = check_rate(catches, allowance, 0.04), 0.0
    for coins in product([True, False], repeat=catches + allowance):
        if sum(coins) < catches:  # so one miss too many came first
            risk += prod(rate if coin else 1 - rate for coin in coins)
    assert risk == pytest.approx(0.04)


def test_all_levels_of_all_sweeps_share_one_risk():
    risks = [
        nbinom.cdf(catches - 1, 181, 1 - rate)
        for sweep in range(1, 200)
        for catches, rate in new_terms(sweep, 180, 8, False).ladder
    ]
    assert 0.0499 < sum(risks) < 0.05
    assert risks[:3] == pytest.approx(risks_of(1))


@pytest.mark.parametrize(("factor", "floor"), [(1, 0), (0.2, 0), (10, 0), (1, 0.05)])
def test_doubts_are_corrected_by_their_outcomes(factor, floor):
    random = np.random.default_rng(0)
    doubts = np.geomspace(1e-4, 0.2, 30_000)
    true = floor + (1 - floor) * factor * doubts / (1 + (factor - 1) * doubts)
    curve = fit_curve(doubts, 1.0 * (random.random(30_000) < true), np.ones(30_000), OF_A_MODEL)
    assert curve.doubts(doubts) == pytest.approx(true, rel=0.35, abs=0.001)


def test_the_default_model_reaches_a_goal_and_stops():
    rows, truth = load_digits(return_X_y=True)
    learner = nl.Learner(rows, classes=range(10), goal=0.95)
    assert (learner.progress().done, learner.progress().answers_left) == (False, None)
    answer = {row.tobytes(): label for row, label in zip(rows, truth, strict=True)}
    spent = learner.run(lambda some: [answer[row.tobytes()] for row in some], batch=40)
    assert spent < 500
    assert accuracy(learner, truth) >= 0.95
    assert str(learner.progress()).startswith("Done: at least 95% of the labels are right")
    assert learner.progress().answers_left == len(learner.ask(10)) == 0
    assert set(checks(learner)) <= set(learner.trainer.fit().rows.tolist())


def test_misleading_confidences_rarely_end_under_the_goal():
    missed = 0
    for seed in range(30):
        learner, truth = started(400, 0.15, seed, 0.9, claimed=0.002)
        finish(learner, truth, 200)
        assert learner.progress().done
        missed += accuracy(learner, truth) < 0.9
    assert missed <= 3


def test_the_forecast_counts_down_and_its_range_holds():
    learner, truth = started(4000, 0.1)
    finish(learner, truth, until=lambda ids: len(learner.labels) >= 200)
    learner.tell(learner.pending, truth[learner.pending])
    left = learner.progress().answers_left
    learner.tell(ids := learner.ask(30), truth[ids])
    assert learner.overview()["answers_left"] == pytest.approx(left - 30, abs=5)
    assert left.low < 30 + finish(learner, truth) < left.high


def test_accepted_guesses_are_frozen_and_a_later_answer_replaces_one():
    learner, truth = started(path="p")
    finish(learner, truth)
    before, rows = learner.export(), accepted(learner)
    assert set(before["nl_source"][rows]) == {"model"}
    reopened = nl.open("p")  # with the default model, which would guess otherwise
    assert (reopened.export()["nl_label"][rows] == before["nl_label"][rows]).all()
    reopened.tell(rows[:1], [other := (before["nl_label"][rows[0]] + 1) % 3])
    assert reopened.export()["nl_label"][rows[0]] == other
    assert reopened.progress().done
    assert caught(reopened) == caught(learner)


def test_a_blank_check_holds_the_sweep_and_a_skipped_one_is_a_catch():
    learner, truth = started(errors=0.01)
    finish(learner, truth, until=lambda ids: due(learner))
    held = next(row for row in due(learner) if truth[row] == learner.rows([row])["guess"].item())
    learner.tell(ids := [row for row in learner.pending if row != held], truth[ids])
    finish(learner, truth)
    assert not learner.progress().done
    assert learner.pending.tolist() == [held]
    before = caught(learner)
    learner.skip([held])
    assert caught(learner) == before + 1
    learner.tell([held], [truth[held]])
    finish(learner, truth)
    assert learner.progress().done


@pytest.mark.parametrize("share", [0.01, 0.2])
def test_skipped_rows_count_as_wrong_and_are_named_if_they_block(share):
    learner, truth = started()
    is_hard = np.random.default_rng(1).random(len(truth)) < share
    finish(learner, np.where(is_hard, SKIP, truth))
    now = learner.progress()
    if share > 0.1:
        assert (now.done, now.blocked) == (False, learner.skipped.tolist())
        assert "ask --skipped" in str(now)
        learner.tell(learner.skipped, truth[learner.skipped])
        finish(learner, truth)
    assert learner.progress().done
    right = np.asarray(learner.export()["nl_label"]) == truth
    right[learner.skipped] = False
    assert right.mean() >= 0.95


def test_open_conflicts_count_as_wrong():
    learner, truth = started()
    finish(learner, truth)
    taught = [row for row in learner.labels if row not in checks(learner)][:120]
    learner.tell(taught, (truth[taught] + 1) % 3, who="second")
    now = learner.progress()
    assert (now.done, now.blocked) == (False, sorted(taught))
    assert "People disagreed on 120 of the 120 rows" in str(now)
    learner.tell(taught, truth[taught], settle=True)
    assert learner.progress().done


def test_a_goal_can_be_lowered_and_raised():
    learner, truth = started(errors=0.1)
    finish(learner, truth)
    learner.goal = 0.9
    assert learner.progress().done
    for goal in (0.955, 0.99):
        learner.goal = goal
        assert not learner.progress().done
        assert "nl_certified" not in learner.export()
        finish(learner, truth)
        assert learner.progress().done
        assert accuracy(learner, truth) >= goal
    assert len(learner.labels) < len(truth)


def test_added_rows_reopen_the_goal():
    rows, truth = rows_with_errors(4000, 0.05, 0)
    learner = nl.Learner(rows[:2000], classes=range(3), goal=0.95, **FIXED)
    finish(learner, truth)
    learner.add(rows[2000:])
    assert not learner.progress().done
    assert finish(learner, truth) < 1000
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.95


def test_changed_rows_lose_their_guesses_but_not_their_checks():
    learner, truth = started(path="p")
    finish(learner, truth)
    before, rows = caught(learner), [*checks(learner)[:20], *accepted(learner)[:150]]
    changed = learner.rows(rows).assign(guess=lambda frame: (frame["guess"] + 1) % 3)
    truth[rows] = (truth[rows] + 1) % 3
    learner.add(changed, replace=True)
    assert (learner.progress().done, caught(learner)) == (False, before)
    finish(learner, truth)
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.95


def test_a_new_class_makes_every_earlier_label_a_guess():
    learner, truth = started(1000, path="p")
    finish(learner, truth)
    learner.add_classes(3)
    truth[list(learner.labels)[::2]] = 3
    assert not learner.progress().done
    finish(learner, truth)
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.95


def test_a_merge_takes_no_catch_back_and_a_removed_class_is_not_exported():
    learner, truth = started(errors=0.1, path="p")
    finish(learner, truth)
    before = caught(learner)
    learner.merge_classes([1], 0)
    assert learner.progress().done
    assert caught(learner) == before > 0
    assert set(learner.export()["nl_label"]) == {0, 2}
    learner, truth = started(errors=0.02, path="q")
    finish(learner, truth)
    learner.remove_classes(2, unlabel=True)
    assert not learner.progress().done
    finish(learner, truth := truth % 2)
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.95


def blobs(size, seed=0):
    random = np.random.default_rng(seed)
    truth = np.array(["a", "b", "c"])[codes := random.integers(3, size=size)]
    cells = 3 * np.eye(3)[codes] + random.normal(size=(size, 3))
    return pl.DataFrame(cells, ["x", "y", "z"]), truth


def test_imported_labels_are_checked_like_guesses():
    rows, truth = blobs(1500)
    old = np.where(np.arange(1500) % 10, truth, np.roll(truth, 1))
    rows.with_columns(old=old).write_csv("rows.csv")
    learner = nl.Learner.from_file("rows.csv", label="old", goal=0.97)
    assert not learner.progress().done
    while len(ids := learner.ask(50)):
        learner.tell(ids, truth[learner.questions.numbers(ids)])
    assert learner.progress().done
    assert learner.progress().answers < 600
    assert accuracy(learner, truth) >= 0.97 > np.mean(old == truth)


def test_an_export_that_is_confirmed_whole_is_not_done():
    rows, truth = blobs(1000)
    learner = nl.Learner(rows, classes=["a", "b", "c"], goal=0.98, path="p")
    learner.tell(ids := learner.ask(10), truth[ids])
    learner.tell(learner.export().with_columns(nl_source=pl.lit("person")))
    assert len(learner.labels) == 1000
    assert not learner.progress().done
    finish(learner, truth)
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.98
    assert not learner.conflicts


def test_checks_are_never_doubted():
    learner, truth = started(errors=0.1)
    finish(learner, truth)
    doubted = {one["id"] for one in learner.doubts()}
    assert caught(learner)
    assert doubted
    assert doubted.isdisjoint(checks(learner))


def test_in_a_screening_the_goal_is_recall(caplog):
    random = np.random.default_rng(0)
    truth = np.where(random.random(3000) < 0.1, "keep", "drop")
    rows = random.normal(size=(3000, 2)) + 2.5 * (truth == "keep")[:, None]
    learner = nl.Learner(rows, classes=["keep", "drop"], find="keep", goal=0.9)
    assert "fewer than 36 rows are to be found" in caplog.text
    finish(learner, truth, until=lambda ids: len(learner.labels) >= 200)
    learner.tell(learner.pending, truth[learner.pending])
    assert learner.progress().missing is None  # nearly every row is still a find
    finish(learner, truth)
    assert "Done: at least 90% of the keep rows are found" in str(learner.progress())
    assert list(learner.labels.values()).count("keep") >= 0.9 * (truth == "keep").sum()
    assert len(learner.labels) < 1500


def test_tiny_files_and_a_goal_of_one_end():
    for size, goal in [(2, 0.9), (12, 0.97), (60, 0.5), (300, 1)]:
        learner, truth = started(size, goal=goal)
        finish(learner, truth)
        assert learner.progress().done
        assert accuracy(learner, truth) >= goal


def test_bad_goals_are_refused():
    rows = np.eye(5)
    for task in ("number", "preference"):
        with pytest.raises(nl.NextlabelError, match="exactly right"):
            nl.Learner(rows, task=task, goal=0.9)
    for goal, words in [(97, "give 0.97"), (0, "above 0"), ("high", "a number"), (1e9, "a share")]:
        with pytest.raises(nl.NextlabelError, match=words):
            nl.Learner(rows, goal=goal)
    with pytest.raises(nl.NextlabelError, match="has a goal"):
        nl.Learner(rows, goal=0.9).certify(0.9)
    with pytest.raises(nl.NextlabelError, match="Give a budget"):
        nl.Learner(rows).run(print)


def test_a_goal_by_sheets(cli):
    rows, truth = blobs(800)
    rows.write_csv("rows.csv")
    cli("init", "rows.csv", "--classes", "a,b,c", "--goal", 0.95)
    assert nl.open("rows.nextlabel").ledger.state.settings.audit == 0.05
    assert cli("status", "rows.nextlabel").out.startswith("Not done yet: it is too early")
    columns = set()
    while sheet := cli("ask", "rows.nextlabel", "-k", 100).rows:
        columns.add(tuple(sheet[0]))
        labels = [truth[int(line["nl_id"])] for line in sheet]
        pl.DataFrame(sheet).with_columns(nl_label=pl.Series(labels)).write_csv("sheet.csv")
        said = cli("tell", "rows.nextlabel", "sheet.csv").out
    assert len(columns) == 1
    assert "Done: at least 95%" in said
    status = cli("status", "rows.nextlabel").out
    assert status.startswith("Done")
    assert len(status.splitlines()) < 12
    found = json.loads(cli("status", "rows.nextlabel", "--json").out)
    assert (found["done"], found["answers_left"], found["advice"]["action"]) == (True, 0, "stop")
    labels = [line["nl_label"] for line in cli("export", "rows.nextlabel").rows]
    assert np.mean(labels == truth) >= 0.95
    assert "more answers" in cli("goal", "rows.nextlabel", 0.99).out
    assert cli("goal", "rows.nextlabel", "none").out == "No goal is set.\n"
    cli("goal", "rows.nextlabel", "high", fails="such as 0.95, or 95%")


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_on_the_way_the_goal_is_reached(seed):
    """Every wrong label is within the count behind "Done", here and in a fresh replay."""
    random = np.random.default_rng(seed)
    rows, truth = rows_with_errors(1500, 0.08, seed)
    learner = nl.Learner(
        rows[:600], classes=range(3), goal=0.9, audit=0.1, seed=seed, path="p", **FIXED
    )

    def some(most):
        return random.choice(learner.status().rows, random.integers(1, most), replace=False)

    def answer(ids, who=None):
        learner.tell(ids, truth[ids], who=who, settle=True)

    def grow():
        learner.add(rows[learner.status().rows :][:200])

    def new_class():
        learner.add_classes(name := max(learner.classes) + 1)
        truth[random.choice(np.flatnonzero(truth == 0), 30)] = name

    def merge():
        if len(classes := learner.classes) > 3:
            learner.merge_classes(classes[-1:], 0)
            truth[truth == classes[-1]] = 0

    events = [
        *[lambda: answer(learner.ask(60))] * 8,
        lambda: learner.ask(10),
        lambda: learner.skip(learner.ask(3)),
        lambda: learner.give_back(learner.pending),
        lambda: learner.retract(some(30)),
        lambda: answer(some(15)),
        lambda: learner.tell(ids := some(4), (truth[ids] + 1) % 3, who="second"),
        lambda: setattr(learner, "goal", random.choice([0.85, 0.9, 0.95])),
        lambda: grow() if learner.status().rows < len(rows) else None,
        new_class,
        merge,
    ]
    for event in random.choice(events, 25):
        event()
        counts = [coverage(one.ledger.state).most_wrong for one in (learner, nl.open("p"))]
        assert counts[0] == counts[1]
    answer([row for row, one in {one["id"]: one for one in learner.history}.items() if one["who"]])
    answer([*learner.pending, *learner.skipped, *learner.conflicts])
    while len(ids := learner.ask(100)):
        answer(ids)
    assert learner.progress().done
    export, cover = learner.export(), coverage(learner.ledger.state)
    is_wrong = export["nl_label"].to_numpy() != truth[: len(export)]
    assert not (is_wrong & cover.heard).any()
    assert is_wrong.sum() <= cover.most_wrong <= (1 - learner.goal) * len(export) + 1e-9


def test_cleaning_a_labelled_file(cli):
    rows, truth = blobs(1200)
    old = np.where(np.arange(1200) % 12, truth, np.roll(truth, 1))
    rows.with_columns(old=old).write_csv("rows.csv")
    cli("init", "rows.csv", "--hint", "old", "--goal", 0.98, "--show", "x,old", fails="cannot see")
    learner = nl.Learner.from_file("rows.csv", hints=["old"], goal=0.98)
    cli("columns", "rows.nextlabel", "--show", "x,old", fails="cannot see")
    while len(ids := learner.ask(80)):
        assert "old" not in learner.rows(ids).columns
        learner.tell(ids, truth[learner.questions.numbers(ids)])
    export = learner.export()
    assert learner.progress().answers < 600
    assert accuracy(learner, truth) >= 0.98 > np.mean(old == truth)
    assert export["nl_changed"].to_list() == (export["nl_label"].to_numpy() != old).tolist()
    assert not export["nl_hint_score"].null_count()


def test_imported_finds_count_only_once_a_person_confirms_them():
    rows, truth = blobs(900)
    old = np.where((np.arange(900) % 2 == 0) & (truth != "a"), "a", None)  # all wrong
    rows.with_columns(old=pl.Series(old.tolist())).write_csv("rows.csv")
    learner = nl.Learner.from_file("rows.csv", label="old", classes=[*"abc"], find="a", goal=0.8)
    assert coverage(learner.ledger.state).allowance == 0
    for _ in range(2):
        finish(learner, truth, 150)
        assert learner.progress().done
        assert np.mean(learner.export()["nl_label"].to_numpy()[truth == "a"] == "a") >= 0.8
        assert coverage(learner.ledger.state).found > 200
        learner.add_classes(f"class {len(learner.classes)}")
        assert "was not yet a class" in str(learner.progress())


def test_hints_that_are_pasted_as_answers_are_only_guesses(caplog):
    rows, truth = blobs(500)
    rows = rows.with_columns(old=np.where(np.arange(500) % 4, truth, np.roll(truth, 1)))
    learner = nl.Learner(rows, hints=["old"], goal=0.95, path="p")
    learner.ask(5)
    learner.tell(learner.export(guesses=False).with_columns(nl_label="old"))
    assert "do not count as checks" in caplog.text
    assert (learner.status().labelled, learner.status().finished) == (500, False)
    assert "copied from a hint" in str(learner.progress())
    finish(learner, truth)
    assert learner.progress().done
    assert accuracy(learner, truth) >= 0.95
    assert learner.export()["nl_certified"].sum() > 100


def test_a_column_of_ids_overrules_a_repeated_index():
    frame = pd.DataFrame({"id": [*"abcd"], "x": range(4)}, index=[0, 1, 0, 1])
    assert sorted(nl.Learner(frame, id="id").ask(4)) == [*"abcd"]


def test_in_a_large_file_a_model_that_underrates_itself_is_found_out():
    rows, _ = rows_with_errors(30_000, 0.06, 0)
    learner = nl.Learner(rows, classes=range(3), goal=0.97, **FIXED)
    assert finish(learner, rows[:, 0].astype(int), 200) < 1500
    assert learner.progress().done


@pytest.mark.parametrize("trouble", ["conflict", "slip"])
def test_catches_that_are_put_right_cost_nothing(trouble):
    learner, truth = started(4000, errors=0.01)
    finish(learner, truth)
    sweep = learner.ledger.state.sweeps.by_number[1]
    rows = sweep.guesses.rows[sweep.checks[-30:][: sweep.level.catches]]
    learner.tell(rows, (truth[rows] + 1) % 3, who="second" if trouble == "conflict" else None)
    if trouble == "conflict":
        assert not len(learner.ask(10))
        assert learner.progress().blocked == sorted(rows)
    else:
        learner.ask(10)
        assert learner.ledger.state.sweeps.by_number[1].terms.level == 1
    learner.tell(rows, truth[rows], settle=True)
    assert learner.progress().done
