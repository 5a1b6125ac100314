"""Whole jobs in the page, with the encoders that it takes by default."""

import csv
import io
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from encoder_models import available
from page_server import press, saved, say, shown, take, until
from PIL import Image, ImageDraw

import nextlabel as nl
from nextlabel.features.encoders.encoder import ENGLISH, IMAGES

OPENINGS = ["A study of", "A review of", "Notes on", "New findings on", "Ten years of"]
SOUGHT = ["heart attacks", "cardiac arrest", "blocked arteries", "high blood pressure"]
OTHERS = [
    f"{kind} {topic}"
    for kind in ("rural", "modern", "public", "early", "small", "foreign", "cheap", "urban")
    for topic in (
        "bridges",
        "poetry",
        "banks",
        "schools",
        "railways",
        "farms",
        "elections",
        "music",
    )
]


@pytest.fixture(autouse=True)
def _with_the_default_encoder(monkeypatch):
    monkeypatch.delenv("NEXTLABEL_ENCODER")


def test_a_screening_reaches_its_stop(serve, write_csv, cli):
    available(ENGLISH)
    titles = list(product(OPENINGS, SOUGHT + OTHERS))
    write_csv("s.csv", [{"title": " ".join(title)} for title in titles])
    sought = {row for row, (_, topic) in enumerate(titles) if topic in SOUGHT}
    server = serve("label", "s.csv", "--classes", "other,heart", "--find", "heart")
    learner, read = nl.open("s.nextlabel"), [0, 10, 11]
    for row in read:
        say(server, None, row, int(row in sought))

    def says_stop():
        until(lambda: (fit := learner.ledger.last_fit()) and fit.labels == len(read), 300)
        return server.get("progress")["advice"]["action"] == "stop"

    while not says_stop():
        rows = take(server, size=12)
        assert rows
        for row in rows:
            say(server, None, row, int(row in sought))
        read += rows
    # The topics share no word, so only their meaning can have brought them first.
    assert sought <= {*read[:80]}
    assert len(read) < len(titles)
    assert ENGLISH.name in cli("columns", "s.nextlabel").out


def test_images_are_labelled_and_the_rest_are_guessed(serve, visit, cli):
    pytest.importorskip("transformers")
    available(IMAGES)
    Path("shapes").mkdir()
    random = np.random.default_rng(0)
    for at in range(40):
        image, (x, y) = Image.new("RGB", (64, 64), "white"), random.integers(2, 32, 2)
        draw = getattr(ImageDraw.Draw(image), ("ellipse", "rectangle")[at % 2])
        draw((x, y, x + 28, y + 28), tuple(random.integers(200, size=3)))
        image.save(f"shapes/{at:02}.png")
    server = serve("label", "shapes", "--classes", "round,square", "--audit", 0)
    page = visit(server)
    for _ in range(14):
        press(page, "12"[int(Path(shown(page)).stem) % 2])
    assert len(saved(page, "shapes.nextlabel")) == 14
    server.wait_for_the_model()
    rows = [*csv.DictReader(io.StringIO(server.http.post("export", json={}).text))]
    assert sum(row["nl_label"] == ("round", "square")[at % 2] for at, row in enumerate(rows)) >= 38
    assert IMAGES.name in cli("columns", "shapes.nextlabel").out
