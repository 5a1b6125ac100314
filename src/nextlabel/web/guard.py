"""Keep other sites, and anyone without the token, away from the project.

There is no cookie, because a browser sends a host's cookies to every port, whoever listens there.
"""

import ipaddress
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextlabel.io.atomic import atomically
from nextlabel.notes import note

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "strict-origin",
    "cache-control": "no-store",
}
TOKEN_FILE = "invitation"
OWNER_ONLY, OTHERS = 0o600, 0o077


@dataclass(frozen=True)
class Access:
    token: str
    names: frozenset[str] = LOOPBACK
    """The host names that the server answers to, besides IP addresses."""
    public_origin: str | None = None
    """Where browsers find the server, if that is through a proxy."""


class Guard:
    def __init__(self, app: ASGIApp, access: Access, public_paths: frozenset[str]) -> None:
        """Only `public_paths`, which must hold no data, are served without the token."""
        self.app, self.access, self.public_paths = app, access, public_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        return await (self._refusal(Request(scope)) or self.app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers, host, path = (
            request.headers,
            request.headers.get("host", ""),
            request.scope["path"],
        )
        if not self._answers_to(host):
            return _refused(400, "This server does not answer to that host name. See --url.")
        is_link = headers.get("sec-fetch-dest") == "document" and path == "/"
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        own = (f"http://{host}", self.access.public_origin)
        if is_foreign or ("origin" in headers and headers["origin"] not in own):
            return _refused(403, "Requests from other sites are refused.")
        if path not in self.public_paths and not self._has_token(request):
            return _refused(
                401,
                "The token is missing or out of date. Open the whole link that `nextlabel label` "
                "printed. A script sends the link's token as `Authorization: Bearer TOKEN`.",
            )
        return None

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_known = name in self.access.names or ipaddress.ip_address(name)
        except ValueError:
            return False
        return bool(is_known) and "@" not in host

    def _has_token(self, request: Request) -> bool:
        offered = (
            request.headers.get("authorization", "").removeprefix("Bearer "),
            request.headers.get("nextlabel-token", ""),  # the page leaves the above to proxies
            request.query_params.get("token", ""),
        )
        token = self.access.token.encode()
        return any(secrets.compare_digest(one.encode(), token) for one in offered)


def _refused(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)


def token_of(project: Path) -> str:
    """The one that the project keeps, so that links and open tabs outlast a restart, or a new one."""
    path = project / TOKEN_FILE
    with suppress(OSError, UnicodeError):  # there is none, it is another user's, or it is damaged
        mode = path.stat().st_mode
        path.chmod(OWNER_ONLY)
        # The modes are compared because some file systems show every file as open to all.
        if (mode ^ path.stat().st_mode) & OTHERS:
            note(f"Others could read {path}, so the token is new. Earlier links no longer work.")
            path.unlink()
        elif token := path.read_text("ascii").strip():
            return token
    return secrets.token_urlsafe(24)


def keep_token(project: Path, token: str) -> None:
    if token_of(project) == token:
        return
    (path := project / TOKEN_FILE).unlink(missing_ok=True)  # or its mode would be kept
    with atomically(path) as draft:
        draft.touch(OWNER_ONLY)
        draft.write_text(token, "ascii")
