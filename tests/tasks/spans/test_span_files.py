"""Spans through every format."""

import json
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from span_texts import CLASSES, awkward_rows, characters, trips

import nextlabel as nl
from nextlabel.io.cells import cells_of
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions

NAMES = ["city", "time of day", "B-%20"]


def marked(learner):
    labels = learner.labels
    return [
        characters(text, labels[at]) for at, text in enumerate(learner.questions.texts([*labels]))
    ]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "parquet", "conll"])
@settings(max_examples=6, suppress_health_check=list(HealthCheck))
@given(st.lists(awkward_rows(NAMES), min_size=15, max_size=15))
def test_the_same_characters_come_back(cli, suffix, rows):
    folder = Path(mkdtemp(dir="."))
    first, out, second = folder / "first", folder / f"out.{suffix}", folder / "second"
    lines = (json.dumps({"text": text, "spans": spans}) for text, spans in rows)
    (source := folder / "in.jsonl").write_text("\n".join(lines))
    cli("init", source, "-p", first, "--task", "spans", "--label", "spans", "--use", "text")
    cli("export", first, "-o", out)
    cli("init", out, "-p", second, "--task", "spans", "--label", "nl_label", "--use", "text")
    assert marked(nl.open(first)) == marked(nl.open(second)) == [characters(*row) for row in rows]
    assert "0 new labels, 15 already known" in cli("tell", first, out).out
    if suffix not in ("csv", "tsv"):  # which put an apostrophe before a formula
        assert nl.open(second).questions.texts(range(15)) == [text for text, _ in rows]


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER I-PER B-PER O I-LOC",
        "B-PER I-PER B-PER O B-LOC",
        "B-PER E-PER S-PER O S-LOC",
        "B-PER L-PER U-PER O U-LOC",
    ],
)
def test_conll_in_each_scheme(tags):
    lines = map("{} NNP {}".format, ["Ada", "King", "Byron", "#", "Ockham"], tags.split())
    text = (
        "-DOCSTART- -X- O\n\n# a comment\n"
        + "\n".join(lines)
        + "\n\n\n去\tO\n北\tB-LOC\n京\tI-LOC\n"
    )
    (path := Path("t.conll")).write_bytes(text.replace("\n", "\r\n").encode())
    table = read_table(path, ReadOptions())
    assert table.frame["text"].to_list() == ["Ada King Byron # Ockham", "去北京"]
    assert list(map(characters, table.frame["text"], cells_of(table.frame["label"]))) == [
        [("Ada King", "PER"), ("Byron", "PER"), ("Ockham", "LOC")],
        [("北京", "LOC")],
    ]


def test_a_line_that_is_not_conll_is_named(cli):
    Path("t.conll").write_text("Ada B-PER\nKing\n")
    cli("init", "t.conll", "--task", "spans", "--label", "label", fails="line 2, 'King'")


def test_conll_keeps_guesses_apart_from_labels(cli):
    texts, truth = trips(60)
    learner = nl.Learner(texts, task="spans", classes=CLASSES, path="p")
    learner.tell(range(30), truth[:30])
    written = cli("export", "p", "--format", "conll").out
    assert written == learner.export(format="conll")
    assert {len(line.split()) for line in written.splitlines()} == {0, 3}
    blocks = written.split("\n\n")
    Path("out.conll").write_text(written)
    cli("init", "out.conll", "--task", "spans", "--label", "nl_label")
    assert list(nl.open("out.nextlabel").labels.values()) == truth[:30]
    assert blocks[59].endswith(".\t_\tO")
    blocks[59] = blocks[59].removesuffix("O") + "B-day"
    Path("out.conll").write_text("\n\n".join(blocks))
    assert "1 new label" in cli("tell", "p", "out.conll").out
    assert characters(texts[59], learner.labels[59])[-1] == (".", "day")
    assert cli("export", "p", "--format", "conll", "--no-guesses").out.count("\n\n") == 31
    cli("export", "p", "--format", "conll", "--labels-only", fails="use --no-guesses")
    cli("export", "p", "--format", "conll", "-o", "out.csv", fails="must end in one of .conll")


def test_a_file_is_simulated_and_another_is_predicted(cli):
    texts, truth = trips(120)
    rows = zip(texts, truth, truth[:100] + [None] * 20, strict=True)
    lines = (json.dumps({"body": text, "y": spans, "gpt": hint}) for text, spans, hint in rows)
    Path("t.jsonl").write_text("\n".join(lines))
    given = "t.jsonl", "--task", "spans", "--label", "y", "--hint", "gpt"
    small = "--runs", 2, "--budget", 30, "--jobs", 1
    assert "micro-f1" in cli("simulate", *given, *small).out
    cli("init", *given)
    Path("new.txt").write_text("go to Lima now, trip 1.\n@ann go to Oslo")
    cli("predict", "t.nextlabel", "new.txt", "-o", "new.parquet")
    found = read_table(Path("new.parquet"), ReadOptions()).frame
    assert found["nl_label"][0].to_list() == [{"start": 6, "end": 10, "label": "city"}]
    assert '"text": "Oslo"' in cli("predict", "t.nextlabel", "new.txt").rows[1]["nl_label"]


def test_only_accepted_rows_of_a_prodigy_file_are_labels(cli):
    spans = [{"start": 3, "end": 7, "label": "city"}]
    rows = [{"spans": spans, "answer": one} for one in ("accept", "reject", "ignore")]
    rows += {"answer": "accept"}, {}, rows[0] | {"_is_binary": True}
    rows.append({"spans": [spans[0] | {"answer": "reject"}], "answer": "accept"})
    lines = (json.dumps({"text": f"to Oslo {at}", **row}) for at, row in enumerate(rows))
    Path("t.jsonl").write_text("\n".join(lines))
    cli("init", "t.jsonl", "--task", "classes", "--label", "spans", fails="--task spans")
    cli("init", "t.jsonl", "--task", "spans", "--label", "spans")
    assert nl.open("t.nextlabel").labels == {0: spans, 3: [], 6: []}


def test_a_sheet_says_how_to_answer_and_conll_counts_what_it_holds(cli, write_csv):
    write_csv("t.csv", [{"text": text} for text in trips(20)[0]])
    cli("init", "t.csv", "--task", "spans", "--classes", "city,day")
    assert "`class: words" in cli("ask", "t.nextlabel", "-k", 2, "-o", "s.xlsx").err
    offered = read_table(Path("s.xlsx"), ReadOptions(sheet="classes")).frame.write_csv()
    assert "day:" in offered
    nl.open("t.nextlabel").tell([0], [[]])
    assert "Wrote 1 row " in cli("export", "t.nextlabel", "-o", "t.conll").err
