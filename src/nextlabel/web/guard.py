"""Keep other sites, and anyone without a token, away from the project.

There is no cookie, because a browser sends a host's cookies to every port, whoever listens there.
"""

import ipaddress
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextlabel.errors import NextlabelError
from nextlabel.io.atomic import atomically
from nextlabel.notes import note
from nextlabel.project.invitations import LOOPBACK, new_token
from nextlabel.project.people import Member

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
    """The project's own."""
    invited_by: Callable[[str], Member | None]
    """Whose personal token that is, just now."""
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

        refusal = await self._refusal(Request(scope))
        return await (refusal or self.app)(scope, receive, send_guarded)

    async def _refusal(self, request: Request) -> Response | None:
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
        try:
            if path in self.public_paths or await self._admits(request):
                return None
        except NextlabelError as error:  # the ledger cannot be read
            return _refused(503, str(error))
        return _refused(
            401,
            "The token is missing, or no longer works. Open the whole link that you were sent, or "
            "that `nextlabel label` printed. A script sends its token as `Authorization: Bearer TOKEN`.",
        )

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_known = name in self.access.names or ipaddress.ip_address(name)
        except ValueError:
            return False
        return bool(is_known) and "@" not in host

    async def _admits(self, request: Request) -> bool:
        """It leaves the holder of a personal token in `request.state.member`."""
        offered = (
            request.headers.get("authorization", "").removeprefix("Bearer "),
            request.headers.get("nextlabel-token", ""),  # the page leaves the above to proxies
            request.query_params.get("token", ""),
        )
        for token in filter(None, offered):
            if secrets.compare_digest(token.encode(), self.access.token.encode()):
                request.state.member = None
                return True
            if member := await run_in_threadpool(self.access.invited_by, token):
                request.state.member = member
                return True
        return False


def _refused(status: int, why: str) -> Response:
    """`retry` tells the page to keep an answer, since nothing was wrong with it."""
    return JSONResponse({"detail": why, "retry": True}, status)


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
    return new_token()


def keep_token(project: Path, token: str) -> None:
    if token_of(project) == token:
        return
    (path := project / TOKEN_FILE).unlink(missing_ok=True)  # or its mode would be kept
    with atomically(path) as draft:
        draft.touch(OWNER_ONLY)
        draft.write_text(token, "ascii")
