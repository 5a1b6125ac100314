"""Several classes for a row: how answers are written, read back, merged and changed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judge_server import PRICES, MockServer
from scipy import sparse

import nextlabel as nl
from nextlabel.data.labels import objects
from nextlabel.io.cells import cells_of
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.project import Classes, Settings
from nextlabel.tasks.base import make_task

CLASSES = ["fee", "card", "lost, stolen"]
TEXTS = [f"{('fee cost', 'card pin', 'fee card', 'hello')[at % 4]} w{at}" for at in range(80)]
TRUTH = [(["fee"], ["card"], ["fee", "card"], [])[at % 4] for at in range(80)]
refused = lambda words: pytest.raises(nl.NextlabelError, match=words)  # noqa: E731


@pytest.fixture
def learner():
    return nl.Learner(TEXTS, classes=CLASSES, task="multilabel")


def started(cli, columns, *options, name="rows.csv", **expected):
    frame = pl.DataFrame({"text": TEXTS[: len(next(iter(columns.values())))], **columns})
    frame.write_csv(name) if name.endswith("csv") else frame.write_parquet(name)
    cli("init", name, "-p", "p", "--task", "multilabel", *options, **expected)
    return None if expected else nl.open("p")


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        *((one, ["fee", "card"]) for one in ("card; Fee;", "fee|card", "fee, card", "fee\ncard")),
        *((one, ["fee", "card"]) for one in ("['fee' 'card']", "('fee', 'card')", "{fee,card}")),
        *((one, ["fee", "card"]) for one in ({"card", "fee"}, np.array(["fee", "card", "fee"]))),
        *((one, ["fee", "card"]) for one in ([1, 1, 0], {"fee": True, "card": "x"})),
        *((one, []) for one in ([], (), "[]", " (None) ", [0, 0, 0], {"fee": 0})),
        ("fee; lost, stolen", ["fee", "lost, stolen"]),
        ('["lost, stolen"]', ["lost, stolen"]),
    ],
)
def test_the_ways_to_write_an_answer(learner, answer, names):
    learner.tell([0], [answer])
    assert learner.labels == {0: names}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("fee; crad", "'crad' is not one of the classes"),
        ("none", r"give \(none\)"),
        (";", "names no class"),
        ([None], "got a blank"),
        ([["fee"]], "A class is a text"),
        ("[['fee'], ['card']]", "cannot be read"),
        ([1, 1], "each of the 3 classes"),
        ({"fee": 0.7}, "needs a 1 or a 0"),
        ("fee; (skip)", "skips the row"),
    ],
)
def test_what_is_no_answer_is_refused(learner, answer, words):
    with refused(words):
        learner.tell([0, 1], [["fee"], answer])
    assert learner.labels == {}


def test_none_applies_is_neither_a_blank_nor_a_skip(learner):
    told = learner.tell([0, 1, 2, 3], [[], None, " ", "(skip)"])
    assert (told.labelled, told.blank, told.skipped, learner.labels) == (1, 2, 1, {0: []})
    learner.run(lambda rows: [[], None], budget=2, batch=2)
    assert (learner.status().labelled, learner.status().skipped) == (2, 2)


def test_a_lone_id_takes_its_whole_list(learner):
    for row, answer in enumerate([["fee", "card"], [], ["fee"], [["card"]], "card"]):
        learner.tell(row, answer)
    assert list(learner.labels.values()) == [["fee", "card"], [], ["fee"], ["card"], ["card"]]


@pytest.mark.parametrize("make", [list, np.array, sparse.csr_array, "pandas", "polars"])
def test_a_matrix_of_zeros_and_ones(make):
    """Classes may be numbers, and still [0, 1] is no list of them here."""
    learner, y = nl.Learner(TEXTS, classes=[0, 1], task="multilabel"), [[0, 1], [1, 0], [0, 0]]
    if make == "pandas":
        y = pd.DataFrame(y, index=[5, 6, 7]).iloc[::-1, ::-1]
    else:
        y = pl.DataFrame(y, ["0", "1"], orient="row") if make == "polars" else make(y)
    learner.tell([5, 6, 7], y)
    assert learner.labels == {5: [1], 6: [0], 7: []}
    learner.add(
        pd.Series(["a new", "b new", "c new"], [80, 81, 82]),
        label=y.sort_index() if make == "pandas" else y,
    )
    assert list(learner.labels.values())[3:] == [[1], [0], []]


def test_a_frame_needs_a_column_for_every_class(learner):
    with refused("No column is named for 'lost, stolen'"):
        learner.tell([0], pd.DataFrame({"fee": [1], "card": [0]}))


@pytest.mark.parametrize(
    "make", [pl.Series, lambda y: pl.Series(y).to_pandas(), lambda y: list(map(set, y))]
)
def test_lists_may_come_in_any_container(learner, make):
    learner.tell(range(20), TRUTH[:20])
    learner.export()
    learner.tell(range(20, 32), make(TRUTH[20:32]))
    learner.add(["a new", "b new"], label=make(TRUTH[2:4]))
    assert list(learner.labels.values()) == [*TRUTH[:32], *TRUTH[2:4]]
    with refused("repeat the guesses"):
        learner.tell(range(82), learner.export()["nl_label"])


NAMES = st.text(st.sampled_from("ab1 ;,|[]'\"()\n=é"), min_size=1, max_size=5).map(str.strip)


@given(
    st.lists(NAMES.filter(bool) | st.sampled_from(["(none)", "NA", "a; b"]), unique=True), st.data()
)
def test_any_names_come_back_from_a_cell(names, data):
    task = make_task(Settings(task="multilabel"), Classes(names))
    columns, keys = task.columns_class(task), st.sets(st.sampled_from(range(len(names) + 1)))
    values = [sorted(data.draw(keys) - {len(names)}) for _ in range(4)]
    cells = columns.cells(objects([*values, None]), np.arange(5) < 4)
    for column in (cells, columns.as_text(cells.to_frame())):
        *answers, blank = columns.answers(column.to_frame(), column.name)
        assert (list(map(task.parse, answers)), blank) == (values, None)


@pytest.mark.parametrize(
    "cells",
    [
        ["fee; card", "(none)", None, "card", "NA"],
        ["['fee', 'card']", "[]", "", "['card']", "nan"],
        ["fee|card", "[]", None, "card", None],
        [["fee", "card"], [], None, ["card"], None],
    ],
)
def test_a_files_labels_are_imported(cli, cells):
    learner = started(cli, {"tags": cells}, "--label", "tags", name="rows.parquet")
    assert learner.labels == {0: ["card", "fee"], 1: [], 3: ["card"]}


def test_commas_part_classes_only_once_those_are_named(cli):
    cells = {"tags": ["fee,card", "card", "fee"]}
    started(cli, cells, "--label", "tags", fails="could be one class or several")
    assert started(cli, cells, "--label", "tags", "--classes", "fee,card").labels[0] == [
        "fee",
        "card",
    ]


def test_numbers_take_the_names_that_a_parquet_file_gives_them(cli):
    about = {"info": {"features": {"tags": {"feature": {"names": ["fee", "card", "pin"]}}}}}
    frame = pl.DataFrame({"text": TEXTS[:3], "tags": [[0, 1], [], [1]]})
    frame.write_parquet("rows.parquet", metadata={"huggingface": json.dumps(about)})
    cli("init", "rows.parquet", "-p", "p", "--task", "multilabel", "--label", "tags")
    assert list(nl.open("p").labels.values()) == [["fee", "card"], [], ["card"]]


@pytest.mark.parametrize("named", ["is fee,is card", "is *"])
def test_a_column_for_each_class(cli, write_csv, named):
    ticks = {"is fee": ["1", "0", None, "TRUE"], "is card": ["1", "0", None, "no"]}
    learner = started(cli, ticks, "--label", named)
    assert learner.labels == {0: ["is fee", "is card"], 1: [], 3: ["is fee"]}
    assert "is fee" not in cli("ask", "p").out
    assert cli("columns", "p").out.count("unused: it is the label") == 2
    cli("add", "p", write_csv("more.csv", [{"text": "new", "is fee": 0, "is card": 1}]))
    assert learner.labels[4] == ["is card"]
    cli("add", "p", write_csv("more.csv", [{"text": "newer"}]))
    cli(
        "add", "p", write_csv("more.csv", [{"text": "x", "is fee": 1}]), fails="no column 'is card'"
    )


def test_a_blank_among_the_columns_is_a_no_only_where_no_zero_is_written(cli):
    started(cli, {"a": [1, 0], "b": [None, 1]}, "--label", "a,b", fails="'b' needs a 1 or a 0")
    started(cli, {"a": [1], "b": [0]}, "--label", "a,b", "--classes", "a,b,c", fails="for 'c'")
    learner = started(cli, {"a": ["x", None, None], "b": [None, "x", None]}, "--label", "a,b")
    assert learner.labels == {0: ["a"], 1: ["b"]}
    cli("init", "rows.csv", "-p", "q", "--label", "a,b", fails="--task multilabel")


def test_columns_that_give_the_classes_away_are_not_learnt_from(capsys):
    ticks = {name: [int(name in answer) for answer in TRUTH] for name in ("fee", "card")}
    frame = pl.DataFrame({"text": TEXTS, "old": TRUTH, "cell": map("; ".join, TRUTH), **ticks})
    corpus = nl.Learner(frame, classes=CLASSES, task="multilabel").project.store.corpus
    assert [column.name for column in corpus.plan() if column.kind != "unused"] == ["text"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_an_export_has_lists_where_the_format_does(cli, suffix):
    started(cli, {"tags": TRUTH[:40] + [None] * 40}, "--label", "tags", name="rows.parquet")
    cli("export", "p", "-o", out := Path(f"out.{suffix}"))
    cells = cells_of(read_table(out, ReadOptions()).frame["nl_label"])
    lists = [sorted(answer) for answer in TRUTH]
    assert cells == (
        [*map("; ".join, (one or ["(none)"] for one in lists))] if len(suffix) < 5 else lists
    )
    assert "0 new labels" in cli("tell", "p", out).out
    cli("init", out, "-p", "q", "--task", "multilabel", "--label", "nl_label", "--ignore", "tags")
    assert nl.open("q").labels == nl.open("p").labels


def test_merging_and_removing_classes_keeps_the_rest_of_each_answer(learner):
    learner.tell(range(3), [["fee", "card"], ["card", "lost, stolen"], ["lost, stolen"]])
    with refused("take it out of those labels"):
        learner.remove_classes("lost, stolen")
    learner.remove_classes("lost, stolen", unlabel=True)
    learner.merge_classes(["card"], "fee")
    assert learner.labels == {0: ["fee"], 1: ["fee"], 2: []}


def test_people_are_outvoted_class_by_class(learner):
    for who, answer in {"a": ["fee", "card"], "b": ["fee"], "c": ["card", "lost, stolen"]}.items():
        learner.tell([0], [answer], who=who)
    assert (learner.labels, list(learner.conflicts)) == ({0: ["fee", "card"]}, [0])


def test_a_panel_trusts_its_reliable_members(learner):
    random = np.random.default_rng(0)
    for who in ("a", "b"):
        learner.tell(range(30), TRUTH[:30], who=who)
    learner.tell([30], [["fee"]], who="a")
    learner.tell(
        range(31), np.vstack([random.random((30, 3)) < 0.5, [False, True, False]]), who="c"
    )
    assert learner.labels == dict(enumerate([*TRUTH[:30], ["fee"]]))


def test_a_judge_may_say_that_none_applies_or_that_it_cannot_tell():
    learner = nl.Learner(TEXTS[:4], classes=CLASSES, task="multilabel")
    replies = dict(zip(TEXTS, [["FEE"], None, ["fee", "made up"], []], strict=False))
    with MockServer(lambda row: replies[row["text"]]) as server:
        nl.Judge(server.url, "m", max_cost=9, **PRICES).label(learner, 4, ranked=False)
    assert (learner.labels, learner.skipped.tolist()) == ({0: ["fee"], 3: []}, [1])


def test_the_same_columns_are_read_after_the_classes_change(cli, write_csv):
    ticks = {"a": [1, 0, 0], "b": [0, 1, 0], "c": [0, 0, 1]}
    learner = started(cli, ticks, "--label", "a,b,c")
    some = write_csv("some.csv", [{"text": "some", "a": 1, "b": 1}])
    cli("add", "p", some, "--label", "a,b", fails="No column is named for 'c'")
    learner.rename_class("a", "first")
    learner.remove_classes("b", unlabel=True)
    learner.add_classes(["new"])
    cli("add", "p", write_csv("more.csv", [{"text": "more", "a": 1, "b": 1, "c": 0}]))
    assert learner.labels[3] == ["first"]
    assert learner.history[-1]["classes"] == ("a", "b", "c")


@pytest.mark.parametrize("options", [(), ("--classes", "spam")])
def test_a_lone_column_of_zeros_and_ones_is_one_class(cli, options):
    learner = started(cli, {"spam": [1, 0, None]}, "--label", "spam", *options)
    assert learner.labels == {0: ["spam"], 1: []}


@pytest.mark.parametrize("answer", ["None", "-", "fee; (none)", ["(none)"]])
def test_a_way_of_saying_none_makes_no_class(answer):
    learner = nl.Learner(TEXTS, task="multilabel")
    with refused("not one of the classes"):
        learner.tell([0], [answer])
    assert not len(learner.classes)


def test_a_column_of_several_classes_is_offered_as_a_hint(cli):
    cells = ["; ".join(answer) or "(none)" for answer in TRUTH]
    pl.DataFrame({"text": TEXTS, "gpt": cells}).write_csv("rows.csv")
    told = cli("init", "rows.csv", "--task", "multilabel", "--classes", "fee,card")
    assert "--hint gpt" in told.err
