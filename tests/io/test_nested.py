"""Paths, chats and JSON documents, as public formats spell them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from nextlabel.errors import NextlabelError
from nextlabel.io.chats import turns_of
from nextlabel.io.paths import ABSENT, dotted, value_at, without
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions

CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"n": 7}'}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CHATS = {
    "chat completions": [
        {"role": "developer", "content": "Be brief"},
        {"role": "user", "content": [{"type": "text", "text": "Order 7?"}, PICTURE]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "sent"},
    ],
    "responses": [
        {"role": "system", "content": "Be brief"},
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "Order 7?"}, {"type": "input_image"}],
        },
        {"type": "function_call", "call_id": "c1", "name": "look", "arguments": '{"n": 7}'},
        {"type": "function_call_output", "call_id": "c1", "output": "sent"},
    ],
    "sharegpt": [
        {"from": "system", "value": "Be brief"},
        {"from": "human", "value": "Order 7?\n[image]"},
        {"from": "gpt", "value": 'look({"n": 7})'},
        {"from": "observation", "value": "sent"},
    ],
    "blocks": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief"}]},
        {"role": "user", "content": ["Order 7?", {"type": "image", "source": {"data": "AAAA"}}]},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "look", "input": {"n": 7}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "sent"}]},
    ],
    "parts": [
        {"role": "system", "parts": [{"text": "Be brief"}]},
        {"role": "user", "parts": [{"text": "Order 7?"}, {"image": "AAAA", "text": None}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {"n": 7}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": "sent"}}]},
    ],
    "converse": [
        {"role": "system", "content": [{"text": "Be brief"}]},
        {"role": "user", "content": [{"text": "Order 7?"}, {"image": {"format": "png"}}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "look", "input": {"n": 7}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": ["sent"]}}]},
    ],
    "langchain": [
        {"type": "system", "data": {"content": "Be brief"}},
        {"type": "human", "data": {"content": ["Order 7?", PICTURE]}},
        {"type": "ai", "data": {"content": "", "tool_calls": [{"name": "look", "args": {"n": 7}}]}},
        {"type": "tool", "data": {"content": "sent"}},
    ],
    "said twice": [
        {"sender": "system", "text": "Be brief", "content": [{"type": "text", "text": "Be brief"}]},
        {"sender": "human", "text": "Order 7?", "content": ["Order 7?", PICTURE]},
        {"sender": "assistant", "text": "", "content": [CALL]},
        {"sender": "tool", "text": "sent", "content": []},
    ],
}


@pytest.mark.parametrize("spelt", [list, json.dumps, str, lambda chat: str(np.array(chat))])
@pytest.mark.parametrize("shape", CHATS)
def test_one_conversation_in_every_shape(shape, spelt):
    assert turns_of(spelt(CHATS[shape])) == [
        ("system", "Be brief"),
        ("user", "Order 7?\n[image]"),
        ("assistant", 'look({"n": 7})'),
        ("tool", "sent"),
    ]


@pytest.mark.parametrize(
    "cell",
    [
        [],
        ["user", "hello"],
        [{"role": "admin", "name": "root"}],
        [{"from": "0x1", "to": "0x2", "value": "100"}],
        [{"type": "city", "text": "Oslo"}],
        [{"from": 3, "value": "x"}],
        "[not JSON",
    ],
)
def test_other_lists_are_no_chats(cell):
    assert turns_of(cell) is None


def test_thinking_does_not_pass_for_the_reply():
    parts = [{"type": "thinking", "thinking": "Refuse?"}, {"type": "text", "text": "Yes"}]
    choices = [{"index": 0, "message": {"role": "assistant", "content": parts}}]
    assert turns_of(choices) == [("assistant", "[thinking] Refuse?\nYes")]


@pytest.mark.parametrize(
    ("name", "text"), [("t.jsonl.gz", '{"text": "é"}\n'), ("t.csv.gz", "text\né\n")]
)
def test_a_text_in_gzip(name, text, monkeypatch):
    (path := Path(name)).write_bytes(packed := gzip.compress(text.encode()))
    assert read_table(path, ReadOptions(encoding="utf-8")).frame.to_dicts() == [{"text": "é"}]
    path.write_bytes(packed[:-9])
    with pytest.raises(NextlabelError, match="not a whole gzip file"):
        read_table(path, ReadOptions())
    path.write_bytes(gzip.compress(b"\n" * 10**6))
    monkeypatch.setattr("nextlabel.io.text.GZIP_UNPACKED", 0)
    with pytest.raises(NextlabelError, match="Unpack it first"):
        read_table(path, ReadOptions())


def test_paths():
    row = {"a.b": {"c": 1}, "a": {"b": {"d": 2}, "0": 3}, "l": [{"n": "x"}, {"n": "y"}, {}]}
    paths = ["a.b.c", "a.b.d", "a.0", "l[1].n", "l.-3.n", "l[*].n", "l.3.n", "a.b.c.d"]
    found = [value_at(row, dotted(path)) for path in paths]
    assert found == [1, 2, 3, "y", "x", ["x", "y"], ABSENT, ABSENT]


def test_a_chat_without_its_answer_keeps_its_question():
    question, answer = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "bug"}
    for path in ("-1.content", "1.content", "assistant"):
        assert without([question, answer], path) == without([question], path) == [question]


ROWS = [{"text": "a", "n": 1}, {"text": "b", "n": 2}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        ROWS,
        {"data": ROWS},
        {"took": 3, "hits": {"total": {"value": 2}, "hits": ROWS}, "links": [{"next": None}]},
        {"text": ["a", "b"], "n": [1, 2]},
        {"text": {"0": "a", "1": "b"}, "n": {"0": 1, "1": 2}},
        {"first": ROWS[0], "second": ROWS[1]},
    ],
)
def test_a_document_that_holds_the_rows(document, indent):
    (path := Path("f.json")).write_text(json.dumps(document, indent=indent))
    assert read_table(path, ReadOptions()).frame.drop("key", strict=False).to_dicts() == ROWS


def test_two_lists_of_rows_are_refused():
    (path := Path("f.json")).write_text(json.dumps({"train": ROWS, "test": ROWS[:1]}))
    with pytest.raises(NextlabelError, match="those in 'train' or in 'test'"):
        read_table(path, ReadOptions())


@pytest.mark.parametrize(("wrap", "lines"), [(list, 3), (lambda chat: {"messages": chat}, 1)])
def test_a_chat_on_each_line_is_a_row(wrap, lines):
    (path := Path("f.jsonl")).write_text(f"{json.dumps(wrap(CHATS['sharegpt']))}\n" * lines)
    assert read_table(path, ReadOptions()).frame.shape == (lines, 1)
