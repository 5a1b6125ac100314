"""An answer belongs to the content that was shown."""

import json
from pathlib import Path

import pytest
from PIL import Image

import nextlabel as nl


@pytest.fixture
def change(cli, project, write_csv):
    def change(texts, *options, fails=None):
        rows = [{"id": name, "text": text} for name, text in texts.items()]
        return cli("add", project, write_csv("more.csv", rows), *options, fails=fails)

    return change


@pytest.mark.parametrize("kept", [None, ("nl_id", "nl_label", "text"), ("nl_id", "nl_label")])
def test_a_row_that_changes_while_on_a_sheet_is_asked_again(cli, project, change, write_csv, kept):
    def filled(rows, label):
        return [{name: (r | {"nl_label": label})[name] for name in kept or r} for r in rows]

    sheet = cli("ask", project, "-k", 3).rows
    change({(name := sheet[0]["nl_id"]): "something else"})
    told = cli("tell", project, write_csv("s.csv", filled(sheet, "bug")))
    assert told.out == "Recorded 2 new labels, 1 outdated.\n"
    assert name not in nl.open(project).labels
    again = cli("ask", project, "-k", 1).rows
    assert [(row["nl_id"], row["text"]) for row in again] == [(name, "something else")]
    cli("tell", project, write_csv("copy.csv", filled(sheet, "bug")))
    assert name in nl.open(project).pending
    cli("tell", project, write_csv("s.csv", filled(again, "other")))
    if not kept or "text" in kept:
        cli("tell", project, write_csv("late.csv", filled(sheet, "billing")))
    assert nl.open(project).labels[name] == "other"


def test_in_python_an_answer_goes_by_its_ask(project, change):
    learner = nl.open(project)
    (name,) = learner.ask(1)
    change({name: "something else"})
    assert (learner.tell([name], ["bug"]).outdated, learner.labels) == (1, {})
    assert learner.history[0]["row_changed"]
    assert learner.ask(1).tolist() == [name]
    learner.tell([name], ["bug"])
    assert learner.labels == {name: "bug"}


def test_a_label_stops_counting_and_returns_with_its_content(cli, project, change, tickets):
    learner = nl.open(project)
    learner.tell([f"{at:03}" for at in range(30)], tickets[1][:30])
    before = learner.labels
    assert "'001'" in change({"001": "hate it"}).err
    assert learner.labels.keys() == before.keys() - {"001"}
    assert cli("export", project).rows[1]["nl_source"] == "model"
    assert "lost their label until it is given again: 1." in cli("status", project).out
    change({"001": tickets[0][1]})
    assert learner.labels == nl.open(project).labels == before


def test_an_old_export_does_not_bring_the_label_back(cli, project, change, write_csv):
    nl.open(project).tell(["001", "002"], ["bug", "other"])
    rows = cli("export", project).rows
    change({"001": "hate it", "009": "new words"})
    rows[9]["nl_label"] = "billing"
    cli("tell", project, write_csv("e.csv", rows))
    assert nl.open(project).labels == {"002": "other"}
    assert nl.open(project).ask(2).tolist() == ["001", "009"]


def test_a_wholesale_change_is_refused_and_its_rows_come_without_a_flood(project, change, tickets):
    learner = nl.open(project)
    learner.tell(names := [f"{at:03}" for at in range(100)], tickets[1][:100])
    others = {name: f"hate it {name}" for name in names}
    change(others, fails="100 labels would stop counting")
    change({f"{at}": "hate it" for at in range(200, 250)}, fails="ids of their own")
    assert len(learner.labels) == 100
    change(others, "--replace")
    assert not learner.labels
    batch = learner.ask(40).tolist()
    assert set(batch[:20]) <= set(names)
    reasons = learner.ledger.query("SELECT count(*) FROM asks WHERE strategy = 'changed'")
    assert reasons[0][0] == 20


def test_small_edits_to_some_rows_are_taken(project, change, tickets):
    done = change({f"{at:03}": f"{tickets[0][at]} please" for at in range(40)})
    assert done.out == "0 new, 40 changed, 0 known.\n"


def test_respelt_or_hidden_cells_keep_their_labels(cli, write_csv):
    def rows(day, price, text, seen):
        return [
            {"id": at, "day": day.format(at + 13), "price": price.format(at * 7 % 5)}
            | {"text": text.format(at), "seen": f"{seen}{at % 2}"}
            for at in range(15)
        ]

    write_csv("f.csv", rows("2024-03-{}", "{}.50", "=w{} and\nmore", "x"))
    cli("init", "f.csv", "-p", "p", "--id", "id", "--show", "day,price,text")
    nl.open("p").tell(range(15), ["a", "b", "c"] * 5)
    write_csv("g.csv", rows("{}/03/2024", "{}.5", "'=w{} and\r\nmore ", "y"))
    assert "15 changed" in cli("add", "p", "g.csv").out
    assert len(nl.open("p").labels) == 15


def test_a_changed_row_takes_the_label_that_comes_with_it(cli, write_csv):
    rows = [{"id": at, "text": f"love it w{at}", "y": "ab"[at % 2]} for at in range(6)]
    cli("init", write_csv("f.csv", rows), "--id", "id", "--label", "y")
    changed = [rows[0] | {"text": "hate it"}, rows[1] | {"text": "hate that", "y": ""}]
    cli("add", "f.nextlabel", write_csv("f.csv", changed))
    assert nl.open("f.nextlabel").labels == {"0": "a", "2": "a", "3": "b", "4": "a", "5": "b"}


def test_a_pair_goes_when_either_item_changes(cli, write_csv):
    write_csv("f.csv", [{"id": name, "text": f"item {name}{name}"} for name in "abcd"])
    cli("init", "f.csv", "-p", "p", "--id", "id", "--task", "preference")
    nl.open("p").tell([("a", "b"), ("c", "d")], ["first", "first"])
    cli("add", "p", write_csv("g.csv", [{"id": "b", "text": "another"}]))
    learner = nl.open("p")
    assert [set(pair) for pair in (*learner.labels, *learner.ask(1))] == [{"c", "d"}, {"a", "b"}]


def test_a_changed_audit_row_is_not_scored_until_it_is_answered_and_predicted(
    cli, project, change, tickets
):
    def audited():
        return json.loads(cli("status", project, "--json").out)["estimate"]["accuracy"]["n"]

    learner = nl.open(project)
    learner.run(lambda rows: [tickets[1][int(name)] for name in rows["id"]], budget=140, batch=70)
    assert learner.estimate().accuracy.n == 21
    last = max(
        learner.ledger.query("SELECT draw_order, row FROM asks WHERE purpose = 'audit'"), key=tuple
    )
    change({(name := f"{last['row']:03}"): "crash error"})
    assert audited() == 20
    assert learner.ask(1).tolist() == [name]
    learner.tell([name], ["bug"])
    assert (audited(), learner.estimate().accuracy.n) == (20, 21)


def test_a_replaced_image_is_a_changed_row(cli):
    Path("pictures").mkdir()
    for at in range(4):
        Image.new("RGB", (20, 20), (60 * at, 0, 0)).save(f"pictures/{at}.png")
    cli("init", "pictures")
    (learner := nl.open("pictures.nextlabel")).tell(range(4), list("abab"))
    assert cli("add", "pictures.nextlabel", "pictures").out == "0 new, 0 changed, 4 known.\n"
    Image.new("RGB", (20, 20), "blue").save("pictures/2.png")
    assert cli("add", "pictures.nextlabel", "pictures").out == "0 new, 1 changed, 3 known.\n"
    assert (list(learner.labels), learner.ask(1).tolist()) == ([0, 1, 3], [2])


def test_a_code_that_gains_a_zero_has_changed(cli, write_csv):
    rows = [{"id": at, "version": one} for at, one in enumerate(["1.1", "2.0.1", "3.0.1"] * 4)]
    cli("init", write_csv("f.csv", rows), "--id", "id")
    nl.open("f.nextlabel").tell([0], ["a"])
    cli("add", "f.nextlabel", write_csv("g.csv", [{"id": 0, "version": "1.10"}]))
    assert nl.open("f.nextlabel").labels == {}


def test_an_older_exports_label_does_not_answer_a_row_that_is_asked_again(cli, project, write_csv):
    nl.open(project).tell(["000", "001", "002", "003"], ["bug"] * 4)
    exported = cli("export", project, "--no-guesses").rows
    cli("add", project, write_csv("new.csv", [{"id": "000", "text": "thanks for the webinar"}]))
    assert "000" in [row["nl_id"] for row in cli("ask", project, "-k", 2).rows]
    cut = [{name: row[name] for name in ("nl_id", "nl_label")} for row in exported[:2]]
    cli("tell", project, write_csv("cut.csv", cut), fails="repeats an export")
    assert "000" not in nl.open(project).labels
