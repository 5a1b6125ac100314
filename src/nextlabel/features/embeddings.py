"""Embed each distinct text once, however often it is met and whenever work is interrupted."""

import secrets
from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from pathlib import Path

import numpy as np

from nextlabel.features.cache import digest, load_arrays, save_arrays
from nextlabel.features.encoder import Encoder
from nextlabel.notes import counted, progress

TEXTS_AT_ONCE = 1024
MOST_REMEMBERED = 100_000
MOST_CHARACTERS = 4000  # far more than the encoder's tokens hold


@cache
def _remembered(encoder: Encoder) -> dict[bytes, np.ndarray]:
    return {}


def embed(texts: Sequence[str], encoder: Encoder, cache_folder: Path | None = None) -> np.ndarray:
    texts = [text[:MOST_CHARACTERS] for text in texts] or [""]
    keys = [blake2b(text.encode(), digest_size=16).digest() for text in texts]
    remembered = _remembered(encoder)
    folder = cache_folder and cache_folder / f"embeddings-{digest(encoder)}"
    known = _stored(folder) if folder else {k: remembered[k] for k in keys if k in remembered}
    missing = list({k: text for k, text in zip(keys, texts, strict=True) if k not in known}.items())
    missing.sort(key=lambda entry: len(entry[1]))
    if missing:
        title = f"Encoding {counted(len(missing), 'text')}"
        with progress(
            title, sum(len(text) for _, text in missing), shown=len(missing) > 200
        ) as advance:
            for start in range(0, len(missing), TEXTS_AT_ONCE):
                some_keys, some = zip(*missing[start : start + TEXTS_AT_ONCE], strict=True)
                vectors = encoder.embed(some)
                known.update(zip(some_keys, vectors, strict=True))
                if folder:
                    packed = np.frombuffer(b"".join(some_keys), np.uint8).reshape(len(some), -1)
                    save_arrays(folder / secrets.token_hex(8), {"keys": packed, "vectors": vectors})
                advance(sum(map(len, some)))
    if not folder and len(known) <= MOST_REMEMBERED:
        if len(remembered) + len(missing) > MOST_REMEMBERED:
            remembered.clear()
        remembered.update(known)
    return np.array([known[key] for key in keys])


def _stored(folder: Path) -> dict[bytes, np.ndarray]:
    known: dict[bytes, np.ndarray] = {}
    for part in folder.glob("[!.]*"):
        if arrays := load_arrays(part, ("keys", "vectors")):
            known.update(zip(map(bytes, arrays["keys"]), arrays["vectors"], strict=True))
    return known
