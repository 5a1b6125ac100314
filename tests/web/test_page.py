"""The labelling page, in real Chromium."""

import csv
from pathlib import Path

from page_server import press, saved, shown, until
from playwright.sync_api import expect

import nextlabel as nl

KEYS = {"billing": "1", "bug": "2", "other": "3"}
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def test_from_a_csv_to_an_export_by_keyboard(serve, visit, write_csv, tickets):
    texts, truth = tickets
    write_csv("t.csv", [{"text": text, "private": f"p{at % 3}"} for at, text in enumerate(texts)])
    server = serve("label", "t.csv")
    page = visit(server)
    expect(page.get_by_role("heading", name="Set up t.csv")).to_be_visible()
    page.get_by_role("button", name="Start labelling").press("Enter")
    expect(page.get_by_role("alert").filter(has_text="at least two classes")).to_be_visible()
    page.get_by_label("one on each line").fill("billing\nbug\nother")
    for box in ("Show private", "Learn from private"):
        page.get_by_label(box).press("Space")
    page.get_by_role("button", name="Start labelling").press("Enter")
    rows = [int(press(page, KEYS[truth[int(shown(page))]])) for _ in range(60)]
    expect(page.locator("#card")).not_to_contain_text("private")
    page.keyboard.press("[")
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("button", name="Download").press("Enter")
    exported = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert [row["text"] for row in exported] == texts
    assert [at for at, row in enumerate(exported) if row["nl_source"] == "person"] == sorted(rows)
    assert sum(row["nl_label"] == label for row, label in zip(exported, truth, strict=True)) > 270
    server.stop()
    expect(visit(serve("label", "t.csv")).locator("#count")).to_have_text("60 labelled")


def test_reload_two_tabs_undo_skip_and_note(serve, visit, project):
    server = serve("label", project)
    page = visit(server)
    first, second = press(page, "1"), shown(page)
    page.reload()
    assert shown(page) == second
    other = visit(server)
    theirs = [press(other, "3") for _ in range(4)]
    assert press(page, "s") == second
    page.keyboard.press("u")
    assert shown(page) == second
    page.keyboard.press("Control+z")
    assert shown(page) == first
    assert until(lambda: nl.open(project).labels == dict.fromkeys(theirs, "other"))
    page.keyboard.type("nsee 1, 2\n")
    mine = [press(page, "2") for _ in range(4)]
    assert mine[:2] == [first, second]
    assert saved(page, project) == dict.fromkeys(theirs, "other") | dict.fromkeys(mine, "bug")
    assert [(a["id"], a["note"]) for a in nl.open(project).history if a["note"]] == [
        (first, "see 1, 2")
    ]


def test_a_restart_in_mid_answer_loses_nothing(serve, visit, project):
    server = serve("label", project)
    page = visit(server)
    rows = [press(page, "1")]
    saved(page, project)
    until(lambda: nl.open(project).status().pending == 3)
    page.wait_for_timeout(300)
    server.stop(kill=True)
    rows += [press(page, "1"), press(page, "1")]
    expect(page.get_by_role("alert").filter(has_text="2 answers not saved")).to_be_visible()
    server = serve("label", project, port=server.port)
    assert saved(page, project) == dict.fromkeys(rows, "billing")
    expect(page.locator("#unsaved")).to_be_hidden()
    rows += [press(page, "1") for _ in range(4)]
    assert saved(page, project) == dict.fromkeys(rows, "billing")
    assert len(rows) == len(nl.open(project).history)


def test_a_failed_save_outlasts_its_tab_and_is_stored_once(serve, visit, project):
    server = serve("label", project)
    page = visit(server)
    page.route("**/api/answers", lambda route: route.fetch() and route.abort())  # the reply is lost
    stored = press(page, "1")
    expect(page.locator("#unsaved")).to_contain_text("1 answer not saved")
    page.route(
        "**/api/answers", lambda route: route.fulfill(status=503, json={"detail": "Disk full."})
    )
    unsent = press(page, "2")
    expect(page.locator("#unsaved")).to_contain_text("2 answers not saved yet. Disk full.")
    page.close()
    assert saved(visit(server), project) == {stored: "billing", unsent: "bug"}
    assert len(nl.open(project).history) == 2


def test_many_classes_search_history_and_text_that_stays_text(serve, visit, write_csv):
    names = [*(f"card_{word}" for word in "abcdefghijk"), "top_up_failed", "<i>odd</i>"]
    rows = [{"<u>text</u>": f"{MARKUP} plain w{at}"} for at in range(40)]
    write_csv("m.csv", [*rows, *({"<u>text</u>": f"a rare zebra z{at}"} for at in range(2))])
    server = serve("label", "m.csv", "--classes", ",".join(names), "--audit", 0)
    page = visit(server)
    shown(page)
    page.keyboard.type("/zebra z0\n")
    expect(page.locator("#search-results li")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#visit")).to_be_visible()
    page.keyboard.type("\nzebras\n")  # neither an empty Enter nor a slip answers
    assert shown(page) == "40"
    server.wait_for_the_model()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#view-search")).to_be_visible()
    assert saved(page, "m.nextlabel") == {40: "zebras"}
    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="rare zebra").click()
    expect(page.locator("#visit")).to_be_visible()
    page.keyboard.type(f";{MARKUP}\nfail top\n")
    expect(page.locator("#history-results")).to_contain_text(f"top_up_failed \N{EN DASH} {MARKUP}")
    page.get_by_role("button", name="rare zebra").click()
    page.get_by_role("button", name="Find similar").click()
    expect(page.locator("#search-results li").first).to_contain_text("zebra z1")
    expect(page.locator("#search-results li").last).to_contain_text(MARKUP)
    page.get_by_role("link", name="Classes").click()
    page.get_by_label("The name of zebras").fill(MARKUP)
    page.get_by_role("button", name="Merge top_up_failed").click()
    page.locator("#merge-into").select_option(label="<i>odd</i>")
    page.get_by_role("button", name="Merge", exact=True).click()
    assert until(lambda: nl.open("m.nextlabel").labels == {40: "<i>odd</i>"})
    assert nl.open("m.nextlabel").classes[-1] == MARKUP
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Edit the guidelines").click()
    page.keyboard.type(MARKUP)
    page.get_by_role("button", name="Save version").click()
    expect(page.locator("#guidelines")).to_have_text(MARKUP)
    assert page.locator("main img, main u, main i:text('odd'), main b:text-is('bold')").count() == 0


def test_a_team_member_gives_a_name_and_settles_conflicts(serve, visit, project):
    learner = nl.open(project)
    for who, label in (("one", "bug"), ("two", "other")):
        learner.tell(["001", "002"], [label, label], who=who)
    page = visit(serve("label", project, "--host", "127.0.0.1"))
    page.locator("#name").fill("three")
    page.keyboard.press("Enter")
    assert "token" not in page.url
    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Settle 2 conflicts").click()
    expect(page.locator("#card")).to_contain_text("one: bug")
    press(page, "1")
    press(page, "1")
    expect(page.locator("#view-history")).to_be_visible()
    assert (saved(page, project), learner.conflicts) == ({"001": "billing", "002": "billing"}, {})
    page.reload()
    expect(page.locator("#me")).to_have_text("three")


def test_the_demo_fits_a_phone_and_digits_are_their_own_keys(serve, visit):
    page = visit(serve("demo", "--page"))
    page.set_viewport_size({"width": 340, "height": 640})
    expect(page.locator("#card img")).to_have_js_property("naturalWidth", 96)
    expect(page.get_by_role("button", name="9", exact=True)).to_be_in_viewport()
    by_key = int(press(page, "0"))
    by_touch = int(shown(page))
    page.get_by_role("button", name="7", exact=True).click()
    assert saved(page, "digits.nextlabel") == {by_key: 0, by_touch: 7}
    for view in ("Search", "History", "Classes", "Progress", "Label"):
        page.get_by_role("link", name=view, exact=True).click()
        page.wait_for_timeout(300)
        for part in ("html", "main"):
            assert page.locator(part).evaluate("(part) => part.scrollWidth") <= 340, view


def test_keys_that_move_stop_the_labeller(serve, visit, write_csv, cli):
    write_csv("d.csv", [{"text": f"row w{at}"} for at in range(30)])
    page = visit(serve("label", "d.csv", "--classes", "2,unsure,0", "--audit", 0))
    rows = [int(press(page, key)) for key in "021"]
    assert saved(page, "d.nextlabel") == dict(zip(rows, ["0", "2", "unsure"], strict=True))
    cli("classes", "d.nextlabel", "add", "1")
    expect(page.get_by_role("dialog")).to_contain_text("some keys now give other answers")
    page.keyboard.type("1\n")
    rows.append(int(press(page, "1")))
    assert list(saved(page, "d.nextlabel").items())[3:] == [(rows[-1], "1")]


def test_numbers_and_pairs(serve, visit, write_csv):
    write_csv("k.csv", [{"text": f"essay w{at}", "topic": f"t{at % 2}"} for at in range(30)])
    page = visit(serve("label", "k.csv", "-p", "free", "--task", "number"))
    row = int(shown(page))
    page.keyboard.type("x\n")
    expect(page.locator("#trouble")).to_contain_text("not a plain number")
    page.keyboard.press("Backspace")
    page.keyboard.type("-,5\n")
    assert saved(page, "free") == {row: -0.5}
    page = visit(serve("label", "k.csv", "-p", "rubric", "--scale", "0,4"))
    rows = [int(press(page, key)) for key in "04"]
    assert saved(page, "rubric") == dict(zip(rows, [0, 4], strict=True))
    page = visit(serve("label", "k.csv", "-p", "pairs", "--task", "preference", "--group", "topic"))
    loser, winner = page.locator(".pair dd").all_text_contents() if shown(page) else ()
    press(page, "ArrowRight")
    press(page, "3")
    assert list(saved(page, "pairs").values()) == ["second", "tie"]
    page.get_by_role("link", name="Progress").click()
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("button", name="Download").click()
    (line,) = csv.DictReader(Path(download.value.path()).read_text().splitlines())
    assert (line["chosen"], line["rejected"]) == (winner, loser)


def test_certify_from_the_page(serve, visit, project, tickets):
    learner = nl.open(project)
    ids = learner.ask(90)
    learner.tell(ids, [tickets[1][int(at)] for at in ids])
    page = visit(serve("label", project))
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#figures")).to_contain_text("random rows that the model did not")
    page.get_by_text("Test a claim").click()
    page.locator("#certify-target").fill("70")
    page.get_by_role("button", name="Certify").click()
    expect(page.get_by_role("dialog")).to_contain_text("at least 70%")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#view-label")).to_be_visible()
    until(lambda: press(page, KEYS[tickets[1][int(shown(page))]]) and learner.certificate.shown)
    expect(page.locator("#verdict")).to_be_visible(timeout=15_000)
    expect(page.locator("#verdict")).to_contain_text("Certified")
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#figures")).to_contain_text("Certified: at least 70%")
    page.get_by_role("button", name="Give up the certificate").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert learner.certificate.shown
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("button", name="Get the report").click()
    assert "Confusion matrix" in Path(download.value.path()).read_text()


def test_an_answer_records_what_was_on_the_screen(serve, visit, project, cli, write_csv):
    page = visit(serve("label", project))
    name = shown(page)
    page.route("**/api/**", lambda route: route.abort())
    cli("add", project, write_csv("more.csv", [{"id": name, "text": "quite other words"}]))
    cli("classes", project, "add", "refund")
    nl.open(project).ledger.add_guidelines("New rules.")
    press(page, "1")
    page.unroute("**/api/**")
    assert saved(page, project) == {}
    expect(page.locator("#last")).to_have_text(f"Row {name}: not counted")
    (answer,) = nl.open(project).history
    assert (answer["row_changed"], answer["classes"], answer["guideline"]) == (
        True,
        tuple(KEYS),
        None,
    )
    expect(page.get_by_role("button", name="refund")).to_be_visible()
    press(page, "1")
    press(page, "1")
    expect(page.locator("#card")).to_contain_text("quite other words")
    assert press(page, "4") == name
    assert saved(page, project)[name] == "refund"
    press(page, "u")
    assert until(lambda: name not in nl.open(project).labels)


def test_an_export_is_set_up_anew_and_downloaded_before_there_is_a_model(
    serve, visit, project, cli
):
    nl.open(project).tell(["000"], ["bug"])
    cli("export", project, "-o", "again.csv")
    page = visit(serve("label", "again.csv"))
    page.locator("#setup-label").select_option("nl_label")
    start = page.get_by_role("button", name="Start labelling")
    page.locator("#setup-classes").fill("Bug\nbug\nother")
    start.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("'Bug' and 'bug' look like one class")
    page.locator("#setup-classes").fill("bug\nother")
    start.press("Enter")
    page.get_by_role("link", name="Progress").click()
    assert nl.open("again.nextlabel").labels == {0: "bug"}
    page.get_by_role("button", name="Download").press("Enter")
    expect(page.locator("#notice")).to_contain_text("299 rows without a label", timeout=90_000)
