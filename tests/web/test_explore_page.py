"""Explore and Confirm, in real Chromium."""

from functools import partial

from page_server import Client, fits_phones, until
from playwright.sync_api import expect
from test_gestures import GAPS_MS, Hand

import nextlabel as nl

READING_MS = 650


def ticked(page, form):
    expect(page.locator(f"{form} .tile").first).to_be_visible()
    return page.locator(f"{form} .tile input").evaluate_all("(all) => all.map((box) => +box.value)")


def replaced(page, rows):
    until(lambda: ticked(page, "#confirm-form") != rows)


def test_from_no_classes_to_a_class_a_split_and_new_rows(serve, visit, write_csv, cli):
    topics = ["card was charged twice", "app keeps crashing", "invoice is missing"]
    write_csv("t.csv", [{"text": f"my {topics[at % 3]} w{at}"} for at in range(150)])
    page = visit(serve("label", "t.csv"))
    page.get_by_role("button", name="I do not know my classes yet").click()
    page.get_by_role("link", name="Label").click()
    expect(page.locator("#milestone")).to_contain_text("There are no classes yet")
    page.get_by_role("link", name="Find them in Explore").click()
    page.get_by_label("Number of groups").select_option("2")
    expect(page.locator(".group")).to_have_count(2)
    fits_phones(page, "#explore-of", "#explore-groups")
    learner = nl.open("t.nextlabel")
    page.locator(".group button").first.click()
    rows = ticked(page, "#group-form")
    assert not {*rows} & {*learner.ledger.state.reserve.tolist(), *learner.pending.tolist()}
    page.get_by_label("Class of these rows").fill("wide")
    page.locator("#group-form .tile").last.click()
    page.wait_for_timeout(READING_MS)
    page.get_by_role("button", name="Confirm 23 rows").click()
    expect(page.locator(".group .said").first).to_have_text("wide 23")
    assert learner.labels == dict.fromkeys(rows[:-1], "wide")

    page.get_by_role("link", name="Classes").click()
    page.get_by_role("button", name="Split wide").click()
    page.get_by_role("button", name="Split off").last.click()
    moved = ticked(page, "#group-form")
    expect(page.locator("#explore-state")).to_contain_text("checks the earlier labels again")
    page.wait_for_timeout(READING_MS)
    page.get_by_label("New class, split from wide").fill("narrow")
    page.keyboard.press("Enter")
    expect(page.locator("#explore-last")).to_contain_text("confirmed as narrow")
    assert learner.labels == dict.fromkeys(rows[:-1], "wide") | dict.fromkeys(moved, "narrow")
    page.get_by_role("button", name="Undo").click()
    assert ticked(page, "#group-form") == moved
    assert (learner.labels, learner.classes) == (dict.fromkeys(rows[:-1], "wide"), ["wide"])

    page.get_by_role("button", name="Back to the groups").click()
    more = [
        f"my {topics[0]} w{at}" if at % 2 else f"zebra at the zoo w{at}" for at in range(150, 190)
    ]
    cli("add", "t.nextlabel", write_csv("more.csv", [{"text": text} for text in more]))
    page.get_by_label("Rows to group").select_option(label="Added rows unlike the rest")
    expect(page.locator("#explore-state")).to_contain_text("are unlike the rest")
    expect(page.locator(".examples li").first).to_contain_text("zebra")


def test_confirming_by_keys_clicks_and_taps(serve, visit, write_csv, tickets, cli):
    texts, truth = (column * 3 for column in tickets)
    write_csv("t.csv", [{"text": f"{text} w{at}"} for at, text in enumerate(texts)])
    cli("init", "t.csv", "--classes", "billing,bug,other")
    learner = nl.open("t.nextlabel")
    learner.tell(asked := learner.ask(80), [truth[at] for at in asked])
    before, server = learner.labels, serve("label", "t.nextlabel")
    page = visit(server)
    page.get_by_role("link", name="Confirm").click()
    rows, name = ticked(page, "#confirm-form"), page.text_content(".named")
    assert {truth[row] for row in rows} == {name}
    page.keyboard.type("bcc")
    page.wait_for_timeout(READING_MS)
    page.keyboard.press("Enter")
    expect(page.locator("#confirm-last")).to_contain_text("23 rows confirmed")
    ticked(page, "#confirm-form")
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport(ratio=1)
    assert learner.labels == before | {row: name for row in rows if row != rows[1]}
    assert list(learner.ledger.state.leases.requests) == [rows[1]]
    assert not {*ticked(page, "#confirm-form")} & {*rows}
    page.keyboard.press("Control+z")
    expect(page.get_by_role("button", name="Confirm 23 rows")).to_be_visible()
    assert learner.labels == before

    # A row that goes to someone else meanwhile is not answered, and a labeller gets other rows.
    link = learner.invite("second")
    theirs = Client(link)
    assert not {card["row"] for card in theirs.post("screenful")["cards"]} & {*rows}
    learner.tell([rows[0]], ["other" if name != "other" else "bug"])
    page.wait_for_timeout(READING_MS)
    with page.expect_request("**/confirmations") as sent:
        page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("1 row had changed or gone to someone else")
    assert learner.labels[rows[0]] != name
    assert (
        theirs.http.delete(f"confirmations/{sent.value.post_data_json['key']}").status_code == 403
    )
    made = theirs.http.post("groups/class", json={"key": "k", "name": "new", "rows": rows})
    assert made.status_code == 403
    # Which rows came back would tell a labeller those that are set aside.
    everything = list(range(len(texts)))
    assert theirs.http.post("screenful", json={"rows": everything}).status_code == 403
    chosen = {"key": "k", "value": 0, "rows": everything}
    assert theirs.http.post("confirmations", json=chosen).status_code == 403

    for is_finger in (False, True):
        page = visit(server, link, has_touch=is_finger)
        page.get_by_role("link", name="Confirm").click()
        hand, accept = Hand(page, is_finger), page.get_by_role("button", name="Confirm 2")
        for gap in GAPS_MS:
            rows, count = ticked(page, "#confirm-form"), len(learner.labels)
            hand.twice(page.locator(".tile").first, gap)
            page.wait_for_timeout(READING_MS)
            hand.twice(accept, gap, partial(replaced, page, rows))
            assert len(learner.labels) == count + len(rows) - 1
        rows, count = ticked(page, "#confirm-form"), len(learner.labels)
        hand.twice(page.get_by_role("button", name="Undo"), 250)
        replaced(page, rows)
        assert len(learner.labels) == count - 23

    # On a phone, Enter scrolls until every row has been in sight.
    fits_phones(page, "#confirm-title", ".tile >> nth=0")
    page.set_viewport_size({"width": 375, "height": 553})
    page.get_by_role("button", name="Other rows").click()
    ticked(page, "#confirm-form")
    page.wait_for_timeout(READING_MS)
    count = len(learner.labels)
    expect(page.get_by_role("button", name="Show the rest")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    assert page.locator("main").evaluate("(main) => main.scrollTop") > 0
    assert len(learner.labels) == count

    # The question must name the class that would be given.
    for name in learner.classes:
        learner.rename_class(name, f"new {name}")
    expect(page.locator("#confirm-title")).to_contain_text("Are these all new ")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#history-results li").first).to_contain_text("(in bulk)")
    assert "second" in learner.export()["nl_labelled_by"].to_list()
