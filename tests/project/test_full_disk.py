"""A full disk or a read-only project loses nothing, and the error says which it is."""

import gc
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from stored_projects import FOLDER

import nextlabel as nl
from nextlabel.tasks.base import open_ledger

resource = pytest.importorskip("resource")
NO_ROOM, NO_LEDGER = "File too large", "the disk is full, or the project is read-only"


@contextmanager
def room(size):
    """No file may be written to beyond `size`, as on a disk that fills up there."""
    gc.collect()  # closes the ledgers of earlier commands
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # an import would cache half a module
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(folder):
    gc.collect()
    Path(folder).chmod(0o555)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
        yield
    Path(folder).chmod(0o755)


def counts(cli, project):
    status = json.loads(cli("status", project, "--json").out)
    return status["rows"], status["labelled"], status["pending"]


@pytest.fixture
def begun(project, tickets):
    nl.open(project).tell([f"{at:03}" for at in range(30)], tickets[1][:30])
    Path("answers.csv").write_text("nl_id,nl_label\n100,bug\n")
    Path("more.csv").write_text("id,text\n300,a new crash\n")
    return project


@pytest.mark.parametrize("stuck", [lambda _: room(100), read_only], ids=["full", "read-only"])
def test_a_project_that_cannot_be_written_to_can_be_read(cli, begun, stuck):
    with stuck(begun):
        cli("tell", begun, "answers.csv", fails=NO_LEDGER)
        cli("ask", begun, fails=NO_LEDGER)
        cli("add", begun, "more.csv", fails="Cannot write")
        cli("classes", begun, "add", "refund", fails=NO_LEDGER)
        assert counts(cli, begun) == (300, 30, 0)
        assert len(cli("export", begun).rows) == len(cli("predict", begun, "t.csv").rows)
    cli("tell", begun, "answers.csv", "--not-an-export")
    cli("add", begun, "more.csv")
    assert counts(cli, begun) == (301, 31, 0)


def test_an_older_read_only_project_shows_answers_that_are_still_in_its_log(cli):
    shutil.copytree(FOLDER / "format-1.nextlabel", "p")
    before = counts(cli, shutil.copytree("p", "upgraded"))[1]
    with closing(sqlite3.connect("p/ledger.sqlite", isolation_level=None)) as db:
        db.execute(
            "INSERT INTO answers (row, kind, value, source, at) SELECT min(row) + 1, 'label', '0', "
            "'person', 2e9 FROM answers WHERE row + 1 NOT IN (SELECT row FROM answers)"
        )
        shutil.copytree("p", "copy")
    assert Path("copy/ledger.sqlite-wal").stat().st_size
    with read_only("copy"):
        assert counts(cli, "copy")[1] == before + 1


@pytest.mark.parametrize("size", [100, 40_000])
def test_init_leaves_nothing_behind(cli, project, size):
    before = set(Path().iterdir())
    with room(size):
        cli("init", "t.csv", "-p", "other", fails="Cannot write")
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_an_output_that_does_not_fit_leaves_the_old_one(cli, project, suffix):
    (out := Path(f"out.{suffix}")).write_text("old")
    with room(1000):
        cli("export", project, "--no-guesses", "-o", out, "--force", fails=f"{out}: {NO_ROOM}")
    assert out.read_text() == "old"
    assert not list(Path().glob(".*"))


def test_a_sheet_that_does_not_fit_gives_its_rows_back(cli, write_csv):
    write_csv("f.csv", [{"text": f"w{at} " * 50_000} for at in range(4)])
    cli("init", "f.csv", "-p", "p")
    with room(200_000):
        cli("ask", "p", "-k", 3, "-o", "sheet.csv", fails=f"sheet.csv: {NO_ROOM}")
    assert counts(cli, "p") == (4, 0, 0)


def test_a_report_that_does_not_fit_is_named(cli, begun):
    cli("report", begun, "-o", "first.html")  # Matplotlib may have a cache of its own to write
    with room(100):
        cli("report", begun, "-o", "report.html", fails=f"report.html: {NO_ROOM}")
    assert not Path("report.html").exists()


def test_features_that_do_not_fit_in_the_cache_are_made_again(cli, begun):
    expected = cli("predict", begun, "t.csv").out
    shutil.rmtree(Path(begun, "cache"))
    with room(1000):
        assert cli("predict", begun, "t.csv").out == expected
    assert not list(Path(begun, "cache").glob("features-*"))


def test_a_stream_that_cannot_save_its_state_asks_about_nothing(cli):
    Path("rows.jsonl").write_text('{"proba": [0.5, 0.5]}\n' * 5)
    cli("stream", "rows.jsonl", "--rate", 1, "--state", "state.json")
    before = Path("state.json").read_text()
    Path("rows.jsonl").write_text('{"proba": [0.5, 0.5]}\n' * 10)
    with room(100):
        failed = cli("stream", "rows.jsonl", "--state", "state.json", fails=NO_ROOM)
    assert (failed.out, Path("state.json").read_text()) == ("", before)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs a limit on another process")
def test_the_page_can_send_an_answer_again_once_there_is_room(serve, project):
    server, answer = serve("label", project), {"key": "k", "row": 5, "value": 1}
    pid, limit = server.process.pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(pid, limit, (0, resource.getrlimit(limit)[1]))
    refused = server.http.post("answers", json=answer)
    assert (refused.status_code, NO_LEDGER in refused.text) == (503, True)
    resource.prlimit(pid, limit, before)
    server.post("answers", **answer)
    assert open_ledger(Path(project)).state.labels == {5: 1}
