"""The page's server, through real HTTP."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from page_server import say, take, until
from PIL import Image

import nextlabel as nl


def test_twenty_people_at_once_beside_the_command_line(serve, project, tickets, cli):
    server, keys = serve("label", project), {"billing": 0, "bug": 1, "other": 2}

    def person(name):
        rows = []
        while hand := take(server, name):
            say(server, name, hand[0], keys[tickets[1][hand[0]]], key=f"{name}-{len(rows)}")
            rows += hand
        return rows

    with ThreadPoolExecutor(20) as people:
        work = [people.submit(person, f"p{at}") for at in range(20)]
        on_sheet = [int(row["nl_id"]) for row in cli("ask", project, "-k", 15).rows]
        rows = [row for done in work for row in done.result()]
    assert sorted(rows + on_sheet) == list(range(300))
    assert nl.open(project).labels == {f"{row:03}": tickets[1][row] for row in rows}
    assert server.stop() == 0
    assert json.loads(cli("status", project, "--json").out)["pending"] == len(on_sheet)


def test_the_model_takes_over_and_the_audit_is_unmarked(serve, cli, write_csv):
    names = [f"kind{letter}" for letter in "abcdefghijkl"]
    write_csv("m.csv", [{"text": f"{names[at % 12]} thing w{at}"} for at in range(1200)])
    server = serve("label", "m.csv", "--classes", ",".join(names), "--audit", 0.3)
    for row in range(60):
        say(server, None, row, row % 12)
    server.wait_for_the_model()
    cards = {}

    def label_one():
        (card,) = server.post("hand")
        say(server, None, card["row"], card["row"] % 12)
        cards[card["row"]] = card
        return len(cards) > 150 and sum(bool(card["guesses"]) for card in cards.values()) > 30

    until(label_one)
    asked = [answer for answer in nl.open("m.nextlabel").history if answer["id"] in cards]
    audits = [at for at, answer in enumerate(asked) if answer["purpose"] == "audit"]
    assert 0.2 < len(audits) / len(asked) < 0.36
    assert len({b - a for a, b in pairwise(audits)}) > 3
    assert not any(cards[asked[at]["id"]]["guesses"] for at in audits)
    picked = [cards[answer["id"]] for answer in asked if answer["strategy"] == "auto"]
    hinted = [card for card in picked if card["guesses"]]
    assert 0 < len(hinted) < len(picked)
    assert sum(card["guesses"][0] == card["row"] % 12 for card in hinted) > 0.6 * len(hinted)
    assert until(lambda: server.get("progress")["estimate"])["accuracy"]["value"] > 0.6
    until(lambda: server.get("progress")["baseline"])
    sizes = set()
    for _ in range(15):
        label_one()
        sizes.add(server.get("progress")["estimate"]["accuracy"]["n"])
    assert len(sizes) == 1


def test_leases_lapse_renew_and_end_with_the_server(serve, cli, write_csv):
    write_csv("few.csv", [{"text": f"row {word}"} for word in ("one", "two")])
    server = serve("label", "few.csv", "--classes", "a,b", "--minutes", 3 / 60)
    (kept,), (abandoned,) = take(server, "one"), take(server, "two")
    assert take(server, "three", holding=[kept]) == []
    assert until(lambda: take(server, "one", holding=[kept]) and take(server, "three")) == [
        abandoned
    ]
    assert abandoned not in take(server, "two", holding=[abandoned])
    say(server, "two", abandoned, 0)  # a late answer is kept
    server.stop()
    status = nl.open("few.nextlabel").status()
    assert (status.labelled, status.pending) == (1, 0)


def test_overlap_conflicts_settling_and_undo(serve, project, cli):
    server = serve("label", project, "--overlap", 1)
    for row in range(6):
        say(server, "First", row, row % 2)
    assert not set(take(server, " first ", size=10)) & set(range(6))
    again = [row for row in take(server, "Second", size=12) if row < 6]
    assert sorted(again) == list(range(6))
    assert server.get("history", who="Second")["total"] == 0 < server.get("history")["total"]
    assert server.get("rows/0", who="Second")["answers"] == []
    assert not set(take(server, "Third", size=10)) & set(range(6))
    for row in again:
        say(server, "Second", row, row % 2 if row else 1)
    before = server.get("progress")["agreement"]
    assert (before["value"], before["n"]) == (pytest.approx(1 - 11 * 2 / (2 * 5 * 7)), 6)
    (conflict,) = server.get("history", only="conflicts")["rows"]
    assert {said["who"]: said["value"] for said in conflict["answers"]} == {"First": 0, "Second": 1}
    say(server, "Fourth", 0, None, settles=True)
    assert server.get("history", only="conflicts")["total"] == 1
    key = say(server, "Third", 0, 2, settles=True)
    learner = nl.open(project)
    assert (learner.labels["000"], learner.conflicts) == ("other", {})
    assert server.get("progress")["agreement"] == before
    assert "alpha is 0.69" in cli("status", project).out
    for _ in range(2):
        server.post("undo", key="u", row=0, undone=key)
    say(server, "Third", 0, 2, key=key)  # a resend that arrives late
    assert learner.conflicts == {"000": {"First": "billing", "Second": "bug"}}


def test_answers_follow_their_class_and_guidelines(serve, project, cli):
    server = serve("label", project)
    say(server, None, 0, 0)
    stale = say(server, None, 0, 1, key="once")
    say(server, None, 0, 0)
    assert server.http.post("undo", json={"key": "u", "row": 0, "undone": stale}).status_code == 400
    assert server.http.post("answers", json={"key": stale, "row": 5, "value": 0}).status_code == 400
    server.post("guidelines", text="Be kind.", replaces=0)
    assert server.http.post("guidelines", json={"text": "No.", "replaces": 0}).status_code == 400
    Path("g.txt").write_text("Be fair.")
    assert cli("guidelines", project, "g.txt").out == "Be fair.\n"
    cli("classes", project, "merge", "bug", "billing")
    cli("classes", project, "remove", "other")
    say(server, None, 1, 1, note="unsure")
    refused = server.http.post("answers", json={"key": "x", "row": 2, "value": 2})
    assert (refused.status_code, refused.json()["detail"]) == (400, "That class has been removed.")
    assert nl.open(project).labels == {"000": "billing", "001": "billing"}
    assert [row["answers"][0]["guideline"] for row in server.get("history")["rows"]] == [2, None]
    assert [row["id"] for row in server.get("history", only="notes")["rows"]] == ["001"]
    assert server.get("guidelines") == {"1": "Be kind.", "2": "Be fair."}
    exported = server.http.post("export", json={"guesses": False}).text
    assert [row["nl_label"] for row in csv.DictReader(io.StringIO(exported))][1:3] == [
        "billing",
        "",
    ]


def test_other_sites_and_bad_requests_are_refused(serve, project):
    server, given = serve("label", project), {"key": "k", "row": 0, "value": 0}
    for headers, status in [
        ({"host": f"rebound.example:{server.port}"}, 400),
        ({"host": "localhost.example"}, 400),
        ({"host": "rebound.example@localhost"}, 400),
        ({"origin": "http://site.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": f"http://127.0.0.1:{server.port + 1}"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"nextlabel-project": "nl-0000000000"}, 409),
    ]:
        assert server.http.post("answers", json=given, headers=headers).status_code == status
        assert server.http.get("rows/0", headers=headers).status_code == status
    as_a_form = server.http.post(
        "answers", content=json.dumps(given), headers={"content-type": "text/plain"}
    )
    assert as_a_form.status_code == 422
    for bad in (
        {"row": 300},
        {"row": -1},
        {"value": 9},
        {"value": "0"},
        {"note": "\ud800"},
        {"key": "a/b"},
    ):
        headers = {"content-type": "application/json"}
        reply = server.http.post("answers", content=json.dumps(given | bad), headers=headers)
        assert reply.status_code in (400, 422), bad
    assert server.http.post("guidelines", json={"text": "x" * 2**22}).status_code == 413
    assert server.get("project")["status"]["labelled"] == 0
    policy = server.http.get(server.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "/api/answers" in server.http.get(f"{server.url}/openapi.json").json()["paths"]


def test_only_the_projects_own_images_are_served(serve, write_csv):
    Path("data").mkdir()
    for at in range(8):
        Image.new("RGB", (40, 20), (30 * at, 0, 0)).save(f"data/{at}.png")
    Image.new("RGB", (9, 9)).save("private.png")
    Path("data/link.png").symlink_to("../private.png")
    Path("data/text.png").write_text("secret")
    strays = ["../private.png", str(Path("private.png").resolve()), "link.png", "text.png"]
    write_csv("data/i.csv", [{"file": name} for name in strays + [f"{at}.png" for at in range(8)]])
    server = serve("label", "data/i.csv", "--classes", "a,b")
    assert Image.open(io.BytesIO(server.http.get("rows/5/images/0").content)).size == (40, 20)
    for path in [*(f"rows/{row}/images/0" for row in (0, 1, 2, 3, 12, -1)), "rows/5/images/1"]:
        assert server.http.get(path).status_code == 400
    assert server.http.get(f"{server.url}/%2e%2e/guard.py").status_code == 404
    server.stop()
    assert serve("label", "data/i.csv", "--images", ".").http.get("rows/0/images/0").is_success


def test_label_names_what_is_wrong_before_it_serves(cli, project, write_csv):
    cli("label", "none.csv", fails="no such file")
    cli("label", "none.nextlabel", fails="not a project")
    cli("label", project, "--overlap", 2, fails="from 0 to 1")
    cli("label", project, "--strategy", "margn", fails="margin")
    cli("label", project, "--url", "a.example", fails="--url")
    cli("label", write_csv("t.tsv", [{"text": "a"}]), fails="a project of another file")
    cli("label", write_csv("u.csv", [{"text": "a"}]), "--show", "txt", fails="no column 'txt'")
