"""Which model judges, where, and at what price."""

import hashlib
import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from nextlabel.errors import NextlabelError, number_within, quoted, whole_number
from nextlabel.llm.endpoint import Endpoint

MOST_CONCURRENCY = 256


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
