"""One call to an OpenAI-compatible server, and what each way of failing means for the bill."""

import json
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import quote

from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.connection import Connection
from nextlabel.llm.prompts import Prompt, SystemPrompt
from nextlabel.llm.replies import KINDS, ErrorReply, Reply, read_reply
from nextlabel.notes import note

LIMITS = {"max_tokens", "max_completion_tokens"}
ALTERNATIVES = 5  # the most that every server with log-probabilities allows
SPELLINGS = {
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "logprobs": r"log[\W_]?prob",
    "response_format": r"response[\W_]?format|schema|structured[\W_]?output",
}
GUESSES = ({"logprobs"}, {"response_format"}, {"logprobs", "response_format"})
"""What to leave out, in turn, after a complaint that names nothing."""
OF_LENGTH = re.compile(r"(?i)context|too (large|long)")
QUOTES_THE_CALL = re.compile(r"""messages\\*['"]\s*:""")
FILTERED = re.compile(r"content_filter|flagged_input")


class Options:
    """The fields of a call that not every server takes, over one row's tries.

    What it leaves out after a complaint binds no other row unless it succeeds.
    """

    def __init__(self, config: JudgeConfig, system: SystemPrompt, given_up: frozenset[str]) -> None:
        schema = {"name": "answer", "strict": True, "schema": system.schema}
        self._wanted: dict[str, Any] = {
            # A server passes over the limit whose name it does not know, so both are sent.
            **dict.fromkeys(sorted(LIMITS), int(config.max_tokens)),
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
            **({"logprobs": True} if system.needs_logprobs else {}),
            **({"reasoning_effort": config.reasoning} if config.reasoning else {}),
        }
        self._refused, self._guess, self._guesses = given_up, set[str](), iter(GUESSES)

    @property
    def left_out(self) -> frozenset[str]:
        return self._refused | self._guess

    def fields(self) -> dict[str, Any]:
        fields = {name: one for name, one in self._wanted.items() if name not in self.left_out}
        return fields | ({"top_logprobs": ALTERNATIVES} if "logprobs" in fields else {})

    def drop_named(self, complaint: str) -> bool:
        """Leave out a field that the server objects to, but never the last limit on the reply."""
        if QUOTES_THE_CALL.search(complaint):
            return False
        spare = set(self.fields())
        if not spare >= LIMITS or OF_LENGTH.search(complaint):
            spare -= LIMITS
        for name, spelling in SPELLINGS.items():
            if name in spare and re.search(spelling, complaint, re.IGNORECASE):
                self._refused |= {name}
                return True
        return False

    def drop_guessed(self, complaint: str) -> bool:
        """Leave out the next of the fields that servers most often lack. False if none is left."""
        if not OF_LENGTH.search(complaint):
            for guess in self._guesses:
                if guess <= self._wanted.keys() - self._refused:
                    self._guess = guess
                    return True
        return False


@dataclass(frozen=True)
class Failure:
    why: str
    then: Literal["retry", "slow down", "resend", "next row", "stop"]
    billed: bool = False
    """False only where it certainly was not."""
    wait: float | None = None
    usage: tuple[int, int] | None = None


class Server:
    def __init__(self, config: JudgeConfig) -> None:
        self._config, self._name = config, config.endpoint.name
        headers = config.endpoint.credentials(config.key_env)
        if key := headers.get("authorization"):
            headers["authorization"] = f"Bearer {key}"
        self._key, self._has_replied = key, False
        self._given_up, self._giving_up = frozenset[str](), threading.Lock()
        self._connection = Connection(config.endpoint, headers, float(config.timeout))
        self.close = self._connection.close

    def printable(self, text: str) -> str:
        """A server's words, made safe to show and keep: short, on one line, without the key."""
        if key := self._key:
            for spelling in (key, key.replace("/", r"\/"), quote(key, safe="")):
                text = text.replace(spelling, "[key]")
        return "".join(filter(str.isprintable, " ".join(text.split())[:300]))

    def options_for(self, prompt: Prompt) -> Options:
        return Options(self._config, prompt.system, self._given_up)

    def send(self, prompt: Prompt, options: Options) -> Reply | Failure:
        body = {"model": self._config.model, "messages": prompt.messages(), **options.fields()}
        exchange = self._connection.post(json.dumps(body).encode())
        text, wait = exchange.body.decode(errors="replace"), _retry_after(exchange.headers)
        cause = self.printable(exchange.trouble or "")
        if exchange.status is not None and exchange.status >= 300:
            return self._declined(exchange.status, text, wait, options)
        if not exchange.is_sent:
            why = f"Cannot reach {self._name}: {cause}"
            return Failure(why, "slow down" if self._has_replied else "stop")
        # A body that is whole counts, even if the server then fails to end the call.
        if (reply := read_reply(exchange.body)) is None:
            why = f"{self._name} sent no chat completion: {cause or self.printable(text)}"
            return Failure(why, "retry", billed=True)
        if isinstance(reply, ErrorReply):
            result = self._declined(reply.status, reply.text, wait, options)
            if isinstance(result, Failure):
                result = replace(result, billed=result.billed or reply.has_output)
            return replace(result, usage=reply.usage)
        self._has_replied = True
        self._give_up(options.left_out)
        return reply

    def _give_up(self, fields: frozenset[str]) -> None:
        with self._giving_up:
            if "response_format" in fields - self._given_up:
                note("The server takes no schema. Each reply is still checked against the classes.")
            self._given_up |= fields

    def _declined(
        self, status: int, text: str, wait: float | None, options: Options
    ) -> Reply | Failure:
        start = f"{self._name} answered {status}"
        why = f"{start}: {self.printable(text)}"
        may_be_billed = status in (408, 499) or status >= 500
        if status < 400:
            return Failure(f"{start}, a redirect, which is not followed. Give the new URL.", "stop")
        if status == 401:  # such a reply often quotes part of the key
            advice = "Name the variable that holds a key with --key-env (key_env=)."
            return Failure(f"{start}. " + ("It rejects the key." if self._key else advice), "stop")
        # OpenRouter's 402 with a time to wait means only that too much is in flight.
        if (status == 402 and wait is None) or (status < 500 and re.search(KINDS[402], text)):
            return Failure(f"The account's quota is spent. {why}", "stop")
        if status < 500 and FILTERED.search(text):
            return Reply(text, refused=True)  # with no usage, as a filtered prompt may be billed
        may_guess = status in (400, 422) and not self._has_replied
        if options.drop_named(text) or (may_guess and options.drop_guessed(text)):
            return Failure(why, "resend", may_be_billed)
        if status in (402, 409, 429):
            return Failure(why, "slow down", wait=wait)
        if may_be_billed:
            return Failure(why, "retry", billed=True, wait=wait)
        if status in (404, 405):
            return Failure(f"{why} Check the model, and the URL: most end in /v1.", "stop")
        return Failure(why, "stop" if status in (403, 407) else "next row")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
