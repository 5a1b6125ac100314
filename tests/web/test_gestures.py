"""A double click or a double tap is one action, on every control."""

import time

import pytest
from page_server import Client, saved, shown, until, with_rows_in_hand
from playwright.sync_api import expect

import nextlabel as nl

GAPS_MS = (0, 250, 500)
MANY = [f"kind{letter}" for letter in "abcdefghijkl"]


class Hand:
    """Its events carry their own times, so a gap is exact however busy the machine is."""

    def __init__(self, page, is_finger):
        self.page, self.is_finger = page, is_finger
        self.browser, self.now = page.context.new_cdp_session(page), time.time()

    def press(self, x, y, after_ms, count=1):
        self.now, self.y = self.now + after_ms / 1000, y
        if self.is_finger:
            events = [
                ("Touch", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]}),
                ("Touch", {"type": "touchEnd", "touchPoints": []}),
            ]
        else:
            button = {"x": x, "y": y, "button": "left", "clickCount": count}
            events = [("Mouse", button | {"type": t}) for t in ("mousePressed", "mouseReleased")]
        for kind, event in events:
            self.browser.send(f"Input.dispatch{kind}Event", event | {"timestamp": self.now})

    def once(self, control, after_ms=2000):
        box = until(control.bounding_box)
        self.press(*(spot := (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)), after_ms)
        return spot

    def twice(self, control, gap_ms, meanwhile=lambda: None):
        x, y = self.once(control)
        meanwhile()
        self.press(x + 3, y + 2, gap_ms, 2)


def hands(visit, server):
    for is_finger in (False, True):
        page = visit(server, has_touch=is_finger)
        shown(page)
        yield page, Hand(page, is_finger)


def answers(page, project):
    saved(page, project)
    return [(answer["id"], answer["label"]) for answer in nl.open(project).history]


def test_on_a_class_skip_and_undo(serve_early, visit, project):
    given = []
    for page, hand in hands(visit, serve_early(project)):
        for gap in GAPS_MS:
            for name, label in (("bug", "bug"), ("Skip", None)):
                given.append((shown(page), label))
                hand.twice(page.get_by_role("button", name=name), gap)
            hand.twice(page.get_by_role("button", name="Undo"), gap)
            given.append(given[-1])
            assert answers(page, project) == given
        # A click elsewhere, a later click and the fastest keys all count.
        hand.once(with_rows_in_hand(page).get_by_role("button", name="billing"))
        hand.once(page.get_by_role("button", name="other"), 50)
        hand.once(page.get_by_role("button", name="other"), 700)
        with_rows_in_hand(page).locator("#card").press("2")
        page.keyboard.press("2")
        page.get_by_role("button", name="billing").focus()
        for _ in range(3):
            page.keyboard.down("Enter")  # held
        before, given = len(given), answers(page, project)
        labels = [label for _, label in given[before:]]
        assert labels == ["billing", "other", "other", "bug", "bug", "billing"]


@pytest.fixture
def many(serve_early, write_csv):
    write_csv("m.csv", [{"text": f"thing w{at}"} for at in range(60)])
    return serve_early("m.csv", "--classes", ",".join(MANY), "--audit", 0)


def test_on_lines_of_classes_and_of_history(many, visit):
    given = []
    for page, hand in hands(visit, many):
        for gap in GAPS_MS:
            line = page.get_by_role("option").nth(3)
            given.append((int(shown(page)), line.text_content()))
            hand.twice(line, gap)
            assert answers(page, "m.nextlabel") == given
        for gap in GAPS_MS:
            page.evaluate("document.getElementById('history-results').replaceChildren()")
            hand.once(page.get_by_role("link", name="History"))
            line = page.locator("#history-results li button").nth(2)
            hand.twice(line, gap, expect(page.locator("#visit")).to_be_visible)
            # The second half came down on the list of classes.
            assert page.locator("#choices").bounding_box()["y"] < hand.y
            expect(page.locator("#visit")).to_be_visible()
        assert answers(page, "m.nextlabel") == given


def test_on_remove_which_can_be_undone(many, visit):
    learner = nl.open("m.nextlabel")
    learner.describe_class("kindb", "The second.")
    learner.tell([0], ["kinda"])
    for page, hand in hands(visit, many):
        hand.once(page.get_by_role("link", name="Classes"))
        lines = page.locator("#class-list li:has(input)")
        for gap in GAPS_MS:
            remove, undo = (page.get_by_role("button", name=n) for n in ("Remove kindb", "Undo"))
            hand.twice(remove, gap, lambda lines=lines: expect(lines).to_have_count(11))
            assert learner.classes == [name for name in MANY if name != "kindb"]
            hand.twice(undo, gap, lambda lines=lines: expect(lines).to_have_count(12))
            assert learner.classes == MANY
        expect(page.get_by_label("The description of kindb")).to_have_value("The second.")
    assert not learner.ledger.state.consensus.before_newest_class()


def test_on_merge_and_revoke(many, visit):
    learner = nl.open("m.nextlabel")
    learner.tell(range(12), MANY)
    link, names = learner.invite("Ann", owner=True), iter(MANY[1:])
    for page, hand in hands(visit, Client(link)):
        hand.once(page.get_by_role("link", name="Classes"))
        for gap, name in zip(GAPS_MS, names, strict=False):
            merge, dialog = page.get_by_label(f"Merge {name}"), page.locator("#merge-dialog")
            hand.twice(merge, gap, expect(dialog).to_be_visible)
            page.locator("#merge-into").select_option(label="kinda")
            hand.twice(dialog.get_by_role("button", name="Merge"), gap, expect(merge).to_be_hidden)
            expect(dialog).to_be_hidden()
        for gap in GAPS_MS:
            learner.invite("Bob")
            hand.once(page.get_by_role("link", name="People"))
            # Invite takes the place of Revoke.
            hand.twice(
                page.get_by_label("Revoke Bob"),
                gap,
                expect(page.get_by_label("Invite Bob")).to_be_visible,
            )
            hand.once(page.get_by_role("link", name="Classes"))
            expect(page.locator("#view-classes")).to_be_visible()
            assert [one.is_invited for one in learner.people] == [True, False]
    assert learner.classes == [MANY[0], *MANY[7:]]
