"""Which model judges, where, and at what price."""

import math
from dataclasses import KW_ONLY, dataclass
from urllib.parse import urlsplit

from nextlabel.errors import NextlabelError, number_within, quoted, whole_number

MOST_CONCURRENCY = 256


@dataclass(frozen=True)
class Terms:
    url: str
    model: str
    _: KW_ONLY
    max_cost: float
    price_in: float
    price_out: float
    prompt: str | None = None
    key_env: str | None = None
    concurrency: int = 8
    max_tokens: int = 256
    reasoning: str | None = None
    max_characters: int = 20_000
    timeout: float = 120.0
    doubt: float = 0.7

    def __post_init__(self) -> None:
        _check_url(self.url)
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


def _check_url(url: str) -> None:
    """The messages leave the URL out, since a key may have been put in it."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, AttributeError):
        is_web = False
    if not is_web or not url.isprintable() or " " in url:
        raise NextlabelError("The URL must start with http:// or https://, and name a server.")
    if parts.username is not None:
        raise NextlabelError(
            "The URL holds a user name or a key. Put the key in an environment variable, "
            "and name that with --key-env (key_env=)."
        )
