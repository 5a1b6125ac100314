"""Only someone with the page's link gets at a project."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from page_server import chromium, until
from playwright.sync_api import expect

import nextlabel as nl
from nextlabel.io.atomic import atomically

with_modes = pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
expect.set_options(timeout=30_000)


def is_private(path):
    return Path(path).stat().st_mode & 0o077 == 0


def status(server, token):
    return server.http.get("project", headers={"authorization": f"Bearer {token}"}).status_code


@contextmanager
def running(*arguments, **environment):
    command = [sys.executable, "-m", "nextlabel", *arguments, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("source", ["t.nextlabel", "not-set-up.csv"])
def test_every_route_needs_the_token(serve, project, write_csv, source):
    write_csv("not-set-up.csv", [{"text": "secret"}])
    server = serve("label", source)
    paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*?}", "0", path)) for path in paths for method in paths[path]]
    odd = ["/openapi.json", "//api/setup", "/main.js/%2e%2e/api/setup", "/api/setup?token=é"]
    with httpx.Client(trust_env=False) as stranger:
        assert "set-cookie" not in stranger.get(server.link).raise_for_status().headers
        for method, path in [*routes, *(("get", path) for path in odd)]:
            for headers in ({}, {"authorization": f"Bearer {server.token[:-1]}"}):
                reply = stranger.request(method, server.url + path, headers=headers)
                assert reply.status_code == 401, path
    assert server.http.get("setup").is_success


def test_the_token_lasts_until_it_is_revoked(serve, project):
    first = serve("label", project)
    assert Path(project, "invitation").read_text() == first.token
    assert not first.get("project")["needs_names"]
    first.stop()
    proxied = serve("label", project, "--url", "https://a.example", port=first.port)
    assert proxied.link == f"https://a.example/?token={first.token}"
    headers = {"host": "a.example", "origin": "https://a.example"}
    assert proxied.http.post("hand", json={}, headers=headers).is_success
    assert proxied.get("project")["needs_names"]
    proxied.stop()
    Path(project, "invitation").unlink()
    assert status(serve("label", project), first.token) == 401


@with_modes
def test_a_token_that_others_could_read_is_replaced(serve, project):
    (file := Path(project, "invitation")).write_text("known")
    file.chmod(0o644)
    server = serve("label", project)
    assert status(server, "known") == 401
    assert file.read_text() == server.token
    assert is_private(file)


@with_modes
def test_projects_and_drafts_of_private_files_are_private(project, blobs):
    nl.Learner(blobs[0], path="from-python")
    assert is_private(project)
    assert is_private("from-python")
    (export := Path("export.csv")).touch(0o600)
    with atomically(export) as draft:
        draft.write_text("secret")
        assert is_private(draft)


def test_a_teams_local_link_works(project):
    with running("label", project, "--url", "https://a.example", "--no-browser") as process:
        link = httpx.URL(next(line for line in process.stderr if "http:" in line).split()[-1])
        assert httpx.get(link.copy_with(path="/api/project"), trust_env=False).is_success


@with_modes
def test_the_browser_gets_the_token_by_no_way_that_others_can_see(project, tmp_path):
    (home := tmp_path / "home").mkdir()
    (recorder := tmp_path / "browser").write_text('#!/bin/sh\necho "$@" > a && mv a arguments')
    recorder.chmod(0o700)
    with (
        running("label", project, BROWSER=str(recorder), HOME=str(home)) as process,
        chromium() as browser,
    ):
        link = httpx.URL(process.stdout.readline().strip())
        until(Path("arguments").exists)
        opened = Path("arguments").read_text().strip()
        assert link.params["token"] not in opened
        assert all(map(is_private, home.glob("nextlabel-*")))
        page = browser.new_page()
        page.goto(opened, wait_until="commit")
        expect(page.locator("#card .row")).to_be_visible()
        assert "token" not in page.url
        assert not page.context.cookies()
        for address in (page.url.partition("#")[0], str(link.copy_set_param("token", "wrong"))):
            page.goto(address)
            expect(page.locator("#card .row")).to_be_visible()
        stranger = browser.new_page()
        stranger.goto(page.url)
        expect(stranger.locator("#trouble")).to_contain_text("Open the whole link")
    assert not list(home.glob("nextlabel-*"))
