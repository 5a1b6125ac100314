"""The page from elsewhere: through a real HTTPS proxy, and from another host on a network."""

import csv
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path

import pytest
from page_server import launch, press, saved, until
from playwright.sync_api import expect

import nextlabel as nl

NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  scgi_temp_path tmp; uwsgi_temp_path tmp;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem;
    location / {{ proxy_pass {upstream}; {more} }}
  }}
}}
"""
KEEPS_HOST_AND_ASKS_A_PASSWORD = (
    "proxy_set_header Host $http_host; auth_basic team; auth_basic_user_file passwords;"
)
SERVING, VISITING = "192.168.77.1", "192.168.77.2"


def run(command):
    subprocess.run(command.split(), check=True, capture_output=True)


@contextmanager
def nginx(port, upstream, more):
    config = NGINX.format(port=port, upstream=upstream, more=more, folder=Path.cwd())
    Path("nginx.conf").write_text(config)
    with subprocess.Popen(["nginx", "-p", Path.cwd(), "-c", "nginx.conf"]) as process:
        try:
            until(Path("nginx.pid").exists)
            yield
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_a_team_behind_an_https_proxy(serve, visit, project, cli):
    run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
        "-subj /CN=label.localhost -keyout key.pem -out certificate.pem"
    )
    Path("passwords").write_text("team:{PLAIN}word\n")
    with (
        socket.create_server(("127.0.0.1", 0)) as outer,
        socket.create_server(("127.0.0.1", 0)) as inner,
    ):
        port, behind = outer.getsockname()[1], inner.getsockname()[1]
    url = f"https://label.localhost:{port}"  # a browser takes that name for this machine
    server, learner = serve("label", project, "--url", url, port=behind), nl.open(project)
    (public := copy(server)).url = url
    trusting = {
        "ignore_https_errors": True,
        "http_credentials": {"username": "team", "password": "word"},
    }
    with nginx(port, server.url, ""):
        link = cli("invite", project, "Ann").out.strip()
        assert link.startswith(url)
        ann = visit(public, link, **trusting)
        rows = [press(ann, "1")]
        saved(ann, project)
    rows.append(press(ann, "1"))
    expect(ann.locator("#unsaved")).to_contain_text("1 answer not saved")
    with nginx(port, server.url, KEEPS_HOST_AND_ASKS_A_PASSWORD):
        assert saved(ann, project) == dict.fromkeys(rows, "billing")
        owner = visit(public, learner.invite("Bob", owner=True), **trusting)
        rows.append(press(owner, "2"))
        owner.get_by_role("link", name="Progress").press("Enter")
        owner.locator("#export-guesses").uncheck()
        with owner.expect_download() as download:
            owner.get_by_role("button", name="Download").press("Enter")
        exported = csv.DictReader(Path(download.value.path()).read_text().splitlines())
        names = {row["id"]: row["nl_labelled_by"] for row in exported if row["nl_label"]}
        assert names == dict(zip(rows, ["Ann", "Ann", "Bob"], strict=True))
        learner.revoke("Ann")
        ann.keyboard.press("1")
        expect(ann.locator("#locked")).to_be_visible()
        assert len(learner.history) == 3


@pytest.fixture
def two_hosts():
    """Network namespaces that reach only each other. Gives the command that enters each."""
    names = [f"nextlabel-{os.getpid()}-{side}" for side in "ab"]
    with ExitStack() as stack:
        for name in names:
            try:
                run(f"ip netns add {name}")
            except (OSError, subprocess.CalledProcessError):
                pytest.skip("needs iproute2, and the right to make network namespaces")
            stack.callback(run, f"ip netns delete {name}")
        run(f"ip -n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for name, address in zip(names, (SERVING, VISITING), strict=True):
            run(f"ip -n {name} address add {address}/30 dev wire")
            # An IPv6 address would come a little later, and Chromium drops its requests on a change.
            run(f"ip -n {name} link set wire addrgenmode none")
            for device in ("wire", "lo"):
                run(f"ip -n {name} link set {device} up")
        shown = ["ip", "-n", names[1], "link", "show", "wire"]
        until(lambda: b"state UP" in subprocess.check_output(shown))
        yield [f"ip netns exec {name}" for name in names]


def test_another_host_gets_in_only_with_a_link(two_hosts, serve, browser, project):
    serving, visiting = two_hosts
    with launch(browser.browser_type, visiting) as elsewhere:
        server = serve("label", project, "--host", SERVING, within=serving)
        page = elsewhere.new_page()
        page.goto(server.link.partition("?")[0])
        expect(page.locator("#trouble")).to_contain_text("Open the whole link")
        page.goto(nl.open(project).invite("Ann"))
        row = press(page, "2")
        assert not page.evaluate("isSecureContext")  # so the page has done without what needs one
        assert saved(page, project) == {row: "bug"}
        assert nl.open(project).history[0]["who"] == "Ann"
