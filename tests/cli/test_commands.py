"""The loop through files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import nextlabel as nl


@pytest.fixture
def status(cli, project):
    return lambda: json.loads(cli("status", project, "--json").out)


@pytest.fixture
def answers(write_csv):
    return lambda name, **labels: write_csv(
        name, [{"nl_id": row.lstrip("_"), "nl_label": label} for row, label in labels.items()]
    )


def test_the_main_job_in_excel(cli, project, tickets, status):
    texts, labels = tickets
    for _ in range(2):
        cli("ask", project, "-k", 50, "-o", "sheet.xlsx")
        book = openpyxl.load_workbook("sheet.xlsx")
        (dropdown,) = book.active.data_validations.dataValidation
        assert (str(dropdown.sqref), dropdown.formula1) == ("B2:B51", "classes!$A$1:$A$4")
        assert [cell.value for cell in book["classes"]["A"]] == [
            "billing",
            "bug",
            "other",
            "(skip)",
        ]
        for id_cell, label_cell, *_ in book.active.iter_rows(min_row=2):
            assert (len(id_cell.value), id_cell.number_format) == (3, "@")
            label_cell.value = labels[int(id_cell.value)]
        book.save("sheet.xlsx")
        cli("tell", project, "sheet.xlsx")
    rows = cli("export", project).rows
    assert list(rows[7]) == ["id", "text", "nl_id", "nl_label", "nl_source", "nl_confidence"]
    assert [(row["id"], row["nl_id"], row["text"]) for row in rows] == [
        (f"{at:03}", f"{at:03}", text) for at, text in enumerate(texts)
    ]
    assert sum(row["nl_source"] == "person" and not row["nl_confidence"] for row in rows) == 100
    assert (
        np.mean([row["nl_label"] == label for row, label in zip(rows, labels, strict=True)]) > 0.95
    )
    assert status()["estimate"]["accuracy"]["n"] == 15
    assert "95% interval" in cli("status", project).out
    predicted = cli("predict", project, "t.csv").rows
    assert all(
        a == b["nl_label"]
        for a, b in zip([p["nl_label"] for p in predicted], rows, strict=True)
        if b["nl_source"] == "model"
    )


def test_tell_is_all_or_nothing(cli, project, answers, status):
    cli("tell", project, answers("s.csv", _001="bug", _002="bgu"), fails="Line 3: 'bgu' is not one")
    cli(
        "tell", project, answers("s.csv", _001="bug", _999="bug"), fails="Line 3: no row has the id"
    )
    cli("tell", project, answers("s.csv", _001="bug", _1="other"), fails="twice")
    assert status()["labelled"] == 0


def test_telling_again_is_harmless(cli, project, answers):
    cli("tell", project, answers("first.csv", _001="bug", _002="bug"))
    cli("tell", project, answers("fix.csv", _001="other"))
    assert "and then corrected" in cli("tell", project, "first.csv").err
    assert nl.open(project).labels == {"001": "other", "002": "bug"}
    assert len(nl.open(project).history) == 3
    for label in ("billing", "other"):
        cli("tell", project, answers("fix.csv", _001=label))
        assert nl.open(project).labels["001"] == label
    cli("tell", project, "first.csv", "--overrule")
    assert nl.open(project).labels["001"] == "bug"


def test_blanks_stay_pending_and_can_be_reissued(cli, project, write_csv, status):
    rows = cli("ask", project, "-k", 5).rows
    rows[0]["nl_label"], rows[1]["nl_label"] = " BUG", "(skip)"
    cli("tell", project, write_csv("s.csv", rows))
    assert [status()[key] for key in ("labelled", "skipped", "pending", "unasked")] == [
        1,
        1,
        3,
        295,
    ]
    assert cli("ask", project, "--pending").rows == rows[2:]
    assert [row["nl_id"] for row in cli("ask", project, "--skipped").rows] == [rows[1]["nl_id"]]
    later = {row["nl_id"] for row in cli("ask", project, "-k", 300).rows}
    assert len(later) == 295
    assert later.isdisjoint(row["nl_id"] for row in rows)


def test_another_projects_sheet_is_refused(cli, project, write_csv, tickets):
    cli("init", write_csv("other.csv", [{"text": text} for text in tickets[0][::-1]]))
    rows = [row | {"nl_label": "bug"} for row in cli("ask", "other.nextlabel", "-k", 5).rows]
    cli("tell", project, write_csv("s.csv", rows), fails="another project")
    for row in rows:
        del row["nl_project"]
    cli("tell", project, write_csv("s.csv", rows), fails="another project")


def test_output_never_replaces_untold_answers_or_the_data(cli, project, write_csv, status):
    rows = cli("ask", project, "-k", 3).rows
    write_csv("s.csv", [row | {"nl_label": "bug"} for row in rows])
    cli("ask", project, "-o", "s.csv", fails="3 answers that the project lacks")
    cli("export", project, "-o", "t.csv", fails="not this project's")
    cli("ask", project, "-o", "missing/s.csv", fails="no folder")
    cli("init", "t.csv", fails="already exists")
    assert status()["pending"] == 3
    cli("tell", project, "s.csv")
    for command in ("ask", "export", "export"):
        cli(command, project, "-o", "s.csv")


def test_an_exports_guesses_never_become_labels(cli, project, answers, status):
    cli("tell", project, answers("s.csv", _001="bug", _002="other", _003="billing"))
    cli("export", project, "-o", "all.csv")
    assert "297 labels that a model guessed" in cli("tell", project, "all.csv").err
    assert status()["labelled"] == 3
    assert "3 labelled" in cli("init", "all.csv", "--label", "nl_label").out


def test_edits_to_an_export_are_protected_and_told(cli, project, answers, write_csv):
    cli("tell", project, answers("s.csv", _001="bug", _002="other", _003="billing"))
    rows = cli("export", project).rows
    rows[9]["nl_label"] = edit = "bug" if rows[9]["nl_label"] != "bug" else "other"
    cli("tell", project, answers("fix.csv", _001="other"))
    write_csv("all.csv", rows)
    write_csv("bare.csv", [{k: v for k, v in row.items() if k != "nl_source"} for row in rows])
    cli("export", project, "-o", "all.csv", fails="1 answer that the project lacks")
    for file in ("all.csv", "bare.csv"):
        cli("tell", project, file)
        assert nl.open(project).labels == {
            "001": "other",
            "002": "other",
            "003": "billing",
            "009": edit,
        }
    cli("export", project, "-o", "all.csv")


def test_a_copy_of_a_sheet_does_not_undo_a_correction(cli, project, write_csv):
    rows = [row | {"nl_label": "bug"} for row in cli("ask", project, "-k", 1).rows]
    cli("tell", project, write_csv("s.csv", rows))
    nl.open(project).tell([rows[0]["nl_id"]], ["other"])
    assert "and then corrected" in cli("tell", project, write_csv("s (1).csv", rows)).err
    assert list(nl.open(project).labels.values()) == ["other"]


def test_ids_that_slipped_from_their_rows_are_refused(cli, write_csv, blobs):
    cli(
        "init", write_csv("f.csv", [{"a": f"{a:.2f}", "b": f"{b:.2f}"} for a, b in blobs[0][:, :2]])
    )
    rows = [row | {"nl_label": "k", "a": float(row["a"])} for row in cli("ask", "f.nextlabel").rows]
    rows[7]["nl_id"], rows[8]["nl_id"] = rows[8]["nl_id"], rows[7]["nl_id"]
    cli(
        "tell",
        "f.nextlabel",
        write_csv("s.csv", rows),
        fails="Line 9 of s.csv has the cells of another",
    )


def test_imported_codes_stay_apart_and_null_is_no_class(cli, write_csv):
    codes = ["1.1", "1.10", "1", "01", "1.0", "NULL"]
    cli(
        "init",
        write_csv("f.csv", [{"t": f"text {c}", "code": c} for c in codes]),
        "--label",
        "code",
    )
    learner = nl.open("f.nextlabel")
    assert (learner.classes, len(learner.labels)) == (["01", "1", "1.1", "1.10"], 5)


def test_pending_rows_of_one_person(cli, project):
    first, _ = (cli("ask", project, "-k", 3, "--who", who).rows for who in "ab")
    assert cli("ask", project, "--pending", "--who", "a").rows == first


def test_formulas_are_escaped_and_ids_still_match(cli, write_csv):
    cli(
        "init", write_csv("f.csv", [{"id": "=a", "t": "=1+1"}, {"id": "b", "t": "x"}]), "--id", "id"
    )
    rows = cli("ask", "f.nextlabel").rows
    cli("tell", "f.nextlabel", write_csv("s.csv", [row | {"nl_label": "k"} for row in rows]))
    assert nl.open("f.nextlabel").labels == {"=a": "k", "b": "k"}
    assert cli("export", "f.nextlabel").rows[0]["t"] == "'=1+1"
    assert cli("export", "f.nextlabel", "--exact").rows[0]["t"] == "=1+1"


def test_add_matches_on_the_id(cli, project, write_csv, answers, tickets):
    cli("tell", project, answers("s.csv", _001="bug"))
    more = [("000", tickets[0][0]), ("001", "now it says this"), ("900", "brand new")]
    write_csv("more.csv", [{"Text": text, "ID": row} for row, text in more])
    watching = nl.open(project)
    done = cli("add", project, "more.csv")
    assert (done.out, "'001'" in done.err) == ("1 new, 1 changed, 1 known.\n", True)
    assert cli("add", project, "more.csv").out == "0 new, 0 changed, 3 known.\n"
    rows = cli("export", project).rows
    assert [(row["id"], row["text"]) for row in (rows[0], rows[1], rows[-1])] == more
    assert (len(rows), rows[1]["nl_label"]) == (301, "")
    assert watching.rows(["900"])["text"].to_list() == ["brand new"]
    stripped = write_csv("stripped.csv", [{"id": 5, "text": tickets[0][5]}])
    assert cli("add", project, stripped).out == "0 new, 0 changed, 1 known.\n"
    cli("add", project, write_csv("bad.csv", [{"id": "901"}]), fails="lacks columns")


def test_add_without_ids_matches_on_content(cli):
    Path("a.txt").write_text("one\ntwo\ntwo\n")
    Path("b.txt").write_text("two\ntwo\ntwo\nthree\n")
    cli("init", "a.txt")
    assert cli("add", "a.nextlabel", "b.txt").out == "2 new, 0 changed, 2 known.\n"


def test_classes_commands(cli, project, answers, status):
    cli("tell", project, answers("s.csv", _001="bug", _002="other", _003="billing"))
    cli("classes", project, "rename", "bug", "defect")
    cli("classes", project, "rename", "defect", "Other", fails="merge them")
    cli("tell", project, answers("old.csv", _004="bug"))
    cli("classes", project, "add", "legal", "spam")
    cli("classes", project, "merge", "other", "biling", fails="Did you mean 'billing'")
    cli("classes", project, "merge", "other", "billing")
    cli("classes", project, "remove", "spam", "defect", fails="2 labels")
    cli("classes", project, "remove", "spam")
    assert (status()["classes"], status()["class_counts"]) == (
        ["billing", "defect", "legal"],
        [2, 2, 0],
    )
    assert "Not seen yet: 'legal'" in cli("status", project).out


def test_conflicts_are_shown(cli, project, answers):
    cli("tell", project, answers("a.csv", _001="bug"), "--who", "a")
    cli("tell", project, answers("b.csv", _001="other"), "--who", "b")
    assert "disagree on 1 row" in cli("status", project).out
    assert cli("ask", project, "--conflicts").rows[0]["nl_answers"] == "a: bug; b: other"


def test_id_and_label_columns_are_never_features(cli, write_csv, tickets):
    rows = [
        {"key": at, "text": text, "team": len(label), "topic": label if at < 40 else ""}
        for at, (text, label) in enumerate(zip(*tickets, strict=True))
    ]
    said = cli("init", write_csv("f.csv", rows), "--id", "KEY", "--label", "topic").err
    for words in (
        "1 text column: 'text'",
        "'key': it is the id",
        "'team': it may copy",
        "'topic': it is the label",
    ):
        assert words in said
    assert "team   number" in cli("columns", "f.nextlabel", "--use", "text,team").out
    for model in (LogisticRegression(), make_pipeline(TfidfVectorizer(), LogisticRegression())):
        assert np.mean(nl.open("f.nextlabel", model=model).predict() == tickets[1]) > 0.8


def test_a_failed_init_leaves_nothing(cli, write_csv):
    write_csv("f.csv", [{"id": 1, "x": "1.5", "y": "a"}, {"id": 1, "x": "inf", "y": "b"}])
    cli("init", "f.csv", "--id", "id", fails="repeat: '1'")
    cli("init", "f.csv", fails="Row 1, column 'x' is infinite")
    cli("init", "f.csv", "--label", "y", "--classes", "a,c", fails="Line 3: 'b'")
    cli("init", "f.csv", "--label", "z", fails="no column 'z'")
    assert [path.name for path in Path().iterdir()] == ["f.csv"]


def test_a_huge_text_is_stored_whole(cli, write_csv):
    texts = ["long " * 400_000, "", "short one", "another"]
    write_csv("f.csv", [{"id": at, "text": text} for at, text in enumerate(texts)])
    assert "1 empty" in cli("init", "f.csv", "--id", "id").err
    cli("ask", "f.nextlabel", "-o", "s.xlsx")
    cli("export", "f.nextlabel", "-o", "all.parquet")
    assert pl.read_parquet("all.parquet")["text"].fill_null("").to_list() == texts


def test_help_and_status_load_nothing_heavy(project):
    script = """
import sys, contextlib
from nextlabel.cli import main
for command, heavy in ((["--help"], "numpy"), (["status", sys.argv[1]], "joblib scipy polars sklearn")):
    with contextlib.suppress(SystemExit):
        main(command)
    assert not set(heavy.split()) & set(sys.modules), command
"""
    subprocess.run([sys.executable, "-c", script, project], check=True)


def test_add_refuses_dates_in_the_other_order(cli, write_csv):
    def dated(spelling, year):
        return [
            {"day": spelling.format(day=day, year=year), "size": day % 7} for day in range(1, 29)
        ]

    cli("init", write_csv("d.csv", dated("{day}/3/{year}", 2024)))
    later = write_csv("us.csv", dated("3/{day}/{year}", 2025))
    cli("add", "d.nextlabel", later, fails="are day-first, and this file's are not")
    assert (
        "28 new"
        in cli("add", "d.nextlabel", write_csv("uk.csv", dated("{day}/3/{year}", 2025))).out
    )


def test_a_file_is_not_replaced_if_columns_of_its_own_would_be_lost(cli, project, write_csv):
    cli("export", project, "-o", "e.csv")
    noted = [row | {"comment": "odd"} for row in cli("export", project).rows]
    cli("export", project, "-o", write_csv("e.csv", noted), fails="would be lost: 'comment'")


def test_labels_alone_go_back_only_to_their_own_project(cli, project, write_csv):
    cli("tell", project, write_csv("s.csv", [{"nl_id": "001", "nl_label": "bug"}]))
    cli("export", project, "--labels-only", "-o", "l.csv")
    assert "1 already known" in cli("tell", project, "l.csv").out
    cli("init", "t.csv", "-p", "other", "--id", "id")
    cli("tell", "other", "l.csv", fails="another project")


def test_add_knows_rows_from_a_workbook_but_not_in_another_currency(cli, write_csv):
    rows = [{"size": 1 / (at + 3), "price": f"${at % 7}"} for at in range(40)]
    cli("init", write_csv("d.csv", rows))
    book = openpyxl.Workbook()
    for cells in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(cells))
    book.save("d.xlsx")
    assert cli("add", "d.nextlabel", "d.xlsx").out.startswith("0 new")
    bare = [{"size": "-", "price": "$"}, *(row | {"price": row["price"][1:]} for row in rows)]
    assert cli("add", "d.nextlabel", write_csv("b.csv", bare)).out.startswith("0 new")
    assert "1 new" in cli("add", "d.nextlabel", write_csv("e.csv", [rows[1] | {"price": "€1"}])).out


def test_a_share_may_be_a_percentage(cli, write_csv):
    write_csv("rows.csv", [{"x": at} for at in range(50)])
    cli("init", "rows.csv", "--classes", "a,b", "--goal", "99.9%", "--audit", "10%")
    settings = nl.open("rows.nextlabel").ledger.state.settings
    assert (settings.goal, settings.audit) == (0.999, 0.1)
    cli("goal", "rows.nextlabel", "90%")
    assert nl.open("rows.nextlabel").goal == 0.9
    cli("certify", "rows.nextlabel", "--accuracy", "9%5", fails="got '9%5'")


def test_an_option_that_takes_one_value_is_not_given_twice(cli, write_csv):
    write_csv("rows.csv", [{"x": at, "a": at % 2, "b": at % 3 // 2} for at in range(50)])
    cli("init", "rows.csv", "--label", "a", "--label", "b", fails="Give --label only once")
    cli("init", "rows.csv", "-p", "one", "--project", "two", fails="Give --project only once")
    cli("init", "rows.csv", "--classes", "yes", "--classes", "no")
    assert len(cli("ask", "rows.nextlabel", "-k", 2, "--force", "--force").rows) == 2


def test_refusals_say_what_to_do_and_no_more(cli, project):
    refusal = cli("export", project, "-o", "t.csv", fails="replace it with --force").err
    assert "nl_id" not in refusal
    cli("classes", project, "describe", "bug", "it", "crashes", fails="Put quotes round")
