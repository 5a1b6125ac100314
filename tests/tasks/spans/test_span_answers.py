"""What counts as an answer, wherever it comes in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from judge_server import PRICES, MockServer
from span_texts import CLASSES, characters, trips

import nextlabel as nl

TEXT = "From York to New York, 🙂 by 9:30; then York"
refused = lambda words: pytest.raises(nl.NextlabelError, match=words)  # noqa: E731
span = lambda start, end, label="city": {"start": start, "end": end, "label": label}  # noqa: E731


@pytest.fixture
def learner():
    return nl.Learner([TEXT, "no place", ""], task="spans", classes=CLASSES)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ([span(13, 21), span(5, 9), span(5, 9)], [span(5, 9), span(13, 21)]),
        (json.dumps([span(5.0, 7)]), [span(5, 7)]),
        ([(5, 9, "City")], [span(5, 9)]),
        ([{"start_offset": 5, "end_offset": 9, "labels": ["city"], "text": "York"}], [span(5, 9)]),
        ("city: New York\nday: 9:30; then", [span(13, 21), span(28, 38, "day")]),
        ("city: York; city: New York; city: York;", [span(5, 9), span(13, 21), span(39, 43)]),
        ("city: then [York]", [span(39, 43)]),
        ("city: New Y[or]k", [span(18, 20)]),
        ("(city: New  York)", [span(13, 21)]),
        ("city\uff1aNew York\uff1bday\uff1a9:30", [span(13, 21), span(28, 32, "day")]),
        (str(np.array([span(5, 9), span(13, 21)])), [span(5, 9), span(13, 21)]),
        (str([(5, 9, "city")]), [span(5, 9)]),
        ("(none)", []),
        (np.array([]), []),
    ],
)
def test_the_forms_of_an_answer(learner, answer, expected):
    learner.tell([0], [answer])
    assert learner.labels == {0: expected}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([span(13, 21), span(17, 21, "day")], "overlap"),
        ([span(5, 9), span(5, 9, "day")], "overlap"),
        ([span(40, 44)], "past the text's 43"),
        ([span(26, 28) | {"text": "by"}], "count code points"),  # as JavaScript counts
        ([span(4, 5)], "nothing but spaces"),
        ([span(9, 5)], "a later end"),
        ([span(-1, 5)], "a later end"),
        ([span(True, 5)], "a later end"),
        ([span(0.5, 5)], "a later end"),
        ([span(0, 4, None)], "one label"),
        ([span(0, 4, "town")], "not one of the classes"),
        ("city: York", "3 places"),
        ("city: Oslo", "not in the text"),
        ("city: New Yor", "only part of a word"),
        ("city", "which words"),
        (["city"], "not a span"),
    ],
)
def test_a_bad_answer_is_refused_with_all_the_others(learner, answer, cause):
    with refused(cause):
        learner.tell([1, 0], [[], answer])
    assert learner.labels == {}


def test_a_blank_is_no_answer_and_an_oracle_keeps_its_good_ones(learner):
    assert learner.tell([0, 1], [None, ""]).blank == 2
    said = {TEXT: "city: New York", "no place": [span(3, 99)], "": []}
    with refused("past the text"):
        learner.run(lambda rows: [said[row] for row in rows], budget=3)
    assert learner.labels == {0: [span(13, 21)], 2: []}


def test_votes_are_merged_by_span_and_never_overlap(learner):
    for who, answer in (("a", [span(5, 9), span(13, 21)]), ("b", [span(5, 9), span(17, 21)])):
        learner.tell([0], [answer], who=who)
    assert learner.labels[0] == [span(5, 9), span(17, 21)]
    learner.tell([0], [[span(13, 21), span(28, 32, "day")]], who="c")
    assert (learner.labels[0], list(learner.conflicts)) == ([span(5, 9), span(13, 21)], [0])
    learner.write_sheet("conflicts.csv", conflicts=True)
    assert "a: (city: York; city: New York); b: (" in Path("conflicts.csv").read_text("utf-8")


def test_removing_a_class_keeps_the_other_spans(learner):
    learner.tell([0], ["city: New York; day: 9:30"])
    learner.remove_classes("day", unlabel=True)
    assert learner.labels == {0: [span(13, 21)]}


def test_the_marked_column_is_named_or_plain_and_then_stays():
    frame = pd.DataFrame({"title": ["a b c", "d e f"], "body": ["to Oslo", "to Lima"]})
    with refused("any of 'title'.*'body'"):
        nl.Learner(frame, task="spans")
    with refused("bare numbers"):
        nl.Learner(np.eye(3), task="spans")
    for pool, options in ((frame, {"use": ["body"]}), (frame.rename(columns={"body": "text"}), {})):
        learner = nl.Learner(pool, task="spans", **options)
        learner.tell([0], ["city: Oslo"])
        assert learner.labels == {0: [span(3, 7)]}


def test_another_column_cannot_take_the_texts_place(cli, write_csv):
    write_csv("t.csv", [{"text": text, "note": "see above"} for text in trips(20)[0]])
    cli("init", "t.csv", "--task", "spans", "--classes", "city", "--show", "note")
    assert "text" in cli("ask", "t.nextlabel", "-k", 1).rows[0]
    cli("columns", "t.nextlabel", "--use", "note", fails="that column stays in use")
    cli("columns", "t.nextlabel", "--ignore", "text", fails="none is left")


def test_a_change_of_spacing_outdates_the_spans(cli, write_csv):
    write_csv("t.csv", [{"id": "a", "text": "go to Oslo"}, {"id": "b", "text": "far away in Lima"}])
    cli("init", "t.csv", "--task", "spans", "--classes", "city", "--id", "id", "--audit", 0)
    nl.open("t.nextlabel").tell(["a"], ["city: Oslo"])
    (line,) = cli("ask", "t.nextlabel").rows
    changed = [{"id": "a", "text": "go  to Oslo"}, {"id": "b", "text": "Lima"}]
    cli("add", "t.nextlabel", write_csv("more.csv", changed))
    told = cli("tell", "t.nextlabel", write_csv("s.csv", [line | {"nl_label": "city: in Lima"}]))
    assert "1 outdated" in told.out
    assert nl.open("t.nextlabel").labels == {}


def test_imported_spans_cannot_land_on_another_spelling_of_their_row(cli):
    Path("t.jsonl").write_text('{"text": "go to Oslo"}\n{"text": "stay here"}')
    cli("init", "t.jsonl", "--task", "spans", "--classes", "city")
    Path("more.jsonl").write_text(json.dumps({"text": " go to Oslo", "y": [span(4, 6)]}))
    cli("add", "t.nextlabel", "more.jsonl", "--label", "y", fails="not 'to'")


def test_a_sheet_takes_phrases_and_names_a_bad_line(cli, write_csv):
    texts, truth = trips(40)
    write_csv("t.csv", [{"text": text} for text in texts])
    cli("init", "t.csv", "--task", "spans", "--classes", "city,day")
    sheet = cli("ask", "t.nextlabel", "-k", 12).rows
    rows = [texts.index(line["text"]) for line in sheet]
    for line, row in zip(sheet, rows, strict=True):
        phrases = (f"{label}: {words}" for words, label in characters(texts[row], truth[row]))
        line["nl_label"] = "; ".join(phrases) or "(none)"
    slip = write_csv("s.csv", [sheet[0], sheet[1] | {"nl_label": "city: Atlantis"}])
    cli("tell", "t.nextlabel", slip, fails="Line 3: 'Atlantis' is not in the text")
    cli("tell", "t.nextlabel", write_csv("s.csv", sheet))
    assert list(nl.open("t.nextlabel").labels.values()) == [truth[row] for row in rows]


def test_a_judge_quotes_and_no_part_of_an_answer_is_kept():
    quote = lambda text: {"text": text, "label": "city"}  # noqa: E731
    replies = {
        TEXT: [quote("New York"), quote("York")],
        "Oslo or so": [quote("Oslo"), quote("Lima")],
        "nowhere": [],
        "Oslo, " + "then " * 20 + "Lima": [quote("Oslo")],
    }
    learner = nl.Learner(list(replies), task="spans", classes=CLASSES)
    with MockServer(lambda row: replies[row["text"]]) as server:
        judge = nl.Judge(server.url, "m", max_cost=9, max_characters=60, **PRICES)
        assert judge.label(learner, 4).unanswered == 2
        judge.label(learner, 4)
    assert learner.labels == {0: [span(13, 21), span(39, 43)], 2: []}
    assert len(server.bodies) == 3


def test_an_exports_guesses_are_known_in_words_too():
    texts, truth = trips(80)
    learner = nl.Learner(texts, task="spans", classes=CLASSES)
    learner.tell(range(20), truth[:20])
    guesses = map(characters, texts, learner.export()["nl_label"].to_list())
    said = ["; ".join(f"{name}: {words}" for words, name in one) or "(none)" for one in guesses]
    with refused("repeat the guesses"):
        learner.tell(range(80), said)


@pytest.mark.parametrize("make", [pl.Series, lambda y: pl.Series(y).to_pandas()])
def test_spans_may_come_in_any_container(learner, make):
    learner.tell(0, [[5, 9, "city"]])
    learner.add(["to Oslo", "at home"], label=make([[span(3, 7)], []]))
    assert learner.labels == {0: [span(5, 9)], 3: [span(3, 7)], 4: []}


def test_words_are_found_as_they_look():
    text = "Zu\u0308rich, St\u00a0John\u2019s and New\r\nYork, ha ha ha"
    learner = nl.Learner([text], task="spans", classes=["geo", "geo:city"])
    learner.tell([0], ["geo:city: Z\u00fcrich; geo: St John's; geo: New York"])
    expected = [(text[:7], "geo:city"), (text[9:18], "geo"), ("New\r\nYork", "geo")]
    assert characters(text, learner.labels[0]) == expected
    for answer, cause in (("geo: Zu", "part of a word"), ("geo: ha [ha]", "2 places")):
        with refused(cause):
            learner.tell([0], [answer])
