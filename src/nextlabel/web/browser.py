"""Open a secret link in the user's browser, whose command line any user of the machine can read."""

import html
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextlabel.notes import note

KEPT_SECONDS = 120
FORWARDING_PAGE = """<!doctype html>
<meta http-equiv="refresh" content="0; url={link}">
<title>nextlabel</title>
<a href="{link}">Open nextlabel</a>
"""


@contextmanager
def opening_in_browser(link: str) -> Iterator[None]:
    """The browser is given a private file that forwards to the link, and that is soon deleted."""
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
