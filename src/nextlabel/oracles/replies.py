"""A chat completion, read with no trust in its shape."""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard


class Token(NamedTuple):
    text: bytes
    chances: dict[bytes, float]
    """Its own probability, and those of the likeliest others at its place."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    refused: bool = False
    cut_off: bool = False
    tokens: tuple[Token, ...] = ()
    usage: tuple[int, int] | None = None
    """Tokens billed, in and out."""


def read_reply(body: bytes) -> Reply | None:
    """None if the body is no chat completion."""
    try:
        found = json.loads(body)
        choice = found["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        text = message.get("refusal") or message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    refused = bool(message.get("refusal")) or finish == "content_filter"
    tokens, usage = _tokens(choice.get("logprobs")), _usage(found.get("usage"))
    return Reply(str(text), refused, finish == "length", tokens, usage)


def _usage(usage: Any) -> tuple[int, int] | None:
    if not isinstance(usage, dict):
        return None
    sent, made, total = (usage.get(f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    if not (_is_count(sent) and _is_count(made) and sent):  # no prompt is empty: 0 is "not counted"
        return None
    # Some servers count reasoning in the total alone.
    return sent, max(made, total - sent if _is_count(total) else 0)


def _is_count(value: Any) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 2**40


def _tokens(logprobs: Any) -> tuple[Token, ...]:
    def spelt(entry: dict[str, Any]) -> bytes:
        # `token` cannot hold part of a character.
        return bytes(list(entry["bytes"])) if entry.get("bytes") else entry["token"].encode()

    def chances(entry: dict[str, Any]) -> dict[bytes, float]:
        both = [*(entry.get("top_logprobs") or ()), entry]
        return {spelt(one): math.exp(min(0.0, one["logprob"])) for one in both}

    try:
        return tuple(Token(spelt(entry), chances(entry)) for entry in logprobs["content"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return ()
