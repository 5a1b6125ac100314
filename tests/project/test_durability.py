"""No acknowledged answer is lost, whatever happens to the process or the files."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from stored_projects import FOLDER, holdings

import nextlabel as nl
from nextlabel.project import connection, schema

RELEASED = sorted(FOLDER.glob("*.nextlabel"))

# Forked from one process that has done the imports, so that each kill lands in real work.
KILLS = """
import os, random, signal, time
from pathlib import Path
import nextlabel.learner.learner as nl
import nextlabel.tasks.classification.trainer
from nextlabel.tasks.base import open_ledger

chance, acknowledged = random.Random(0), {}
for _ in range(200):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        learner = nl.open("p", strategy="random")
        while True:
            ids = learner.ask(3).tolist()
            learner.tell(ids, ["ab"[row % 2] for row in ids])
            os.write(writer, f"{ids[0]} {ids[1]} {ids[2]}\\n".encode())
    os.close(writer)
    with os.fdopen(reader) as pipe:
        told = pipe.readline() if chance.random() < 0.8 else ""
        time.sleep(chance.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        acknowledged |= {int(row): int(row) % 2 for row in (told + pipe.read()).split()}
    ledger = open_ledger(Path("p"))
    labels = ledger.state.labels
    ledger.close()
    assert acknowledged.items() <= labels.items()
    assert len(labels) % 3 == 0, "half of a tell was kept"
assert len(acknowledged) > 400
"""

WORKER = """
import sys, nextlabel as nl
learner = nl.open(sys.argv[1], strategy="facility")
while len(ids := learner.ask(7)):
    learner.tell(ids, ["bug"] * len(ids), who=sys.argv[2])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_200_kills_lose_no_acknowledged_answer():
    nl.Learner(np.arange(20_000.0)[:, None], classes=["a", "b"], path="p").ledger.close()
    subprocess.run([sys.executable, "-c", KILLS], check=True, timeout=400)


def test_processes_never_get_the_same_row(project):
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, project, who]) for who in "abc"]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert sorted(answer["id"] for answer in nl.open(project).history) == [
        f"{n:03}" for n in range(300)
    ]


def test_threads_never_get_the_same_row(blobs):
    learner = nl.Learner(blobs[0], audit=0.2)
    with ThreadPoolExecutor(8) as threads:
        batches = list(threads.map(learner.ask, [10] * 16))
    assert len({row for batch in batches for row in batch}) == 160


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + bytes(4096) + data[12288:],
    ],
)
def test_a_damaged_ledger_is_reported_and_left_alone(cli, project, damage):
    ledger = Path(project, "ledger.sqlite")
    ledger.write_bytes(damaged := damage(ledger.read_bytes()))
    for command in ("status", "ask"):
        cli(command, project, fails="is damaged")
    assert ledger.read_bytes() == damaged


def test_damaged_rows_are_reported(cli, project):
    next(Path(project).glob("rows/*-rows.parquet")).write_bytes(b"damaged beyond reading")
    cli("export", project, fails="is damaged")


def test_the_ledger_is_append_only(project):
    nl.open(project).tell(["001"], ["bug"])
    with (
        closing(sqlite3.connect(f"{project}/ledger.sqlite")) as db,
        pytest.raises(sqlite3.IntegrityError),
    ):
        db.execute("DELETE FROM answers")


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.name)
def test_projects_of_every_released_format_open_whole(cli, stored):
    shutil.copytree(stored, "p")
    expected = json.loads(stored.with_suffix(".json").read_text())
    estimate = json.loads(cli("status", "p", "--json").out)["estimate"]
    for name, value in expected.pop("estimate").items():
        assert estimate[name] == pytest.approx(value)
    messages, learner = expected.pop("messages", None), nl.open("p")
    found = holdings(learner)
    if certificate := expected.pop("certificate", None):
        assert certificate.items() <= found["certificate"].items()
    assert {name: found[name] for name in expected} == expected
    exported = cli("export", "p").rows
    assert messages is None or [row["message"] for row in exported] == messages
    labels = [label for label in found["labels"].values() if label != "tie"]
    assert sum(row["nl_source"] != "model" for row in exported) == len(labels)
    assert len(learner.ask(5)) == (0 if found["done"] else 5)


def test_the_stored_projects_have_records_in_every_table_of_format_2():
    shutil.copytree(FOLDER / "format-2-classes.nextlabel", "p")
    ledger = nl.open("p").ledger
    for table in [*re.findall(r"CREATE TABLE (\w+)", " ".join(schema.FORMAT_2)), "guidelines"]:
        assert ledger.query(f"SELECT * FROM {table}"), table


def test_a_migration_is_all_or_nothing(project, monkeypatch):
    def dump():
        with closing(sqlite3.connect(f"{project}/ledger.sqlite")) as db:
            return [*db.iterdump(), *db.execute("PRAGMA user_version")]

    nl.open(project).tell(["001"], ["bug"])
    before, released = dump(), schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, ["CREATE TABLE new (a)", "NONSENSE"]])
    with pytest.raises(nl.NextlabelError, match="NONSENSE"):
        nl.open(project)
    assert dump() == before

    monkeypatch.setattr(schema, "MIGRATIONS", [*released, ["CREATE TABLE new (a)"]])
    assert nl.open(project).labels == {"001": "bug"}
    upgraded = dump()
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    with pytest.raises(nl.NextlabelError, match="Upgrade nextlabel"):
        nl.open(project)
    assert dump() == upgraded != before


KILLED = """
import os, nextlabel as nl
nl.open("t.nextlabel").tell([f"{at:03}" for at in range(40)], ["bug"] * 40)
os._exit(1)
"""


def test_the_ledger_alone_holds_every_answer_after_a_kill(project):
    subprocess.run([sys.executable, "-c", KILLED], check=False)
    assert [path.name for path in Path(project).glob("ledger*")] == ["ledger.sqlite"]
    assert len(nl.open(project).labels) == 40


@pytest.mark.parametrize("put_back", [shutil.copyfile, os.replace])
def test_a_ledger_that_a_sync_replaces_while_it_is_open_takes_no_answer(project, put_back):
    shutil.copyfile(ledger := Path(project, "ledger.sqlite"), "older")
    (learner := nl.open(project)).tell(["001"], ["bug"])
    put_back("older", ledger)
    with pytest.raises(nl.NextlabelError, match="moved or replaced"):
        learner.tell(["002"], ["bug"])


def test_answers_in_a_syncs_conflicting_copy_are_reported_and_can_be_saved(cli, project):
    shutil.copytree(project, "other")
    nl.open(project).tell(["001"], ["bug"])
    shutil.copyfile(f"{project}/ledger.sqlite", f"{project}/ledger copy.sqlite")
    nl.open("other").tell(["002"], ["other"])
    assert nl.open(project).labels == {"001": "bug"}
    shutil.copyfile("other/ledger.sqlite", fork := Path(project, "ledger (conflicted copy).sqlite"))
    cli("status", project, fails="holds 1 answer that ledger.sqlite lacks")
    fork.replace("other/ledger.sqlite")
    cli("export", "other", "--labels-only", "-o", "theirs.csv")
    cli("tell", project, "theirs.csv")
    assert nl.open(project).labels == {"001": "bug", "002": "other"}


def test_an_older_project_that_is_still_open_elsewhere_is_left_as_it_is(cli, monkeypatch):
    monkeypatch.setattr(connection, "BUSY_SECONDS", 0)
    shutil.copytree(FOLDER / "format-1.nextlabel", "p")
    with closing(sqlite3.connect("p/ledger.sqlite")) as db:
        db.execute("SELECT * FROM answers").fetchall()
        cli("status", "p", fails="another program has it open")
        assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_what_format_2_did_not_record_is_worked_out_from_its_times(cli, write_csv):
    """In that project a class was added late, a labelled row changed, and an export was written."""
    shutil.copytree(FOLDER / "format-2-changes" / "project", "p")
    before = json.loads((FOLDER / "format-2-changes" / "labels.json").read_text())
    learner = nl.open("p")
    assert learner.labels == before
    audited = {answer["id"] for answer in learner.history if answer["purpose"] == "audit"}
    assert set(learner.ask(len(audited) + 1)) == audited | {"0000"}
    rows = pl.read_csv(FOLDER / "format-2-changes" / "export.csv", infer_schema=False).to_dicts()
    edited = next(row for row in rows if row["nl_source"] == "model" and row["nl_label"] == "bug")
    edited["nl_label"] = "billing"
    cli("tell", "p", write_csv("e.csv", [{**row, "nl_confidence": ""} for row in rows]))
    assert learner.labels == before | {edited["nl_id"]: "billing"}
