"""Choose an encoder. One is chosen only after it has been loaded, so no project records a broken one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.encoders import hub
from nextlabel.features.encoders.config import MODULES, read_encoder, settings_files
from nextlabel.features.encoders.encoder import (
    ENGLISH,
    FORMER_ENGLISH,
    IMAGES,
    MULTILINGUAL,
    STRONG,
    Encoder,
)
from nextlabel.features.encoders.hub import NotDownloaded, Unusable
from nextlabel.features.encoders.text import TextModel, load_text_model
from nextlabel.features.images import load_image_model
from nextlabel.notes import detail, note

AUTO, SMALL, WITH_STRONG, NONE = "auto", "small", "strong", "none"
BY_LANGUAGE = (AUTO, SMALL, WITH_STRONG)
DEFAULTS = {encoder.name: encoder for encoder in (ENGLISH, FORMER_ENGLISH, MULTILINGUAL, IMAGES)}
FOREIGN_SHARE, CLEAR_LEAD = 0.25, 3.0
"""A text is foreign if another language leads English by so many of py3langid's calibrated logits.
Keywords and product names have no clear lead, and stay with the smaller English encoder."""
PROBES = (
    "I was charged twice for one order, and would like my money back.",
    "What is the longest river in Africa?",
    "a dull, overlong film with two good scenes",
    "Error 500 when saving /tmp/report_v2.pdf",
    "Das Paket ist nie angekommen.",
    "Thanks!!",
    "Patients who took the drug for 12 weeks had lower blood pressure than those who did not.",
    "USB-C cable, 2 m, black",
)
MOST_ROUNDING = 0.05
"""Rounding to 8 bits may add this share to the variance between the probes' embeddings."""


def choose_encoder(
    name: str | None, texts: Sequence[str], recorded: Encoder | None = None
) -> Encoder | None:
    """The text encoder by that name, or the default for the texts' language, fetched if need be.

    A default gives way to n-grams if it cannot be had; a named one is an error. A project keeps
    the encoder that it has `recorded`, unless it has outgrown the English default.
    """
    name = _name_or_default(name)
    if recorded:
        if name in BY_LANGUAGE and recorded in (ENGLISH, FORMER_ENGLISH) and not is_english(texts):
            return if_available(MULTILINGUAL, "The English encoder stays in use.") or recorded
        return recorded
    if name in BY_LANGUAGE:
        without = "Texts are read by their words alone, which needs more labels."
        return if_available(ENGLISH if is_english(texts) else MULTILINGUAL, without)
    if name == IMAGES.name:
        raise NextlabelError(f"{name} is an encoder of images, and these rows have text.")
    return None if name == NONE else named_encoder(name)


def choose_strong(name: str | None, small: Encoder | None) -> tuple[Encoder | None, bool]:
    """The one that reads texts beside the `small` one from the start, and whether one may later."""
    name = _name_or_default(name)
    if name == WITH_STRONG and small == MULTILINGUAL:
        note("The strong encoder reads only English, so the multilingual one is used alone.")
    if small != ENGLISH:
        return None, False
    return _required(STRONG) if name == WITH_STRONG else None, name == AUTO


def choose_image_encoder(name: str | None, recorded: Encoder | None = None) -> Encoder | None:
    if recorded or _name_or_default(name) == NONE:
        return recorded
    without = "Images are read by their pixels alone, which needs many more labels."
    return if_available(IMAGES, without)


def check_encoder(name: str | None) -> None:
    """Refuse a name that is no use, before anything is made with it."""
    if name and (name := _name_or_default(name)) not in (*BY_LANGUAGE, NONE):
        named_encoder(name)


def _name_or_default(name: str | None) -> str:
    name = str(name or os.environ.get("NEXTLABEL_ENCODER") or AUTO)
    return name.lower() if name.lower() in (*BY_LANGUAGE, NONE) else name


def try_loading(encoder: Encoder, otherwise: str) -> Encoder | None:
    try:
        return _loaded(encoder)
    except Unusable as cause:
        note(f"Cannot use the encoder {encoder.name}. {cause} {otherwise}")
        return None


if_available = cache(try_loading)
"""It tries only once in a process."""


def _loaded(default: Encoder) -> Encoder:
    (load_image_model if default == IMAGES else load_text_model)(default)
    return default


def _required(default: Encoder) -> Encoder:
    with _asked_for(default.name):
        return _loaded(default)


def named_encoder(name: str) -> Encoder:
    if name in DEFAULTS:
        return _required(DEFAULTS[name])
    with _asked_for(name):
        if Path(name).is_dir():
            return _from_folder(Path(name).resolve())
        hub.require_model_name(name)
        return _from_hub(name)


@contextmanager
def _asked_for(name: str) -> Iterator[None]:
    try:
        yield
    except Unusable as cause:
        others = " The built-in choices are auto, small, strong and none." * name.isalpha()
        raise NextlabelError(f"Cannot use the encoder {name}. {cause}{others}") from cause


def _from_folder(folder: Path) -> Encoder:
    with hub.reading(folder):
        encoder = read_encoder(str(folder), None, folder, hub.files_in(folder))
        checksum = hub.checksum_of_all(folder, encoder.files)
    return _tried(replace(encoder, checksum=checksum))


def _from_hub(name: str) -> Encoder:
    """Its latest revision, or the one in the cache, which costs no request."""
    cached = hub.cached_folder(name, "main")
    # Another library may have fetched the weights without the settings that go with them.
    if cached and hub.cache_knows(name, MODULES):
        with suppress(Unusable):
            return _from_cache(name, cached)
    hub.announce_download(name)
    try:
        files = hub.files_on_hub(name)
    except NotDownloaded:
        unchecked = f"Could not check that the cache has all of {name}'s settings."
        if cached:
            with suppress(Unusable):
                encoder = _from_cache(name, cached)
                note(f"{unchecked} It is used as it is.")
                return encoder
        raise
    folder = hub.download(name, "main", settings_files(files))
    if MODULES not in files:
        hub.mark_absent(folder, MODULES)
    with hub.reading(folder):
        encoder = read_encoder(name, folder.name, folder, files)
    # The network comes last, so that a cache which has it is complete.
    hub.download(name, folder.name, encoder.files)
    return _tried(encoder)


def _from_cache(name: str, folder: Path) -> Encoder:
    with hub.reading(folder):
        return _tried(read_encoder(name, folder.name, folder, hub.files_in(folder)))


@cache
def _tried(encoder: Encoder) -> Encoder:
    """In 8 bits, unless that changes its embeddings too much."""
    with hub.reading(folder := hub.folder_of(encoder)):
        (model := TextModel(encoder, folder, keep_graph=False)).try_out()
        exact = np.hsplit(model.encode(PROBES), 2)[0]
    if encoder.prefix:
        detail(f"The encoder reads each text with {encoder.prefix!r} before it, as its makers ask.")
    with suppress(Unusable), hub.reading(folder):  # not every graph can be rewritten
        (model := load_text_model(replace(encoder, bits=8))).try_out()
        errors = np.hsplit(model.encode(PROBES), 2)[0] - exact
        if np.square(errors).mean() <= MOST_ROUNDING * exact.var(axis=0).mean():
            return model.encoder
    return encoder


def is_english(texts: Sequence[str]) -> bool:
    """Whether the English encoder will do.

    >>> is_english(["Wrong invoice", "USB-C cable 2m"]), is_english(["Pacco perso"])
    (True, False)
    """
    import py3langid

    def is_foreign(text: str) -> bool:
        (language, score), *_ = ranked = py3langid.rank(text)
        lead = (score - dict(ranked)["en"]) / len(text.encode()) ** 0.5
        return language != "zxx" and lead > CLEAR_LEAD  # zxx is no language, as in a code

    foreign = [is_foreign(text[:500].lower()) for text in texts if any(map(str.isalpha, text))]
    return sum(foreign) <= FOREIGN_SHARE * len(foreign)
