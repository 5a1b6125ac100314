"""One call to an OpenAI-compatible server, and what each way of failing means for the bill."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from nextlabel.errors import NextlabelError
from nextlabel.notes import note
from nextlabel.oracles.prompts import Prompt
from nextlabel.oracles.replies import Reply, read_reply
from nextlabel.oracles.terms import Terms

OPENAI_HOST, OPENAI_KEY = "api.openai.com", "OPENAI_API_KEY"
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "user-agent"}
NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout"}
NO_MONEY = re.compile(r"insufficient_quota|credit_balance_exhausted|billing_hard_limit_reached")
LIMITS = ("max_tokens", "max_completion_tokens")
ALTERNATIVES = 5  # the most that every server with log-probabilities allows
LOSSES = {
    "logprobs": "The server gives no log-probabilities, so only rows on which the judge says that "
    "it is unsure, or refuses, go to people.",
    "response_format": "The server takes no schema. Each reply is still checked against the classes.",
}


@dataclass(frozen=True)
class Failure:
    why: str
    then: Literal["retry", "slow down", "resend", "next row", "stop"]
    billed: bool = False
    """False only where it certainly was not."""
    wait: float | None = None


class Server:
    def __init__(self, terms: Terms) -> None:
        try:
            import openai
        except ImportError:
            raise NextlabelError("A judge needs: pip install 'nextlabel[llm]'") from None
        url = urlsplit(terms.url)
        self._openai, self._terms, self._name = openai, terms, url.netloc
        self._is_openai = (url.scheme, url.hostname) == ("https", OPENAI_HOST)
        self._key = _key(terms.key_env or (OPENAI_KEY if self._is_openai else None))
        self.has_replied = False
        # A server passes over the limit whose name it does not know, so both are sent.
        self._options: dict[str, Any] = {
            **dict.fromkeys(LIMITS, int(terms.max_tokens)),
            "temperature": 0,
            "logprobs": True,
            "response_format": None,
        }
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self._client = openai.OpenAI(
            base_url=f"{url.scheme}://{url.netloc}{path}",
            default_query=dict(parse_qsl(url.query)),
            api_key="unused",  # or it would read OPENAI_API_KEY, whatever the host
            max_retries=0,
            timeout=float(terms.timeout),
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=url.hostname not in THIS_MACHINE,
                event_hooks={"request": [self._sign]},
            ),
        )
        self.close = self._client.close

    def _sign(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables, which are meant for one host only."""
        for name in [] if self._is_openai else list(request.headers):
            if name not in PLAIN_HEADERS and not name.startswith("content-"):
                del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def printable(self, text: str) -> str:
        """A server's words, made safe to show and keep: short, on one line, without the key."""
        if self._key:
            for spelling in (self._key, self._key.replace("/", r"\/")):
                text = text.replace(spelling, "[key]")
        return "".join(filter(str.isprintable, " ".join(text.split())[:300]))

    def send(self, prompt: Prompt) -> Reply | Failure:
        try:
            body = self._client.post("/chat/completions", cast_to=bytes, body=self._body(prompt))
        except self._openai.APIStatusError as error:
            return self._declined(error.response)
        except self._openai.APIConnectionError as error:
            cause = self.printable(str(error.__cause__ or error))
            if type(error.__cause__).__name__ not in NEVER_SENT:
                return Failure(f"No reply came from {self._name}: {cause}", "retry", billed=True)
            why = f"Cannot reach {self._name}: {cause}"
            return Failure(why, "slow down" if self.has_replied else "stop")
        if (reply := read_reply(body)) is None:
            said = self.printable(body.decode(errors="replace"))
            return Failure(f"{self._name} sent no chat completion: {said}", "retry", billed=True)
        self.has_replied = True
        return reply

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        body = {"model": self._terms.model, "messages": prompt.messages(), **self._options}
        if "response_format" in body:
            schema = {"name": "answer", "strict": True, "schema": prompt.briefing.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if "logprobs" in body:
            body["top_logprobs"] = ALTERNATIVES
        if self._terms.reasoning:
            body["reasoning_effort"] = self._terms.reasoning
        return body

    def _declined(self, response: Any) -> Reply | Failure:
        status, text = response.status_code, response.text
        start = f"{self._name} answered {status}"
        why = f"{start}: {self.printable(text)}"
        if status < 400:
            return Failure(f"{start}, a redirect, which is not followed. Give the new URL.", "stop")
        if status == 401:  # such a reply often quotes part of the key
            advice = "Name the variable that holds a key with --key-env (key_env=)."
            return Failure(f"{start}. " + ("It rejects the key." if self._key else advice), "stop")
        if status == 402 or (status < 500 and NO_MONEY.search(text)):
            return Failure(f"The account's quota is spent. {why}", "stop")
        if status in (409, 429):
            return Failure(why, "slow down", wait=_retry_after(response.headers))
        if status in (408, 499) or status >= 500:
            return Failure(why, "retry", billed=True, wait=_retry_after(response.headers))
        if "content_filter" in text:
            return Reply(text, refused=True)  # with no usage, as a filtered prompt may be billed
        if not self.has_replied and self._drop_an_option_named_in(text):
            return Failure(why, "resend")
        if status in (404, 405):
            return Failure(f"{why} Check the model, and the URL: most end in /v1.", "stop")
        return Failure(why, "stop" if status == 403 else "next row")

    def _drop_an_option_named_in(self, complaint: str) -> bool:
        """Do without what this server does not take, but never without a limit on the reply."""
        complaint = complaint.replace("json_schema", "response_format")
        has_both = all(limit in self._options for limit in LIMITS)
        is_of_length = re.search(r"(?i)context|too (large|long)", complaint)
        for name in self._options:
            if name in complaint and (name not in LIMITS or (has_both and not is_of_length)):
                del self._options[name]
                if name in LOSSES:
                    note(LOSSES[name])
                return True
        return False


def _key(variable: str | None) -> str | None:
    if variable is None:
        return None
    if not (key := os.environ.get(variable, "").strip()):
        # Not quoted unless it looks like a name: it may be the key itself, given by mistake.
        named = variable if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", variable) else "of that name"
        raise NextlabelError(
            f"The key is read from the environment, which has no variable {named}."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise NextlabelError(f"{variable} holds spaces or other characters that no key has.")
    return key


def _retry_after(headers: Any) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
