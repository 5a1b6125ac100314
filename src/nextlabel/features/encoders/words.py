"""An encoder's state at each word of a text, however long the text is."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from nextlabel.data.parallel import in_threads
from nextlabel.features.encoders.choice import if_available
from nextlabel.features.encoders.encoder import ENGLISH, ENGLISH_WORDS, FORMER_ENGLISH, Encoder
from nextlabel.features.encoders.text import TextModel, by_length, load_text_model
from nextlabel.features.words import Words

WINDOW, MARGIN = 192, 1 / 6
"""A long text is read so many tokens at a time. That share at each end is only context."""
DEPTH = 0.6
"""How far up a network is read. Its last layers know more of the topic, and less of each word."""
TOPIC = 0.7
"""Where only the last layer can be had, this much of a window's mean is taken off its states."""


def word_encoder(encoder: Encoder) -> Encoder:
    """The one that reads words, in a project whose texts this one reads."""
    own = encoder if encoder.graph else replace(encoder, depth=DEPTH)
    if encoder not in (ENGLISH, FORMER_ENGLISH):
        return own
    without = f"Words are read by {encoder.name}, which needs more labels."
    return if_available(replace(ENGLISH_WORDS, depth=DEPTH), without) or own


@cache
def load_word_model(encoder: Encoder) -> "WordModel":
    return WordModel(load_text_model(encoder))


def windows(tokens: int, size: int) -> list[tuple[slice, slice]]:
    """What each window reads, and the tokens whose states it gives.

    >>> [(read.start, read.stop, own.start, own.stop) for read, own in windows(13, 6)]
    [(0, 6, 0, 5), (4, 10, 5, 9), (8, 13, 9, 13)]
    """
    margin = int(MARGIN * size)
    starts = range(0, max(tokens - 2 * margin, 1), size - 2 * margin)
    cuts = [0, *(start + margin for start in starts[1:]), tokens]
    return [
        (slice(start, min(start + size, tokens)), slice(cuts[at], cuts[at + 1]))
        for at, start in enumerate(starts)
    ]


class WordModel:
    def __init__(self, model: TextModel) -> None:
        from tokenizers import Tokenizer

        self.network, self.lower_case = model.network, model.encoder.lower_case
        self._topic = TOPIC if model.encoder.graph else 0
        self.kept: dict[bytes, np.ndarray] = {}
        """By digest, the states of the texts that were last in use."""
        self.tokenizer = Tokenizer.from_str(model.tokenizer.to_str())
        self.tokenizer.no_truncation()
        framed = self.tokenizer.encode("a")
        own = [at for at, text in enumerate(framed.sequence_ids) if text is not None]
        self._before, self._after = framed.ids[: own[0]], framed.ids[own[-1] + 1 :]
        self._size = min(WINDOW, model.encoder.most_tokens) - len(self._before + self._after)
        self.width = self._states([framed.ids])[0].shape[1]

    def encode(self, words: Words) -> list[np.ndarray]:
        """For each text, `(words, width)`: the mean state of the tokens that touch each word."""
        texts = (
            [lower_in_place(text) for text in words.texts] if self.lower_case else list(words.texts)
        )
        encoded = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        ids = [one.ids for one in encoded]
        states = [np.empty((len(some), self.width), np.float16) for some in ids]
        parts = [
            (at, *part) for at, some in enumerate(ids) for part in windows(len(some), self._size)
        ]
        read = [[*self._before, *ids[at][span], *self._after] or [0] for at, span, _ in parts]

        def run(batch: list[int]) -> None:
            for number, found in zip(batch, self._states([read[n] for n in batch]), strict=True):
                at, span, own = parts[number]
                shift = len(self._before) - span.start
                states[at][own] = found[own.start + shift : own.stop + shift]

        in_threads(run, list(by_length(list(map(len, read)))))
        return [
            _by_word(states[at], np.array(one.offsets).reshape(-1, 2), words, words.of_text(at))
            for at, one in enumerate(encoded)
        ]

    def _states(self, batch: list[list[int]]) -> np.ndarray:
        states = self.network(batch)[0]
        return states - self._topic * states.mean(axis=1, keepdims=True)


def lower_in_place(text: str) -> str:
    """With every character in its place."""
    return "".join(character.lower()[0] for character in text)


def _by_word(states: np.ndarray, offsets: np.ndarray, words: Words, own: slice) -> np.ndarray:
    first = offsets[:, 1].searchsorted(words.starts[own], "right")
    counts = (offsets[:, 0].searchsorted(words.ends[own]) - first).clip(0)
    bounds = np.append(0, counts.cumsum())
    tokens = np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], counts)
    shares = np.repeat(1 / counts.clip(1), counts).astype(np.float32)
    means = sparse.csr_array((shares, tokens, bounds), (len(counts), len(states)))
    return (means @ states.astype(np.float32)).astype(np.float16)
