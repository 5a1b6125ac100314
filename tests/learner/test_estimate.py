"""Projects that only estimate, and slices of any project."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import nextlabel as nl
from nextlabel.project import Answer

CLASSES = ["pass", "fail"]


def replies(size=1000, seed=0, rates=(0.6, 0.85), start=0):
    """Rows of some versions, with a hint that is right nine times in ten, and the truth."""
    random = np.random.default_rng(seed)
    version = np.arange(size) % len(rates)
    passes = random.random(size) < np.array(rates)[version]
    rows = {
        "id": start + np.arange(size),
        "text": [f"{'good' if one else 'bad'} reply {start + at}" for at, one in enumerate(passes)],
        "version": [f"v{one + 1}" for one in version],
        "hint": np.where(passes ^ (random.random(size) < 0.1), *CLASSES),
    }
    return pl.DataFrame(rows), np.where(passes, *CLASSES)


def estimating(rows, **options):
    return nl.Learner(rows, **{"classes": CLASSES, "id": "id", "audit": 1} | options)


def answer(learner, truth, k, **who):
    learner.tell(ids := learner.ask(k, **who), truth[ids], **who)
    return ids


def holds(found, value):
    return found.low <= value <= found.high


def width(learner):
    return 2 * learner.estimate().margin


def test_every_answer_counts_and_hints_narrow_the_shares():
    rows, truth = replies()
    plain, hinted = estimating(rows), estimating(rows, hints=["hint"])
    assert "at most" in str(hinted.progress())
    for learner in (plain, hinted):
        answer(learner, truth, 300)
        found = learner.estimate()
        assert (found.answers, found.rows) == (300, 1000)
        assert holds(found.shares["pass"], (truth == "pass").mean())
        assert sum(one.value for one in found.shares.values()) == pytest.approx(1)
        assert str(learner.progress()).startswith("Shares of 1,000 rows: pass")
        assert learner.ledger.last_fit() is None
    assert width(hinted) < 0.8 * width(plain)
    assert hinted.estimate().narrowed_by == ["the hint 'hint'"]
    agrees = (rows["hint"].to_numpy() == truth)[list(hinted.labels)].mean()
    assert hinted.estimate().systems["the hint 'hint'"].value == pytest.approx(agrees)


def test_a_margin_takes_about_the_answers_that_are_forecast():
    rows, truth = replies(3000)
    learner = estimating(rows, hints=["hint"])
    most = learner.progress(margin=0.025).answers_left
    answer(learner, truth, 150)
    left, given = learner.progress(margin=0.025).answers_left, 0
    while not learner.progress(margin=0.025).done:
        given += len(answer(learner, truth, 25))
    assert left.low <= given <= left.high + 25 < most
    assert learner.estimate().margin <= 0.025
    with pytest.raises(nl.NextlabelError, match=r"give 0\.03"):
        learner.progress(margin=3)


@pytest.mark.parametrize("size", [4, 60])
def test_a_whole_file_is_exact_and_still_only_a_sample_of_more_rows(size):
    rows, truth = replies(size)
    learner = estimating(rows, hints=["hint"])
    learner.tell(rows["id"], truth)
    found, share = learner.estimate(), (truth == "pass").mean()
    assert vars(found.shares["pass"]) == pytest.approx(
        {"value": share, "low": share, "high": share, "n": size}
    )
    assert found.in_general.margin > 0.1
    assert learner.progress().done
    assert "For more rows like these" in str(learner.progress())
    assert not len(learner.ask())


def test_skipping_or_leaving_the_failures_cannot_raise_the_pass_rate():
    rows, truth = replies()
    for sets_aside in ("skip", "give_back"):
        learner = estimating(rows, hints=["hint"])
        ids = learner.ask(300)
        hard = ids[truth[ids] == "fail"][::2]
        learner.tell(easy := np.setdiff1d(ids, hard), truth[easy])
        getattr(learner, sets_aside)(hard)
        found = learner.estimate()
        assert holds(found.shares["pass"], (truth == "pass").mean())
        unknown = found.skipped + found.blank
        assert unknown == np.isin(ids[: found.answers + unknown], hard).sum() > 0
        assert f"with `ask{' --skipped' * (sets_aside == 'skip')}`" in str(learner.progress())
        assert found.answers_for(0.02) is None


def test_one_row_left_blank_does_not_hold_up_the_rest():
    rows, truth = replies()
    learner = estimating(rows)
    learner.ask(1, who="away")
    answer(learner, truth, 200)
    assert (learner.estimate().answers, learner.estimate().blank) == (200, 1)
    assert "from 200 random answers" in str(learner.progress())
    learner.ask(40, who="away")
    answer(learner, truth, 10)
    assert "40 of those are pending" in str(learner.progress())


def test_rows_that_people_chose_do_not_tilt_the_shares():
    rows, truth = replies()
    learner = estimating(rows)
    learner.tell(chosen := np.flatnonzero(truth == "fail")[:150], truth[chosen])
    assert "do not count yet: 150" in str(learner.progress())
    answer(learner, truth, 200)
    found = learner.estimate()
    assert holds(found.shares["fail"], (truth == "fail").mean())
    assert found.answers + found.waiting == 350
    left, given = found.answers_for(0.04), 0  # most of the chosen rows will not have had their turn
    while not learner.progress(margin=0.04).done:
        given += len(answer(learner, truth, 10))
    assert left.low <= given <= left.high + 10


def test_a_dispute_widens_the_shares_until_it_is_settled():
    rows, truth = replies()
    learner = estimating(rows)
    ids, before = answer(learner, truth, 100, who="a")[:20], width(learner)
    learner.tell(ids, np.where(truth[ids] == "pass", "fail", "pass"), who="b")
    assert learner.estimate().disputed == 20
    assert width(learner) > before + 0.15
    learner.tell(ids, truth[ids], who="c")
    assert width(learner) == pytest.approx(before)


def test_answers_from_before_a_class_are_asked_again():
    rows, truth = replies()
    learner = estimating(rows, hints=["hint"])
    first = answer(learner, truth, 80)
    learner.rename_class("pass", "good")
    assert learner.estimate().narrowed_by
    learner.add_classes("unsafe")
    assert "asked for again: 80" in str(learner.progress())
    assert learner.progress().estimate is None
    truth = np.where(np.arange(1000) % 5, truth, "unsafe")
    assert set(answer(learner, truth, 80)) == set(first)
    assert holds(learner.estimate().shares["unsafe"], 0.2)
    learner.merge_classes(["unsafe"], "fail")
    assert holds(learner.estimate().shares["fail"], (truth != "pass").mean())


def test_added_rows_join_once_they_are_sampled_and_old_slices_lose_nothing():
    rows, truth = replies(600, rates=[0.9])
    more, later = replies(600, 1, rates=[0.3], start=600)
    learner, truth = estimating(rows, hints=["hint"]), np.append(truth, later)
    answer(learner, truth, 200)
    learner.add(more.with_columns(version=pl.lit("v2")))
    assert (learner.estimate().rows, learner.estimate().unmeasured) == (600, 600)
    assert "600 earlier rows" in str(learner.progress())
    assert not learner.progress(margin=0.2).done
    assert learner.estimate(by="version")["v2"].answers_needed == 10
    assert (answer(learner, truth, 130) >= 600).all()
    assert learner.estimate().rows == 1200
    assert learner.estimate().shares["pass"].value == pytest.approx(0.6, abs=0.06)
    assert [one.answers for one in learner.estimate(by="version").slices] == [200, 130]


def test_imported_labels_are_only_hints():
    rows, truth = replies()
    rosy = np.where(np.arange(1000) % 3, truth, "pass")
    rows.drop("hint").with_columns(old=rosy).write_csv("r.csv")
    learner = nl.Learner.from_file("r.csv", label="old", id="id", estimate=True)
    learner.tell(ids := learner.ask(300), truth[ids.astype(int)])
    found = learner.estimate()
    assert (found.rows, found.answers, found.narrowed_by) == (1000, 300, ["the imported labels"])
    assert holds(found.shares["pass"], (truth == "pass").mean())
    assert not holds(found.shares["pass"], (rosy == "pass").mean())


def test_hints_and_labels_that_were_copied_from_the_answers_are_not_trusted():
    rows, truth = replies()
    learner = estimating(rows, hints=["hint"])
    ids, said = answer(learner, truth, 200), rows["hint"].to_numpy().copy()
    said[ids] = truth[ids]
    learner.add(rows.with_columns(hint=pl.Series(said, dtype=pl.String)))
    learner.add(
        rows[np.sort(ids)].with_columns(hint=truth[np.sort(ids)]), label=truth[np.sort(ids)]
    )
    assert learner.estimate().narrowed_by == []
    assert "hints are not used" in str(learner.progress())


@pytest.mark.parametrize("read", [400, 1000])
def test_a_judge_narrows_the_shares_and_is_never_the_truth(read):
    rows, truth = replies()
    learner = estimating(rows, seed=1)
    kind = np.where(np.arange(1000) % 6, truth, "pass") == "fail"
    order = learner.ledger.state.reserve[:read].tolist()
    learner.ledger.add_answers(Answer(row, "label", int(kind[row]), "judge", "j") for row in order)
    assert "needs people's answers" in str(learner.progress())
    assert set(answer(learner, truth, 150)) == set(order[:150])
    answer(alone := estimating(rows, seed=1), truth, 150)
    assert learner.estimate().narrowed_by == ["the judge"]
    assert width(learner) < 0.9 * width(alone)
    assert holds(learner.estimate().shares["pass"], (truth == "pass").mean())


def test_numbers_have_a_mean_which_hints_narrow():
    random = np.random.default_rng(0)
    scores = random.integers(1, 6, 800) * 1.0
    said = (scores + random.normal(0.5, 0.6, 800)).clip(1, 5).round(1).astype(str)
    said[::10] = "unsure"
    rows = replies(800)[0].with_columns(hint=said)
    found = []
    for options in ({"scale": (1, 5)}, {"scale": (1, 5), "hints": ["hint"]}, {"hints": ["hint"]}):
        answer(learner := estimating(rows, task="number", classes=None, **options), scores, 150)
        assert holds(learner.estimate().mean, scores.mean())
        assert str(learner.progress()).startswith("Mean of 800 rows")
        assert holds(learner.estimate(by="version").difference("v1", "v2"), 0)
        found.append(width(learner))
    assert max(found[1:]) < 0.8 * found[0]
    assert learner.export()["nl_label"].null_count() == 0


def test_answers_from_before_the_guidelines_are_pointed_out():
    rows, truth = replies()
    answer(learner := estimating(rows), truth, 15)
    learner.set_guidelines("A polite refusal passes.")
    answer(learner, truth, 10)
    assert "under earlier guidelines: 15" in str(learner.progress())


def test_answers_that_are_all_alike_need_a_scale_or_a_class():
    learner = estimating(replies()[0], task="multilabel", classes=None)
    learner.tell(learner.ask(30), [[]] * 30)
    assert "no classes" in str(learner.progress())
    learner = estimating(replies()[0], task="number", classes=None)
    answer(learner, np.ones(1000), 30)
    assert "every answer is the same" in str(learner.progress())


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_lists_have_the_share_of_rows_with_each_class(task):
    rows, truth = replies(400)
    item = {"multilabel": "fail", "spans": {"start": 0, "end": 3, "label": "fail"}}[task]
    learner = estimating(rows.select("id", "text"), task=task)
    ids = learner.ask(150)
    learner.tell(ids, [[item] * int(truth[at] == "fail") for at in ids])
    assert holds(learner.estimate().shares["fail"], (truth == "fail").mean())
    assert learner.estimate().shares["pass"].value == 0


def test_the_model_learns_from_every_answer_and_the_estimate_goes_on():
    rows, truth = replies(300)
    answer(learner := estimating(rows), truth, 60)
    assert (learner.export()["nl_label"].to_numpy() == truth).mean() > 0.95
    answer(learner, truth, 60)
    assert learner.figures().estimate.answers == 120
    learner.export("all.csv")
    onward = nl.Learner.from_file("all.csv", label="nl_label")
    assert onward.status().labelled == 120
    assert len(onward.ledger.state.reserve) == pytest.approx(0.15 * 180, abs=12)


def test_what_would_spoil_the_sample_is_refused():
    rows, truth = replies(100)
    answer(learner := estimating(rows, hints=["hint"]), truth, 30)
    for spoil in (
        lambda: estimating(rows, goal=0.9),
        lambda: estimating(rows, task="preference", classes=None),
        lambda: estimating(rows, audit=0.95),
        lambda: learner.set_columns(show=["text", "hint"]),
        lambda: learner.certify(0.8),
        lambda: learner.save_model("model"),
        lambda: estimating(rows, audit=0.5).progress(margin=0.1),
        learner.recheck,
        learner.screenfuls,
        learner.end_audit,
    ):
        with pytest.raises(nl.NextlabelError, match=r"(?i)estimate|only the shares"):
            spoil()


def test_slices_differ_where_they_truly_do():
    rows, truth = replies(1500, rates=(0.55, 0.85, 0.85))
    answer(learner := estimating(rows, hints=["hint"]), truth, 450)
    found = learner.estimate(by="version")
    assert found.comparisons == 3
    assert [one.is_clear for one in found.differences if one.of == "pass"] == [True, True, False]
    assert holds(found.difference("v2", "v1", "pass"), 0.3)
    assert holds(found.difference("v2", "v1", "fail"), -0.3)
    two = learner.estimate(by=np.where(rows["version"] == "v3", None, rows["version"]))
    assert [one.name for one in two.slices] == ["v1", "v2", "(blank)"]
    with pytest.raises(nl.NextlabelError, match="1,500 different values"):
        learner.estimate(by="id")


def test_many_slices_that_are_alike_seldom_seem_to_differ():
    rows, truth = replies(600, rates=[0.6])
    answer(learner := estimating(rows), truth, 600)  # chance is as large a part as ever
    random = np.random.default_rng(0)
    found = [learner.estimate(by=random.integers(8, size=600)) for _ in range(40)]
    assert sum(any(one.is_clear for one in some.differences) for some in found) <= 2


def test_groups_widen_only_what_speaks_of_more_rows():
    rows, truth = replies(1000)
    truth, rows = truth[np.arange(1000) // 25], rows.with_columns(chat=pl.col("id") // 25)
    answer(learner := estimating(rows, group="chat"), truth, 300)
    found = learner.estimate()
    assert holds(found.shares["pass"], (truth == "pass").mean())
    assert found.margin < 0.05 < 0.12 < found.in_general.margin


def test_an_ordinary_project_compares_slices_on_its_audit_alone():
    rows, truth = replies(2000)
    learner = estimating(rows, audit=0.4, strategy="random")
    assert "cannot be compared" in str(learner.overview(by="version")["sentences"])
    reserved = learner.ledger.state.reserve
    learner.tell(chosen := np.setdiff1d(np.flatnonzero(truth == "fail"), reserved), truth[chosen])
    answer(learner, truth, 500)
    found = learner.estimate(by="version")
    assert sum(one.answers for one in found.slices) == 200
    assert holds(found["v2"].shares["pass"], 0.85)
    learner.end_audit()
    assert learner.estimate(by="version").frozen
    assert learner.estimate(by="version").differences == found.differences


def test_an_estimate_refuses_a_strategy_and_makes_nothing(cli):
    rows, _ = replies(100)
    rows.write_csv("r.csv")
    refusal, margin = "'margin' does not go with --estimate", ("--strategy", "margin")
    cli("label", "r.csv", "--estimate", *margin, fails=refusal)
    with pytest.raises(nl.NextlabelError, match=refusal):
        nl.Learner.from_file("r.csv", estimate=True, strategy="margin")
    with pytest.raises(nl.NextlabelError, match=refusal):
        estimating(rows, strategy="margin", path="r.nextlabel")
    assert not Path("r.nextlabel").exists()
    cli("init", "r.csv", "--estimate", "--classes", "pass,fail")
    for command in ("ask", "label"):
        cli(command, "r.nextlabel", *margin, fails=refusal)
    with pytest.raises(nl.NextlabelError, match=refusal):
        nl.open("r.nextlabel").strategy = "margin"
    assert len(cli("ask", "r.nextlabel", "-k", 3, "--strategy", "random").rows) == 3


def test_a_margin_for_numbers_is_no_percentage(cli):
    replies(100)[0].write_csv("r.csv")
    cli("init", "r.csv", "--estimate", "--scale", "1,5")
    cli("status", "r.nextlabel", "--margin", "3%", fails="own unit")


def test_slices_do_not_repeat_a_caveat():
    rows, truth = replies(400)
    answer(learner := estimating(rows), truth, 60)
    learner.skip(learner.ask(3))
    answer(learner, truth, 20)
    said = learner.overview(by="version")["sentences"]
    assert sum("3 skipped rows" in line for lines in said.values() for line in lines) == 1


def test_from_a_file_through_a_sheet_to_a_report(cli):
    rows, truth = replies(400)
    rows.with_columns(pl.col("version").replace("v2", "<b>v2")).write_csv("r.csv")
    cli("init", "r.csv", "--estimate", "--audit", 0.2, fails="only one of")
    cli("init", "r.csv", "--estimate", "--hint", "hint", "--show", "hint", fails="cannot see")
    cli("init", "r.csv", "--estimate", "--hint", "hint", "--id", "id")
    cli("ask", "r.nextlabel", "-k", 120, "-o", "s.xlsx")
    book = openpyxl.load_workbook("s.xlsx")
    for row, label in book.active.iter_rows(min_row=2, max_col=2):
        label.value = str(truth[int(row.value)])
    book.save("s.xlsx")
    cli("tell", "r.nextlabel", "s.xlsx")
    said = cli("status", "r.nextlabel", "--by", "version", "--margin", 0.03).out
    assert said.startswith("Shares of 400 rows: fail")
    assert "±3 points takes" in said
    assert "<b>v2 minus v1" in said
    assert cli("status", "r.nextlabel", "--by", "version", "--margin", "3%").out == said
    cli("status", "r.nextlabel", "--margin", "wide", fails="or 95%: got 'wide'")
    cli("status", "r.nextlabel", "--by", "version", "--by=hint", fails="Give --by only once")
    found = json.loads(
        cli("status", "r.nextlabel", "--by", "version", "--margin", 0.2, "--json").out
    )
    assert (found["done"], found["answers_left"], found["estimate"]["answers"]) == (True, 0, 120)
    assert found["slices"]["differences"][0]["is_clear"]
    cli("status", "r.nextlabel", "--by", "versoin", fails="Did you mean")
    cli("report", "r.nextlabel", "--by", "version")
    report = Path("r-report.html").read_text()
    assert "Shares of 400 rows" in report
    assert "&lt;b&gt;v2 minus v1" in report
    assert "<b>" not in report


def test_a_grader_on_show_is_pointed_out_and_no_change_needs_an_encoder(cli, monkeypatch):
    monkeypatch.setattr("nextlabel.features.corpus.choose_encoder", None)
    replies(100)[0].drop("id").write_csv("r.csv")
    replies(100, start=50)[0].drop("id").write_csv("more.csv")
    assert "--hint hint" in cli("init", "r.csv", "--estimate", "--classes", "pass,fail").err
    assert "it is a hint" in cli("columns", "r.nextlabel", "--hint", "hint").out
    cli("add", "r.nextlabel", "more.csv")
    cli("ask", "r.nextlabel", "-o", "s.xlsx")
    assert nl.open("r.nextlabel").status().rows > 100


@pytest.mark.parametrize("path", [None, "p"])
def test_a_program_can_hide_the_version_from_labellers(path):
    for _ in range(2):  # the second call resumes
        learner = estimating(replies(50)[0], show=["text"], hints=["hint"], path=path)
    learner.write_sheet("s.csv")
    assert "version" not in pl.read_csv("s.csv").columns
    with pytest.raises(nl.NextlabelError, match="cannot see the hints"):
        estimating(replies(50)[0], show=["hint"], hints=["hint"])


@pytest.mark.parametrize(
    "grade",
    [
        lambda score: score,
        lambda score: np.round(4 * score + 1).astype(int),
        lambda score: score > 0.5,
        lambda score: np.array(["Poor", "Fair", "Good", None])[(3 * score).astype(int)],
        lambda score: [f"{one:.0%}" if at % 20 else "unsure" for at, one in enumerate(score)],
    ],
)
def test_a_grade_in_other_terms_than_the_classes_narrows_the_shares(grade):
    rows, truth = replies()
    score = np.random.default_rng(1).normal(np.where(truth == "pass", 0.75, 0.25), 0.15)
    rows = rows.with_columns(hint=pl.Series(np.asarray(grade(score.clip(0, 1))).tolist()))
    plain, graded = estimating(rows), estimating(rows, hints=["hint"])
    for learner in (plain, graded):
        answer(learner, truth, 200)
    assert width(graded) < 0.75 * width(plain)
    assert holds(graded.estimate().shares["pass"], (truth == "pass").mean())
    assert graded.estimate(by="version")["v1"].margin < plain.estimate(by="version")["v1"].margin
    assert not graded.estimate().systems
