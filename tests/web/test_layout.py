"""On a phone, the whole picture and every control are in view at once."""

import io
from pathlib import Path

import numpy as np
import pytest
from page_server import shown
from PIL import Image
from playwright.sync_api import expect

import nextlabel as nl
from nextlabel.features.images import as_jpeg

SCREENS = [(375, 553), (390, 664), (844, 390)]
NAMES = "airplane,automobile,bird,cat,deer,dog,frog,horse,container ship,truck"
HIDDEN = """(selector) => [...document.querySelectorAll(selector)].filter((one) => {
  if (!one.checkVisibility()) return false;
  const { left, right, top, bottom, width, height } = one.getBoundingClientRect();
  const spots = [[left + 2, top + height / 2], [right - 2, top + height / 2],
                 [left + width / 2, top + 2], [left + width / 2, bottom - 2]];
  return spots.some((spot) => !one.contains(document.elementFromPoint(...spot)));
}).map((one) => one.outerHTML)"""
KINDS = {
    "ten": ["--classes", NAMES],
    "many": ["--classes", f"{NAMES},boat,bus"],
    "pairs": ["--task", "preference"],
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_portrait_photo_and_its_answers_fit(serve_early, visit, kind):
    Path("photos").mkdir()
    for at in range(8):
        Image.linear_gradient("L").rotate(45 * at).resize((600, 900)).save(f"photos/{at}.jpg")
    server = serve_early("photos", *KINDS[kind])
    learner = nl.open("photos.nextlabel")
    learner.ledger.add_guidelines("A long rule. " * 200)
    page = visit(server, learner.invite("Ann", owner=True), has_touch=True, is_mobile=True)
    shown(page)
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        expect(page.locator("#card img").first).to_have_js_property("naturalHeight", 900)
        wanted = "#card img, #picker :is(button, input, ul), #actions button, nav a, #me"
        assert page.evaluate(HIDDEN, wanted) == [], (width, height)
        assert page.locator("#card img").first.bounding_box()["height"] > 0.24 * height
        for part in ("html", "main"):
            assert page.locator(part).evaluate("(part) => part.scrollWidth") <= width
    if kind == "ten":
        cat, dog = (page.get_by_role("button", name=name) for name in ("cat", "dog"))
        cat.tap()
        colour = "(button) => getComputedStyle(button).backgroundColor"
        assert cat.evaluate(colour) == dog.evaluate(colour)


@pytest.mark.parametrize("ink", ["white", "black"])
def test_a_drawing_on_nothing_can_be_seen(ink):
    drawing = Image.new("RGBA", (40, 40))
    drawing.paste(ink, (10, 10, 30, 30))
    drawing.save(file := io.BytesIO(), "PNG")
    greys = np.asarray(Image.open(io.BytesIO(as_jpeg(file.getvalue(), 40))).convert("L"), int)
    assert abs(greys[20, 20] - greys[0, 0]) > 200
