"""A real `nextlabel label` process, for tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
import uvicorn
from playwright.sync_api import expect, sync_playwright

import nextlabel as nl
from nextlabel.tasks.project import Project
from nextlabel.web.app import create_app
from nextlabel.web.guard import Access

SCREENS = [(375, 553), (390, 664), (844, 390)]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=30_000)


class Client:
    def __init__(self, link, port=0):
        self.link, self.port = link, port or urlsplit(link).port
        (self.token,) = parse_qs(urlsplit(link).query).get("token", ["none"])  # 0.2.0 is timed too
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client()

    def client(self):
        return httpx.Client(
            base_url=f"{self.url}/api",
            headers={"authorization": f"Bearer {self.token}"},
            timeout=90,
            trust_env=False,
            verify=False,
        )

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        reply = self.http.post(path, json=body).raise_for_status()
        return reply.json() if reply.content else None

    def wait_for_the_model(self):
        until(lambda: self.get("project")["model"] is None, 600)


class Server(Client):
    def __init__(self, *arguments, port=0, within=""):
        self.arguments = arguments
        command = [*within.split(), sys.executable, "-m", "nextlabel", *arguments]
        command += "--no-browser", "--port", port
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        link = self.process.stdout.readline().strip()
        assert link, "the server did not start"
        super().__init__(link, port)

    def stop(self, *, kill=False):
        self.http.close()
        self.process.kill() if kill else self.process.terminate()
        self.process.communicate()
        return self.process.returncode


@contextmanager
def in_a_thread(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        site.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        site.open(Project.open(site.folder))
        app = create_app(site, Access(site.token, site.invited_by))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield Client(f"{site.address}/?token={site.token}")
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return found


def launch(browser_type, within=""):
    """`within` is a command under which to run it."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if within:
        (script := Path("chromium").resolve()).write_text(f'#!/bin/sh\nexec {within} {path} "$@"')
        script.chmod(0o700)
        path = script
    return browser_type.launch(executable_path=path, args=QUIET)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright.chromium)


def shown(page):
    return page.text_content("#card .id").split(" ", 1)[1]


def press(page, *keys):
    row = shown(page)
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#card .id", has_text=re.compile(f"^(Row|Items) {row}$"))).to_have_count(0)
    return row


def saved(page, project):
    expect(page.locator("#saved")).to_have_text("Saved")
    return nl.open(project).labels


def with_rows_in_hand(page):
    """Wait until the tab holds the rows that let it go on without the server."""
    until(lambda: page.evaluate("import('./queue.js').then(({ queue }) => queue.cards.length > 2)"))
    return page


def take(server, who=None, **wanted):
    return [card["row"] for card in server.post("hand", who=who, **wanted)]


def say(server, who, row, value, **more):
    key = more.pop("key", f"k{time.monotonic_ns()}")
    server.post("answers", key=key, who=who, row=row, value=value, **more)
    return key


def fits_phones(page, *in_view):
    """Nothing scrolls sideways, and some parts show at once."""
    before = page.viewport_size
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        page.locator("main").evaluate("(main) => (main.scrollTop = 0)")
        for part in ("html", "main", "nav"):
            assert page.locator(part).evaluate("(part) => part.scrollWidth <= part.clientWidth"), (
                part
            )
        for selector in in_view:
            expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    page.set_viewport_size(before)
