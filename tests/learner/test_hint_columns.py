"""Hint columns in a project: how they are read, who sees them, and what figures and exports say."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from scipy.stats import binomtest

import nextlabel as nl
from nextlabel.features.hints import read_hints
from nextlabel.features.likely_hints import likely_hints
from nextlabel.features.roles import ColumnRoles

CLASSES = ["billing", "bug", "other"]
HINT = "--hint", "gpt:sure"


@pytest.fixture
def rows(tickets):
    """The hint is wrong on every fifth row, and blank on every thirtieth."""
    return [
        {
            "id": f"r{at}",
            "text": text,
            "gpt": "" if at % 30 == 1 else CLASSES[CLASSES.index(label) - (at % 5 == 0)].title(),
            "sure": f"{61 + at % 7}.25%",
        }
        for at, (text, label) in enumerate(zip(*tickets, strict=True))
    ]


@pytest.fixture
def hinted(cli, write_csv, rows):
    cli(
        "init",
        write_csv("t.csv", rows),
        "--classes",
        ",".join(CLASSES),
        "--id",
        "id",
        *HINT,
        "--audit",
        0.3,
    )
    return "t.nextlabel"


@pytest.fixture
def label(tickets):
    def run(learner, k):
        ids = learner.ask(k)
        learner.tell(ids, [tickets[1][int(name[1:])] for name in ids])
        return ids

    return run


def confidences(*cells):
    return read_hints(pd.DataFrame({"h": "a", "c": cells}), {"h": "c"})["h"].confidence


@pytest.mark.parametrize(
    "cells",
    [
        (0.5, 1, None),
        (50, 100, np.nan),
        ("50 %", "100%", "n/a"),
        ("0,5", "1", ""),
        (np.log(0.5), 0, None),
    ],
)
def test_a_confidence_may_be_on_any_usual_scale(cells):
    assert confidences(*cells) == pytest.approx([0.5, 1, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (("high", "low"), "not a number"),
        ((1, 5), "rating"),
        ((-2.0, 3.0), "negative"),
        ((20, 250), "250"),
    ],
)
def test_any_other_scale_is_refused(cells, why):
    with pytest.raises(nl.NextlabelError, match=f"confidence column 'c'.*{why}"):
        confidences(*cells)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"hints": ["gtp"]}, "no column 'gtp'"),
        ({"hints": {"gpt": [0.5]}}, "names of columns"),
        ({"hints": ["gpt"], "use": ["gpt"]}, "both a hint and"),
        ({"hints": ["id"], "id": "id"}, "both a hint and"),
        ({"hints": {"gpt": "gpt"}}, "both a hint and"),
        ({"hints": {"gpt": "text"}}, "not a number"),
        ({"hints": ["gpt"], "task": "number"}, "takes no hints"),
    ],
)
def test_hints_that_cannot_work_are_refused_at_once(rows, options, why):
    with pytest.raises(nl.NextlabelError, match=why):
        nl.Learner(pd.DataFrame(rows), path="p", **options)
    assert not Path("p").exists()


def test_hints_follow_the_classes_and_other_replies_are_counted(caplog):
    said = ["Card Lost", '"card_lost"', "**fee**", " FEE. ", "loan", "I cannot say", None]
    learner = nl.Learner(
        pl.DataFrame({"gpt": said}), classes=["card_lost", "fee", "x"], hints="gpt"
    )
    assert "names no class in 2 rows" in caplog.text

    def hinted_as():
        export = learner.export()
        return [
            label if changed is False else None
            for label, changed in export["nl_label", "nl_changed"].rows()
        ]

    assert hinted_as() == ["card_lost"] * 2 + ["fee"] * 2 + [None] * 3
    learner.add_classes("loan")
    learner.rename_class("fee", "charge")
    assert hinted_as()[2:5] == ["charge", "charge", "loan"]
    learner.merge_classes(["loan"], "charge")
    learner.remove_classes("card_lost")
    assert hinted_as() == [None] * 2 + ["charge"] * 3 + [None] * 2


def test_the_hints_name_the_classes_if_nothing_else_does():
    said = (
        ["spam"] * 40 + ["Spam.", "ham", '"ham"', "As an AI, I cannot", "N/A", "N/A"] + ["ham"] * 30
    )
    assert nl.Learner(pd.DataFrame({"gpt": said}), hints=["gpt"]).classes == ["ham", "spam"]
    assert nl.Learner(pd.DataFrame({"old": [0, 1, None]}), hints=["old"]).classes == [0, 1]


def test_labellers_never_see_a_hint(cli, hinted, serve):
    assert not {"gpt", "sure"} & cli("ask", hinted, "-k", 3).rows[0].keys()
    learner, shown = nl.open(hinted), []
    learner.run(lambda some: shown.append(some) or ["bug"], budget=1)
    assert shown[0].columns == learner.rows(["r0"]).columns == ["id", "text"]
    assert not len(learner.search("billing"))
    judge = nl.Judge("http://127.0.0.1:9/v1", "m", max_cost=0, price_in=0, price_out=0)
    prompt = str(judge.estimate(learner).example)
    assert "text" in prompt
    assert "gpt" not in prompt
    assert ".25%" not in prompt
    cards = serve("label", hinted).post("hand")
    assert [field["name"] for field in cards[0]["fields"]] == ["text"]


def test_answers_given_in_sight_of_a_hint_train_but_measure_nothing(cli, hinted, label, write_csv):
    cli("columns", hinted, "--show", "text,gpt")
    sheet = cli("ask", hinted, "-k", 2).rows
    assert "gpt" in sheet[0]
    learner = nl.open(hinted)
    assert len({*label(learner, 50), *label(learner, 50)}) == 100
    assert "Labellers can see a hint" in cli("status", hinted).out
    cli("certify", hinted, "--accuracy", 0.5, fails="Labellers can see a hint")
    cli("columns", hinted, "--show", "text")
    cli("tell", hinted, write_csv("s.csv", [line | {"nl_label": "bug"} for line in sheet]))
    label(learner, 1)
    assert [answer["guess_shown"] for answer in learner.history] == [True] * 102 + [False]


def test_a_hints_accuracy_is_from_the_audit_alone(cli, hinted, label, rows):
    learner = nl.open(hinted)
    label(learner, 10)
    assert "gpt" not in cli("status", hinted).out
    label(learner, 150)
    found = learner.estimate().systems["gpt"]
    audited = [at for at in learner.ledger.state.audit.rows if rows[at]["gpt"]]
    right = sum(at % 5 > 0 for at in audited)
    assert (found.n, found.value) == (len(audited), pytest.approx(right / len(audited)))
    assert found.low == pytest.approx(binomtest(right, len(audited)).proportion_ci().low, abs=0.03)
    assert f"Accuracy of the hint 'gpt': {found.spelt()}" in cli("status", hinted).out
    assert (
        json.loads(cli("status", hinted, "--json").out)["estimate"]["systems"]["gpt"]["n"]
        == found.n
    )
    learner.report("r.html")
    assert "Accuracy of the hint" in Path("r.html").read_text()


def test_a_column_is_not_measured_by_answers_from_before_it_was_hidden(rows, label):
    learner = nl.Learner(pd.DataFrame(rows), classes=CLASSES, id="id", audit=0.4)
    label(learner, 80)
    learner.set_columns(hints=["gpt"])
    earlier = learner.estimate()
    assert not earlier.systems
    label(learner, 80)
    later = learner.estimate()
    assert 0 < later.systems["gpt"].n <= later.accuracy.n - earlier.accuracy.n


def test_cleaning_marks_what_changed_and_the_export_goes_round(cli, hinted, label, rows, write_csv):
    answered = set(label(nl.open(hinted), 60))
    export = cli("export", hinted).rows
    for line in export:
        changed = str(line["nl_label"] != line["gpt"].lower()).lower()
        assert line["nl_changed"] == (changed if line["gpt"] else "")
        if line["id"] in answered and line["gpt"]:
            assert float(line["nl_hint_score"]) == (changed == "false")
    scores = np.array([float(line["nl_hint_score"] or "nan") for line in export])
    assert np.nanmean(scores[::5]) < 0.2
    assert np.nanmean(scores[2::5]) > 0.9
    guess = next(line for line in export if line["nl_source"] == "model")
    guess["nl_label"] = CLASSES[CLASSES.index(guess["nl_label"]) - 1]
    cli("tell", hinted, write_csv("e.csv", export))
    assert nl.open(hinted).labels.keys() == answered | {guess["id"]}
    cli("init", "e.csv", "--label", "nl_label", *HINT)
    assert [column.name for column in nl.open("e.nextlabel").columns] == list(rows[0])
    assert list(cli("export", "e.nextlabel").rows[0]) == list(guess)
    cli("init", "e.csv", "-p", "f", "--hint", "nl_label", fails="rename it")


@pytest.mark.parametrize("by_id", [True, False])
def test_added_rows_may_lack_hints_or_bring_new_ones(cli, write_csv, rows, by_id):
    cli("init", write_csv("t.csv", rows[:100]), *HINT, *["--id", "id"] * by_id)
    learner = nl.open("t.nextlabel")
    learner.tell(learner.ask(20), ["Bug"] * 20)
    bare = [{"id": row["id"], "text": row["text"]} for row in rows[90:120]]
    assert "20 new, 0 changed" in cli("add", "t.nextlabel", write_csv("a.csv", bare)).out
    again = [row | {"gpt": "Bug", "sure": "99"} for row in rows[:100]]
    assert "0 new, 100 changed" in cli("add", "t.nextlabel", write_csv("b.csv", again)).out
    assert len(learner.labels) == 20
    assert learner.export()["gpt"].to_list() == ["Bug"] * 100 + [None] * 20
    odd = [rows[200] | {"sure": "-0.3"}]
    cli("add", "t.nextlabel", write_csv("c.csv", odd), fails="confidence column")
    assert len(cli("export", "t.nextlabel").rows) == 120
    assert len(cli("predict", "t.nextlabel", "a.csv").rows) == 30


def test_a_programs_pool_grows_with_or_without_hints(rows, tickets):
    frame = pd.DataFrame(rows)
    learner = nl.Learner(frame[:200], classes=CLASSES, hints={"gpt": "sure"})
    learner.add(frame[200:][["id", "text"]])
    with pytest.raises(nl.NextlabelError, match="confidence column"):
        learner.add(pd.DataFrame([rows[0] | {"id": "x", "sure": "500"}], index=[900]))
    assert np.mean(learner.predict()[200:] == tickets[1][200:]) > 0.8


def test_a_column_that_looks_like_a_hint_is_offered_as_one(cli, write_csv, rows):
    rows = [
        {"text": row["text"], "gpt": row["gpt"], "gpt prob": 0.5 + at / 999}
        for at, row in enumerate(rows)
    ]
    assert (
        "--hint 'gpt:gpt prob'"
        in cli("init", write_csv("t.csv", rows), "--classes", ",".join(CLASSES)).err
    )
    cli("columns", "t.nextlabel", "--show", "text,gpt")
    assert "it is a hint" in cli("columns", "t.nextlabel", "--hint", "gpt:gpt prob").out
    assert nl.open("t.nextlabel").roles.show == ["text"]
    assert "it is a hint" not in cli("columns", "t.nextlabel", "--hint", "").out
    frame = pl.DataFrame(rows).with_columns(flag=pl.int_range(300) % 2, score=0.5)
    assert likely_hints(frame, ColumnRoles()) == {"gpt": "gpt prob"}
    assert not likely_hints(frame, ColumnRoles(), [0, 1])


def test_a_file_of_nothing_but_hints(cli, write_csv, rows):
    cli(
        "init",
        write_csv("t.csv", [{"id": row["id"], "gpt": row["gpt"]} for row in rows]),
        "--id",
        "id",
        "--hint",
        "gpt",
    )
    sheet = cli("ask", "t.nextlabel", "-k", 100).rows
    cli(
        "tell",
        "t.nextlabel",
        write_csv(
            "s.csv", [line | {"nl_label": rows[int(line["id"][1:])]["gpt"]} for line in sheet]
        ),
    )
    cli("report", "t.nextlabel", "-o", "r.html")
    assert {line["nl_changed"] for line in cli("export", "t.nextlabel").rows} == {"false", ""}


def test_images_and_given_features_take_hints():
    y = np.arange(40) % 2
    pixels = np.random.default_rng(0).integers(60, size=(40, 8, 8), dtype=np.uint8)
    pixels[y == 1, :4] += 150
    frame = pd.DataFrame({"image": list(map(Image.fromarray, pixels)), "old": y})
    assert np.array_equal(nl.Learner(frame, hints=["old"]).predict(frame[["image"]]), y)
    features = pixels.reshape(40, -1) / 255
    assert np.array_equal(
        nl.Learner(frame[["old"]], hints=["old"], features=features).predict(features), y
    )


def test_a_simulation_uses_hints(cli, write_csv, tickets):
    rows = [{"noise": at * 7 % 11, "gpt": label, "y": label} for at, label in enumerate(tickets[1])]
    options = "--label", "y", "--budget", 30, "--runs", 1, "--jobs", 1, "--json", "--hint", "gpt"
    assert json.loads(cli("simulate", write_csv("t.csv", rows), *options).out)["target"] == 1
