"""Personal links, roles and names, from the command line, Python and the API."""

import csv
import io
import re
from pathlib import Path

import pytest
from page_server import Client, say, take

import nextlabel as nl

LABELLERS_MAY = {
    "GET /api/setup",
    "GET /api/project",
    "GET /api/progress",
    "GET /api/remaining",
    "GET /api/guidelines",
    "GET /api/history",
    "GET /api/search",
    "GET /api/rows/0",
    "GET /api/rows/0/images/0",
    "GET /api/me",
    "PATCH /api/me",
    "POST /api/hand",
    "POST /api/answers",
    "POST /api/undo",
}
OWNERS_ONLY = re.compile(
    "class|POST.*(guidelines|setup)|export|report|certif|recheck|goal|people|invitation|revocation"
)


def test_a_link_is_one_person_with_one_role_until_it_is_revoked(serve_early, project, cli):
    server, learner = serve_early(project, overlap=1), nl.open(project)
    link = cli("invite", project, "Ann").out.strip()
    assert link.startswith(f"{server.url}/?token=")
    ann, bob = Client(link), Client(learner.invite("Bob", owner=True))
    assert all(ann.token.encode() not in one.read_bytes() for one in Path(project).glob("ledger*"))

    paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    routes = {
        f"{method.upper()} {re.sub('{.*?}', '0', path)}" for path in paths for method in paths[path]
    }
    allowed = {
        f"{method} {path}"
        for method, path in map(str.split, routes)
        if ann.http.request(method, server.url + path, json={}).status_code != 403
    }
    assert allowed >= LABELLERS_MAY
    assert not [*filter(OWNERS_ONLY.search, allowed)]
    assert len([*filter(OWNERS_ONLY.search, routes)]) > 14

    mine = say(ann, None, 0, 0)
    theirs = say(bob, None, 0, 1)
    say(server, "ANN", 1, 0)  # the project's own token may name anyone
    assert [(one["id"], one["who"]) for one in learner.history] == [
        ("000", "Ann"),
        ("000", "Bob"),
        ("001", "Ann"),
    ]
    given = {"key": "k", "row": 0, "value": 2}
    for person, path, body in [
        (ann, "answers", given | {"who": "Bob"}),
        (bob, "answers", given | {"who": "Ann"}),
        (ann, "answers", given | {"settles": True}),
        (ann, "undo", {"key": "k", "row": 0, "undone": theirs}),
        (ann, "hand", {"who": "Bob"}),
    ]:
        assert person.http.post(path, json=body).status_code == 403
    assert learner.conflicts == {"000": {"Ann": "billing", "Bob": "bug"}}
    ann.post("undo", key="u", row=0, undone=mine)
    assert {one["name"]: one["rows"] for one in ann.get("progress")["people"]} == {
        "Ann": 1,
        "Bob": 1,
    }
    assert bob.http.post("export", json={"guesses": False}).is_success

    assert {*take(ann, size=3)} <= {*map(int, learner.pending_for("ann"))}
    cli("invite", project, "ann", "--revoke")
    assert ann.http.post("answers", json=given).status_code == 401
    assert (len(learner.pending), learner.labels["001"]) == (0, "billing")
    again = Client(bob.post("invitations", name="ann")["link"])
    assert [row["id"] for row in again.get("history", only="mine")["rows"]] == ["001"]
    assert ann.http.get("project").status_code == 401


def test_a_name_is_only_a_persons_display(project, cli):
    learner = nl.open(project)
    learner.tell(["000"], ["bug"])
    learner.tell(["001"], ["bug"], who="Ann")
    assert learner.tell(["001"], ["other"], who=" ann").corrected == 1
    learner.rename_person("ANN", "Ann Lee")
    learner.rename_person(None, "Bob")
    for who in ("Ann", "ann  lee"):
        assert learner.tell(["001"], ["other"], who=who).known == 1
    learner.tell(["000", "001"], ["billing", "billing"], who="bob")
    assert learner.conflicts == {"001": {"Ann Lee": "other", "Bob": "billing"}}
    assert {one["who"] for one in nl.open(project).history} == {"Ann Lee", "Bob"}
    assert "Ann Lee: other" in cli("ask", project, "--conflicts").rows[0]["nl_answers"]

    assert "same Bob who has labelled 2 rows" in cli("invite", project, "bob").err
    cli("invite", project, "BOB", fails="has a link already")
    cli("invite", project, "Ann", fails="earlier name of 'Ann Lee'")
    cli("invite", project, " \u200b", fails="needs a name")
    cli("invite", project, "Rob", "--revoke", fails="'Bob'")
    with pytest.raises(nl.NextlabelError, match="someone else's name"):
        learner.rename_person("Ann Lee", "bob")
    assert [(one.name, one.rows, one.is_invited) for one in learner.people] == [
        ("Ann Lee", 1, False),
        ("Bob", 2, True),
    ]
    with pytest.raises(nl.NextlabelError, match="path"):
        nl.Learner(["a", "b"]).invite("Ann")


def test_exports_say_who_gave_each_label_and_what_is_disputed(project, cli):
    learner = nl.open(project)
    learner.tell(["000", "001", "002"], ["bug", "bug", "bug"])
    assert not {"nl_labelled_by", "nl_disputed"} & {*cli("export", project).rows[0]}
    learner.tell(["001", "002", "003"], ["bug", "other", "billing"], who="Ann")
    expected = [("owner", "false"), ("owner; Ann", "false"), ("Ann", "true"), ("Ann", "false")]
    for way in (["--labels-only"], ["--no-guesses"], []):
        rows = cli("export", project, *way).rows
        found = [(row["nl_labelled_by"], row["nl_disputed"].lower()) for row in rows]
        assert found[:4] == expected
        assert set(found[4:]) <= {("", "false")}
    cli("export", project, "-o", "out.csv")
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text("utf-8-sig"))))
    rows[3]["nl_label"] = "bug"
    with Path("out.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, [*rows[0]])).writeheader()
        writer.writerows(rows)
    cli("tell", project, "out.csv")
    assert [(one["id"], one["who"]) for one in learner.history[6:]] == [("003", None)]


def test_pairs_are_exported_with_their_people(cli, write_csv):
    cli("init", write_csv("p.csv", [{"text": f"w{at}"} for at in range(6)]), "--task", "preference")
    learner = nl.open("p.nextlabel")
    learner.tell([(0, 1), (2, 3)], ["first", "first"], who="Ann")
    learner.tell([(0, 1)], ["second"], who="Bob")
    rows = cli("export", "p.nextlabel").rows
    found = {(row["chosen"], row["nl_labelled_by"], row["nl_disputed"].lower()) for row in rows}
    assert found == {("w1", "Bob", "true"), ("w2", "Ann", "false")}
    learner.report("r.html")
    assert "has 6 rows. Labelled so far: 2 pairs." in Path("r.html").read_text()


def test_a_sheet_of_conflicts_settles_what_nobody_has_settled_since(project, cli, write_csv):
    learner = nl.open(project)
    for who, label in (("Ann", "bug"), ("Bob", "other")):
        learner.tell(["001", "002"], [label, label], who=who)
    rows = cli("ask", project, "--conflicts").rows
    write_csv("first.csv", [row | {"nl_label": "bug"} for row in rows[:1]])
    write_csv("late.csv", [row | {"nl_label": "billing"} for row in rows])
    cli("tell", project, "first.csv", "--who", "Ann")
    assert "Ignored 1 answer" in cli("tell", project, "late.csv").err
    assert (learner.labels, learner.conflicts) == ({"001": "bug", "002": "billing"}, {})
    assert "on the 2 rows that several people labelled" in cli("status", project).out
    cli("tell", project, "late.csv", "--overrule")
    assert learner.labels["001"] == "billing"


def test_a_class_does_not_go_with_answers_that_were_outvoted(project, cli):
    learner = nl.open(project)
    for who, label in (("Ann", "other"), ("Bob", "bug")):
        learner.tell(["001"], [label], who=who)
    cli("classes", project, "remove", "other", fails="1 answer that others outvoted")
    assert learner.conflicts
    cli("classes", project, "remove", "other", "--unlabel")
    assert (learner.labels, learner.conflicts) == ({"001": "bug"}, {})
