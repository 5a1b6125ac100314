"""Embed each distinct item once, however often it is met and whenever work is interrupted."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.cache import digest, load_arrays, save_arrays
from nextlabel.features.encoder import Encoder
from nextlabel.features.images import Source, encode_images
from nextlabel.features.text_encoder import encode_texts
from nextlabel.notes import counted, progress

TEXTS_AT_ONCE, IMAGES_AT_ONCE = 1024, 128
MOST_REMEMBERED = 50_000
MOST_CHARACTERS = 4000  # far more than the encoder's tokens hold


def embed(texts: Sequence[str], encoder: Encoder, cache_folder: Path | None = None) -> np.ndarray:
    texts = [text[:MOST_CHARACTERS] for text in texts]
    keys = [_key(text.encode()) for text in texts]
    return _once_each(keys, texts, partial(encode_texts, encoder), "text", encoder, cache_folder)


def embed_images(
    images: Sequence[Source], encoder: Encoder, side: int, cache_folder: Path | None = None
) -> np.ndarray:
    def content(source: Source) -> bytes:
        with suppress(OSError):
            return source if isinstance(source, bytes) else source.read_bytes()
        return b""

    keys = [_key(b"%d:" % side + content(source)) for source in images]
    return _once_each(
        keys, images, partial(encode_images, encoder, side), "image", encoder, cache_folder
    )


def _key(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()


def _once_each(
    keys: list[bytes],
    items: Sequence[Any],
    encode: Callable[[Sequence[Any]], np.ndarray],
    noun: str,
    encoder: Encoder,
    folder: Path | None,
) -> np.ndarray:
    memory = remembered(encoder)
    known = (
        stored(folder, encoder) if folder else {key: memory[key] for key in keys if key in memory}
    )
    missing = list(
        {key: item for key, item in zip(keys, items, strict=True) if key not in known}.items()
    )
    size, work = (TEXTS_AT_ONCE, len) if noun == "text" else (IMAGES_AT_ONCE, lambda _: 1)
    missing.sort(key=lambda entry: work(entry[1]))
    title, total = f"Encoding {counted(len(missing), noun)}", sum(work(item) for _, item in missing)
    with progress(title, total, shown=5 * len(missing) > size) as advance:
        for start in range(0, len(missing), size):
            some_keys, some = zip(*missing[start : start + size], strict=True)
            vectors = encode(some)
            known.update(zip(some_keys, vectors, strict=True))
            if folder:
                packed = np.frombuffer(b"".join(some_keys), np.uint8).reshape(len(some), -1)
                save_arrays(
                    _shelf(folder, encoder) / secrets.token_hex(8),
                    {"keys": packed, "vectors": vectors},
                )
            advance(sum(map(work, some)))
    if not folder and len(known) <= MOST_REMEMBERED:
        if len(memory) + len(missing) > MOST_REMEMBERED:
            memory.clear()
        memory.update(known)
    return np.array([known[key] for key in keys])


@cache
def remembered(encoder: Encoder) -> dict[bytes, np.ndarray]:
    """What this process has embedded outside any project."""
    return {}


def _shelf(folder: Path, encoder: Encoder) -> Path:
    return folder / f"embeddings-{digest(encoder)}"


def stored(folder: Path, encoder: Encoder) -> dict[bytes, np.ndarray]:
    known: dict[bytes, np.ndarray] = {}
    for part in _shelf(folder, encoder).glob("[!.]*"):
        if arrays := load_arrays(part, ("keys", "vectors")):
            known.update(zip(map(bytes, arrays["keys"]), arrays["vectors"], strict=True))
    return known
