"""Keep other sites, and anyone without an invitation, away from the project."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
COOKIE_SECONDS = 90 * 24 * 3600
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Access:
    names: frozenset[str] = LOOPBACK
    """The host names that the server answers to. With a token, any IP address will do as well."""
    token: str | None = None
    public_origin: str | None = None
    """Where browsers find the server, if that is through a proxy."""


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        # Browsers share cookies among a host's ports, so each server names its own.
        cookie = f"nextlabel-{scope['server'][1]}"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if self._is_token(request.query_params.get("token")):
                    headers.append("set-cookie", self._cookie(cookie))
            await send(message)

        return await (self._refusal(request, cookie) or self.app)(scope, receive, send_guarded)

    def _refusal(self, request: Request, cookie: str) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        if not self._answers_to(host):
            return _refused(400, "This server does not answer to that host name. See --url.")
        is_link = headers.get("sec-fetch-dest") == "document" and request.scope["path"] == "/"
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        own = (f"http://{host}", self.access.public_origin)
        if is_foreign or ("origin" in headers and headers["origin"] not in own):
            return _refused(403, "Requests from other sites are refused.")
        offered = (
            request.cookies.get(cookie),
            request.query_params.get("token"),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if self.access.token and not any(map(self._is_token, offered)):
            why = "Open the invitation link that `nextlabel label` printed."
            return PlainTextResponse(why, 401) if is_link else _refused(401, why)
        return None

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_known = name in self.access.names or (
                self.access.token and ipaddress.ip_address(name)
            )
        except ValueError:
            return False
        return bool(is_known) and "@" not in host

    def _is_token(self, offered: str | None) -> bool:
        token = self.access.token
        return bool(token and offered and secrets.compare_digest(offered.encode(), token.encode()))

    def _cookie(self, name: str) -> str:
        secure = "; Secure" * (self.access.public_origin or "").startswith("https:")
        return f"{name}={self.access.token}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"


def _refused(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)
