"""Embed each distinct item once, however often it is met and whenever work is interrupted."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.archive import load_object, save_object
from nextlabel.features.cache import digest
from nextlabel.features.encoders.encoder import Encoder
from nextlabel.features.encoders.hub import needed
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.images import Source, load_image_model
from nextlabel.features.passages import embed_whole, is_long
from nextlabel.notes import counted, progress

TEXTS_AT_ONCE, IMAGES_AT_ONCE, CHARACTERS_AT_ONCE = 1024, 128, 2**19
MOST_KEPT, KEY_BYTES = 50_000, 16
MOST_CHARACTERS = 4000  # far more than the encoder's tokens hold


def embed(
    texts: Sequence[str],
    encoder: Encoder,
    cache: Path | None = None,
    whole: bool = False,
    noun: str = "text",
) -> np.ndarray:
    """Unless `whole`, only as much of each as the encoder's window holds."""
    texts = texts if whole else [text[:MOST_CHARACTERS] for text in texts]
    are_long = (whole and is_long(text, encoder.most_tokens) for text in texts)
    keys = [_key(b"\0" * mark + text.encode()) for mark, text in zip(are_long, texts, strict=True)]
    return _embed_distinct(keys, texts, noun, encoder, cache, whole=whole)


def embed_images(
    images: Sequence[Source], encoder: Encoder, side: int, cache: Path | None = None
) -> np.ndarray:
    def content(source: Source) -> bytes:
        with suppress(OSError):
            return source if isinstance(source, bytes) else source.read_bytes()
        return b""

    keys = [_key(b"%d:" % side + content(source)) for source in images]
    return _embed_distinct(keys, images, "image", encoder, cache, side)


def _key(content: bytes) -> bytes:
    return blake2b(content, digest_size=KEY_BYTES).digest()


def _embed_distinct(
    keys: list[bytes],
    items: Sequence[Any],
    noun: str,
    encoder: Encoder,
    cache: Path | None,
    side: int = 0,
    whole: bool = False,
) -> np.ndarray:
    """Texts, or images at some `side`. Without a `cache`, the loaded model keeps the latest."""

    def model() -> Any:
        with needed(encoder):
            return load_image_model(encoder) if side else load_text_model(encoder)

    kept = stored(cache, encoder, keys) if cache else model().embedded
    known = {key: kept[key] for key in keys if key in kept}
    missing = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
    size = IMAGES_AT_ONCE if side else TEXTS_AT_ONCE
    work = {key: 1 if side else len(item) for key, item in missing.items()}
    if whole and work:  # a batch is kept only once it is done
        size = min(size, CHARACTERS_AT_ONCE * len(work) // (sum(work.values()) + 1) + 1)
    title, order = f"Encoding {counted(len(missing), noun)}", sorted(work, key=work.__getitem__)
    with progress(title, sum(work.values()), shown=5 * len(missing) > size) as advance:
        for batch in (order[start : start + size] for start in range(0, len(order), size)):
            some = [missing[key] for key in batch]
            if whole:
                vectors = embed_whole(some, model().encode, encoder.most_tokens)
            else:
                vectors = model().encode(some, side) if side else model().encode(some)
            known.update(zip(batch, vectors, strict=True))
            if cache:
                packed = np.frombuffer(b"".join(batch), f"V{KEY_BYTES}")
                save_object(_folder(cache, encoder) / secrets.token_hex(8), (packed, vectors))
            advance(sum(work[key] for key in batch))
    if not cache and len(known) <= MOST_KEPT:
        if len(kept) + len(missing) > MOST_KEPT:
            kept.clear()
        kept.update(known)
    return np.array([known[key] for key in keys])


def _folder(cache: Path, encoder: Encoder) -> Path:
    return cache / f"embeddings-{digest(encoder)}"


def stored(
    cache: Path, encoder: Encoder, keys: Sequence[bytes] | None = None
) -> dict[bytes, np.ndarray]:
    """The cache's embeddings of those `keys`, or all of them."""
    known, wanted = dict[bytes, np.ndarray](), None if keys is None else set(keys)
    for part in sorted(_folder(cache, encoder).glob("[!.]*")):
        if wanted is not None and wanted.isdisjoint(_keys_in(part)):
            continue
        if found := load_object(part):
            known.update(zip(found[0].tolist(), found[1].copy(), strict=True))
    return known


@lru_cache(maxsize=2**12)
def _keys_in(part: Path) -> list[bytes]:
    """A part never changes, and a large file has many."""
    return found[0].tolist() if (found := load_object(part, check=False)) else []
