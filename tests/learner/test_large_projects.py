"""Projects whose rows stay on disk."""

import os
import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from test_large import as_folder

import nextlabel as nl
from nextlabel.data import column_ids
from nextlabel.data import pool as pools
from nextlabel.data.parallel import has_workers
from nextlabel.features import stored
from nextlabel.io import delimited
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.learner.importing import incoming as large
from nextlabel.models import training
from nextlabel.project import store
from nextlabel.query import round as rounds
from nextlabel.tasks import export as predictions

ENDS = (7, 900, 900, 2100)


@pytest.fixture(autouse=True)
def _small_spans(monkeypatch):
    monkeypatch.setattr(pools, "MOST_SPAN_ROWS", 500)
    monkeypatch.setattr(training, "MOST_KEPT_ROWS", 10)
    monkeypatch.setattr(rounds, "MOST_CANDIDATES", 1000)
    monkeypatch.setattr(store, "MOST_LISTED_IDS", 10)
    monkeypatch.setattr(column_ids, "FEWEST_JOINED", 25)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x, kind = random.standard_normal(3000), random.choice(["p", "q", "r"], 3000)
    frame = pl.DataFrame({"key": [f"{at:05}" for at in range(3000)], "x": x, "kind": kind})
    return frame, np.where(x + (kind == "p") > 0.3, "high", "low")


def label(cli, write_csv, project, truth, *options):
    sheet = cli("ask", project, "-k", 30, *options).rows
    told = [
        row | {"nl_label": truth[int(row["nl_id"])], "nl_id": int(row["nl_id"])} for row in sheet
    ]
    cli("tell", project, write_csv("sheet.csv", told))
    return [row["nl_id"] for row in sheet]


def test_a_folder_read_in_place_gives_what_a_file_does(cli, write_csv, table):
    frame, truth = table
    frame.write_parquet("whole.parquet")
    results = []
    for source in ("whole.parquet", as_folder(frame, ENDS)):
        project = f"{Path(source).stem}.nextlabel"
        cli("init", source, "--id", "key")
        asked = [label(cli, write_csv, project, truth) for _ in range(2)]
        changes = [{"key": "00005", "x": "9", "kind": "q"}, {"key": "new", "x": "-9", "kind": "p"}]
        assert "1 new, 1 changed" in cli("add", project, write_csv("more.csv", changes)).out
        cli("export", project, "-o", "out.parquet", "--force")
        found = cli("ask", project, "--search", "new").rows
        results.append((asked, pl.read_parquet("out.parquet").to_dicts(), found[0]["nl_id"]))
    assert results[0] == results[1]
    assert np.mean([row["nl_label"] for row in results[1][1][:3000]] == truth) > 0.95
    assert not any(path.stat().st_size > 20_000 for path in Path("parts.nextlabel/rows").iterdir())


def test_a_changed_or_missing_source_is_noticed(cli, table):
    frame, truth = table
    cli("init", as_folder(frame, ENDS), "--classes", "high,low")
    part, learner = Path("parts/part-11.parquet"), nl.open("parts.nextlabel")
    learner.tell([0, 1], truth[:2])
    good, times = part.read_bytes(), part.stat()
    pl.read_parquet(part).reverse().write_parquet(part)
    os.utime(part, ns=(times.st_atime_ns, times.st_mtime_ns))
    cli("export", "parts.nextlabel", fails="part-11.parquet has changed")
    with pytest.raises(nl.NextlabelError, match="has changed"):
        learner.rows([1000])
    part.unlink()
    cli("ask", "parts.nextlabel", fails="part-11.parquet is missing")
    assert "2 labelled" in cli("status", "parts.nextlabel").out
    saved = cli("export", "parts.nextlabel", "--labels-only").rows
    assert [(row["nl_id"], row["nl_label"]) for row in saved] == [("0", truth[0]), ("1", truth[1])]
    assert nl.open("parts.nextlabel").labels == {0: truth[0], 1: truth[1]}
    part.write_bytes(good)
    frame[:5].with_columns(key="new " + pl.col("key")).write_parquet("parts/part-0.parquet")
    Path("moved").mkdir()
    for name in ("parts", "parts.nextlabel"):
        shutil.move(name, "moved")
    exported = cli("export", "moved/parts.nextlabel")
    assert [row["key"] for row in exported.rows] == frame["key"].to_list()
    assert "also has 'part-0.parquet'" in exported.err
    for new in (5, 0):
        assert f"{new} new" in cli("add", "moved/parts.nextlabel", "moved/parts").out
    exported = cli("export", "moved/parts.nextlabel")
    assert len(exported.rows) == len(frame) + 5
    assert "also has" not in exported.err
    frame[:8].with_columns(key="new " + pl.col("key")).write_parquet("moved/parts/part-0.parquet")
    assert "3 new" in cli("add", "moved/parts.nextlabel", "moved/parts").out


def interrupt(monkeypatch, module, name, after):
    """Count the calls of a function, and make one of them a Ctrl-C."""
    real, calls = getattr(module, name), []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == after + 1:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_features_and_predictions_go_on_after_an_interruption(cli, tickets, monkeypatch):
    texts, truth = (part * 10 for part in tickets)
    monkeypatch.setattr(stored, "PART_ROWS", 500)
    saves = interrupt(monkeypatch, stored, "save_object", 4)
    cli("init", as_folder(pl.DataFrame({"text": texts}), ENDS), fails="")
    learner = nl.open("parts.nextlabel")
    ids = learner.ask(40)
    learner.tell(ids, [truth[at] for at in ids])
    assert len(saves) == 6 + 1
    saves = interrupt(monkeypatch, predictions, "save_object", 4)
    cli("export", "parts.nextlabel", "-o", "out.csv", fails="")
    assert not Path("out.csv").exists()
    resumed = cli("export", "parts.nextlabel")
    assert (len(saves), "predicted 2,000 rows before" in resumed.err) == (6 + 1, True)
    shutil.rmtree("parts.nextlabel/cache")
    assert cli("export", "parts.nextlabel").out == resumed.out
    assert (
        np.mean(
            [row["nl_label"] for row in cli("predict", "parts.nextlabel", "parts").rows]
            == np.array(truth)
        )
        > 0.9
    )


@pytest.mark.parametrize(
    ("sep", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_large_csv_is_read_as_a_small_one_is(sep, encoding, monkeypatch):
    lines = ["Report", "", f"name{sep}{sep}note{sep}size"]
    lines += [f'row {at}{sep}{sep}"two{sep}\nlines"{sep}{at}' for at in range(2000)]
    lines += ["", f"Où est passé le café d'été{sep}{sep}très déjà{sep}1", f"Total{sep}{sep}{sep}5"]
    Path("t.csv").write_text("\n".join(lines), encoding)
    whole = read_table(Path("t.csv"), ReadOptions())
    for name, value in (("BLOCK_CHARACTERS", 9000), ("HEAD_CHARACTERS", 5003)):
        monkeypatch.setattr(delimited, name, value)
    for name in ("MOST_PARSED_BYTES", "MOST_LOADED_ROWS"):
        monkeypatch.setattr(large, name, 10)
    spilt = large.read_large(Path("t.csv"), ReadOptions())
    assert len(spilt.frame.files) > 5
    assert (spilt.frame[:].to_dicts(), list(spilt.lines)) == (whole.frame.to_dicts(), whole.lines)


@pytest.mark.parametrize("kind", ["parquet", "dask", "memmap"])
def test_a_learner_takes_them_and_resumes(kind, table):
    frame, truth = table[0].drop("key"), table[1]
    np.save("x.npy", frame.to_dummies("kind").to_numpy())
    pool = {
        "parquet": as_folder(frame, ENDS),
        "dask": dd.from_pandas(frame.to_pandas(), npartitions=4),
        "memmap": np.load("x.npy", "r"),
    }[kind]
    for _ in range(2):
        learner = nl.Learner(pool, path="p", audit=0.2)
        ids = learner.ask(30)
        learner.tell(ids, truth[ids])
    assert len(learner.rows(ids)) == 30
    assert np.mean(nl.open("p").predict() == truth) > 0.93


def test_the_command_line_works_through_a_scheduler(cli, write_csv, tickets, monkeypatch):
    texts, truth = [f"{text} n{at}" for at, text in enumerate(tickets[0] * 10)], tickets[1] * 10
    monkeypatch.setattr(stored, "PART_ROWS", 500)
    folder, results = as_folder(pl.DataFrame({"text": texts}), ENDS), []
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster:
        for project, way in (("here", []), ("there", ["--scheduler", cluster.scheduler_address])):
            cli("init", folder, "-p", project, *way)
            asked = [
                label(cli, write_csv, project, truth, "--strategy", "margin", *way) for _ in "ab"
            ]
            results.append((asked, cli("export", project, *way).out))
        assert cluster.scheduler.n_tasks > 20
        assert not has_workers()
    assert results[0] == results[1]
