"""Two people in real Chromium, and what the page says when something is not as it seems."""

from page_server import press, saved, shown, until, with_rows_in_hand
from playwright.sync_api import expect

import nextlabel as nl

MANY = [f"kind{letter}" for letter in "abcdefghijkl"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def go(page, view):
    page.get_by_role("link", name=view, exact=True).press("Enter")
    expect(page.locator(f"#view-{view.split()[-1].lower()}")).to_be_visible()


def poll(page):
    """Do now what the page does every few seconds."""
    page.clock.fast_forward(3000)


def with_clock(page):
    page.clock.install()
    page.reload()
    return page


def open_row(page, words):
    page.keyboard.press("Escape")
    go(page, "Search")
    page.get_by_label("Unlabelled only").set_checked(False)
    page.get_by_label("Words").fill(words)
    page.keyboard.press("Enter")
    page.locator("#search-results li button", has_text=words).first.press("Enter")
    expect(page.locator("#visit")).to_be_visible()


def test_from_one_person_to_a_team_and_a_revoked_link(serve_early, visit, project):
    server, learner = serve_early(project), nl.open(project)
    owner = visit(server)
    alone = press(owner, "1")
    saved(owner, project)
    for sign in ("#me", "nav a[href='#people']"):
        expect(owner.locator(sign)).to_be_hidden()
    owner.keyboard.press("?")
    go(owner, "Invite people")
    owner.get_by_label("Name of the person to invite").fill("Bob")
    owner.keyboard.press("Enter")
    expect(owner.get_by_label("The 1 answer given without a name came from me")).to_be_checked()
    owner.keyboard.type("Ann\n")
    expect(owner.locator("#people-list")).to_contain_text("Ann (you)")
    link = owner.get_by_label("Their link").input_value()

    bob = with_clock(visit(server, link))
    expect(bob.locator("#me")).to_have_text("Bob")
    expect(bob.locator("nav a", has_text="History")).to_be_visible()
    assert not {"Classes", "People"} & {*bob.locator("nav a:visible").all_text_contents()}
    expect(bob.get_by_role("button", name="Edit the guidelines")).to_be_hidden()
    first = press(bob, "2")
    bob.locator("#me").press("Enter")
    bob.locator("#name").fill("ann")
    bob.keyboard.press("Enter")
    expect(bob.locator("#name-trouble")).to_contain_text("someone else's name")
    bob.locator("#name").fill("Rob")
    bob.keyboard.press("Enter")
    expect(bob.locator("#me")).to_have_text("Rob")
    second = press(bob, "2")
    saved(bob, project)
    go(bob, "Progress")
    expect(bob.locator("#view-progress")).to_contain_text("Ann")
    expect(button(bob, "Download")).to_be_hidden()
    go(bob, "Label")

    # Trying someone's link in another tab does not change who this one is.
    owner.context.new_page().goto(link)
    go(owner, "Label")
    later = press(owner, "1")
    saved(owner, project)
    said = {one["id"]: one["who"] for one in learner.history}
    assert said == {alone: "Ann", first: "Rob", second: "Rob", later: "Ann"}

    go(owner, "People")
    button(owner, "Revoke Rob").press("Enter")
    expect(button(owner, "Invite Rob")).to_be_visible()
    poll(bob)
    expect(bob.locator("#locked")).to_contain_text("no longer works")
    expect(bob.locator("#card")).to_be_hidden()
    bob.keyboard.press("1")
    expect(bob.locator("#last")).to_contain_text(f"Row {second}")


def test_the_owners_link_asks_before_it_takes_two_people_for_one(serve_early, visit, project):
    nl.open(project).tell(["000"], ["bug"], who="Bob")
    server = serve_early(project)
    page, other_tab = visit(server), visit(server)
    expect(other_tab.locator("#name")).to_be_visible()
    page.locator("#name").fill("bob")
    page.keyboard.press("Enter")
    button(page, "No, I am someone else").press("Enter")
    expect(page.locator("#name-trouble")).to_contain_text("tells you apart")
    page.locator("#name").fill("Bob B")
    page.keyboard.press("Enter")
    expect(other_tab.locator("#me")).to_have_text("Bob B")
    press(other_tab, "1")
    saved(other_tab, project)
    page.locator("#me").press("Enter")
    page.locator("#name").fill("Ann")
    button(page, "I am another person").press("Enter")
    expect(other_tab.locator("#me")).to_have_text("Ann")
    press(other_tab, "1")
    saved(other_tab, project)
    assert [one["who"] for one in nl.open(project).history] == ["Bob", "Bob B", "Ann"]


def test_two_people_on_one_row_one_conflict_and_the_guidelines(
    serve_early, visit, project, tickets
):
    server, learner = serve_early(project), nl.open(project)
    ann, bob = (visit(server, learner.invite(name, owner=True)) for name in ("Ann", "Bob"))
    told = ann.get_by_role("dialog")

    def bob_answers_first(key):
        open_row(bob, tickets[0][int(shown(ann))])
        assert shown(bob) == shown(ann)
        bob.keyboard.press(key)
        saved(bob, project)

    bob_answers_first("2")
    row = press(ann, "1")
    expect(told).to_contain_text("Bob: bug")
    expect(ann.locator("#saved")).to_have_text("Not saved")
    ann.keyboard.type("1\n")  # fingers that run on do nothing
    button(ann, "Leave it as it is").press("Enter")
    assert [one["who"] for one in learner.history] == ["Bob"]
    bob_answers_first("2")
    agreed = press(ann, "2")
    assert saved(ann, project) == {row: "bug", agreed: "bug"}

    disputed = f"{min({*range(300)} - {*map(int, [row, agreed, *learner.pending])}):03}"
    for who, label in (("Ann", "bug"), ("Bob", "other")):
        learner.tell([disputed], [label], who=who)
    for page in (ann, bob):
        page.reload()
        go(page, "History")
        button(page, "Settle 1 conflict").press("Enter")
        expect(page.locator("#card")).to_contain_text("Ann: bug")
    bob.keyboard.press("3")
    assert saved(bob, project)[disputed] == "other"
    ann.keyboard.press("1")
    expect(told).to_contain_text("Bob: other")
    assert learner.labels[disputed] == "other"
    button(ann, "Replace it with mine").press("Enter")
    assert (saved(ann, project)[disputed], learner.conflicts) == ("billing", {})

    for page, text in ((ann, "Refunds are billing."), (bob, "Crashes are bugs.")):
        go(page, "Label")
        page.get_by_role("button", name="Edit the guidelines").press("Enter")
        page.keyboard.insert_text(text)
        expect(page.locator("#saved")).to_have_text("")
    button(ann, "Save version").press("Enter")
    expect(ann.locator("#guidelines")).to_have_text("Refunds are billing.")
    button(bob, "Save version").press("Enter")
    expect(bob.locator("#guidelines-clash")).to_be_visible()
    expect(bob.get_by_text("Refunds are billing.")).to_be_visible()
    expect(bob.locator("#guidelines-text")).to_have_value("Crashes are bugs.")
    bob.locator("#guidelines-text").fill("Both.")
    button(bob, "Save version").press("Enter")
    expect(bob.locator("#guidelines-version")).to_have_value("2")
    bob.locator("#guidelines-version").select_option("1")
    button(bob, "bug").press("Enter")
    saved(bob, project)
    go(bob, "History")
    expect(bob.locator("#history-results li").first).to_contain_text("Bob: bug (guidelines 1)")

    learner.describe_class("other", "Two\nlines")
    for page in (ann, bob):
        go(page, "Classes")
        expect(page.get_by_label("The description of other")).to_have_value("Two lines")
        page.get_by_label("The description of bug").fill("Hers" if page is ann else "His")
    ann.keyboard.press("Enter")
    saved(ann, project)
    bob.keyboard.press("Enter")
    expect(bob.locator("#trouble")).to_contain_text("changed it to 'Hers'")
    expect(bob.get_by_label("The description of bug")).to_have_attribute("aria-invalid", "true")
    expect(bob.locator("#saved")).to_have_text("Not saved")
    bob.keyboard.press("Enter")
    saved(bob, project)
    assert learner.ledger.state.classes.descriptions[1] == "His"


def test_nothing_typed_is_lost_or_misplaced_unsaid(serve_early, visit, write_csv):
    write_csv("m.csv", [{"text": f"can't w{at}"} for at in range(30)])
    page = visit(serve_early("m.csv", "--classes", ",".join(MANY), "--audit", 0))
    learner, held = nl.open("m.nextlabel"), []
    page.route("**/api/classes", lambda route: held.append(route), times=1)
    skipped = int(shown(with_rows_in_hand(page)))
    page.keyboard.type("zebra")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    button(page, "Skip").click()
    until(lambda: page.title() and held)[0].continue_()
    expect(page.locator("#notice")).to_contain_text("had left the screen")
    assert (saved(page, "m.nextlabel"), learner.skipped.tolist()) == ({}, [skipped])

    page.locator("#card").focus()
    row = int(press(page, *"kinda", "Enter"))
    page.keyboard.type(f"/can\u2019t w{row}")
    page.get_by_label("Unlabelled only").set_checked(False)
    page.locator("#search-results li button", has_text="kinda").press("Enter")
    expect(page.locator("#visit")).to_be_visible()
    page.keyboard.type(";unsure\n.")
    expect(page.locator("#trouble")).to_contain_text("note is not saved yet")
    expect(page.locator("#saved")).to_have_text("")
    page.keyboard.press("Escape")
    expect(page.locator("#trouble")).to_contain_text("not saved, as you gave no answer: “unsure”")

    go(page, "Classes")
    page.get_by_label("New class").fill("\u200b")
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_have_text("A class needs a name that can be read.")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_label("The description of kindb").fill("Written offline")
    page.keyboard.press("Tab")
    expect(page.locator("#unsaved")).to_contain_text("1 change not saved")
    page.unroute("**/api/**")
    page.reload()
    until(lambda: learner.ledger.state.classes.descriptions.get(1) == "Written offline")


def test_keys_that_were_moved_in_classes_stop_the_labeller(serve_early, visit, write_csv):
    write_csv("d.csv", [{"text": f"row w{at}"} for at in range(30)])
    page = visit(serve_early("d.csv", "--classes", ",".join(MANY[:10]), "--audit", 0))
    shown(page)
    for field, text, stops in [
        ("The name of kindb", "renamed", False),
        ("The name of kindc", "1", True),
        ("New class", "eleventh", True),
    ]:
        go(page, "Classes")
        page.get_by_label(field).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#picker bdi").get_by_text(text, exact=True)).to_be_attached()
        go(page, "Label")
        expect(page.locator("#moved-dialog")).to_be_visible(visible=stops)
        if stops:
            page.keyboard.type("1\n")
    assert not nl.open("d.nextlabel").history


def test_the_end_screen_says_what_remains_and_rows_come_back(serve_early, visit, write_csv):
    write_csv("few.csv", [{"text": f"row w{at}"} for at in range(4)])
    server = serve_early("few.csv", "--classes", "a,b", "--audit", 0, overlap=1)
    learner = nl.open("few.nextlabel")
    learner.tell([0, 1, 2], ["a", "a", "a"], who="Ann")
    learner.tell([0, 1], ["a", "b"], who="Bob")
    assert learner.ask(1, who="Bob", lease=600).tolist() == [3]
    page = with_clock(visit(server, learner.invite("Ann")))
    card = page.locator("#card")
    expect(card).to_contain_text("1 row out with others")
    for words in ("within 10 minutes", "1 row waiting for someone else", "1 row on which people"):
        expect(card).to_contain_text(words)
    page.clock.fast_forward("10:00")  # the tab is left alone
    learner.give_back([3])
    poll(page)
    assert press(page, "1") == "3"
    learner.tell([1], ["a"], who="Bob")
    saved(page, "few.nextlabel")
    poll(page)
    expect(card).to_have_text(
        "Nothing for you just now. Still open:2 rows waiting for someone else's second opinion."
    )
    learner.tell([2, 3], ["a", "a"], who="Bob")
    poll(page)
    expect(card).to_have_text("Every row is labelled.")
