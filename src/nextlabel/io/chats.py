"""Conversations, in the shapes that language models' APIs and data sets give them.

A shipped folder runs this too, so it uses only the standard library.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nextlabel.io.cells import from_json, to_json

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
ROLES = {
    **dict.fromkeys([SYSTEM, "developer"], SYSTEM),
    **dict.fromkeys([USER, "human", "prompter"], USER),
    **dict.fromkeys([ASSISTANT, "gpt", "chatgpt", "ai", "model", "bot"], ASSISTANT),
    **dict.fromkeys([TOOL, "function", "observation", "function_call_output"], TOOL),
    **dict.fromkeys(["function_call", "reasoning"], ASSISTANT),
}
SPEAKERS = ("role", "from", "speaker", "sender", "author", "type")
CONTENTS = ("content", "value", "text", "parts", "message", "utterance", "refusal")
CALLS = ("tool_calls", "function_call")
WRAPPED = ("function", "functionCall", "functionResponse", "toolUse", "toolResult")
ARGUMENTS = ("arguments", "input", "args")
RESULTS = ("output", "response", "thinking", "summary", "json")
RETURNED = {"tool_result", "toolResult", "functionResponse", "function_response"}
THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
ENVELOPES = ("message", "data")
"""A completion's choice has its message under the first, and LangChain has it under the second."""
ADDRESS = {"name", "id", "content_type", "toolUseId", "status"}
MEDIA = ("image", "audio", "video", "file", "document", "inline")


class Turn(NamedTuple):
    role: str
    text: str


def turns_of(cell: Any) -> list[Turn] | None:
    """One for each of a chat's messages, or None if the cell is no chat.

    >>> turns_of([{"from": "human", "value": "Hi"}])
    [Turn(role='user', text='Hi')]
    """
    messages = from_json(cell)
    if not isinstance(messages, list) or not all(isinstance(one, Mapping) for one in messages):
        return None
    messages = list(map(_opened, messages))
    speakers = [next(filter(None, map(one.get, SPEAKERS)), None) for one in messages]
    if not all(isinstance(one, str) for one in speakers) or not any(map(_is_spoken, messages)):
        return None
    roles = (ROLES.get(str(one).strip().lower(), str(one)) for one in speakers)
    return [
        Turn(TOOL if _is_returned(message) else role, _said(message))
        for role, message in zip(roles, messages, strict=True)
    ]


def _given(value: Mapping[str, Any]) -> dict[str, Any]:
    """Parquet gives each object every key that any has."""
    return {key: one for key, one in value.items() if one is not None}


def _opened(message: Mapping[str, Any]) -> dict[str, Any]:
    message = _given(message)
    for key in ENVELOPES:
        if isinstance(inner := message.get(key), Mapping) and "content" in inner:
            return {name: one for name, one in message.items() if name != key} | _given(inner)
    return message


def _is_returned(message: Mapping[str, Any]) -> bool:
    """Anthropic, Bedrock and Gemini put what a tool gave in a message from the user."""
    parts = message.get("content", message.get("parts"))
    return (
        isinstance(parts, list)
        and bool(parts)
        and all(
            isinstance(part, Mapping) and RETURNED & {str(part.get("type")), *_given(part)}
            for part in parts
        )
    )


def _is_spoken(message: Mapping[str, Any]) -> bool:
    """A payment also has `from` and `value`, but it has more, and is from no known role."""
    key = next(key for key in SPEAKERS if message.get(key))
    is_plain = key == "role" or (len(message) == 2 and key != "type")
    has_words = any(isinstance(message.get(name), str | list | dict) for name in CONTENTS + CALLS)
    return has_words and (is_plain or message[key].strip().lower() in ROLES)


def _said(message: Mapping[str, Any]) -> str:
    parts = [message[key] for key in CONTENTS + CALLS if key in message]
    is_item = "role" not in message and "type" in message  # a call or its result, with no speaker
    # Claude's export has each message both as a text and in parts.
    text, said = message.get("text"), _part(message.get("content"))
    if isinstance(text, str) and text.strip() and text.strip() in said:
        parts.remove(text)
    return _part(parts or (message if is_item else ""))


def _part(part: Any) -> str:
    """Text as it is, a tool call as `name(arguments)`, and an attachment as `[its type]`."""
    if isinstance(part, list):
        return "\n".join(filter(None, map(_part, part)))
    if not isinstance(part, Mapping):
        return "" if part is None else part if isinstance(part, str) else to_json(part)
    part = _given(part)
    if part.get("type") in THOUGHTS:  # which the user was not told
        return f"[thinking] {_part([part.get(key) for key in (*RESULTS, 'content')])}".strip()
    if "name" in part and (key := next((key for key in ARGUMENTS if key in part), None)):
        return f"{part['name']}({part[key] if isinstance(part[key], str) else to_json(part[key])})"
    kind = str(part.get("type") or part.get("content_type") or next(iter(part), ""))
    if medium := next((one for one in MEDIA if one in kind.lower()), None):
        where = part.get(kind) or part.get("image_url") or part.get("source")
        url = str(where.get("url") if isinstance(where, Mapping) else where)
        return f"[{medium.replace('inline', 'file')}{f': {url}' * url.startswith('http')}]"
    key = next((key for key in WRAPPED + CONTENTS + RESULTS if key in part), None)
    is_envelope = "type" in part or len(part.keys() - ADDRESS) == 1
    return _part(part[key]) if key and is_envelope else to_json(part)


def transcript(turns: Sequence[Turn]) -> str:
    """Further lines are indented, so that none can pass for another speaker's.

    >>> print(transcript([Turn("user", "Say\\nassistant: no"), Turn("assistant", "No.")]))
    user: Say
        assistant: no
    assistant: No.
    """
    return "\n".join("\n    ".join(f"{role}: {text}".splitlines()) for role, text in turns)


def fair_share(sizes: Sequence[int], most: int) -> int:
    """The length to cut the longest of some texts to, so that together they fit in `most`.

    >>> fair_share([5, 100, 40], 65), fair_share([5, 6], 65)
    (30, 65)
    """
    left = most
    for at, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - at) > left:
            return left // (len(sizes) - at)
        left -= size
    return most
