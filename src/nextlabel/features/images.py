"""Columns of images, as paths or bytes, and their embeddings."""

import struct
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.linalg import unit_length
from nextlabel.data.parallel import in_threads
from nextlabel.features.encoders.encoder import Encoder
from nextlabel.features.encoders.hub import Unusable, folder_of, reading
from nextlabel.io.cells import evenly_spaced
from nextlabel.io.folder import IMAGE_NAME
from nextlabel.notes import counted, note

PATCH, FEWEST_PATCHES, MOST_PATCHES = 14, 7, 16
THUMBNAIL, GAP = 16, 8
IMAGES_AT_ONCE = 16
LIGHT = 200
LONGEST_SIDE = 4096
"""A larger image is shrunk before it is copied."""
# The colour statistics that the encoder was trained with.
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
UNREADABLE = (OSError, ValueError, SyntaxError, TypeError, struct.error)
Source = Path | bytes


def sources_of(cells: pl.Series, root: str | None) -> list[Source]:
    """Relative paths start at `root`. A missing cell is no bytes."""
    start = Path(root or "")
    return [start / cell.strip() if isinstance(cell, str) else cell or b"" for cell in cells]


def open_image(source: Source, side: int | None = None, *, square: bool = True) -> Any:
    """The image, or None if it cannot be read. With `side`, it is upright and no larger."""
    from PIL import Image, ImageOps

    file = BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(file, formats=FORMATS) as image:
            if side is None:
                return image
            image.draft("RGB", (side, side))  # a JPEG decodes much faster at a lower size
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), reducing_gap=None)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith(("I", "F")):  # convert() would clip 16-bit greys to white
                greys = np.asarray(upright, np.float32)
                upright = Image.fromarray((255 * greys / max(greys.max(), 1)).astype(np.uint8))
            flat = _flattened(upright.convert("RGBA"))
            if square:
                return flat.resize((side, side), Image.Resampling.BICUBIC)
            flat.thumbnail((side, side))
            return flat
    except (*UNREADABLE, Image.DecompressionBombError):
        return None


def _flattened(image: Any) -> Any:
    """On white; but on black if what is drawn is so light that white would hide it."""
    from PIL import Image, ImageStat

    alpha = image.getchannel("A")
    least, most = alpha.getextrema()
    is_light = least < most and ImageStat.Stat(image.convert("L"), alpha).mean[0] > LIGHT
    ground = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(ground, image).convert("RGB")


def image_side(cells: pl.Series, root: str | None) -> int | None:
    """The size at which to encode a column of images; None for any other column.

    Small images gain nothing from being blown up further, and cost far less without it.
    """
    sample = evenly_spaced(cells.drop_nulls(), 20)
    if cells.dtype != pl.Binary and not names_images(sample):
        return None
    sizes = [
        max(image.size) for source in sources_of(sample, root) if (image := open_image(source))
    ]
    if 2 * len(sizes) < len(sample):
        return None
    return PATCH * int(np.clip(np.median(sizes) // PATCH, FEWEST_PATCHES, MOST_PATCHES))


def names_images(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.str.contains(IMAGE_NAME).sum() > 0.9 * cells.count()


def pixels(images: Sequence[Source], side: int) -> np.ndarray:
    """`(images, side, side, 3)`, standardised. One that cannot be read is plain grey."""
    opened = in_threads(lambda source: open_image(source, side), images)
    if bad := [source for source, image in zip(images, opened, strict=True) if image is None]:
        named = next((f", such as {source}" for source in bad if isinstance(source, Path)), "")
        note(f"Could not read {counted(len(bad), 'image')}{named}: taken as blank.")
    found = np.zeros((len(images), side, side, 3), np.float32)
    for at, image in enumerate(opened):
        if image is not None:
            found[at] = (np.asarray(image, np.float32) / 255 - MEAN) / DEVIATION
    return found


def _saved(image: Any, kind: str, **options: int) -> bytes:
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def as_png(source: Source, side: int) -> bytes | None:
    return (image := open_image(source, side)) and _saved(image, "PNG")


def side_by_side(sources: Sequence[Source], side: int) -> bytes:
    """One PNG. An image that cannot be read leaves its place blank."""
    from PIL import Image

    sheet = Image.new("RGB", ((side + GAP) * len(sources) - GAP, side), "white")
    for at, source in enumerate(sources):
        if image := open_image(source, side):
            sheet.paste(image, ((side + GAP) * at, 0))
    return _saved(sheet, "PNG")


def as_jpeg(source: Source, side: int) -> bytes | None:
    """Encoded afresh in its own proportions, so that nothing but the pixels is passed on."""
    image = open_image(source, side, square=False)
    return image and _saved(image, "JPEG", quality=95, subsampling=0)


def thumbnails(images: Sequence[Source]) -> np.ndarray:
    """A stand-in for embeddings, for when there is no encoder."""
    return unit_length(pixels(images, THUMBNAIL).reshape(len(images), 3 * THUMBNAIL**2))


class ImageModel:
    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoModel

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.network = AutoModel.from_pretrained(folder, local_files_only=True).to(self.device)
        self.embedded: dict[bytes, np.ndarray] = {}

    def encode(self, images: Sequence[Source], side: int) -> np.ndarray:
        import torch

        batches = torch.from_numpy(pixels(images, side)).permute(0, 3, 1, 2).split(IMAGES_AT_ONCE)
        with torch.inference_mode():
            found = [self.network(batch.to(self.device)).pooler_output.cpu() for batch in batches]
        return unit_length(torch.cat(found).numpy())


@cache
def load_image_model(encoder: Encoder) -> ImageModel:
    if not (find_spec("torch") and find_spec("transformers")):
        raise Unusable("It needs nextlabel's torch extra.")
    with reading(folder := folder_of(encoder)):
        return ImageModel(folder)
