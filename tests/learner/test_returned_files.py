"""A guess never becomes a label, and a correction is never dropped, whatever befalls a file."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from judge_server import PRICES, MockServer

import nextlabel as nl

NEXT = {"billing": "bug", "bug": "other", "other": "billing"}


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def correct(rows, count, start=0):
    """Change some guesses, and give what the project should then say of them."""
    guesses = [row for row in rows if row["nl_source"] == "model"][start : start + count]
    for row in guesses:
        row["nl_label"] = NEXT[row["nl_label"]]
    return {row["nl_id"]: row["nl_label"] for row in guesses}


@pytest.fixture
def teach(project, tickets):
    def teach(start, stop):
        nl.open(project).tell([f"{at:03}" for at in range(start, stop)], tickets[1][start:stop])
        return nl.open(project).labels

    return teach


@pytest.fixture
def tell(cli, project, write_csv):
    def tell(rows, *options, name="back.csv", fails=None):
        cli("tell", project, write_csv(name, rows), *options, fails=fails)
        return nl.open(project).labels

    return tell


def with_confidence(spell):
    return lambda rows: [
        row | {"nl_confidence": row["nl_confidence"] and spell(float(row["nl_confidence"]))}
        for row in rows
    ]


TRIPS = {
    "as written": lambda rows: rows,
    "no marks": lambda rows: without(rows, "nl_source", "nl_confidence"),
    "id and label alone": lambda rows: without(rows, "id", "text", "nl_source", "nl_confidence"),
    "no source": lambda rows: without(rows, "nl_source"),
    "marks cleared": lambda rows: [row | {"nl_source": "", "nl_confidence": ""} for row in rows],
    "rounded": with_confidence("{:.1f}".format),
    "percent": with_confidence("{:.0%}".format),
    "decimal comma": with_confidence(lambda number: f"{number:.2f}".replace(".", ",")),
    "confidence cleared": with_confidence(lambda number: ""),
    "sorted": lambda rows: sorted(rows, key=lambda row: row["nl_label"]),
    "capitals": lambda rows: [{name: cell.upper() for name, cell in r.items()} for r in rows],
    "first half": lambda rows: rows[:150],
}


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("count", [1, 30])
def test_exactly_the_corrections_are_recorded(cli, project, teach, tell, trip, count):
    before, rows = teach(0, 12), cli("export", project).rows
    corrections = correct(rows, count)
    for name in ("back.csv", "back.csv", "back (1).csv"):
        assert tell(TRIPS[trip](rows), name=name) == before | corrections
    assert len(nl.open(project).history) == 12 + count


def test_the_right_one_of_many_exports_is_found(cli, project, teach, tell):
    teach(0, 5)
    oldest = cli("export", project).rows
    for stop in range(6, 18):
        before = teach(stop - 1, stop)
        cli("export", project)
    corrections = correct(oldest, 30, start=40)
    assert tell(TRIPS["confidence cleared"](oldest)) == before | corrections


def test_a_file_that_two_exports_could_explain_is_refused(cli, project, teach, tell):
    teach(0, 5)
    first = cli("export", project).rows
    before, second = teach(5, 40), cli("export", project).rows
    differing = [at for at in range(40, 300) if first[at]["nl_label"] != second[at]["nl_label"]]
    for at in differing[::2]:
        first[at]["nl_label"] = second[at]["nl_label"]
    bare = TRIPS["no marks"](first)
    assert tell(bare, fails="more than one export") == before
    corrections = {first[at]["nl_id"]: first[at]["nl_label"] for at in differing[::2]}
    assert tell(bare, "--export", 1) == before | corrections


def test_a_few_lines_without_marks_need_a_word_from_the_user(cli, project, teach, tell):
    before, rows = teach(0, 12), cli("export", project).rows
    corrections = correct(rows, 2)
    some = TRIPS["id and label alone"](rows[12:40])
    assert tell(some, fails="may hold a model's guesses") == before
    assert tell(some, "--export", 1) == before | corrections
    assert len(tell(some, "--not-an-export")) == 40


def test_answers_to_asked_rows_need_no_stamp(cli, project, teach, tell, tickets):
    teach(0, 12)
    cli("export", project)
    ids = [row["nl_id"] for row in cli("ask", project, "-k", 20).rows]
    answers = [{"nl_id": name, "nl_label": tickets[1][int(name)]} for name in ids]
    assert len(tell(answers)) == len(tell(answers, name="copy.csv")) == 32


@pytest.mark.parametrize("change", [("merge", "bug", "other"), ("rename", "bug", "defect")])
def test_a_name_that_passed_to_a_new_class_moves_nothing(cli, project, teach, tell, change):
    teach(0, 30)
    rows, sheet = cli("export", project).rows, cli("ask", project, "-k", 1).rows
    cli("classes", project, *change)
    cli("classes", project, "add", "bug")
    before = nl.open(project).labels
    assert "bug" not in before.values()
    assert tell(rows) == tell(TRIPS["no marks"](rows)) == before
    assert tell([sheet[0] | {"nl_label": "bug"}])[sheet[0]["nl_id"]] == change[-1]
    edited = next(row for row in rows[::-1] if row["nl_label"] == "billing")
    edited["nl_label"] = "bug"
    tell(rows, fails="named another class")
    assert tell(rows, "--overrule")[edited["nl_id"]] == "bug"


def test_a_label_can_be_corrected_back_to_what_it_was(cli, project, tell):
    for label in ("bug", "other"):
        nl.open(project).tell(["001"], [label])
    rows = cli("export", project, "--no-guesses").rows
    rows[1]["nl_label"] = "bug"
    assert tell(rows) == {"001": "bug"}


def test_an_export_without_guesses_can_be_filled_in(cli, project, teach, tell):
    teach(0, 6)
    cli("export", project)
    rows = cli("export", project, "--no-guesses").rows
    for row in rows[100:130]:
        row["nl_label"] = "bug"
    assert len(tell(rows)) == 36


@pytest.mark.parametrize("slip", [sorted, lambda labels: labels[:100] + labels[101:] + labels[:1]])
def test_labels_that_slipped_from_their_rows_are_refused(cli, project, teach, tell, slip):
    before, rows = teach(0, 12), cli("export", project).rows
    labels = slip([row["nl_label"] for row in rows])
    slipped = [row | {"nl_label": label} for row, label in zip(rows, labels, strict=True)]
    assert tell(slipped, fails="on other rows") == before


def test_an_export_that_is_not_remembered_is_refused_unless_marked(cli, project, teach, tell):
    before, rows = teach(0, 12), cli("export", project).rows
    shutil.rmtree(Path(project, "guesses"))
    corrections = correct(rows, 1)
    assert tell(rows, fails="does not remember") == before
    rows[12]["nl_source"] = "person"
    tell(rows, fails="does not remember")
    assert tell(rows[12:13]) == before | corrections


def test_imported_labels_do_not_come_back_as_a_persons(cli, write_csv, tickets):
    write_csv("f.csv", [{"text": text, "y": label} for text, label in zip(*tickets, strict=True)])
    cli("init", "f.csv", "--label", "y")
    bare = TRIPS["no marks"](cli("export", "f.nextlabel").rows)
    cli("tell", "f.nextlabel", write_csv("bare.csv", bare))
    assert nl.open("f.nextlabel").status().imported == 300
    cli("init", "bare.csv", "--label", "nl_label", fails="may hold a model's guesses")


def test_a_class_that_a_spreadsheet_took_for_a_date_is_no_correction(cli, write_csv, tickets):
    cli("init", write_csv("f.csv", [{"text": text} for text in tickets[0]]))
    sizes = {"billing": "1-2", "bug": "small", "other": "large"}
    nl.open("f.nextlabel").tell(range(20), [sizes[label] for label in tickets[1][:20]])
    rows = cli("export", "f.nextlabel").rows
    rows = [row | {"nl_label": row["nl_label"].replace("1-2", "02-Jan")} for row in rows]
    cli("tell", "f.nextlabel", write_csv("e.csv", rows), fails="a spreadsheet changed")


@pytest.mark.parametrize(
    ("classes", "saved"),
    [(("1.1", "1.10"), "1.1"), (("TRUE", "01"), "1"), (("1000", "1e3"), "1000")],
)
def test_classes_that_a_spreadsheet_blurs(cli, write_csv, tickets, classes, saved):
    write_csv("f.csv", [{"text": text} for text in tickets[0]])
    cli("init", "f.csv", "-p", "p", "--classes", ",".join(classes))
    sheet = cli("ask", "p", "-k", 20).rows
    sheet = [row | {"nl_label": classes[at % 2]} for at, row in enumerate(sheet)]

    def resaved(rows):
        spelt = {classes[1]: saved}
        return [row | {"nl_label": spelt.get(row["nl_label"], row["nl_label"])} for row in rows]

    cli("tell", "p", write_csv("s.csv", resaved(sheet)), fails="could be any of")
    cli("tell", "p", write_csv("s.csv", sheet))
    cli("tell", "p", write_csv("e.csv", resaved(cli("export", "p").rows)), fails="could be any of")
    assert nl.open("p").status().class_counts == [10, 10]
    cli("ask", "p", "-k", 1, "-o", "s.xlsx")
    book = openpyxl.load_workbook("s.xlsx")
    book.active["B2"] = classes[0]
    book.save("s.xlsx")
    cli("tell", "p", "s.xlsx")
    assert nl.open("p").status().class_counts == [11, 10]


def test_ids_that_a_spreadsheet_blurs(cli, write_csv):
    write_csv("f.csv", [{"id": name, "text": f"w{at}"} for at, name in enumerate(["1.1", "1.10"])])
    cli("init", "f.csv", "-p", "p", "--id", "id")
    write_csv("s.csv", [{"nl_id": "1.1", "nl_label": "a"}])
    cli("tell", "p", "s.csv", fails="the id '1.1' could be any of")
    cli("tell", "p", "s.csv", "--exact")
    assert nl.open("p").labels == {"1.1": "a"}


@pytest.mark.parametrize(
    "spell",
    [
        repr,
        "{:.0f}".format,
        "{:.1f}".format,
        "{:.2g}".format,
        int,
        lambda x: round(2 * x) / 2,
        lambda x: round(x, -1),
    ],
)
def test_rounded_numbers_are_no_corrections(cli, write_csv, spell):
    sizes = np.random.default_rng(0).uniform(1, 90, 80).round(3)
    cli("init", write_csv("f.csv", [{"size": size} for size in sizes]), "--task", "number")
    learner = nl.open("f.nextlabel")
    learner.tell(range(15), sizes[:15] * 1.37 + np.arange(15) % 4)
    before, rows = learner.labels, cli("export", "f.nextlabel").rows
    rows = [row | {"nl_label": spell(float(row["nl_label"]))} for row in rows]
    rows[50]["nl_label"] = "500.25"
    for back in (rows, without(rows, "nl_source", "nl_deviation")):
        cli("tell", "f.nextlabel", write_csv("e.csv", back))
        assert learner.labels == before | {50: 500.25}


def test_a_correction_that_is_outvoted_says_so_and_can_be_settled(cli, project, write_csv):
    for who in "abc":
        nl.open(project).tell(["001"], ["bug"], who=who)
    rows = cli("export", project, "--no-guesses").rows
    rows[1]["nl_label"] = "other"
    told = cli("tell", project, write_csv("e.csv", rows), "--who", "a")
    assert told.out == "Recorded 0 new labels, 1 outvoted, 299 left blank.\n"
    assert nl.open(project).labels == {"001": "bug"}
    sheet = [row | {"nl_label": "other"} for row in cli("ask", project, "--conflicts").rows]
    assert "1 corrected" in cli("tell", project, write_csv("c.csv", sheet), "--who", "a").out
    assert (nl.open(project).labels, nl.open(project).conflicts) == ({"001": "other"}, {})


def test_a_confirmed_guess_is_no_truth_for_the_audit(cli, project, teach, tell, tickets):
    teach(0, 6)
    tell([row | {"nl_source": "person"} for row in cli("export", project).rows[:200]])
    learner = nl.open(project)
    assert sum(answer["guess_shown"] for answer in learner.history) == 194
    ids = learner.ask(60)
    assert len(again := set(ids) & set(learner.labels)) >= 3
    assert learner.tell(ids, [tickets[1][int(name)] for name in ids]).labelled == 60 - len(again)


@pytest.mark.parametrize("columns", [("nl_source",), ("nl_label", "nl_source", "nl_confidence")])
@pytest.mark.parametrize("slip", [sorted, lambda cells: cells[-1:] + cells[:-1]])
def test_marks_that_slipped_from_their_rows_are_refused(cli, project, tell, tickets, columns, slip):
    learner = nl.open(project)
    learner.tell(ids := learner.ask(60), [tickets[1][int(name)] for name in ids])
    rows = cli("export", project).rows
    cells = slip([[row[name] for name in columns] for row in rows])
    slipped = [
        row | dict(zip(columns, one, strict=True)) for row, one in zip(rows, cells, strict=True)
    ]
    assert len(tell(slipped, fails="on other rows")) == 60


@pytest.fixture
def two_exports(cli, project, teach):
    teach(0, 5)
    first = cli("export", project).rows
    before, second = teach(5, 40), cli("export", project).rows
    differing = [at for at in range(40, 300) if first[at]["nl_label"] != second[at]["nl_label"]]
    return before, first, second, differing


def test_two_exports_that_were_joined_are_refused_or_read_apart(two_exports, tell):
    before, first, second, _ = two_exports
    joined = second[:20] + first[20:80] + second[80:]
    assert tell(joined) == before
    assert tell(without(joined, "nl_confidence"), fails="more than one export") == before


def test_corrections_that_an_older_export_had_guessed_are_not_dropped(two_exports, tell):
    before, first, _, differing = two_exports
    some = without([first[at] for at in differing[:5]], "nl_confidence")
    tell(some, fails="more than one export")
    assert len(tell(some, "--export", 2)) == len(before) + 5


def test_predictions_for_the_projects_own_rows_are_guesses_too(cli, project, teach, tell):
    teach(0, 5)
    cli("export", project)
    before, rows = teach(5, 40), cli("predict", project, "t.csv").rows
    assert tell([{"nl_id": row["id"], "nl_label": row["nl_label"]} for row in rows]) == before


def test_guesses_for_just_the_asked_rows_are_no_answers(cli, project, teach, tell):
    teach(0, 5)
    rows, asked = cli("export", project).rows, nl.open(project).ask(60)
    guesses = TRIPS["id and label alone"]([rows[int(name)] for name in asked])
    assert len(tell(guesses, fails="may hold a model's guesses")) == 5
    tell(rows, "--not-an-export", fails="the label is a guess")


def test_a_correction_that_is_put_back_is_mentioned(cli, project, teach, tell):
    before, rows = teach(0, 12), cli("export", project).rows
    guess = rows[12]["nl_label"]
    correct(rows, 1)
    tell(rows)
    rows[12]["nl_label"] = guess
    assert tell(rows, "--overrule") == before | {"012": guess}


def test_add_leaves_corrections_to_tell(cli, project, teach, write_csv):
    teach(0, 12)
    correct(rows := cli("export", project).rows, 3)
    cli("add", project, write_csv("e.csv", rows), "--label", "nl_label", fails="`nextlabel tell`")


def test_a_review_of_an_export_is_no_second_opinion(cli, project, teach, tell):
    teach(0, 30)
    rows = cli("export", project).rows
    rows[0]["nl_label"] = NEXT[rows[0]["nl_label"]]
    tell(rows, "--who", "b")
    tell(TRIPS["id and label alone"](rows[1:30]), "--who", "c", name="c.csv")
    assert "alpha" not in cli("status", project).out


def test_a_judges_labels_in_an_export_never_become_a_persons(cli, project, write_csv):
    with MockServer(lambda row: "bug") as server:
        nl.Judge(server.url, "m", max_cost=9, **PRICES).label(nl.open(project), ranked=False)
    exported = cli("export", project).rows
    exported[0]["nl_label"], exported[1]["nl_source"] = "other", "person"
    cli("tell", project, write_csv("e.csv", exported), "--overrule")
    bare = [
        {name: row[name] for name in ("nl_id", "nl_label", "nl_confidence")} for row in exported
    ]
    cli("tell", project, write_csv("f.csv", bare), "--overrule")
    theirs = [one for one in nl.open(project).history if one["source"] == "person"]
    assert [(one["id"], one["label"]) for one in theirs] == [("000", "other"), ("001", "bug")]
