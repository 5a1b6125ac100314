"""A learner does what the commands do."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nextlabel as nl

anywhere = pytest.mark.parametrize("path", [None, "p"])
COLUMNS = ["nl_id", "nl_label", "nl_source", "nl_confidence"]


def refused(words):
    return pytest.raises(nl.NextlabelError, match=words)


@pytest.fixture
def truth(tickets):
    return pd.Series(tickets[1], range(1000, 1300))


@pytest.fixture
def taught(tickets, truth):
    def learner(path=None, **options):
        frame = pd.DataFrame({"body": tickets[0], "kind": pd.Categorical(["p", "q"] * 150)})
        made = nl.Learner(frame.set_axis(truth.index), path=path, **options)
        made.tell(truth[:20])
        return made

    return learner


def test_from_file_makes_the_project_that_init_does(cli, project, tickets):
    learner = nl.Learner.from_file("t.csv", "p", classes=["billing", "bug", "other"], id="id")
    asked = [row["nl_id"] for row in cli("ask", project, "-k", 40).rows]
    assert learner.ask(40).tolist() == asked
    learner.tell(asked, [tickets[1][int(name)] for name in asked])
    learner.export("ours.csv")
    cli("export", "p", "-o", "theirs.csv")
    assert Path("ours.csv").read_bytes() == Path("theirs.csv").read_bytes()
    assert json.loads(json.dumps(learner.overview())) == json.loads(
        cli("status", "p", "--json").out
    )
    assert learner.predict_file("t.csv")["nl_label"].to_list() == learner.predict().tolist()


@anywhere
def test_an_export_keeps_the_pandas_pool_as_it_is(taught, truth, path):
    learner = taught(path)
    found, pool = learner.export(), learner.rows(truth.index)
    pd.testing.assert_frame_equal(found.drop(columns=COLUMNS), pool)
    assert found["nl_source"].tolist() == ["person"] * 20 + ["model"] * 280
    assert found["nl_label"].tolist()[20:] == learner.predict()[20:].tolist()
    assert learner.export(guesses=False)["nl_label"].count() == 20
    assert learner.export(labels_only=True)["nl_id"].tolist() == list(range(1000, 1020))
    assert learner.export("out.csv") == {"person": 20, "model": 280}
    Path("notes.csv").write_text("a\n1\n")
    with refused("is not this project's"):
        learner.export("notes.csv")


def test_other_pools_and_kinds_export_as_polars(blobs, tickets):
    numbers = nl.Learner(blobs[0], task="number")
    numbers.tell(range(50), blobs[0][:50, 0])
    assert numbers.export().columns == [*COLUMNS[:3], "nl_deviation"]
    with refused("repeat the guesses"):
        numbers.tell(range(400), numbers.export()["nl_label"].to_list())
    pairs = nl.Learner(tickets[0][:20], task="preference")
    pairs.tell([(0, 1)], ["second"])
    assert pairs.export()["chosen"].to_list() == [tickets[0][1]]
    pairs.add(tickets[0][20:30])
    assert pairs.export(ranking=True)["text"].to_list() == tickets[0][:30]


@anywhere
def test_an_export_that_is_told_back_gives_only_its_corrections(taught, path):
    learner = taught(path)
    before, found = learner.labels, learner.export()
    for same in (found, found[COLUMNS[:2]], found[::-1][:100], pl.DataFrame(found.to_dict("list"))):
        learner.tell(same)
    assert learner.labels == before
    found.loc[1100, "nl_label"] = fixed = "bug" if found.loc[1100, "nl_label"] != "bug" else "other"
    assert learner.tell(found).labelled == 1
    assert learner.labels == before | {1100: fixed}


@anywhere
def test_an_exports_labels_are_known_without_its_frame(taught, truth, path):
    learner = taught(path)
    asked = learner.ask(5)
    before, found = learner.labels, learner.export()
    labels = found["nl_label"]
    for told in (
        (found["nl_id"], labels),
        (labels,),
        (labels[50:52],),
        (labels[asked],),
        (labels.to_dict(),),
        (found.index[20:], labels.tolist()[20:]),
    ):
        with refused("repeat the guesses"):
            learner.tell(*told)
    assert learner.labels == before
    with refused("may hold a model's guesses"):
        learner.add(found[["body", "kind"]], label=labels)
    assert learner.tell(truth[asked]).labelled == 5
    assert learner.tell(truth[~truth.index.isin(asked)][20:25]).labelled == 5
    learner.tell(truth, not_an_export=True)
    assert learner.status().finished


@anywhere
def test_sheets_go_out_and_come_back(taught, truth, path):
    learner = taught(path)
    with refused("must end in"):
        learner.write_sheet("sheet.doc")
    assert len(learner.pending) == 0
    ids = learner.write_sheet("sheet.csv", k=8, who="ann")
    assert learner.pending_for("ann").tolist() == ids.tolist()
    pl.read_csv("sheet.csv").with_columns(nl_label=pl.Series(truth[ids].tolist())).write_csv(
        "in.csv"
    )
    assert learner.tell_sheet("in.csv", who="ann").labelled == 8
    assert learner.tell_sheet(pd.read_csv("in.csv"), who="ann").known == 8


def test_second_opinions_and_their_conflicts_are_settled(taught, truth):
    learner = taught()
    assert len(learner.ask_second_opinions(who="bo")) == 0
    learner.overlap = 1
    first, second = learner.ask_second_opinions(2, who="bo")
    learner.tell([first, second], ["odd", "odd"], who="bo")
    assert list(learner.conflicts) == [first, second]
    learner.tell([first], ["odd"], who="cy", settle=True)
    assert learner.write_sheet("s.csv", conflicts=True).tolist() == [second]
    learner.tell(pl.read_csv("s.csv").with_columns(nl_label=pl.lit(truth[second])), who="cy")
    assert not learner.conflicts
    assert (learner.labels[first], learner.labels[second]) == ("odd", truth[second])
    with refused("overlap must be a number"):
        learner.overlap = 2


@anywhere
def test_the_columns_change_the_model_and_the_sheets(taught, truth, path):
    learner = taught(path)
    assert [column.kind for column in learner.columns] == ["text", "category"]
    assert np.mean(learner.predict() == truth) > 0.7
    learner.set_columns(use="kind", show=["body"])
    assert (learner.roles.use, learner.columns[0].kind) == (["kind"], "unused")
    assert np.mean(learner.predict() == truth) < 0.5
    learner.write_sheet("s.csv", [1000])
    assert pl.read_csv("s.csv").columns == ["nl_id", "nl_label", "body", "nl_project"]
    learner.set_columns(use=[])
    assert np.mean(learner.predict() == truth) > 0.7
    with refused("no column 'size'"):
        learner.set_columns(ignore="size")


def test_ending_the_audit_gives_the_model_its_rows_and_keeps_the_figures(taught, truth):
    learner = taught(audit=0.3)
    learner.run(lambda rows: truth[rows.index], budget=80, batch=40)
    before = learner.estimate()
    learner.end_audit()
    after = learner.estimate()
    assert (after.frozen, after.accuracy, after.labels) == (True, before.accuracy, before.labels)
    assert before.labels < len(learner.trainer.fit().rows) == 100


def test_guidelines_and_likeness(cli, taught):
    learner = taught("p")
    learner.set_guidelines("Refunds are billing.")
    assert learner.guidelines == {1: "Refunds are billing."}
    assert cli("guidelines", "p").out == "Refunds are billing.\n"
    learner.set_columns(use="body")
    learner.add(
        pd.DataFrame({"body": learner.rows([1000])["body"].item() + " too", "kind": "p"}, [7])
    )
    assert learner.search(like=1000, k=1).tolist() == [7]


def test_a_learner_loads_no_model_until_one_is_needed(project):
    script = f"""
import sys, nextlabel
nextlabel.open({project!r}).tell(["001"], ["bug"])
assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
