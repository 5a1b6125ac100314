"""Several classes for a row, in real Chromium."""

from page_server import until
from playwright.sync_api import expect

import nextlabel as nl


def opened(cli, write_csv, serve, visit, classes):
    write_csv("t.csv", [{"text": f"row number {at}"} for at in range(40)])
    cli("init", "t.csv", "-p", "p", "--task", "multilabel", "--classes", ",".join(classes))
    page = visit(serve("label", "p"))
    expect(page.locator("#card .id")).to_be_visible(timeout=30_000)
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def answers(page, count):
    expect(page.locator("#count")).to_have_text(f"{count} labelled", timeout=30_000)
    expect(page.locator("#saved")).to_have_text("Saved", timeout=30_000)
    return list(nl.open("p").labels.values())


def test_keys_and_clicks_toggle_and_enter_confirms(cli, write_csv, serve, visit):
    page = opened(cli, write_csv, serve, visit, ["red", "blue", "green"])
    press(page, "3 2 1 2")
    expect(page.get_by_role("button", pressed=True)).to_have_count(2)
    press(page, "Enter")
    expect(page.locator("#last")).to_contain_text("red; green")
    expect(page.get_by_role("button", name="None applies")).to_be_visible()
    press(page, "Enter")
    page.get_by_role("button", name="blue").click()
    press(page, "Enter u 1 Enter")  # an undo brings its ticks back
    assert answers(page, 3) == [["red", "green"], [], ["red", "blue"]]
    page.get_by_role("button", name="Skip").press("Enter")
    press(page, "2 Enter")
    assert (answers(page, 4)[3:], len(nl.open("p").skipped)) == ([["blue"]], 1)


def test_the_type_ahead_takes_several_and_a_new_class(cli, write_csv, serve, visit):
    page = opened(cli, write_csv, serve, visit, [f"{word} topic" for word in "abcdefghijkl"])
    for typed in ("c to", "k to", "a to"):
        page.keyboard.type(typed)
        press(page, "Enter")
    press(page, "Backspace")
    page.keyboard.type("zebra")
    press(page, "Enter")  # which matches nothing, so neither ticks nor confirms
    page.get_by_role("option", name="Add the class").click()
    expect(page.locator(".chips button")).to_have_count(3, timeout=30_000)
    page.set_viewport_size({"width": 1000, "height": 560})
    expect(page.get_by_role("button", name="Confirm 3")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Untick c topic").click()
    press(page, "Enter Enter")
    assert answers(page, 2) == [["k topic", "zebra"], []]


def test_a_conflict_opens_with_what_people_agree_on(serve, visit):
    learner = nl.Learner(
        ["to Oslo on Monday", "at home"], task="multilabel", classes=["a", "b", "c"], path="p"
    )
    learner.tell([0], ["a; b"], who="Ann")
    learner.tell([0], ["a; c"], who="Bob")
    page = visit(serve("label", "p"))
    page.get_by_role("textbox", name="Your name").fill("Cy")
    page.keyboard.press("Enter")
    page.locator("nav").get_by_text("History").click()
    page.get_by_role("button", name="Settle 1").click()
    expect(page.get_by_role("button", pressed=True)).to_have_count(1, timeout=30_000)
    page.get_by_role("button", name="Confirm").click()
    until(lambda: not len(learner.conflicts))
    assert learner.labels == {0: ["a"]}
