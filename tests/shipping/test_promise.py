"""A promised precision: its sample, its top-ups and reruns, and the commands."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nextlabel as nl
from nextlabel.project import Ask
from nextlabel.shipping.folder import open_model
from nextlabel.shipping.holdout import draw_holdout, seen_before_picks, without_copies


def points(size, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=size)
    return random.standard_normal((size, 4)) + 2.6 * np.eye(4)[y], y


def started(size=2000, **options):
    X, y = points(size)
    learner = nl.Learner(X, classes=range(3), **options)
    learner.tell(range(120), y[:120])
    return learner, y


def promised(learner, truth, precision=0.9):
    while True:
        try:
            return learner.save_model("model", precision=precision)
        except nl.MoreAnswersNeeded as short:
            needed = short.needed
        ids = learner.ask(needed)
        assert len(ids) == needed
        learner.tell(ids, truth[ids])


def holdout_of(learner):
    return draw_holdout(learner.ledger.state, learner.store.corpus, 0.1)


def attempts(learner):
    return len(learner.ledger.state.settings.promises)


def test_the_promise_holds_on_new_rows_and_a_rerun_spends_nothing():
    learner, y = started(4000, path="p")
    found = promised(learner, y, 0.95)
    X, truth = points(3000, 1)
    said = np.array([one["label"] for one in open_model(Path("model")).predict(X)])
    is_given = np.not_equal(said, None)
    assert (said == truth)[is_given].mean() >= 0.95
    assert 0.4 < is_given.mean() == pytest.approx(found.coverage, abs=0.07)
    assert "at least 95% of the labels" in Path("model/README.md").read_text()

    weights = Path("model/model.onnx").read_bytes()
    again = nl.open("p")
    again.save_model("model", precision=0.95, top_up=200)
    again.tell(ids := again.ask(200), y[ids])
    assert again.save_model("model", precision=0.95).coverage > found.coverage
    assert (attempts(again), Path("model/model.onnx").read_bytes()) == (1, weights)

    again.save_model("model", precision=0.8)
    shutil.rmtree("p/cache")
    again.save_model("model", precision=0.8)
    assert attempts(again) == 3


def test_a_renamed_class_spends_no_attempt_and_a_merged_one_does():
    learner, y = started()
    before = promised(learner, y)
    for old, new in (0, "spare"), (1, 0), ("spare", 1):
        learner.rename_class(old, new)
    assert (learner.save_model("model", precision=0.9), attempts(learner)) == (before, 1)
    said = open_model(Path("model")).predict(2.6 * np.eye(4)[:3])
    assert [one["label"] for one in said] == [1, 0, 2]
    learner.merge_classes([1], 2)
    with suppress(nl.MoreAnswersNeeded):
        learner.save_model("model", precision=0.9)
    assert attempts(learner) == 2


def test_nothing_of_the_sample_reaches_the_model():
    def weights(X, y):
        learner = nl.Learner(X, classes=range(3))
        learner.tell(range(len(y)), y)
        with pytest.raises(nl.NextlabelError):
            learner.save_model("model", precision=0.9)
        (files,) = learner.project.frozen_models.values()
        return files["model.onnx"], holdout_of(learner).barred

    X, y = points(600)
    first, barred = weights(X, y := y[:100])
    assert np.isin(range(100), barred).any()
    assert weights(X, np.where(np.isin(range(100), barred), (y + 1) % 3, y))[0] == first


@pytest.mark.parametrize("answer", ["wrong", "skip"])
def test_wrong_and_skipped_rows_prove_nothing(answer):
    learner, y = started()
    rows = holdout_of(learner).sample
    learner.skip(rows) if answer == "skip" else learner.tell(rows, (y[rows] + 1) % 3)
    with pytest.raises(nl.NextlabelError, match="unlikely") as refusal:
        learner.save_model("model", precision=0.9)
    assert ("ask --skipped" in str(refusal.value)) == (answer == "skip")
    assert not Path("model").exists()


def test_the_sample_is_asked_after_done_and_done_stands():
    X, y = points(1200)
    learner = nl.Learner(X, classes=range(3), goal=0.8)
    while len(ids := learner.ask(60)):
        learner.tell(ids, y[ids])
    before = len(learner.labels)
    promised(learner, y)
    assert len(learner.labels) > before
    assert learner.progress().done
    assert not len(learner.ask(5))


def test_the_sample_is_the_audits_and_keeps_relatives_out(tickets):
    learner, _ = started(audit=0.15)
    reserve = learner.ledger.state.reserve
    assert holdout_of(learner).sample[: len(reserve)].tolist() == reserve.tolist()

    groups = np.arange(2000) // 4
    sample, barred, *_ = holdout_of(started(group=groups)[0])
    assert len({*groups[sample]}) == len(sample) == len(barred) / 4

    for size, column in (4, "grouped_by"), (80, "shared"):
        frame = pl.DataFrame({"x": points(2000)[0][:, 0], "customer_id": np.arange(2000) // size})
        assert getattr(holdout_of(nl.Learner(frame)), column) == "customer_id"

    corpus = nl.Learner([*tickets[0], tickets[0][0].upper()]).store.corpus
    assert without_copies(corpus, np.array([1, 300]), np.array([0])).tolist() == [1]


def test_a_small_file_is_refused_and_spends_nothing():
    learner, _ = started(150)
    with pytest.raises(nl.NextlabelError, match="can spare only 50"):
        learner.save_model("model", precision=0.95)
    assert attempts(learner) == 0


def test_numbers_get_an_interval():
    X, _ = points(4000)
    y = X[:, 0] ** 2 + np.random.default_rng(1).standard_normal(len(X))
    learner = nl.Learner(X[:1500], task="number")
    learner.tell(range(100), y[:100])
    (width,) = re.findall(r"median interval is (\S+) wide", str(promised(learner, y)))
    said = open_model(Path("model")).predict(X[1500:])
    low, high = (np.array([one[end] for one in said], float) for end in ("low", "high"))
    holds = ((low <= y[1500:]) & (y[1500:] <= high))[~np.isnan(low)]
    assert holds.mean() >= 0.9
    assert pytest.approx(float(width), rel=0.1) == np.nanmedian(high - low) < 2 * y.std()
    pl.DataFrame(X[:5], schema=list("0123")).write_csv("new.csv")
    frame = learner.predict_file("new.csv", precision=0.9)
    assert (frame["nl_low"] < frame["nl_label"]).all()


def test_the_commands(cli):
    X, y = points(1300)
    rows = pl.DataFrame(X.round(3), schema=list("abcd")).with_row_index("id")
    rows[:1200].write_csv("t.csv")
    strange = rows[1260:].with_columns(pl.col("d") + 30)
    pl.concat([rows[1200:1260], strange]).write_csv("new.csv")
    cli("init", "t.csv", "--classes", "0,1,2", "--id", "id")
    learner = nl.open("t.nextlabel")
    learner.tell(range(100), y[:100].astype(str))
    command = "model", "t.nextlabel", "-o", "model", "--precision"
    cli(*command, "95", fails="precision")
    cli(*command, "0.9", fails="more answers")
    learner.tell(sample := holdout_of(learner).sample, y[sample].astype(str))
    assert "With 95% confidence" in cli(*command, "0.9").out

    said = cli("predict", "model", "new.csv", "--abstained", "left.csv").rows
    assert said == cli("predict", "t.nextlabel", "new.csv", "--precision", "0.9").rows
    assert {(one["nl_label"], one["nl_unfamiliar"]) for one in said[60:]} == {("", "true")}
    assert np.mean([one["nl_label"] == str(y[int(one["id"])]) for one in said[:60]]) > 0.6
    for _ in range(2):  # its own output may be written over
        cli("predict", "model", "new.csv", "-o", "out.csv")
    cli("predict", "model", "new.csv", "-o", "t.csv", fails="exists")
    cli("predict", "model", "new.csv", "--precision", "0.9", fails="go with a project")
    cli("predict", "t.nextlabel", "new.csv", "--abstained", "x.csv", fails="only with a precision")

    cli("predict", "model", "new.csv", "--abstained", "left.csv")  # its own rows may be replaced
    cli("predict", "model", "t.csv", "--abstained", "left.csv", fails="`add` them first")
    cli("predict", "model", "new.csv", "--abstained", "new.csv", fails="a file of their own")
    left = pl.read_csv("left.csv")
    assert left.columns == rows.columns
    assert left["id"].to_list() == [int(one["id"]) for one in said if not one["nl_label"]]
    assert "unlike any earlier" in cli("add", "t.nextlabel", "left.csv").err
    asked = cli("ask", "t.nextlabel", "-k", "20").rows
    assert sum(int(one["nl_id"]) >= 1260 for one in asked) >= 12

    pl.concat([rows[:300], strange[:3]]).write_ndjson("live.jsonl")
    out = cli("stream", "live.jsonl", "--model", "model", "--threshold", "1").out
    chosen = {json.loads(line)["id"] for line in out.splitlines()}
    assert {1260, 1261, 1262} <= chosen
    assert len(chosen) < 15
    cli("stream", "live.jsonl", "--model", "model", "--rate", "0.1", "--id", "id", "-p", "live")
    assert list(cli("ask", "live", "-k", "1").rows[0]).count("nl_guess") == 0
    cli("stream", "live.jsonl", "--model", "t.nextlabel", fails="not a folder that")


def test_a_promise_is_not_made_against_its_own_later_answers():
    learner, y = started()
    rows = holdout_of(learner).sample
    learner.tell(rows, y[rows])
    learner.save_model("model", precision=0.9)
    learner.describe_class(0, "the first")
    learner.save_model("model", precision=0.9)
    assert attempts(learner) == 1
    learner.tell(rows[-130:], (y[rows[-130:]] + 1) % 3, who="second")
    with pytest.raises(nl.NextlabelError, match="counts 130 skipped or disputed rows"):
        learner.save_model("model", precision=0.9)


def test_answers_that_steered_picks_cannot_prove_a_promise_by_themselves():
    learner, y = started()
    holdout = holdout_of(learner)
    learner.tell(rows := holdout.sample, y[rows])
    assert seen_before_picks(learner.ledger, holdout) == []
    learner.tell(ids := learner.ask(10), y[ids])
    assert seen_before_picks(learner.ledger, holdout) == rows.tolist()
    with pytest.raises(nl.NextlabelError, match="Answers to 400 of them helped to choose"):
        learner.save_model("model", precision=0.9)
    learner.tell(range(len(y)), y)
    assert seen_before_picks(learner.ledger, holdout) == []


def test_the_audits_answers_steer_nothing_until_it_ends():
    learner, y = started(audit=0.15)
    learner.tell(ids := learner.ask(40), y[ids])
    learner.tell(ids := learner.ask(10), y[ids])
    audited, holdout = {*learner.ledger.state.audit.rows}, holdout_of(learner)
    learner.end_audit()
    assert audited.isdisjoint(seen_before_picks(learner.ledger, holdout))
    learner.tell(ids := learner.ask(10), y[ids])
    assert {*seen_before_picks(learner.ledger, holdout)} >= audited != set()


def test_requests_stay_out_of_training_and_can_be_withdrawn(cli):
    learner, y = started(path="p")
    learner.save_model("model")
    with pytest.raises(
        nl.MoreAnswersNeeded, match=r"model still holds .* promises nothing"
    ) as short:
        learner.save_model("model", precision=0.9)
    learner.tell(ids := learner.ask(5), y[ids])
    assert len(learner.trainer.snapshot().rows) == 120
    learner.ledger.add_asks(
        [Ask(1999, "train", "margin", learner.trainer.fit().record.id)], None, 9
    )
    learner.tell([1999], y[1999:])
    assert {*ids}.isdisjoint(seen_before_picks(learner.ledger, holdout_of(learner)))
    learner.retract([1999])
    cli("model", "p", "--drop", "-o", "model", fails="by itself")
    assert f"Withdrew {short.value.needed - 5} rows" in cli("model", "p", "--drop").out
    for opened in learner, nl.open("p"):
        assert not opened.ledger.state.leases.requests
        assert len(opened.trainer.snapshot().rows) == 125

    with pytest.raises(nl.MoreAnswersNeeded) as short:
        learner.save_model("model", precision=0.9)
    assert len(nl.open("p").ledger.state.leases.requests) == short.value.needed
    promised(learner, y, 0.7)  # which needs fewer, so the others are no longer wanted
    assert not nl.open("p").ledger.state.leases.requests
