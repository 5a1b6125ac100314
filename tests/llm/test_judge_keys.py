"""Where a judge's key goes. A proxy on loopback stands in for every other machine."""

import os
from pathlib import Path

import pytest
from judge_server import PRICES, MockServer, in_turn

import nextlabel as nl
from nextlabel.llm.config import Endpoint
from nextlabel.project.charges import Charges

KEY = "sk-test-0123456789/abcdef"
PLAIN = {"host", "accept", "content-type", "content-length", "user-agent"}


@pytest.fixture
def server():
    with MockServer(lambda row: "bug") as running:
        yield running


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MY_KEY", KEY)
    with MockServer(lambda row: "bug") as running:
        monkeypatch.setenv("ALL_PROXY", running.url.removesuffix("/v1"))
        yield running


@pytest.fixture
def learner():
    return nl.Learner(["a crash", "an error", "a freeze"], classes=["bug", "other"])


def judge(url, **options):
    return nl.Judge(url, "m", max_cost=1, **PRICES, **options)


def command(project, url, *more):
    prices = ["--price-in", 1, "--price-out", 4, "--max-cost", 1]
    return ["judge", project, "--url", url, "--model", "m", *prices, "--all", "-k", 2, *more]


@pytest.mark.parametrize(
    "host", ["llm.test", "192.0.2.1:8000", "[2001:db8::1]", "localhost.test", "127.0.0.1.test"]
)
def test_a_key_does_not_leave_unencrypted(host):
    for url, key_env in ((f"HTTP://{host}/v1", "MY_KEY"), (f"http://{host}/v1?code=1", None)):
        with pytest.raises(nl.NextlabelError, match="--allow-http"):
            judge(url, key_env=key_env)


def test_plain_http_works_when_asked_for_or_with_no_key(cli, project, proxy):
    keyed = command(project, "http://llm.test/v1", "--key-env", "MY_KEY")
    cli(*keyed, fails="unencrypted")
    assert not proxy.headers
    cli(*keyed, "--allow-http")
    cli(*keyed[:-2])
    assert [one.get("authorization") for one in proxy.headers] == [f"Bearer {KEY}"] * 2 + [None] * 2


@pytest.mark.parametrize(
    "host", ["LocalHost", "127.0.0.2", "[::1]", "0.0.0.0", "[::ffff:127.0.0.1]"]
)
def test_this_machine_has_many_names(host):
    assert judge(f"http://{host}:8000/v1", key_env="MY_KEY").endpoint.is_local


def test_a_proxy_sees_no_key_and_no_call_to_this_machine(proxy, server, learner):
    with pytest.raises(nl.NextlabelError, match="Cannot reach"):
        judge("https://llm.test/v1", key_env="MY_KEY").label(learner)
    assert Charges(learner.ledger).total == 0
    assert judge(server.url, key_env="MY_KEY").label(learner).labelled == 3
    assert [one["connect"] for one in proxy.headers] == ["llm.test:443"]
    assert KEY not in str(proxy.headers)


def test_a_proxy_that_cannot_be_used_is_named(proxy, learner, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://me:secret@127.0.0.1:1")
    with pytest.raises(nl.NextlabelError, match="proxy") as raised:
        judge("https://llm.test/v1").label(learner)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "rest", ["me:{}@llm.test", "llm.test/v1?key={}", "llm.test/v1?a=1&Access%5FToken={}"]
)
def test_a_key_in_the_url_is_refused_and_not_repeated(rest):
    with pytest.raises(nl.NextlabelError, match="--key-env") as raised:
        judge("https://" + rest.format("hunter2"), allow_http=True)
    assert "hunter2" not in str(raised.value)


def test_openais_variables_are_for_its_own_server(monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", name)
    assert Endpoint("https://API.openai.com:443/v1").credentials(None) == {
        "authorization": "API_KEY",
        "openai-organization": "ORG_ID",
        "openai-project": "PROJECT_ID",
    }
    for url in ("http://api.openai.com", "https://api.openai.com.test", "https://api.openai.com:8"):
        assert not Endpoint(url).credentials(None)


def test_nothing_is_sent_but_the_calls_and_a_named_key(cli, project, server, monkeypatch, caplog):
    caplog.set_level(1)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"User-Agent: {KEY}\nContent-Secret: {KEY}")
    Path("netrc").write_text("machine 127.0.0.1 login me password secret")
    monkeypatch.setenv("NETRC", "netrc")
    cli(*command(project, server.url))
    assert [set(one) for one in server.headers] == [PLAIN] * 2
    assert KEY not in str(server.headers)
    keyed = command(project, server.url, "--key-env", "OPENAI_API_KEY")
    server.fault = in_turn((403, f"Bad {KEY}"), (200, {"error": {"code": 403, "message": KEY}}))
    shown = [cli(*keyed, fails="[key]") for _ in range(2)]
    server.answer = lambda row: f"You sent {KEY}"
    shown += [cli(*keyed), cli(*keyed[:-1], KEY, fails="no variable")]
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(shown) + caplog.text
    kept = b"".join(file.read_bytes() for file in Path(project).rglob("*") if file.is_file())
    assert KEY.encode() not in kept
    assert server.url.encode() not in kept
