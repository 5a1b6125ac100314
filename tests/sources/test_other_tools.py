"""The exports of doccano and Prodigy, and Hugging Face data sets."""

import json
from io import BytesIO
from pathlib import Path

import datasets
import polars as pl
import pytest
from PIL import Image

import nextlabel as nl

OSLO = [{"start": 5, "end": 9, "label": "city"}]


def made(rows, **options):
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return nl.Learner.from_file("t.jsonl", **options)


def learnt_from(learner):
    return [column.name for column in learner.columns if column.kind != "unused"]


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ({"label": ["a"]}, "a"),
        ({"label": ["a", "b"]}, ["a", "b"]),
        ({"label": [[5, 9, "city"]]}, OSLO),
        ({"label": [[6, 10, "city"]]}, OSLO),
        ({"entities": [{"id": 3, "label": "city", "start_offset": 6, "end_offset": 10}]}, OSLO),
        ({"annotations": [{"label": 7, "user": 1}]}, "7"),
    ],
)
def test_doccano(answer, label):
    rows = [{"id": 7, "text": "\U0001f600 to Oslo now", "Comments": ["a city"]} | answer]
    rows.append({"id": 8, "text": "nobody read this", "Comments": []} | {key: [] for key in answer})
    learner = made(rows)
    assert (learner.labels, learnt_from(learner)) == ({7: label}, ["text"])


def test_a_file_that_only_looks_like_doccanos_keeps_its_empty_lists():
    rows = [{"id": 1, "text": "go to Oslo", "label": [[6, 10, "city"]]}]
    rows.append({"id": 2, "text": "stay", "label": []})
    assert list(made(rows).labels) == [0]
    assert list(made(rows, path="named", label="label", task="spans").labels) == [0, 1]


def question(text, answer="accept", who="set-a", **rest):
    hashes = {"_input_hash": 7919 * int(text[-1]) ** 3, "_task_hash": len(str(rest))}
    return {"text": f"I in {text}", "answer": answer, "_annotator_id": who} | hashes | rest


def test_prodigys_choices():
    options = [{"id": 1, "text": "a"}, {"id": "b", "text": "The second"}, {"id": 3, "text": "c"}]
    rows = [
        question("Oslo 1", accept=[1]),
        question("Oslo 1", accept=["b"], who="set-b"),
        question("Oslo 2", accept=["b"]),
        question("Oslo 3", "reject", accept=[1]),
        question("Oslo 4", "ignore", accept=[1]),
    ]
    rows = [row | {"options": options, "meta": {"score": at / 7}} for at, row in enumerate(rows)]
    learner = made(rows)
    assert (learner.status().rows, learner.classes) == (4, ["a", "b", "c"])
    assert (learner.labels.keys(), learner.conflicts) == ({0, 1}, {0: {"set-a": "a", "set-b": "b"}})
    assert learnt_from(learner) == ["text"]
    several = made([row | {"config": {"choice_style": "multiple"}} for row in rows[2:]], path="m")
    assert several.labels == {0: ["b"]}
    learner.export("out.csv", guesses=False)
    assert learnt_from(nl.Learner.from_file("out.csv", label="nl_label")) == ["text"]


def test_prodigys_choices_about_two_mentions_stay_apart():
    mentions = [[{"start": at, "end": at + 1}] for at in (0, 5)]
    rows = [
        question("Oslo 1", accept=[one], spans=spans, _view_id="choice")
        for one, spans in zip("ab", mentions, strict=True)
    ]
    assert made(rows).labels == {0: "a", 1: "b"}


def test_prodigys_yes_or_no():
    verdicts = enumerate(["accept", "reject", "ignore"])
    rows = [question(f"Oslo {at}", answer, label="SPAM") for at, answer in verdicts]
    assert made(rows).labels == {0: "SPAM", 1: "not SPAM"}
    assert made(rows, path="named", classes=["ham", "spam"]).labels == {0: "spam", 1: "ham"}
    rows += question("Oslo 0", "reject", label="AD"), question("Oslo 3", label="AD")
    assert made(rows, path="two").labels == {0: "SPAM", 3: "AD"}
    assert made(rows, path="several", task="multilabel").labels == {0: ["SPAM"]}


def test_prodigys_spans():
    rows = [
        question("Oslo 1", spans=OSLO, _view_id="ner_manual", tokens=[{"text": "I"}]),
        question("Oslo 2", _view_id="ner_manual"),
        question("Oslo 3", spans=OSLO, _view_id="ner"),
        question("Oslo 4", "reject", spans=OSLO, _view_id="ner_manual"),
    ]
    assert made(rows).labels == {0: OSLO, 1: []}
    assert made(rows[2:], path="none", label="spans", task="spans").labels == {}


@pytest.fixture
def reviews():
    label = datasets.ClassLabel(names=["neg", "pos", "mixed"])
    rows = {"text": ["awful film", "lovely film", "a film"], "label": [0, 1, -1]}
    features = datasets.Features({"text": datasets.Value("string"), "label": label})
    return datasets.Dataset.from_dict(rows, features)


@pytest.mark.parametrize("way", ["parquet", "parquet folder", "saved", "splits", "object"])
def test_hugging_faces_classes_and_minus_one(reviews, way):
    if way == "object":
        learner = nl.Learner(reviews)
    elif "parquet" in way:
        reviews.to_parquet(file := Path("set", "train.parquet"))
        learner = nl.Learner.from_file(file.parent if "folder" in way else file)
    else:
        splits = {"train": reviews.select([0, 1]), "test": reviews.select([2])}
        (reviews if way == "saved" else datasets.DatasetDict(splits)).save_to_disk("set")
        learner = nl.Learner.from_file("set")
    assert (learner.labels, learner.classes) == ({0: "neg", 1: "pos"}, ["neg", "pos", "mixed"])
    assert learnt_from(learner) == ["text"]
    assert learner.export(guesses=False)["text", "label"].to_dict(as_series=False) == reviews[:]
    more = reviews.map(lambda row: {"text": row["text"] + " again"}).select([1, 2])
    assert learner.add(more).new == 2
    assert learner.labels == {0: "neg", 1: "pos", 3: "pos"}


def test_a_data_sets_labels_can_be_left_and_do_not_undo_a_correction(reviews):
    assert nl.Learner(reviews, ignore="label", classes=["neg", "pos"]).labels == {}
    nl.Learner(reviews, path="kept").tell([0], ["mixed"])
    assert nl.Learner(reviews, path="kept").labels == {0: "mixed", 1: "pos"}


def test_an_images_file_name_does_not_give_its_class_away():
    def image(at):
        Image.new("RGB", (8, 8), (9 * at, 0, 0)).save(png := BytesIO(), "PNG")
        return {"bytes": png.getvalue(), "path": f"{('cat', 'dog')[at % 2]} photo.png"}

    features = datasets.Features({"image": datasets.Image()})
    learner = nl.Learner(datasets.Dataset.from_dict({"image": [*map(image, range(8))]}, features))
    assert (learnt_from(learner), learner.roles.hidden) == (["image.bytes"], ["image.path"])


def test_a_tag_for_each_word_is_a_span():
    def tags(*names):
        return datasets.Sequence(datasets.ClassLabel(names=list(names)))

    words = datasets.Sequence(datasets.Value("string"))
    features = {"tokens": words, "pos": tags("N", "V"), "ner_tags": tags("O", "B-city", "I-city")}
    rows = {"tokens": [["to", "New", "York"], ["hi"]], "pos": [[1, 0, 0], [0]]}
    rows["ner_tags"] = [[0, 1, 2], [-1]]
    datasets.Dataset.from_dict(rows, datasets.Features(features)).to_parquet("t.parquet")
    learner = nl.Learner.from_file("t.parquet")
    assert learner.labels == {0: [{"start": 3, "end": 11, "label": "city"}]}
    assert learner.rows([0])["text"][0] == "to New York"


def exported(learner):
    learner.export("out.jsonl", guesses=False, force=True)
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    return [{key: v for key, v in one.items() if not key.startswith("nl_")} for one in lines]


def test_prodigys_lines_are_exported_as_they_came():
    spans = [OSLO[0] | {"token_start": 2, "token_end": 2}]
    for name, rows in {
        "label": [question("Oslo 1", label="SPAM"), question("Oslo 2", "reject", label="SPAM")],
        "accept": [question("Oslo 1", accept=["a"]), question("Oslo 2", accept=["b"])],
        "spans": [question("Oslo 1", spans=spans), question("Oslo 2")],
    }.items():
        assert exported(made(rows, path=name)) == rows


def test_a_record_gets_no_key_that_it_came_without():
    rows = [{"text": "one thing", "tools": ["look"], "error": None}, {"text": "two", "error": "x"}]
    later = [{"text": "three things", "error": "y", "note": None}]
    learner = made(rows, classes=["a", "b"], use=["text"], show=["text"])
    assert exported(learner) == rows
    Path("later.jsonl").write_text(json.dumps(later[0]))
    learner.add("later.jsonl")
    assert exported(learner)[2] == later[0]


@pytest.mark.parametrize("others", [{}, {"id": 1, "source": "mail"}])
def test_doccanos_answers_are_known_without_its_own_columns(others):
    rows = [{"text": "go to Oslo", "label": [[6, 10, "city"]]}, {"text": "stay", "label": []}]
    learner = made([row | others for row in rows])
    assert (list(learner.labels), learnt_from(learner)) == ([0], ["text"])


def test_doccanos_unread_rows_get_no_label_in_a_later_export_either():
    rows = [{"id": 1, "text": "one", "label": ["a", "b"]}, {"id": 2, "text": "two", "label": []}]
    learner = made(rows)
    Path("later.jsonl").write_text("\n".join(json.dumps(r | {"id": r["id"] + 2}) for r in rows))
    learner.add("later.jsonl")
    assert learner.labels == {0: ["a", "b"], 2: ["a", "b"]}


def test_spacys_categories():
    rows = [{"text": f"text {a}", "cats": {"a": a, "b": 1 - a}} for a in (1.0, 0.0)]
    for path, options in {"usual": {}, "named": {"label": "cats"}}.items():
        learner = made(rows, path=path, **options)
        assert (learner.labels, learnt_from(learner)) == ({0: "a", 1: "b"}, ["text"])
    rows.append({"text": "neither", "cats": {"a": 0, "b": 0}})
    assert made(rows, path="several").labels == {0: ["a"], 1: ["b"], 2: []}


def hints_in(learner):
    task = learner.project.task
    (hint,) = task.hints_of(learner.store.corpus).values()
    return [None if one is None else task.name_of(one) for one in hint.at(slice(None))]


@pytest.mark.parametrize(
    ("rows", "name", "hints"),
    [
        ([{"label": ["a"]}, {"label": ["b"]}, {"label": []}], "label", ["a", "b", None]),
        ([{"label": ["a", "b"]}, {"label": []}], "label", [["a", "b"], None]),
        ([{"label": [[5, 9, "city"]]}, {"label": []}], "label", [OSLO, None]),
        (
            [question("Oslo 1", label="AD"), question("Oslo 2", "reject", label="AD")],
            "label",
            ["AD", "not AD"],
        ),
    ],
)
def test_a_tools_answers_as_hints(rows, name, hints):
    rows = [{"text": f"I in Oslo {at}"} | row for at, row in enumerate(rows)]
    learner = made(rows, hints=[name])
    assert (hints_in(learner), learner.labels, learnt_from(learner)) == (hints, {}, ["text"])


def test_lists_of_one_class_as_hints():
    rows = [{"body": f"text {at}", "old": old} for at, old in enumerate([["a"], ["b"], []])]
    learner = made(rows, hints=["old"])
    assert (learner.classes, hints_in(learner)) == (["a", "b"], ["a", "b", None])


@pytest.mark.parametrize("way", ["parquet", "object"])
def test_hugging_faces_labels_as_hints(reviews, way):
    reviews.select([0, 2]).to_parquet("first.parquet")
    reviews.select([1]).to_parquet("later.parquet")
    if way == "object":
        learner = nl.Learner(reviews.select([0, 2]), hints=["label"])
    else:
        learner = nl.Learner.from_file("first.parquet", hints=["label"])
    learner.add(reviews.select([1]) if way == "object" else "later.parquet")
    assert (learner.classes, learner.labels) == (["neg", "pos", "mixed"], {})
    assert (hints_in(learner), learnt_from(learner)) == (["neg", None, "pos"], ["text"])
    assert learner.export(guesses=False)["label"].to_list() == [0, -1, 1]


def test_chatgpts_export_gives_the_branch_on_show():
    def node(parent, role, text):
        content = {"content_type": "text", "parts": [text]}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content}}

    def chat(words):
        tree = {"r": {"parent": None, "message": None}, "s": node("r", "system", "")}
        tree |= {"q": node("s", "user", words), "kept": node("q", "assistant", "Yes")}
        tree["dropped"] = node("q", "assistant", "No")
        return {"title": "A chat", "mapping": tree, "current_node": "kept"}

    learner = made(rows := [chat("Is it late?"), chat("Was I charged?")])
    said = [{"role": "user", "content": ["Is it late?"]}, {"role": "assistant", "content": ["Yes"]}]
    assert exported(learner)[0] == rows[0] | {"messages": said}
    assert learnt_from(learner) == ["messages"]


def test_a_list_of_scores_is_not_read_as_text():
    texts = ["I was charged twice for the same order", "the app stops whenever I open my card"]
    scores = [[{"flagged": False, "scores": {"hate": at / 7}}] * 2 for at in (1, 2)]
    rows = [{"said": f"{t} today", "moderation": s} for t, s in zip(texts, scores, strict=True)]
    assert learnt_from(made(rows)) == ["said"]


def test_an_ignored_column_may_hold_infinity():
    rows = [{"text": f"a {word}", "ratio": float("inf"), "y": word} for word in ("bill", "bug")]
    learner = made(rows, label="y", ignore=["ratio"])
    assert list(learner.predict(pl.DataFrame(rows))) == ["bill", "bug"]
