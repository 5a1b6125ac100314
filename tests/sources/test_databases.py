"""A query as a source: on SQLite, and on a PostgreSQL server that the tests start for themselves."""

import os
import shutil
import sqlite3
import subprocess
import traceback
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psycopg
import pytest

import nextlabel as nl

SECRET = "tiger9lily"
PASSWORD = f"{SECRET}@/ {SECRET}"
ALL = "SELECT * FROM tickets ORDER BY id;"
FILLING = """DROP TABLE IF EXISTS tickets;
CREATE TABLE tickets (id integer, body text, code text, kind text);
INSERT INTO tickets VALUES (1, 'charged 100% twice', '007', 'billing'), (2, 'crashed', '08', 'bug'),
(3, 'café', NULL, NULL);"""


@pytest.fixture(scope="module")
def server():
    """It listens only on a socket in its own folder. PostgreSQL refuses to run as root."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("needs PostgreSQL")
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-N", "-U", "owner", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-F -h '' -k {folder} -p 5432")
        try:
            yield f"postgresql://owner:{quote(PASSWORD, safe='')}@/postgres?host={folder}&port=5432"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def execute(url, statements):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect("shop.db")) as connection:
            connection.executescript(statements)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(statements)


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def url(request):
    url = "sqlite:///shop.db" if request.param == "SQLite" else request.getfixturevalue("server")
    execute(url, FILLING)
    return url


def test_a_query_makes_a_project_and_adds_to_it(cli, url):
    said = [cli("init", url, "--query", ALL, "--id", "id", "--label", "kind")]
    (folder,) = Path().glob("*.nextlabel")
    learner = nl.open(folder)
    assert learner.labels == {1: "billing", 2: "bug"}
    assert learner.rows([1, 3]).rows() == [
        (1, "charged 100% twice", "007", "billing"),
        (3, "café", None, None),
    ]
    execute(url, "INSERT INTO tickets VALUES (4, 'froze', '9', 'bug')")
    said.append(cli("add", folder, url, "--query", ALL))
    assert "1 new, 0 changed, 3 known. Imported 1 label" in said[-1].out
    assert learner.add(url, query="SELECT * FROM tickets WHERE body LIKE '%100%'").known == 1
    assert len(learner.predict_file(url, query=ALL)) == 4
    assert SECRET not in str(said)
    assert not [
        one for one in Path().rglob("*") if one.is_file() and SECRET.encode() in one.read_bytes()
    ]


def test_label_makes_a_project_and_goes_on_with_it(cli, url, monkeypatch):
    served = []
    monkeypatch.setattr("nextlabel.web.server.serve", lambda *given, **_: served.append(given))
    said = [cli("label", url, "--query", ALL, "--classes", "a,b") for _ in range(2)]
    assert [project.ledger.state.rows for _, project in served] == [3, 3]
    assert "Going on with" in said[1].err
    assert SECRET not in str(said)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM tickets RETURNING *",
        "SELECT 1; DELETE FROM tickets",
        "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM tickets; COMMIT",
        "WITH gone AS (DELETE FROM tickets RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM tickets",
        "DROP TABLE tickets",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS other",
        "PRAGMA user_version = 3",
    ],
)
def test_the_query_cannot_write(url, query):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(nl.NextlabelError):
        nl.Learner.from_file(url, query=query)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert nl.Learner.from_file(url, query=ALL).status().rows == 3


def test_a_function_cannot_write_either(server):
    emptying = "CREATE OR REPLACE FUNCTION emptied() RETURNS int AS 'DELETE FROM tickets; SELECT 1'"
    execute(server, f"{FILLING} {emptying} LANGUAGE sql")
    with pytest.raises(nl.NextlabelError, match="read-only"):
        nl.Learner.from_file(server, query="SELECT emptied()")


def test_a_bad_query_is_explained(cli, url):
    cli("init", url, fails='--query "SELECT * FROM tickets"')
    cli("init", url, "--query", "SELECT * FROM nothing", fails="nothing")
    cli("init", url, "--query", "SELECT id, id FROM tickets", fails="two columns named 'id'")
    cli("init", url, "--query", "SELECT * FROM tickets WHERE id > 9", fails="gives no rows")
    cli("init", "sqlite:///absent.db", "--query", ALL, fails="no such file")
    assert not Path("absent.db").exists()


def test_postgresqls_types_are_kept(server):
    query = """SELECT 'a text' AS body, 12345678901234567890.10 AS exact, date '2024-01-31' AS day,
    '{"a": [1]}'::jsonb AS more, '00000000-0000-0000-0000-000000000001'::uuid AS key,
    '12:00+02'::timetz AS hour"""
    nl.Learner.from_file(server, query=query, use="body").export("out.jsonl", guesses=False)
    assert (
        Path("out.jsonl")
        .read_text()
        .startswith(
            '{"body": "a text", "exact": "12345678901234567890.10", "day": "2024-01-31", '
            '"more": {"a": [1]}, "key": "00000000-0000-0000-0000-000000000001", '
            '"hour": "12:00:00+02:00"'
        )
    )


def test_a_password_outside_a_url_is_not_shown(cli):
    said = cli("init", f"dbname=shop password={SECRET}", "--query", ALL, fails="as a URL")
    assert SECRET not in str(said)


def test_no_error_shows_the_password(cli, server, project):
    place = server.partition("@")[2]
    urls = [
        f"postgresql://owner:{SECRET}@{place}",
        f"postgresql://owner@{place}&password={SECRET}",
        f"postgresql://owner:{SECRET}@{place}&unknown=1",
        f"postgresql://owner:{SECRET}%zz@{place}",
        f"postgresql://owner:a@{SECRET}@{place}",
        f"postgresql://owner:a/{SECRET}@{place}",
        f"mysql://owner:{SECRET}@{place}",
        f"postgresql:/owner:{SECRET}@{place}",
    ]
    for url in urls:
        for arguments in (
            ["init", url, "--query", ALL],
            ["label", url, "--query", ALL],
            ["add", project, url, "--query", ALL],
            ["add", url, project],
            ["tell", project, url],
            ["init", "t.csv", url],
            [url],
        ):
            assert SECRET not in str(cli(*arguments, fails="Error"))
        for call in (nl.Learner, nl.open, lambda url: nl.Learner.from_file(url, query=ALL)):
            with pytest.raises(nl.NextlabelError) as raised:
                call(url)
            assert SECRET not in "".join(traceback.format_exception(raised.value))
