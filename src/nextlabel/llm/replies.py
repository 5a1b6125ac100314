"""A chat completion, read with no trust in its shape, and how sure the judge was of its answer."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeGuard

from nextlabel.tasks.forms import Form, Verdict, as_json

KINDS = {
    402: r"insufficient_quota|credit_balance_exhausted|billing_hard_limit_reached",
    429: r"(?i)rate[\W_]?limit|too[\W_]many[\W_]requests|resource[\W_]exhausted",
    401: r"invalid_api_key|authentication_error",
    404: r"model_not_found",
    400: r"invalid_request|context_length|content_filter|INVALID_ARGUMENT",
}
"""The status that an error stands for, by its words, where it gives no number."""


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
    thoughts: str = ""


@dataclass(frozen=True)
class ErrorReply:
    """An error in a body. A server that has begun to answer can no longer change its status."""

    status: int
    """The HTTP status that it stands for."""
    text: str
    usage: tuple[int, int] | None
    has_output: bool
    """Whether the model had begun to reply, which may be billed."""


def read_reply(body: bytes | bytearray) -> Reply | ErrorReply | None:
    """None if the body is neither a chat completion nor an error."""
    try:
        found = json.loads(body)
        found = found[0] if isinstance(found, list) else found  # as Gemini wraps its errors
        choice, usage = (found.get("choices") or [{}])[0], _usage(found.get("usage"))
        message, finish = choice.get("message") or {}, choice.get("finish_reason")
        text = _text(message.get("refusal") or message.get("content"))
        thoughts = _text(message.get("reasoning") or message.get("reasoning_content"))
        error = found.get("error") or choice.get("error")
        if error or "error" in (finish, found.get("object")):
            error = error or found
            said = json.dumps(error, ensure_ascii=False)
            return ErrorReply(_status(error, said), said, usage, bool(text or thoughts))
        if "message" not in choice and finish != "content_filter":
            return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    refused = bool(message.get("refusal")) or finish == "content_filter"
    tokens = _tokens(choice.get("logprobs"))
    return Reply(text, refused, finish == "length", tokens, usage, thoughts)


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    return str(content or "").encode(errors="replace").decode()  # JSON allows half a character


def _status(error: Any, said: str) -> int:
    for name in ("code", "status", "status_code") if isinstance(error, dict) else ():
        if re.fullmatch(r"[45][0-9][0-9]", str(error.get(name))):
            return int(error[name])
    return next((status for status, words in KINDS.items() if re.search(words, said)), 500)


def _usage(usage: Any) -> tuple[int, int] | None:
    if not isinstance(usage, dict):
        return None
    sent, made, total = (usage.get(f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    if not (_is_count(sent) and _is_count(made) and sent):  # no prompt is empty: 0 is "not counted"
        return None
    # Most servers count cached tokens among the prompt's. If they are more, this one does not.
    details = usage.get("prompt_tokens_details")
    apart = [usage.get(f"cache_{use}_input_tokens") for use in ("read", "creation")]
    within = details.get("cached_tokens") if isinstance(details, dict) else None
    cached = max(sum(filter(_is_count, apart)), within if _is_count(within) else 0)
    sent += cached if cached > sent else 0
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


def chance(tokens: Sequence[Token], field: str, given: str, options: Sequence[str]) -> float | None:
    """The probability of the option given, among the options, from the tokens that spell it.

    At each token, the others count only if they lead to some option. A rival that is not among
    those listed is taken to be as likely as it could be.
    """
    text = b"".join(token.text for token in tokens)
    own = _ending(given)
    starts = [found.end() for found in re.finditer(rb'"%b"\s*:\s*"' % field.encode(), text)]
    if not starts or not text.startswith(own, start := starts[-1]):
        return None
    possible, probability, end = set(map(_ending, options)), 1.0, 0
    for token in tokens:
        at, end = end, end + len(token.text)
        if end <= start:
            continue
        if len(possible) == 1:
            break
        leads = {
            other: _leading_on(possible, (text[:at] + other)[start:])
            for other in token.chances
            if at + len(other) > start and other.startswith(text[at:start])
        }
        ours = sum(token.chances[other] for other, to in leads.items() if own in to)
        total = sum(token.chances[other] for other, to in leads.items() if to)
        if possible.difference(*leads.values()):
            others = [p for other, p in token.chances.items() if other != token.text]
            total += min([*others, max(0.0, 1 - sum(token.chances.values()))])
        probability *= ours / total if total else 0.0
        possible = leads.get(token.text, possible)
    return probability


def _leading_on(endings: set[bytes], begun: bytes) -> set[bytes]:
    return {ending for ending in endings if ending.startswith(begun) or begun.startswith(ending)}


@lru_cache(maxsize=2**14)
def _ending(option: str) -> bytes:
    """What follows the opening quote."""
    return as_json(option)[1:].encode()


def verdict_on(reply: Reply, form: Form) -> Verdict:
    if reply.refused:
        return Verdict("refused")
    verdict = form.read(reply.text, partial(chance, reply.tokens))
    # Only a closed object shows that the answer itself is whole.
    is_whole = verdict.outcome != "unreadable" and reply.text.rstrip().endswith("}")
    return Verdict("cut off") if reply.cut_off and not is_whole else verdict
