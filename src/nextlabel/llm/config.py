"""Which model judges, where, with which credentials and at what price."""

import hashlib
import math
import os
import re
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from nextlabel.errors import NextlabelError, number_within, quoted, whole_number

PATH = "/chat/completions"
PORTS = {"http": 80, "https": 443}
OPENAI, OPENAI_KEY = "https://api.openai.com/", "OPENAI_API_KEY"
OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|auth|credential")
MOST_CONCURRENCY = 256


class Endpoint:
    """A server's URL, checked and spelt in one way. No message quotes it, as it may hold a key.

    >>> Endpoint("HTTPS://Example.com:443/v1/?api-version=1").url
    'https://example.com/v1/chat/completions?api-version=1'
    """

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_web = parts.scheme in PORTS and parts.hostname and parts.port != 0
        except (ValueError, AttributeError):
            is_web = False
        if not is_web or not url.isprintable() or " " in url:
            raise NextlabelError("The URL must start with http:// or https://, and name a server.")
        if parts.username is not None or any(
            SECRET_NAME.search(name) for name, _ in parse_qsl(parts.query)
        ):
            raise NextlabelError(
                "The URL holds a user name or a key. Put the key in an environment variable, "
                "and name that with --key-env (key_env=)."
            )
        self.name = parts.netloc.lower().removesuffix(f":{PORTS[parts.scheme]}")
        path = parts.path.rstrip("/").removesuffix(PATH) + PATH
        self.url = urlunsplit((parts.scheme, self.name, path, parts.query, ""))
        self.has_query = bool(parts.query)
        self.is_local = _is_this_machine(parts.hostname or "")
        self.is_exposed = parts.scheme == "http" and not self.is_local
        """Whether others on the network can read what is sent."""

    def credentials(self, key_env: str | None) -> dict[str, str]:
        """The variables' values, by header. Only OpenAI's own server gets any unasked."""
        variables = {"authorization": key_env}
        if self.url.startswith(OPENAI):
            variables = {name: one for name, one in OPENAI_ACCOUNT.items() if os.environ.get(one)}
            variables["authorization"] = key_env or OPENAI_KEY
        return {name: _secret(one) for name, one in variables.items() if one}


def _is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their URL


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        # Not quoted unless it looks like a name: it may be the key itself, given by mistake.
        named = variable if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", variable) else "of that name"
        raise NextlabelError(
            f"The key is read from the environment, which has no variable {named}."
        )
    if not re.fullmatch(r"[!-~]+", value):
        raise NextlabelError(f"{variable} holds spaces or other characters that no key has.")
    return value


@dataclass(frozen=True)
class JudgeConfig:
    url: str
    model: str
    _: KW_ONLY
    max_cost: float
    price_in: float
    price_out: float
    prompt: str | None = None
    key_env: str | None = None
    allow_http: bool = False
    concurrency: int = 8
    max_tokens: int = 256
    reasoning: str | None = None
    max_characters: int = 20_000
    timeout: float = 120.0
    doubt: float = 0.7

    def __post_init__(self) -> None:
        if not isinstance(self.allow_http, bool):
            raise NextlabelError(f"allow_http is True or False: got {quoted(self.allow_http)}.")
        endpoint = self.endpoint
        if endpoint.is_exposed and (self.key_env or endpoint.has_query) and not self.allow_http:
            secret = "The key" if self.key_env else "The URL's query, which may hold a key,"
            raise NextlabelError(
                f"{secret} would go to {endpoint.name} unencrypted. Use https://, or on a network "
                "that you trust, give --allow-http (allow_http=True)."
            )
        if not isinstance(self.model, str) or not self.model.strip():
            raise NextlabelError(f"model is a name on the server: got {quoted(self.model)}.")
        if self.prompt is not None and not (isinstance(self.prompt, str) and self.prompt.strip()):
            raise NextlabelError(f"The prompt must be some text: got {quoted(self.prompt)}.")
        for name in ("max_cost", "price_in", "price_out"):
            number_within(name, getattr(self, name), 0, 1e12)
        number_within("timeout", self.timeout, 0.001, 86_400)
        number_within("doubt", self.doubt, 0, 1)
        for name in ("concurrency", "max_tokens", "max_characters"):
            whole_number(name, getattr(self, name), 1)
        number_within("concurrency", self.concurrency, 1, MOST_CONCURRENCY)

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.url)

    @cached_property
    def server(self) -> str:
        """Stands for the URL in the ledger, which may be shared with people who should not see it."""
        return hashlib.sha256(self.endpoint.url.encode()).hexdigest()[:16]

    def cost(self, tokens_in: float, tokens_out: float) -> float:
        return float(tokens_in * self.price_in + tokens_out * self.price_out) / 1e6


def dollars(amount: float) -> str:
    """
    >>> dollars(1234.5), dollars(0), dollars(0.000123), dollars(0.456)
    ('$1,234.50', '$0.00', '$0.000123', '$0.456')
    """
    places = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    whole, _, part = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{part.rstrip('0'):0<2}"
