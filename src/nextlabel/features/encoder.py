"""Pretrained encoders: which one to use, and getting its files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.language import is_english
from nextlabel.notes import note

ONNX = ("onnx/model.onnx", "tokenizer.json")
BERT = ("config.json", "model.safetensors", "tokenizer.json")
VISION = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class Encoder:
    """A model on the Hugging Face Hub at one revision, or a folder, whose revision is None."""

    name: str
    revision: str | None
    files: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", tuple(self.files))  # JSON gives a list


ENGLISH = Encoder("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", ONNX)
MULTILINGUAL = Encoder(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    BERT,
)
IMAGES = Encoder("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", VISION)
MEGABYTES = {ENGLISH: 91, MULTILINGUAL: 480, IMAGES: 88}


def choose_encoder(name: str | None, texts: Sequence[str]) -> Encoder | None:
    """The text encoder by that name, or the default for the texts' language, fetched if need be.

    A default gives way to n-grams if it cannot be had; a named one is an error.
    """
    name = name or os.environ.get("NEXTLABEL_ENCODER") or "auto"
    if name.lower() == "none":
        return None
    if name == "auto":
        return if_available(ENGLISH if is_english(texts) else MULTILINGUAL)
    for default in (ENGLISH, MULTILINGUAL):
        if name == default.name:
            return if_available(default)
    is_folder = Path(name).is_dir()
    for files in (ONNX, BERT):
        encoder = (
            Encoder(str(Path(name).resolve()), None, files)
            if is_folder
            else Encoder(name, "main", files)
        )
        if found := _fetch(encoder):
            return encoder if is_folder else Encoder(name, found.name, files)
    raise NextlabelError(
        f"Could not get the encoder {quoted(name)}. It must be a model on huggingface.co or a folder, "
        f"with {' and '.join(ONNX)}, or a BERT model with {', '.join(BERT)}."
    )


def choose_image_encoder(name: str | None) -> Encoder | None:
    if (name or os.environ.get("NEXTLABEL_ENCODER") or "").lower() == "none":
        return None
    return if_available(IMAGES)


@cache
def if_available(encoder: Encoder) -> Encoder | None:
    without = "Texts are read by their words alone, which needs more labels."
    if encoder.files == VISION:
        without = "Images are read by their pixels alone, which needs many more labels."
        if not (find_spec("torch") and find_spec("transformers")):
            note(f"The image encoder needs nextlabel's torch extra. {without}")
            return None
    if _fetch(encoder) is None:
        note(f"Could not get the encoder {encoder.name}. {without}")
        return None
    return encoder


def folder_of(encoder: Encoder) -> Path:
    if (folder := _fetch(encoder)) is None:
        raise NextlabelError(f"Could not get the encoder {encoder.name}.")
    return folder


@cache
def _fetch(encoder: Encoder) -> Path | None:
    """The folder that holds an encoder's files. Nothing is requested if they are there already."""
    if encoder.revision is None:
        return (
            Path(encoder.name)
            if all(Path(encoder.name, name).is_file() for name in encoder.files)
            else None
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [
            try_to_load_from_cache(encoder.name, name, revision=encoder.revision)
            for name in encoder.files
        ]
        if not all(isinstance(path, str) for path in paths):
            size = f" ({MEGABYTES[encoder]} MB)" if encoder in MEGABYTES else ""
            note(f"Downloading the encoder {encoder.name}{size} from huggingface.co, once.")
            paths = [
                hf_hub_download(encoder.name, name, revision=encoder.revision)
                for name in encoder.files
            ]
    except Exception:  # the hub client passes on its HTTP library's own errors
        return None
    return Path(str(paths[-1])).parent
