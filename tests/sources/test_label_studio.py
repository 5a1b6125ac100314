"""Label Studio's exports in, tasks out, and their answers back."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import nextlabel as nl
from nextlabel.learner.importing.create import ProjectConfig, resumed

TEXTS = [
    "\U0001f600 refund to Oslo",
    "it crashes\r\nin Paris",
    "wrong bill",
    "it froze",
    "hi",
    "late",
]


def result(kind, name="kind", **value):
    return {"from_name": name, "to_name": "body", "type": kind, "value": value}


def chose(*names, name="kind"):
    return result("choices", name, choices=list(names))


def said(*results, who=1, **rest):
    return {"completed_by": who, "result": list(results), "lead_time": 2.5} | rest


def tasks_with(*annotations):
    return [
        {"id": 10 + at, "data": {"text": text}, "annotations": some, "predictions": []}
        for at, (text, some) in enumerate(zip(TEXTS, [*annotations, *[[]] * 6], strict=False))
    ]


def flattened(tasks):
    """As JSON-MIN has them."""

    def cell(values):
        choices = values[0].get("choices")
        return values if choices is None else choices[0] if len(choices) == 1 else values[0]

    for task in tasks:
        for one in task["annotations"] or [{"result": []}]:
            names = {r["from_name"] for r in one["result"]}
            values = {n: [r["value"] for r in one["result"] if r["from_name"] == n] for n in names}
            if not one.get("was_cancelled"):
                yield (
                    task["data"]
                    | {"id": task["id"]}
                    | {name: cell(some) for name, some in values.items()}
                    | {"annotator": one.get("completed_by"), "lead_time": one.get("lead_time")}
                    | {"annotation_id": 1 if task["annotations"] else None}
                )


def made(tasks, form=list, **options):
    Path("ls.json").write_text(json.dumps(list(form(tasks))))
    return nl.Learner.from_file("ls.json", **options)


def learnt_from(learner):
    return [column.name for column in learner.columns if column.kind != "unused"]


both_forms = pytest.mark.parametrize("form", [list, flattened])


@both_forms
def test_answers_are_labels_under_their_givers_names(form, cli):
    typed = result("textarea", "why", text=["about money"])
    tasks = tasks_with(
        [said(chose("billing"), typed)],
        [said(chose("bug")), said(chose("bug"), who={"id": 2, "email": "b@example.com"})],
        [said(chose("bug"), was_cancelled=True)],
        [said(chose("bug")), said(chose("billing"), who=3)],
    )
    learner = made(tasks, form, use="data.text" if form is list else None, label="kind")
    assert {10: "billing", 11: "bug"}.items() < learner.labels.items()
    assert learner.labels.keys() == {10, 11, 13}
    assert resumed(ProjectConfig.of("ls.json", use="data.text"))
    assert learner.conflicts == {13: {"annotator 1": "bug", "annotator 3": "billing"}}
    assert learner.export(guesses=False)["nl_labelled_by"][1] == "annotator 1; b@example.com"
    assert learnt_from(learner) == ["text"]
    assert list(cli("ask", "ls.nextlabel", "-k", 1).rows[0])[2:-1] == ["id", "text"]


def test_the_answers_need_no_option_and_are_never_learnt_from():
    tasks = tasks_with([said(chose("billing"))], [said(chose("bug"))])
    assert made(tasks).labels == {10: "billing", 11: "bug"}
    for at, options in enumerate([{"label": ""}, {"classes": ["calm", "cross"]}]):
        learner = made(tasks, path=f"other{at}", **options)
        learner.set_columns(ignore=[])
        assert (learner.labels, learnt_from(learner)) == ({}, ["text"])


@both_forms
@pytest.mark.parametrize(
    ("first", "second", "task", "labels"),
    [
        ([chose("a", "b; c")], [], "multilabel", [["a", "b; c"], []]),
        ([result("rating", rating=4)], [result("rating", rating=1)], "number", [4, 1]),
        ([result("number", number=2.5)], [result("number", number=0)], "number", [2.5, 0]),
        ([result("taxonomy", taxonomy=[["a", "b"]])], [chose("NA")], "classes", ["a > b", "NA"]),
        *(
            (
                [result("labels", start=12 + more, end=16 + more, text="Oslo", labels=["city"])],
                [result("labels", start=15 - more, end=20 - more, text="Paris", labels=["city"])],
                "spans",
                [[{"start": at, "end": end, "label": "city"}] for at, end in ((12, 16), (15, 20))],
            )
            for more in (0, 1)  # as a browser counts an emoji and a line end
        ),
    ],
)
def test_the_answers_give_the_task(form, first, second, task, labels):
    if form is flattened and task == "classes":
        second, labels = [result("taxonomy", taxonomy=[["NA"]])], labels
    learner = made(tasks_with([said(*first)], [said(*second)]), form)
    assert (learner.status().task, learner.labels) == (task, dict(enumerate(labels, 10)))


@pytest.mark.parametrize(
    "order", ["id text kind", "team id text kind", "text id kind why", "sorted"]
)
def test_a_flat_exports_text_is_not_taken_for_its_answers(order):
    def line(at):
        cells = {
            "team": "a",
            "id": at,
            "text": f"a long text about thing {at}",
            "kind": "ab"[at % 2],
        }
        cells["why"] = f"because of the word thing {at}"
        about = {"annotator": 1, "annotation_id": at, "lead_time": 2}
        if order == "sorted":
            return dict(sorted(about.items())) | {
                "id": at,
                "label": cells["kind"],
                "text": cells["text"],
            }
        return {name: cells[name] for name in order.split()} | about

    learner = made(map(line, range(6)))
    assert (learner.labels, learnt_from(learner)) == (dict(enumerate("ababab")), ["text"])


def test_spans_that_cannot_be_right_are_left_out(caplog):
    def city(start, end, text):
        return result("labels", start=start, end=end, text=text, labels=["city"])

    wrong, overlapping = [city(0, 2, "Oslo")], [city(0, 5, "wrong"), city(2, 10, "ong bill")]
    learner = made(tasks_with([said(*wrong)], [said(city(0, 2, "it"))], [said(*overlapping)]))
    assert list(learner.labels) == [11]
    assert "Ignoring 2 answers" in caplog.text


def test_predictions_are_hints_even_when_they_were_made_annotations():
    unseen = said(chose("bug"), lead_time=None, parent_prediction=7)
    tasks = tasks_with([said(chose("billing"), parent_prediction=6)], [unseen])
    for at, task in enumerate(tasks):
        task["predictions"] = [{"result": [chose(("billing", "bug")[at % 2])], "score": 0.8}]
    learner = made(tasks)
    assert (learner.labels, learner.classes) == ({10: "billing"}, ["billing", "bug"])
    assert learner.roles.hints == {"prediction": "prediction_score"}
    assert learnt_from(learner) == ["text"]
    learner.export("tasks.json", guesses=False)
    assert {"kind", "prediction_score"} <= {*nl.Learner.from_file("tasks.json").roles.hidden}


def test_a_later_export_is_added(cli):
    learner = made(tasks_with([said(chose("billing"))], [said(chose("bug"))])[:4])
    learner.tell([11], ["billing"])
    more = [said(chose("bug"), chose("cross", name="mood"), who=2)]
    later = tasks_with([said(chose("billing"))], [said(chose("bug"))], more, [], more)
    Path("later.json").write_text(json.dumps(later))
    cli("tell", "ls.nextlabel", "later.json", fails="nextlabel add")
    assert "2 new, 0 changed, 4 known. Imported 2" in cli("add", "ls.nextlabel", "later.json").out
    assert learner.labels == {10: "billing", 11: "billing", 12: "bug", 14: "bug"}
    assert learnt_from(learner) == ["text"]


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("classes", ["a", "b"]),
        ("multilabel", [["a", "b"], []]),
        ("number", [1.5, 4]),
        ("spans", [[{"start": 12, "end": 16, "label": "a"}], []]),
    ],
)
@both_forms
def test_a_round_trip_keeps_ids_cells_and_labels(task, labels, form, write_csv):
    rows = [{"key": f"0{at}", "the text": text, "label": "x"} for at, text in enumerate(TEXTS)]
    classes = None if task == "number" else ["a", "b"]
    options = {"id": "key", "task": task, "classes": classes, "use": "the text", "audit": 0}
    learner = nl.Learner.from_file(write_csv("t.csv", rows), **options)
    learner.tell(["00", "01"], labels)
    learner.export("tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    view = ElementTree.parse("tasks.label-studio.xml").getroot()
    assert all(
        text.get("value")[1:] in task["data"] for task in tasks for text in view.iter("Text")
    )
    again = made([{"id": at} | task for at, task in enumerate(tasks)], form, task=task)
    assert again.labels == learner.labels
    assert again.rows([row["key"] for row in rows])[list(rows[0])].to_dicts() == rows


@both_forms
def test_only_what_people_did_there_is_told(form, cli, project, tickets):
    learner = nl.open(project)
    first = learner.ask(30)
    learner.tell(first, [tickets[1][int(one)] for one in first])
    before, pending = learner.labels, learner.ask(3).tolist()
    cli("export", project, "--format", "label-studio", "-o", "tasks.json")
    tasks = [{"id": at} | one for at, one in enumerate(json.loads(Path("tasks.json").read_text()))]
    ids = [task["data"]["nl_id"] for task in tasks]
    assert (sorted(ids[:3]), set(ids[-30:])) == (sorted(pending), set(before))
    assert [bool(one["annotations"]) for one in tasks] == [False] * 270 + [True] * 30
    assert [bool(one["predictions"]) for one in tasks] == [True] * 270 + [False] * 30

    def other(task):
        return "bug" if task["data"]["nl_label"] != "bug" else "other"

    guess = [task["predictions"][0]["result"] for task in tasks[:4]]
    tasks[0]["annotations"] = [said(*guess[0])]
    tasks[1]["annotations"] = [said(chose(other(tasks[1]), name="label"), who=2)]
    tasks[2]["annotations"] = [said(*guess[2], lead_time=None, parent_prediction=5)]
    tasks[3]["annotations"] = [said(was_cancelled=True)]
    tasks[-1]["annotations"] = [said(chose(other(tasks[-1]), name="label"))]
    Path("back.json").write_text(json.dumps(list(form(tasks))))
    assert "2 new labels, 1 corrected" in cli("tell", project, "back.json").out
    new = {ids[0]: tasks[0]["data"]["nl_label"], ids[1]: other(tasks[1]), ids[-1]: other(tasks[-1])}
    assert (learner.labels, learner.conflicts) == (before | new, {})
    assert learner.skipped.tolist() == ([ids[3]] if form is list else [])
    (answer,) = (one for one in learner.history if one["id"] == ids[1])
    assert (answer["who"], answer["guess_shown"]) == ("annotator 2", True)
    assert "0 new labels" in cli("tell", project, "back.json").out


def test_a_sheet_of_tasks_is_blind_and_outlasts_a_renamed_class(cli, project):
    cli("ask", project, "-k", 2, "-o", "tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    assert not any(task["predictions"] or "nl_label" in task["data"] for task in tasks)
    cli("classes", project, "rename", "bug", "fault")
    tasks[0]["annotations"] = [said(chose("bug", name="label"))]
    Path("tasks.json").write_text(json.dumps(tasks))
    cli("ask", project, "-k", 2, "-o", "tasks.json", fails="1 answer that the project lacks")
    cli("tell", project, "tasks.json", "--who", "me")
    (answer,) = nl.open(project).history
    assert (answer["label"], answer["who"], answer["guess_shown"]) == ("fault", "me", False)
