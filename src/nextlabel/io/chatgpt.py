"""Read the `conversations.json` of ChatGPT's data export, in which each chat is a tree."""

from dataclasses import replace
from typing import Any

from nextlabel.io.cells import cells_of, column_of, from_json
from nextlabel.io.layout import Layout, free_name
from nextlabel.io.table import Table

TREE, LAST = "mapping", "current_node"


def read_chatgpt(table: Table) -> Table | None:
    """With a column for the branch that the user last had on show."""
    frame = table.frame
    if not {TREE, LAST} <= {*frame.columns}:
        return None
    trees = map(from_json, cells_of(frame[TREE]))
    chats = [_branch(*one) or None for one in zip(trees, cells_of(frame[LAST]), strict=True)]
    if not any(chats):
        return None
    name = free_name("messages", frame.columns)
    return replace(
        table,
        frame=frame.with_columns(column_of(name, chats)),
        remarks=[*table.remarks, "ChatGPT"],
        layout=Layout(use=[name], show=[*{"title"} & {*frame.columns}, name], withheld=[TREE]),
    )


def _branch(tree: Any, last: Any) -> list[dict[str, Any]]:
    nodes, messages = dict(_object(tree)), []
    while node := _object(nodes.pop(str(last), None)):
        message, last = _object(node.get("message")), node.get("parent")
        role, content = _object(message.get("author")).get("role"), _object(message.get("content"))
        parts = content.get("parts") or [content.get("text") or content.get("result")]
        if role and isinstance(parts, list) and any(parts):
            messages.append({"role": role, "content": parts})
    return messages[::-1]


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
