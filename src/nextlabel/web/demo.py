"""A project to try the page on: the handwritten digits that scikit-learn ships."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image
from sklearn.datasets import load_digits

from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig, create_project
from nextlabel.tasks.project import Project

SIDE = 96
GUIDELINES = """Press the digit that you see. If you cannot tell, skip the row.

Once the model knows some digits, it brings the ones that it doubts. After about 70 answers, \
Progress shows how accurate it is on the rest.

The images are from the UCI set Optical Recognition of Handwritten Digits, by E. Alpaydin and \
C. Kaynak."""


def _png(ink: np.ndarray) -> bytes:
    image = Image.fromarray((255 - ink * 255 / 16).astype(np.uint8))
    image.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(png := BytesIO(), "PNG")
    return png.getvalue()


def digits_project(folder: Path) -> Project:
    """The model learns from the pixels, so nothing is downloaded."""
    if folder.exists():
        return Project.open(folder)
    digits = load_digits()
    table = Table(pl.DataFrame({"digit": list(map(_png, digits.images))}), range(len(digits.data)))
    with TemporaryDirectory() as scratch:
        np.save(pixels := Path(scratch, "pixels.npy"), digits.data.astype(np.float32))
        config = ProjectConfig(Path("digits"), folder, list(range(10)), features=pixels)
        project = create_project(config, table)
    project.ledger.add_guidelines(GUIDELINES)
    return project
