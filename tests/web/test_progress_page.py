"""Progress, in real Chromium."""

import re
from pathlib import Path

import pytest
from page_server import fits_phones, press, shown, until
from playwright.sync_api import expect

import nextlabel as nl

KEYS = {"billing": "1", "bug": "2", "other": "3"}
JARGON = re.compile(
    r"`|--\w|\b[np] ?= ?\d|\baudit|\binterval|\balpha|\bnextlabel|0\.0 points", re.I
)


def progress(page):
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#figures")).to_have_attribute("aria-busy", "false")
    assert not JARGON.search(page.text_content("#view-progress"))
    return page


def reported_accuracy(page):
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("button", name="Get the report").click()
    return float(re.search(r"Accuracy: ([\d.]+)%", Path(download.value.path()).read_text())[1])


def test_pictures_a_second_look_and_the_same_figures_as_the_report(serve, visit, project, tickets):
    learner, truth = nl.open(project), tickets[1]
    for _ in range(4):
        learner.tell(ids := learner.ask(40), [truth[int(at)] for at in ids])
    audit = learner.ledger.state.audit.rows
    bugs = [at for at in learner.labels if truth[int(at)] == "bug" and int(at) not in audit]
    audited = next(f"{row:03}" for row in audit if truth[row] == "bug")
    learner.tell([*bugs[:3], audited], ["other"] * 4)
    page = progress(visit(serve("label", project)))
    right = 100 * (1 - 1 / len(audit))
    assert float(page.text_content(".big")[:-1]) == pytest.approx(right, abs=0.05)
    learner.tell(ids := learner.ask(15), [truth[int(at)] for at in ids])
    assert reported_accuracy(page) == pytest.approx(right, abs=0.05)
    learner.tell([audited], ["bug"])
    expect(page.locator(".big")).to_have_text("100%")
    assert reported_accuracy(page) == 100
    expect(page.locator(".curve .dot").nth(2)).to_be_attached()
    expect(page.locator(".lines path.range")).to_have_count(3)
    fits_phones(page, "#standing-bar", "#tiles", "#next-step button")

    learner.tell([audited], ["other"])
    page.get_by_role("button", name="bug or other").click()
    expect(page.locator("#progress-results li")).to_have_count(3)
    listed = page.locator("#progress-results li").all_text_contents()
    assert sorted(line[-3:] for line in listed) == sorted(bugs[:3])
    expect(page.locator("#next-step")).to_contain_text("3 labels may be wrong")
    page.get_by_role("button", name="Recheck them").click()
    expect(page.locator("#milestone")).to_contain_text("0 of 3 rows done")
    until(lambda: press(page, KEYS[truth[int(shown(page))]]) in bugs[:3])
    expect(page.locator("#milestone")).to_contain_text("1 of 3 rows done")
    until(
        lambda: (
            press(page, KEYS[truth[int(shown(page))]]) and not learner.ledger.state.leases.requests
        )
    )
    expect(page.locator("#milestone")).to_be_hidden()


def test_the_first_run_takes_a_goal_and_a_hint_and_label_says_when_it_is_met(
    serve, visit, write_csv, tickets
):
    texts, truth = tickets
    rows = zip(texts, truth, strict=True)
    write_csv("t.csv", [{"text": text, "robot": said, "robot_conf": 0.9} for text, said in rows])
    page = visit(serve("label", "t.csv"))
    expect(page.get_by_role("radio", name="95%")).to_be_checked()
    page.get_by_label("one on each line").fill("billing\nbug\nother")
    expect(page.get_by_label("robot with robot_conf")).to_be_checked()
    fits_phones(page)
    page.get_by_role("radio", name="97%").check()
    page.get_by_role("button", name="Start labelling").click()
    shown(page)
    expect(page.locator("#card")).not_to_contain_text("robot")
    learner = nl.open("t.nextlabel")
    assert (learner.goal, learner.roles.hints) == (0.97, {"robot": "robot_conf"})

    expect(progress(page).locator("#standing-title")).to_contain_text("Goal: at least 97%")
    page.get_by_role("button", name="Change").click()
    page.get_by_role("spinbutton", name="Another goal").fill("90.5")
    page.keyboard.press("Enter")
    expect(page.locator("#standing-title")).to_contain_text("at least 90.5%")
    page.get_by_role("button", name="Label", exact=True).click()
    learner.tell(ids := learner.ask(40), [truth[at] for at in ids])
    for _ in range(6):
        press(page, KEYS[truth[int(shown(page))]])
    expect(progress(page).locator("#tiles")).to_contain_text(re.compile("Answers leftabout.*min"))
    fits_phones(page, "#standing-bar", "#tiles", "#next-step button")
    with page.expect_download(timeout=90_000):
        page.get_by_role("button", name="Download").click()
    expect(page.locator("#notice")).to_contain_text("The goal is not met yet")
    page.get_by_role("link", name="Label").click()
    expect(page.locator("#milestone")).to_be_hidden()
    while not learner.progress().done:
        ids = [*learner.ask(50), *learner.pending]
        learner.tell(ids, [truth[at] for at in ids])
    expect(page.locator("#milestone")).to_contain_text("The goal is met: at least 90.5%")
    page.get_by_role("link", name="Export the labels").click()
    expect(page.locator("#standing-bar")).to_have_js_property("value", 1)
    with page.expect_download(timeout=90_000):
        page.get_by_role("button", name="Save the labelled file").click()
    accepted = learner.export()["nl_certified"].sum()
    expect(page.locator("#figures")).to_contain_text(f"passed the checks{accepted} rows")
    expect(page.locator("#figures")).not_to_contain_text("too few")


def test_the_forecast_comes_back_after_a_change_with_no_further_answer(serve, project, tickets):
    learner = nl.open(project)
    learner.tell(ids := learner.ask(50), [tickets[1][int(at)] for at in ids])
    server = serve("label", project)
    server.wait_for_the_model()
    for goal in (0.9, 0.99):
        learner.goal = goal
        until(lambda: server.get("progress")["answers_left"], 20)
        until(lambda: not server.get("progress")["is_updating"])


def test_a_count_opens_its_rows(serve_early, visit, project):
    page = visit(serve_early(project))
    press(page, "1")
    skipped = press(page, "s")
    page.get_by_role("link", name="Progress").click()
    page.locator("#tiles div", has_text="Skipped").get_by_role("link").click()
    expect(page.locator("#history-results li")).to_have_text([re.compile(f"Row {skipped}$")])


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_answers_that_are_lists_have_precision_and_recall_by_class(serve, visit, task):
    texts = [f"{('Paris', 'Maria', 'today')[at % 3]} is w{at}" for at in range(240)]
    # People miss some cities, so the model cannot be right on all.
    names = [("city" if at % 12 else None, "name", None)[at % 3] for at in range(240)]
    item = {"multilabel": str, "spans": lambda name: (0, 5, name)}[task]
    learner = nl.Learner(texts, task=task, classes=["city", "name", "rare"], audit=0.5, path="p")
    for _ in range(2):
        ids = learner.ask(60)
        learner.tell(ids, [[item(names[at])] if names[at] else [] for at in ids])
    page = progress(visit(serve("label", "p")))
    city = learner.estimate().by_class["city"]
    assert city.precision.value != city.recall.value
    for title, score in (("Right when given", city.precision), ("Found", city.recall)):
        lines = page.locator(".panel", has_text=f"{title}, by class").locator("li")
        expect(lines.filter(has_text="city").locator("b")).to_have_text(f"{score.value:.0%}")
        expect(lines.last).to_have_text("rarenot known yet")
    expect(page.locator("#figures")).not_to_contain_text("F1")
    fits_phones(page)


def test_screening_says_how_many_are_missing_and_when_to_stop(serve_early, visit, write_csv, cli):
    write_csv("s.csv", [{"text": f"{'zebra' if at < 20 else 'horse'} w{at}"} for at in range(600)])
    cli("init", "s.csv", "--find", "yes")
    learner = nl.open("s.nextlabel")

    def read(count):
        learner.tell(ids := learner.ask(count), ["yes" if at < 20 else "no" for at in ids])

    learner.tell([0, 599], ["yes", "no"])
    for count in (20, 130):
        read(count)
    page = visit(serve_early("s.nextlabel"))
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#standing-notes")).to_contain_text("found")
    assert not JARGON.search(page.text_content("#view-progress"))
    said = page.text_content("#standing-notes")
    assert re.match(
        r"20 found, and none in the last 1\d\d rows. (Probably none|Still missing)", said
    )
    expect(page.get_by_role("link", name="Confirm")).to_have_count(0)
    left = int(re.search(r"stop after about (\d+) more", said)[1])
    read(left - 10)
    assert learner.figures().advice.action == "go on"
    read(20)
    learner.tell(held := learner.pending, ["no"] * len(held))
    assert learner.figures().advice.action == "stop"
    expect(page.locator("#next-step")).to_contain_text("You can stop")
