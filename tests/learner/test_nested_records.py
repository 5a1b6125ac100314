"""A nested field does whatever a column does, and its row comes back as it came."""

import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from judge_server import PRICES, MockServer, row_of
from PIL import Image

import nextlabel as nl

CLASSES = ["billing", "bug", "other"]


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def used(learner):
    return {one.name: one.kind for one in learner.store.column_plan() if one.kind != "unused"}


@pytest.fixture
def pairs(tickets):
    return list(zip(*tickets, strict=True))[:120]


@pytest.fixture
def records(pairs):
    """The first 60 have their label, and every row has a hint."""
    return [
        {
            "data": {"text": text, "key": f"T{at}", "y": label if at < 60 else None},
            "meta": {"thread": at // 3, "size": at % 7, "model": [{"guess": label}]},
        }
        for at, (text, label) in enumerate(pairs)
    ]


@pytest.fixture
def chats(pairs):
    """As for fine-tuning: the first 60 end with their class, as the assistant's reply."""
    return [
        {
            "messages": [
                {"role": "system", "content": "Sort the ticket."},
                {"role": "user", "content": [{"type": "text", "text": text}]},
                *[{"role": "assistant", "content": label}] * (at < 60),
            ]
        }
        for at, (text, label) in enumerate(pairs)
    ]


def as_file(form, records):
    if form == "jsonl":
        return write("f.jsonl", records)
    if form == "json":
        Path("f.json").write_text(json.dumps({"count": 120, "results": records}, indent=1))
    elif form == "csv":
        pl.DataFrame([{k: json.dumps(v) for k, v in row.items()} for row in records]).write_csv(
            "f.csv"
        )
    else:
        Path("f").mkdir()
        pl.DataFrame(records).write_parquet("f/0.parquet" if form == "folder" else "f.parquet")
    return "f" if form == "folder" else f"f.{form}"


@pytest.mark.parametrize("form", ["jsonl", "json", "csv", "parquet", "folder"])
def test_every_role_by_path(cli, records, pairs, form):
    roles = "--id data.key --label data.y --group meta.thread --hint meta.model[0].guess"
    cli("init", as_file(form, records), *roles.split(), "--ignore", "Meta.Size", "--audit", 0)
    learner, truth = nl.open("f.nextlabel"), [label for _, label in pairs]
    assert used(learner) == {"data.text": "text"}
    assert learner.status().labelled == 60
    assert learner.ledger.state.groups[:4].tolist() == [0, 0, 0, 3]
    cli("ask", "f.nextlabel", "-k", 5, "-o", "sheet.csv")
    sheet = pl.read_csv("sheet.csv")
    assert sheet.columns[2:-1] == ["data.text", "data.key", "meta.thread", "meta.size"]
    answers = [truth[int(key[1:])] for key in sheet["nl_id"]]
    sheet.with_columns(nl_label=pl.Series(answers)).write_csv("sheet.csv")
    cli("tell", "f.nextlabel", "sheet.csv")
    assert learner.status().labelled == 65
    assert "guess" not in str(learner.rows(["T70"]).to_dicts())
    cli("export", "f.nextlabel", "-o", "out.jsonl")
    out = read("out.jsonl")
    assert [row["nl_label"] for row in out] == truth
    if form != "csv":
        assert [{"data": row["data"], "meta": row["meta"]} for row in out] == records


@pytest.mark.parametrize("pool", [list, pl.DataFrame, pd.DataFrame])
def test_a_programs_records(records, pairs, pool):
    texts, truth = zip(*pairs, strict=True)
    roles = {"id": "data.key", "group": "meta.thread", "hints": ["meta.model.0.guess"]}
    learner = nl.Learner(pool(records[:100]), classes=CLASSES, use=["data.text"], **roles)
    learner.tell([f"T{at}" for at in range(30)], truth[:30])
    assert learner.add(pool(records[90:])).new == 20
    assert used(learner) == {"data.text": "text"}
    shown = learner.rows(["T5"])
    assert "guess" not in str(shown if pool is list else shown["meta"].to_list())
    assert learner.predict(pool(records[100:])).tolist() == list(truth[100:])
    assert list(learner.export()["data"]) == [row["data"] for row in records]
    assert learner.search(texts[77]).tolist()[0] == "T77"
    with pytest.raises(nl.NextlabelError, match=r"lack columns.*'data\.text'"):
        learner.predict(pool([{"data": {"body": "refund"}}]))


def test_odd_values_come_back_as_they_came(cli, pairs):
    odd = [
        {"b": 1, "a": None},
        {"a": 2**70, "c": {"d": []}},
        {"c": {}, "b": 1.0},
        {"b": [1, 2.5, None, "x"], "": "é"},
    ]
    rows = [
        {"text": text, "odd": odd[at % 4], "box": [at, 0.5, 2**60 + 1]}
        for at, (text, _) in enumerate(pairs[:12])
    ]
    cli("init", write("f.jsonl", rows), "--classes", "a,b")
    for name in ("out.jsonl", "out.parquet"):
        cli("export", "f.nextlabel", "-o", name)
    given = [{key: row[key] for key in rows[0]} for row in read("out.jsonl")]
    assert json.dumps(given) == json.dumps(rows)
    spelt = pl.read_parquet("out.parquet")["odd"].to_list()
    assert spelt == [json.dumps(row["odd"], ensure_ascii=False) for row in rows]


def test_a_dot_in_a_columns_own_name(cli, pairs):
    rows = [
        {"a": {"x": at % 2}, "a.text": text, "a.y": label, "n": at % 3, "n.1": at % 5}
        for at, (text, label) in enumerate(pairs[:30])
    ]
    cli("init", write("f.jsonl", rows), "--label", "a.y", "--ignore", "a,n")
    assert used(nl.open("f.nextlabel")) == {"a.text": "text", "n.1": "number"}
    cli("init", "f.jsonl", "-p", "p", "--label", "a.z", fails="There is no column 'a.z'")


def test_naming_an_object_never_shows_its_label(cli, records):
    cli("init", write("f.jsonl", records), "--label", "data.y", "--use", "data")
    cli("columns", "f.nextlabel", "--show", "data")
    roles = nl.open("f.nextlabel").ledger.state.settings.roles
    assert roles.use == roles.show == ["data.text", "data.key"]


def test_labels_in_a_list_of_objects(cli, pairs):
    rows = [
        {"title": text, "labels": [{"name": name, "colour": name[:2]} for name in (label, "new")]}
        for text, label in pairs[:30]
    ]
    cli("init", write("f.jsonl", rows), "--label", "labels.name", "--task", "multilabel")
    learner = nl.open("f.nextlabel")
    assert used(learner) == {"title": "text"}
    assert {*learner.export()["nl_label"][0]} == {pairs[0][1], "new"}


def test_spans_in_a_field(cli):
    span = {"start": 3, "end": 7, "label": "city"}
    rows = [
        {"data": {"text": f"to Oslo {at}", "lang": "en"}, "a": {"s": [span]}} for at in range(9)
    ]
    rows += [{"data": {"text": "to Oslo now"}}]
    cli("init", write("f.jsonl", rows), "--task", "spans", "--label", "a.s", "--audit", 0)
    cli("export", "f.nextlabel", "-o", "out.jsonl")
    assert read("out.jsonl")[-1]["nl_label"] == [span]


def test_adding_changes_only_what_a_labeller_read(cli, records):
    cli("init", write("f.jsonl", records[:80]), "--id", "data.key", "--label", "data.y")
    learner = nl.open("f.nextlabel")
    records[0]["data"] = dict(reversed(records[0]["data"].items()))
    records[1]["data"] |= {"text": "another text", "y": None}
    records[70]["data"]["y"] = "bug"
    added = learner.add(write("more.jsonl", records))
    assert (added.new, added.changed_labelled) == (40, ["T1"])
    assert learner.status().labelled == 60
    cli("export", "f.nextlabel", "-o", "out.csv")
    assert learner.add("out.csv").changed == 0
    other = [{"data": {"key": "N1", "body": "x"}, "meta": records[0]["meta"]}]
    cli("add", "f.nextlabel", write("other.jsonl", other), fails="has: 'data.text'")


def test_labels_added_from_another_field_are_not_learnt_from(cli, records):
    cli("init", write("f.jsonl", records[60:]), "--classes", "billing,bug,other")
    for row in records[:60]:
        row["data"]["gold"], row["data"]["y"] = row["data"]["y"], None
    cli("add", "f.nextlabel", write("more.jsonl", records[:60]), "--label", "data.gold")
    learner = nl.open("f.nextlabel")
    assert learner.status().labelled == 60
    assert "data.gold" not in learner.store.corpus.fields.names


def test_a_chats_reply_as_its_label(cli, chats, pairs):
    texts, truth = zip(*pairs, strict=True)
    cli("init", write("f.jsonl", chats), "--label", "messages.assistant", "--audit", 0)
    learner = nl.open("f.nextlabel")
    learner.write_sheet("sheet.csv", [0, 100])
    with Path("sheet.csv").open() as file:
        shown = [row["messages"] for row in csv.DictReader(file)]
    assert shown == [f"system: Sort the ticket.\nuser: {texts[at]}" for at in (0, 100)]
    answered, bare = learner.store.corpus.recipe, [{"messages": chats[0]["messages"][:2]}]
    assert answered.texts(answered.used(chats[:1])) == answered.texts(answered.used(bare))
    cli("export", "f.nextlabel", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["nl_label"].to_list() == list(truth)
    cli("model", "f.nextlabel", "-o", "shipped")
    predict = runpy.run_path("shipped/predict.py")["predict"]
    assert predict(chats[:1]) == predict(bare)
    assert np.mean([one["label"] == truth[at] for at, one in enumerate(predict(chats))]) > 0.9


def test_a_sheet_of_chats_knows_its_rows(cli, chats):
    rows = [row | {"id": at} for at, row in enumerate(chats[60:])]
    cli("init", write("f.jsonl", rows), "--id", "id", "--classes", "a,b", "--show", "messages")
    cli("ask", "f.nextlabel", "-k", 4, "-o", "sheet.csv")
    sheet = pl.read_csv("sheet.csv").with_columns(nl_label=pl.lit("a"))
    sheet.with_columns(pl.col("nl_id").reverse()).write_csv("moved.csv")
    cli("tell", "f.nextlabel", "moved.csv", fails="the cells of another id's row")
    changed = {"id": sheet["nl_id"][0], "messages": [{"role": "user", "content": "Other words"}]}
    cli("add", "f.nextlabel", write("more.jsonl", [changed]))
    sheet.write_csv("sheet.csv")
    cli("tell", "f.nextlabel", "sheet.csv")
    assert nl.open("f.nextlabel").status().labelled == 3


def test_a_judge_reads_every_turn_of_a_long_chat(chats):
    for row in chats:
        row["messages"][0]["content"] = "Be kind. " * 5000
    learner = nl.Learner.from_file(write("f.jsonl", chats), label="messages.assistant", audit=0)
    with MockServer(lambda row: "bug") as server:
        nl.Judge(server.url, "m", max_cost=5, **PRICES).label(learner, 1, ranked=False)
    system, user = row_of(server.bodies[0])["messages"]
    assert system["content"].endswith("[cut short]")
    assert user in [
        {"role": "user", "content": c["messages"][1]["content"][0]["text"]} for c in chats
    ]


def test_a_stream_hides_the_models_fields(cli, pairs):
    rows = [
        {"event": {"id": at, "text": text, "out": {"p": [0.5, 0.5]}, "prediction": "a"}}
        for at, (text, _) in enumerate(pairs[:30])
    ]
    options = "--project p --proba event.out.p --id event.id --classes a,b --rate 0.9"
    cli("stream", write("f.jsonl", rows), *options.split())
    assert (
        cli("ask", "p", "-k", 1).out.split()[0] == "nl_id,nl_label,event.id,event.text,nl_project"
    )
    assert used(nl.open("p")) == {"event.text": "text"}


def test_dicts_need_not_all_have_a_key(pairs):
    rows = [{"text": f"{text} {at}" * 30} for at in range(25) for text, _ in pairs]
    rows[7]["note"], rows[8]["note"] = "only two rows have one", "and these differ in it"
    learner = nl.Learner(rows, classes=CLASSES)
    learner.tell(range(30), [label for _, label in pairs[:30]])
    assert len(learner.ask(5)) == 5
    assert learner.predict(rows[:1]).tolist() == [pairs[0][1]]
    with pytest.raises(nl.NextlabelError, match="lack columns"):
        learner.predict([{"body": "refund", "note": "x"}])


def test_a_last_turn_that_is_the_users_is_no_label(cli, chats):
    label = "--label", "messages[-1].content"
    cli("init", write("f.jsonl", chats), *label, fails="give 'messages.assistant'")
    cli("init", write("f.jsonl", chats[:60]), *label)
    assert nl.open("f.nextlabel").status().labelled == 60


def test_pairs_of_chats_come_back_as_chats(cli, chats):
    rows = [
        {"pair": {"a": one["messages"], "b": other["messages"]}, "won": "first"}
        for one, other in zip(chats[:10], chats[10:20], strict=True)
    ]
    cli("init", write("f.jsonl", rows), "--pair", "pair.a,pair.b", "--label", "won")
    cli("export", "f.nextlabel", "-o", "out.jsonl")
    given = [{"a": row["chosen"], "b": row["rejected"]} for row in read("out.jsonl")]
    assert given == [row["pair"] for row in rows]


def test_nested_paths_of_images_must_start_where_the_projects_do(cli):
    for folder in (Path("a"), Path("b")):
        folder.mkdir()
        for at in range(4):
            Image.linear_gradient("L").rotate(90 * at).save(folder / f"{at}.png")
        write(folder / "f.jsonl", [{"data": {"image": f"{at}.png"}} for at in range(4)])
    cli("init", "a/f.jsonl", "--classes", "x,y")
    assert used(nl.open("a/f.nextlabel")) == {"data.image": "image"}
    cli("ask", "a/f.nextlabel", "-o", "sheet.xlsx")
    cli("add", "a/f.nextlabel", "b/f.jsonl", fails="or give it absolute paths")
