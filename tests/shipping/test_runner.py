"""A folder reads words and images as the project does."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from encoder_models import available, meanings
from PIL import Image

from nextlabel.features.encoders.encoder import ENGLISH, FORMER_ENGLISH, IMAGES
from nextlabel.features.images import load_image_model
from nextlabel.runner.encoders import TextEncoder, open_graph, read_images
from nextlabel.shipping.encoders import image_graph, text_files
from nextlabel.shipping.folder import unpacked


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
    assert np.vecdot(found[:2], load_image_model(IMAGES).encode(images, 98)).min() > 0.9999
    assert not found[2].any()
