"""What Windows does differently, imitated where the tests run on another system."""

import errno
import ntpath
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import nextlabel as nl
from nextlabel.data import pool as pools
from nextlabel.io import atomic, folder


def access_denied(path):
    error = PermissionError(errno.EACCES, "Access is denied", str(path))
    error.winerror = 5
    return error


def test_a_project_on_another_drive_than_its_rows(cli, tickets, monkeypatch):
    def across_drives(target, start):
        return ntpath.relpath(f"C:{target}", f"D:{start}")

    monkeypatch.setattr(folder, "os", SimpleNamespace(path=SimpleNamespace(relpath=across_drives)))
    Path("parts").mkdir()
    pl.DataFrame({"text": tickets[0]}).write_parquet("parts/0.parquet")
    cli("init", "parts", "--classes", "a,b")
    Path("elsewhere").mkdir()
    moved = nl.open(Path("parts.nextlabel").rename("elsewhere/p"))
    assert moved.rows([7])["text"].to_list() == [tickets[0][7]]
    assert Path(moved.store.corpus.root) == Path("parts").resolve()


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it asks Linux what is open")
def test_a_new_project_holds_no_open_file_as_it_moves_into_place(cli, write_csv, monkeypatch):
    def replace(draft, target):
        held = Path("/proc/self/maps").read_text()
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                held += str(descriptor.readlink())
        if str(draft) in held or target.is_dir():
            raise access_denied(draft)
        os.replace(draft, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace)
    np.save("x.npy", np.random.default_rng(0).random((40, 3)))
    write_csv("t.csv", [{"text": f"row w{at}"} for at in range(40)])
    Path("empty").mkdir()
    cli("init", "t.csv", "--classes", "a,b", "--features", "x.npy", "-p", "empty")


def test_a_file_in_use_is_waited_for_and_then_named(cli, project, monkeypatch):
    refusals, replace = 3, Path.replace

    def in_use(draft, target):
        nonlocal refusals
        if target.name == "out.csv" and (refusals := refusals - 1) >= 0:
            raise access_denied(draft)
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", in_use)
    cli("export", project, "-o", "out.csv")
    monkeypatch.setattr(atomic, "PATIENCE_SECONDS", 0)
    refusals = 3
    cli("export", project, "-o", "out.csv", "--force", fails="open in a program such as Excel")


def test_predictions_follow_a_file_whose_ctime_stays(cli, write_csv, monkeypatch):
    class Created:
        st_ctime_ns = 0

        def __init__(self, found):
            self.found = found

        def __getattr__(self, name):
            return getattr(self.found, name)

    stat = Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **how: Created(stat(path, **how)))
    monkeypatch.setattr(pools, "MOST_SPAN_ROWS", 50)
    write_csv("t.csv", [{"x": at % 10 + at / 1000, "y": "ab"[at % 10 > 4]} for at in range(99)])
    cli("init", "t.csv", "--label", "y")
    for second, (x, label) in enumerate([(1, "a"), (8, "b")]):
        os.utime(write_csv("new.csv", [{"x": x, "note": "n"}] * 200), (second, second))
        assert {row["nl_label"] for row in cli("predict", "t.nextlabel", "new.csv").rows} == {label}


def test_piped_output_is_utf8_whatever_the_code_page(cli, project):
    Path("g.txt").write_text("Žluťoučký 猫", "utf-8")
    cli("guidelines", project, "g.txt")
    command = [sys.executable, "-m", "nextlabel", "guidelines", project]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert printed.decode("utf-8").strip() == "Žluťoučký 猫"
