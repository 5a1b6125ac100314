"""A column of labels gives its classes, or a question."""

import json
from pathlib import Path

import polars as pl
import pytest

import nextlabel as nl

TEXTS = ["I was charged twice", "The app will not start", "Where is it", "Saving fails"]


def counts(project="p"):
    status = nl.open(project).status()
    return dict(zip(status.classes, status.class_counts, strict=True))


@pytest.fixture
def init(cli, write_csv):
    def init(labels, *options, fails=None):
        write_csv("f.csv", [{"text": f"row w{at}", "y": one} for at, one in enumerate(labels)])
        cli("init", "f.csv", "-p", "p", "--label", "y", *options, fails=fails)
        return None if fails else counts()

    return init


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["Pro", "pro", "Pro", "Free"], "Pro,pro,Free", {"Pro": 2, "pro": 1, "Free": 1}),
        (["Pro", "pro", "Pro", "Free"], "Pro,Free", {"Pro": 3, "Free": 1}),
        (["NA", "EU", "APAC", ""], "NA,EU,APAC", {"NA": 1, "EU": 1, "APAC": 1}),
        (["NA", "EU", "APAC", ""], "EU,APAC", {"EU": 1, "APAC": 1}),
        (["-1", "0", "1", "1"], "-1,0,1", {"-1": 1, "0": 1, "1": 2}),
        (["-1", "0", "1", "1"], "0,1", {"0": 1, "1": 2}),
    ],
)
def test_what_could_be_read_two_ways_is_asked(init, labels, classes, expected):
    init(labels, fails="Name the classes with --classes")
    assert init(labels, f"--classes={classes}") == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["-1", "1", "1"], {"-1": 1, "1": 2}),
        (["-2", "-1", "0"], {"-1": 1, "-2": 1, "0": 1}),
        (["-1", "0", "1", "2"], {"0": 1, "1": 1, "2": 1}),
        (["-1", "bug", "billing "], {"billing": 1, "bug": 1}),
        (["['bug']", '["billing"]', "[]", "bug"], {"billing": 1, "bug": 2}),
        (["[urgent] bug", "[other]"], {"[other]": 1, "[urgent] bug": 1}),
    ],
)
def test_what_is_clear_is_read(init, labels, expected):
    assert init(labels) == expected


@pytest.mark.parametrize("name", ["f.jsonl", "f.parquet"])
def test_lists(cli, name):
    def write(labels):
        frame = pl.DataFrame({"text": TEXTS, "label": labels})
        frame.write_ndjson(name) if name == "f.jsonl" else frame.write_parquet(name)

    write([["billing", "bug"], ["bug"], [], []])
    cli("init", name, "-p", "p", "--label", "label", fails="a row takes one label")
    write([["billing"], ["bug"], [], []])
    assert "4 rows, 2 labelled" in cli("init", name, "-p", "p", "--label", "label").out
    assert counts() == {"billing": 1, "bug": 1}


def test_hugging_faces_numbers_get_their_names(cli):
    label = {"names": ["billing", "bug"], "_type": "ClassLabel"}
    about = {"huggingface": json.dumps({"info": {"features": {"label": label}}})}
    pl.DataFrame({"text": TEXTS, "label": [0, 1, -1, -1]}).write_parquet(
        "f.parquet", metadata=about
    )
    cli("init", "f.parquet", "-p", "p", "--label", "label")
    assert nl.open("p").labels == {0: "billing", 1: "bug"}
    pl.DataFrame({"text": ["new", "newer"], "label": [1, -1]}).write_parquet(
        "g.parquet", metadata=about
    )
    cli("add", "p", "g.parquet")
    assert counts() == {"billing": 1, "bug": 2}


def test_na_on_a_sheet_is_not_dropped_where_any_answer_makes_a_class(cli):
    Path("f.txt").write_text("\n".join(TEXTS))
    Path("s.csv").write_text("nl_id,nl_label\n0,NA\n1,EU\n")
    cli("init", "f.txt", "-p", "p")
    cli("tell", "p", "s.csv", fails="could be a class")
    cli("classes", "p", "add", "NA")
    cli("tell", "p", "s.csv")
    assert counts() == {"NA": 1, "EU": 1}
