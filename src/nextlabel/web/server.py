"""Listen on a port, say where, open a browser, and serve until interrupted."""

import html
import shlex
import signal
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import uvicorn

from nextlabel.errors import NextlabelError, quoted
from nextlabel.notes import detail, note
from nextlabel.project.invitations import LOOPBACK, usual_port
from nextlabel.tasks.project import Project
from nextlabel.web.app import create_app
from nextlabel.web.guard import Access
from nextlabel.web.session import Site

EVERY_ADDRESS = ("0.0.0.0", "::")
KEPT_SECONDS = 120
FORWARDING_PAGE = """<!doctype html>
<meta http-equiv="refresh" content="0; url={link}">
<title>nextlabel</title>
<a href="{link}">Open nextlabel</a>
"""


def serve(
    site: Site,
    project: Project | None,
    *,
    host: str | None = None,
    port: int | None = None,
    url: str | None = None,
    browser: bool = True,
) -> None:
    access = _access(site, host, url)
    site.team = site.team or bool(host or url)
    with _listen(host or "127.0.0.1", port, site) as listener, ExitStack() as stack:
        near = "127.0.0.1" if not host or host == "0.0.0.0" else "::1" if host == "::" else host
        far = socket.gethostname() if host in EVERY_ADDRESS else near
        own, shared = (
            f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
            for name in (near, far)
        )
        site.address = access.public_origin or shared
        own, shared = (f"{origin}/?token={access.token}" for origin in (own, site.address))
        config = uvicorn.Config(
            create_app(site, access),
            log_level="warning",
            access_log=False,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=3,
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if project is not None:
                site.open(project)
            print(shared, flush=True)
            detail("Whoever has that link can read, label and export the rows.")
            if host or url:
                command = shlex.join(["nextlabel", "invite", str(site.folder), "NAME"])
                detail(f"Keep it to yourself, and give others links of their own: {command}")
            if shared != own:
                detail(f"On this machine, open {own}")
            detail("Every answer is saved as it is given. Stop with Ctrl-C.")
            if browser:
                stack.enter_context(opening_in_browser(own))
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            if site.session:
                site.session.close()


def _access(site: Site, host: str | None, url: str | None) -> Access:
    if not host and not url:
        return Access(site.token, site.invited_by)
    if site.who:
        raise NextlabelError(
            "--who would give its name to everyone with the link. The page asks for it."
        )
    public = urlsplit(url or "")
    is_origin = (
        public.scheme in ("http", "https") and public.hostname and not public.path.strip("/")
    )
    if url and not is_origin:
        raise NextlabelError(f"--url is an address such as https://example.org: got {quoted(url)}.")
    machine = socket.gethostname().lower()
    names = {machine, f"{machine}.local", (host or machine).lower(), public.hostname or machine}
    origin = url and f"{public.scheme}://{public.netloc.lower()}"
    return Access(site.token, site.invited_by, LOOPBACK | names, origin)


def _listen(host: str, port: int | None, site: Site) -> socket.socket:
    usual = usual_port(site.folder)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    refusals = []
    for number in [*range(usual, usual + 10), 0] if port is None else [port]:
        try:
            listener = socket.create_server((host, number), family=family)
        except OSError as error:  # it may be in use, or in a range that Windows reserves
            refusals.append(f"Cannot listen on {host}, port {number}: {error.strerror}.")
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise NextlabelError(refusals[0])


@contextmanager
def opening_in_browser(link: str) -> Iterator[None]:
    """Any user of the machine can read a browser's command line, and the link is secret.

    So the browser is given a private file that forwards to it, and that is soon deleted.
    """
    try:  # a browser packed as a snap cannot read /tmp, or the home folder's hidden files
        folder = TemporaryDirectory(prefix="nextlabel-", dir=Path.home())
        page = Path(folder.name, "open.html")
        page.write_text(FORWARDING_PAGE.format(link=html.escape(link)), "utf-8")
    except OSError as error:
        note(f"Open the link yourself: no browser was started. {error}")
        yield
        return
    # A text browser holds its thread until it is closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
    (deletion := threading.Timer(KEPT_SECONDS, folder.cleanup)).start()
    try:
        yield
    finally:
        deletion.cancel()
        folder.cleanup()
