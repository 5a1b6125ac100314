"""Encode each text's words once, when they are first needed, and keep their states."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

import numpy as np

from nextlabel.features.archive import load_object, save_object
from nextlabel.features.cache import digest
from nextlabel.features.encoders.encoder import Encoder
from nextlabel.features.encoders.hub import needed
from nextlabel.features.encoders.words import WordModel, load_word_model
from nextlabel.features.words import WORD, Words, in_lots
from nextlabel.notes import counted, progress

CHARACTERS_AT_ONCE = 2**17
MOST_KEPT_BYTES = 2**28
INDEX = np.dtype([("key", "V16"), ("words", "<i8")])


class WordStates:
    """In memory for the latest texts, and for all of them in the `cache` folder if there is one."""

    def __init__(self, encoder: Encoder | None, cache: Path | None = None) -> None:
        self.encoder = encoder
        self._folder = cache and cache / f"words-{digest(encoder, WORD)}"
        self._indexed: set[Path] = set()
        self._places: dict[bytes, tuple[Path, slice]] = {}

    def of(self, words: Words) -> np.ndarray:
        """`(words, width)`. Without an encoder, the width is 0."""
        if self.encoder is None:
            return np.empty((len(words), 0), np.float16)
        with needed(self.encoder):
            model = load_word_model(self.encoder)
        keys = [blake2b(text.encode(), digest_size=16).digest() for text in words.texts]
        known = {key: states for key in keys if (states := model.kept.pop(key, None)) is not None}
        known.update(self._stored({*keys} - known.keys()))
        texts = zip(keys, words.texts, strict=True)
        known.update(self._encoded({key: text for key, text in texts if key not in known}, model))
        _keep(model.kept, known)
        return np.concatenate(
            [np.empty((0, model.width), np.float16), *(known[key] for key in keys)]
        )

    def _encoded(
        self, missing: dict[bytes, str], model: WordModel
    ) -> Iterator[tuple[bytes, np.ndarray]]:
        keys, texts = list(missing), list(missing.values())
        lots = list(in_lots(list(map(len, texts)), CHARACTERS_AT_ONCE))
        title = f"Encoding the words of {counted(len(texts), 'text')}"
        with progress(title, len(lots), shown=len(lots) > 1) as advance:
            for lot in lots:
                found = model.encode(Words.of(texts[lot]))
                if self._folder:
                    index = np.array([*zip(keys[lot], map(len, found), strict=True)], INDEX)
                    save_object(self._folder / secrets.token_hex(8), (index, np.concatenate(found)))
                yield from zip(keys[lot], found, strict=True)
                advance(1)

    def _stored(self, keys: set[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        if not (self._folder and keys):
            return
        for part in set(self._folder.glob("[!.]*")) - self._indexed:
            self._indexed.add(part)
            end, arrays = 0, load_object(part, check=False)
            for key, size in arrays[0].tolist() if arrays else ():
                self._places[key] = part, slice(end, end := end + size)
        by_part = defaultdict(list)
        for key in keys & self._places.keys():
            by_part[self._places[key][0]].append(key)
        for part, some in by_part.items():
            if arrays := load_object(part):
                yield from ((key, arrays[1][self._places[key][1]].copy()) for key in some)


def _keep(kept: dict[bytes, np.ndarray], latest: dict[bytes, np.ndarray]) -> None:
    kept.update(latest)
    excess = sum(states.nbytes for states in [*kept.values()]) - MOST_KEPT_BYTES
    for key in [*kept] if excess > 0 else ():
        if excess > 0 and (states := kept.pop(key, None)) is not None:
            excess -= states.nbytes
