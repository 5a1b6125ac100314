"""Marking spans in real Chromium."""

import json
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from page_server import until
from playwright.sync_api import expect
from span_texts import CLASSES, GAPS, WORDS, awkward_rows, characters, trips

import nextlabel as nl
from nextlabel.features.words import Words

TEXT = "👩🏽\u200d🚀 Cafe\u0301\r\nin New York, 去北京玩 by Monday's bus"
CENTRE = """([phrase, at]) => {
  const box = document.querySelector(".marked"), range = new Range();
  const nodes = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  let place = box.textContent.indexOf(phrase) + (at < 0 ? phrase.length + at : at);
  while (nodes.nextNode() && place >= nodes.currentNode.length) place -= nodes.currentNode.length;
  range.setStart(nodes.currentNode, place);
  range.setEnd(nodes.currentNode, place + 1);
  const { x, y, width, height } = range.getBoundingClientRect();
  return [x + (at < 0 ? 0.8 : 0.2) * width, y + height / 2];
}"""
expect.set_options(timeout=30_000)


def started(serve, texts, classes=CLASSES, labels=(), **options):
    learner = nl.Learner(texts, task="spans", classes=classes, path="p", **options)
    learner.tell(range(len(labels)), list(labels))
    return learner, serve("label", "p")


def drag(page, phrase):
    page.mouse.move(*page.evaluate(CENTRE, [phrase, 0]))
    page.mouse.down()
    page.mouse.move(*page.evaluate(CENTRE, [phrase, -1]), steps=2)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_by_mouse_with_words_and_their_parts(serve, visit):
    learner, server = started(serve, [TEXT])
    page = visit(server)
    expect(page.locator(".marked")).to_contain_text("bus")
    for phrase, key in (("af", "1"), ("ew Yo", "2"), ("北京", "1"), ("bus", "1")):
        drag(page, phrase)
        press(page, key)
    page.mouse.click(*page.evaluate(CENTRE, ["York", 0]))
    page.get_by_role("button", name="city").click()
    page.mouse.click(*page.evaluate(CENTRE, ["bus", 1]))
    press(page, "Delete", "p")
    drag(page, "Mon")
    press(page, "Enter")
    expect(page.locator("#trouble")).to_contain_text("Choose a class")
    press(page, "2", "Enter")
    expected = [("Cafe\u0301", "city"), ("New York", "city"), ("北京", "city"), ("Mon", "day")]
    assert characters(TEXT, until(lambda: learner.labels)[0]) == expected
    expect(page.locator("#last")).to_contain_text("city: 北京; day: Mon")
    press(page, "u")
    expect(page.locator(".marked mark")).to_have_text([words for words, _ in expected])


def test_by_keyboard_among_many_classes(serve, visit):
    learner, server = started(serve, [TEXT], [*CLASSES, *(f"other {at}" for at in range(12))])
    page = visit(server)
    expect(page.locator(".marked")).to_contain_text("bus")
    press(page, "ArrowRight", *"day", "Enter", *["ArrowRight"] * 3, "Shift+ArrowRight")
    press(page, *"cit", "Enter", "Enter")
    expected = [("👩🏽\u200d🚀", "day"), ("New York", "city")]
    assert characters(TEXT, until(lambda: learner.labels)[0]) == expected


def test_by_touch(serve, browser):
    learner, server = started(serve, [TEXT])
    size = {"width": 390, "height": 800}
    with browser.new_context(has_touch=True, is_mobile=True, viewport=size) as phone:
        (page := phone.new_page()).goto(server.link)
        expect(page.locator(".marked")).to_contain_text("bus")
        for phrase in ("bus", "bus", "York", "New"):
            page.touchscreen.tap(*page.evaluate(CENTRE, [phrase, 1]))
        for name in ("city", "Confirm"):
            page.get_by_role("button", name=name).tap()
        assert characters(TEXT, until(lambda: learner.labels)[0]) == [("New York", "city")]


def test_the_end_of_a_long_text_can_be_marked(serve, visit):
    learner, server = started(serve, [text := "🙂 on and on\n" * 3000 + "to Oslo"])
    page = visit(server)
    expect(page.locator(".marked")).to_contain_text("Oslo")
    press(page, "ArrowLeft", "1", "Enter")
    assert characters(text, until(lambda: learner.labels)[0]) == [("Oslo", "city")]
    exported = server.http.post("export", json={"format": "conll", "guesses": False})
    assert exported.text.endswith("Oslo\t_\tB-city\n\n")
    bad = {"key": "k", "row": 0, "value": [[0, len(text) + 1, 0]]}
    assert "past the text" in server.http.post("answers", json=bad).text


def test_the_same_characters_come_back_through_the_page(serve, visit):
    drawn = []

    @settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.lists(awkward_rows(CLASSES), min_size=8, max_size=8))
    def draw(rows):
        drawn.extend(rows)

    draw()
    rows = dict(drawn)
    lines = (json.dumps({"text": text, "y": spans}) for text, spans in rows.items())
    Path("t.jsonl").write_text("\n".join(lines))
    page = visit(serve("label", "t.jsonl", "--task", "spans", "--label", "y", "--use", "text"))
    expect(page.locator("#picker button").first).to_be_visible()
    for at, (text, spans) in enumerate(rows.items()):
        page.evaluate(
            """async (row) => {
              const { get } = await import("./api.js");
              const { startVisit } = await import("./labelling.js");
              startVisit("", [await get(`rows/${row}`)], "label");
            }""",
            at,
        )
        expect(page.locator("#card .id")).to_have_text(f"Row {at}")
        assert page.text_content(".marked") == text
        assert page.locator(".marked mark").all_text_contents() == [
            one for one, _ in characters(text, spans)
        ]
        press(page, "Enter")
    expect(page.locator("#saved")).to_have_text("Saved")
    history = nl.open("t.nextlabel").history
    assert [one["label"] for one in history if one["source"] == "person"] == list(rows.values())
    text = "".join(word + gap for word in [*WORDS, "서울에서", "ไทย", "a_1"] for gap in GAPS[:9])
    words = page.evaluate(
        """async (text) => (await import("./tasks/spans/marking.js")).wordsOf(text)
          .map(({ start, end }) => text.slice(start, end))""",
        text,
    )
    assert words == Words.of([text]).spelt.to_list()


def test_guesses_are_drawn_but_not_on_audits_nor_on_all_other_rows(serve, visit):
    texts, truth = trips(400)
    learner, server = started(serve, texts, labels=truth[:60], audit=0.2)
    server.wait_for_the_model()
    page, drawn = visit(server), {}
    for _ in range(45):
        row = int(page.text_content("#card .id").split()[1])
        drawn[row] = page.locator(".marked mark").all_text_contents()
        press(page, "Enter")
        expect(page.locator("#card .id")).not_to_have_text(f"Row {row}")
    expect(page.locator("#saved")).to_have_text("Saved")
    answers = learner.history[60:]
    kinds = {(one["purpose"], one["guess_shown"]) for one in answers}
    assert kinds == {("audit", False), ("train", False), ("train", True)}
    assert any(drawn.values())
    for one in answers:
        assert [words for words, _ in characters(texts[one["id"]], one["label"])] == drawn[
            one["id"]
        ]
        assert one["guess_shown"] or not one["label"]


def test_a_file_is_set_up_with_one_class_and_its_column(serve, write_csv):
    write_csv("t.csv", [{"title": f"a note on {one}", "body": one} for one in trips(30)[0]])
    server, both = serve("label", "t.csv", "--task", "spans"), ["title", "body"]
    choices = {"classes": ["city"], "show": both, "label": None}
    assert "any of" in server.http.post("setup", json=choices | {"learn": both}).text
    server.post("setup", **choices, learn=["body"])
    assert {one["name"]: one["side"] for one in server.post("hand")[0]["fields"]} == {
        "title": None,
        "body": 0,
    }


def test_a_conflict_opens_with_what_people_agree_on(serve, visit):
    learner = nl.Learner(["to Oslo on Monday", "at home"], task="spans", classes=CLASSES, path="p")
    learner.tell([0], ["city: Oslo; day: Monday"], who="Ann")
    learner.tell([0], ["city: Oslo; day: on Monday"], who="Bob")
    page = visit(serve("label", "p"))
    page.get_by_role("textbox", name="Your name").fill("Cy")
    page.keyboard.press("Enter")
    page.locator("nav").get_by_text("History").click()
    page.get_by_role("button", name="Settle 1").click()
    expect(page.locator(".marked mark")).to_have_count(1, timeout=30_000)
    page.get_by_role("button", name="Confirm").click()
    until(lambda: not len(learner.conflicts))
    assert learner.labels == {0: [{"start": 3, "end": 7, "label": "city"}]}
