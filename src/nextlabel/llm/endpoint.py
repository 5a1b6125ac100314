"""Where a judge's calls go, and which credentials go with them."""

import os
import re
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from nextlabel.errors import NextlabelError

PATH = "/chat/completions"
PORTS = {"http": 80, "https": 443}
OPENAI, OPENAI_KEY = "https://api.openai.com/", "OPENAI_API_KEY"
OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|auth|credential")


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
