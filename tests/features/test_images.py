import shutil
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from encoder_models import available
from PIL import Image, ImageDraw

import nextlabel as nl
from nextlabel.features.encoders.encoder import IMAGES


def draw(folder, count, seed=0):
    random = np.random.default_rng(seed)
    for at in range(count):
        shape, image = ("ellipse", "rectangle")[at % 2], Image.new("RGB", (48, 48), "white")
        x, y = random.integers(4, 10, 2)
        getattr(ImageDraw.Draw(image), shape)(
            (x, y, x + 32, y + 32), tuple(random.integers(120, size=3))
        )
        (Path(folder) / shape).mkdir(parents=True, exist_ok=True)
        image.save(Path(folder) / shape / f"{at}.{'png' if at % 3 else 'JPG'}")


def share_right(rows):
    return np.mean([row["nl_label"] == row["folder"] for row in rows])


@pytest.mark.parametrize("encoder", ["none", "auto"])
def test_a_folder_of_images(cli, write_csv, encoder):
    if encoder == "auto":
        pytest.importorskip("transformers")
        available(IMAGES)
    draw("work/shapes", 60)
    draw("elsewhere", 10, seed=1)
    Path("work/shapes/ellipse/broken.png").write_text("not an image")
    said = cli("init", "work/shapes", "--encoder", encoder).err
    assert "1 image column" in said
    assert "pixels alone" not in said
    assert "broken.png" in said
    shutil.move("work", "moved")
    shutil.rmtree("moved/shapes.nextlabel/cache")
    project = "moved/shapes.nextlabel"
    cli("ask", project, "-k", 24, "-o", "s.xlsx")
    assert len(openpyxl.load_workbook("s.xlsx").active._images) >= 23
    rows = cli("ask", project, "--pending").rows
    cli("tell", project, write_csv("s.csv", [row | {"nl_label": row["folder"]} for row in rows]))
    assert share_right(cli("export", project).rows) > 0.85
    assert share_right(cli("predict", project, "elsewhere").rows) >= 0.8
    assert cli("add", project, "elsewhere").out.startswith("10 new")
    assert share_right(cli("export", project).rows) > 0.85
    shutil.rmtree("moved/shapes")
    shutil.rmtree(f"{project}/cache")
    cli("export", project, fails="images are not where they should be")


@pytest.mark.parametrize(
    "as_pool",
    [
        list,
        lambda paths: list(map(Image.open, paths)),
        lambda paths: pl.DataFrame({"x": [p.read_bytes() for p in paths]}),
    ],
)
def test_paths_and_bytes_in_python(as_pool):
    draw("shapes", 60)
    paths = sorted(Path("shapes").glob("*/*"))
    y, learner = np.array([path.parent.name for path in paths]), nl.Learner(as_pool(paths))
    ids = learner.ask(24)
    learner.tell(ids, y[ids])
    assert np.mean(learner.predict() == y) > 0.85
