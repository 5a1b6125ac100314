"""A chat is shown as a conversation, and whatever it says stays text."""

import json
from pathlib import Path

from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)"> **not bold**'


def test_a_conversation(serve_early, visit):
    call = {"type": "function", "function": {"name": "look_up", "arguments": '{"order": 7}'}}
    messages = [
        {"role": "system", "content": "Answer briefly. " * 2000 + "The end."},
        {"role": "user", "content": [{"type": "text", "text": MARKUP}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "<b>tool</b>", "content": "sent"},
    ]
    rows = ({"log": {"messages": messages, "turn": at}} for at in range(3))
    Path("f.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page = visit(serve_early("f.jsonl", "--classes", "pass,fail"))
    turns = page.locator("#card .turn")
    expect(turns.locator("b")).to_have_text(["system", "user", "assistant", "<b>tool</b>"])
    expect(turns.locator("p").nth(1)).to_have_text(MARKUP)
    expect(turns.locator("p").nth(2)).to_have_text('look_up({"order": 7})')
    expect(turns.locator("p").first).to_be_hidden()
    turns.locator("summary").click()
    page.get_by_role("button", name="Show all").click()
    expect(turns.locator("p").first).to_contain_text("The end.")
