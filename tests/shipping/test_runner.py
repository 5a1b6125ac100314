"""A folder reads cells, words and images as the project does."""

import datetime as dt
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from encoder_models import available, meanings
from PIL import Image

from nextlabel.features import dates
from nextlabel.features.encoders.encoder import ENGLISH, FORMER_ENGLISH, IMAGES
from nextlabel.features.images import load_image_model
from nextlabel.features.numbers import parse_numbers
from nextlabel.runner.cells import read_days, read_numbers
from nextlabel.runner.encoders import TextEncoder, open_graph, read_images
from nextlabel.shipping.encoders import image_graph, text_files
from nextlabel.shipping.folder import unpacked

NUMBERS = ["1,234.5", "1.234,5", "(12)", "$3", "-€4.50", "4 kg", "14:05", "1 234", "1e3", "7-"]
NUMBERS += ["", "n/a", "?", "many", "1,234", "1.234", "\u22122", "1'000", "USD 5", None, "3 4"]
DATES = ["2024-03-01", "2024-03-01T10:20:30Z", "01/02/2024", "1.2.24", "03/Sep/25 1:10 PM"]
DATES += ["March 5, 2021", "5 Mar 2021 23:59", "2021/3/5", "45000", "", "soon", "May 2025", None]


@pytest.mark.parametrize("decimal", ".,")
def test_numbers(decimal):
    cells = NUMBERS + [f"1{decimal}5"] * len(NUMBERS)  # the project goes by the commoner mark
    expected = parse_numbers(pl.Series(cells), decimal).to_numpy()
    np.testing.assert_allclose(read_numbers(cells, decimal), expected)


@pytest.mark.parametrize("order", [dates.DAY_FIRST, dates.MONTH_FIRST])
def test_dates(order):
    expected = dates.days_since_1970(pl.Series(DATES), order)
    np.testing.assert_allclose(read_days(DATES, order), expected)
    assert read_days([dt.date(1970, 1, 3), dt.datetime(1970, 1, 1, 6)], order).tolist() == [2, 0.25]


@pytest.mark.parametrize("encoder", [FORMER_ENGLISH, ENGLISH], ids=["its own graph", "weights"])
def test_a_small_encoder_says_the_same_whatever_is_beside_a_text(encoder):
    texts = ["I was charged twice", "Where is my card? It has been three weeks now.", ""]
    files, about = text_files(available(encoder))
    with unpacked(files) as folder:
        small = TextEncoder(folder, about)
    together = small(texts)[0]
    assert np.vecdot(together, meanings(encoder, texts)).min() > 0.98
    np.testing.assert_allclose(together, [small([text])[0][0] for text in texts], atol=1e-5)
    assert sum(map(len, files.values())) < 36e6


def test_the_encoder_of_images():
    pytest.importorskip("transformers")
    images = []
    for picture in (
        Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 20),
        Image.radial_gradient("L"),
    ):
        picture.save(file := BytesIO(), "PNG")
        images.append(file.getvalue())
    (path := Path("image.onnx")).write_bytes(image_graph(available(IMAGES), 98))
    found = read_images([*images, b"no image"], 98, open_graph(path))
    assert np.vecdot(found[:2], load_image_model(IMAGES).encode(images, 98)).min() > 0.95
    assert not found[2].any()
