"""Texts as words with their states and tags, and spans from characters to words and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from nextlabel.features.word_states import WordStates
from nextlabel.features.words import Words
from nextlabel.tasks.spans.crf import Tags, WordSpans, tags_of
from nextlabel.tasks.spans.task import Value
from nextlabel.tasks.spans.texts import Texts

WORDS_AT_ONCE, BLOCK_WORDS = 4096, 500
NO_HINT = -1


def word_spans(values: Sequence[Value | None], words: Words, keys: Sequence[int]) -> WordSpans:
    """From a value for each text. A span that has part of a word is taken to have all of it."""
    places = {key: at for at, key in enumerate(keys)}
    listed = [
        (row, start, end, places[key])
        for row, value in enumerate(values)
        for start, end, key in value or ()
        if key in places
    ]
    rows, starts, ends, classes = np.array(listed, np.int64).reshape(-1, 4).T
    shifts = np.cumsum([0, *map(len, words.texts)])
    first = (words.ends + shifts[words.owners]).searchsorted(starts + shifts[rows], "right")
    last = (words.starts + shifts[words.owners]).searchsorted(ends + shifts[rows]) - 1
    last = np.minimum(last, words.firsts[rows + 1] - 1)
    first[1:] = np.maximum(first[1:], last[:-1] + 1)  # two spans may share a word
    return WordSpans(*(one[first <= last] for one in (first, last, classes)))


def values_of(spans: WordSpans, words: Words, keys: Sequence[int]) -> list[Value]:
    found: list[Value] = [[] for _ in words.texts]
    columns = words.owners[spans.first], words.starts[spans.first], words.ends[spans.last]
    for row, start, end, place in np.column_stack([*columns, spans.classes]).tolist():
        found[row].append([start, end, keys[place]])
    return found


@dataclass(frozen=True, eq=False)
class Encoded:
    words: Words
    states: np.ndarray
    hints: np.ndarray
    """`(hints, words)` of tags, or `NO_HINT`."""
    confidences: np.ndarray
    """The same shape: that of each word's row, or NaN."""

    def lots(self) -> list[np.ndarray]:
        size = len(self.words)
        return np.split(np.arange(size), range(WORDS_AT_ONCE, size, WORDS_AT_ONCE))


@dataclass(frozen=True, eq=False)
class Encoding:
    states: WordStates
    keys: Sequence[int]
    """Of the classes."""

    def __call__(self, rows: Texts) -> Encoded:
        words = Words.of(rows.texts.tolist())
        tags = np.zeros((len(rows.hints), len(words)), np.int64)
        sure = np.zeros(tags.shape, np.float32)
        for at, hint in enumerate(rows.hints):
            said = hint.at(slice(None))
            is_blank = np.array([value is None for value in said], bool)[words.owners]
            tags[at] = np.where(is_blank, NO_HINT, self.tags(said, words))
            sure[at] = hint.confidence[words.owners]
        return Encoded(words, self.states.of(words), tags, sure)

    def tags(self, values: Sequence[Value | None], words: Words) -> np.ndarray:
        return tags_of(word_spans(values, words, self.keys), len(words))


@dataclass(frozen=True, eq=False)
class Examples:
    rows: Encoded
    values: Sequence[Value]
    keys: Sequence[int]
    are_judged: np.ndarray
    """For each text, whether its label is a judge's."""

    @cached_property
    def spans(self) -> WordSpans:
        return word_spans(self.values, self.rows.words, self.keys)

    @cached_property
    def truth(self) -> np.ndarray:
        return tags_of(self.spans, len(self.rows.words))

    @cached_property
    def are_whole_words(self) -> np.ndarray:
        """For each text, whether the model could give its very answer."""
        nearest = values_of(self.spans, self.rows.words, self.keys)
        return np.array([a == b for a, b in zip(nearest, self.values, strict=True)])

    def cut(self, places: np.ndarray, most: int) -> list[np.ndarray]:
        """Consecutive words in even runs of about `most` or fewer, with no span cut."""
        if len(places) <= most:
            return [places]
        free = np.flatnonzero(Tags(len(self.keys)).can_start[self.truth[places]])
        wanted = np.linspace(0, len(places), len(places) // most + 1, endpoint=False)
        cuts = np.unique(free[free.searchsorted(wanted, "right") - 1])
        return np.split(places, cuts[1:])

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """What is left out at once: a text, or part of a long one."""
        texts = (np.arange(*ends) for ends in pairwise(self.rows.words.firsts.tolist()))
        return [block for text in texts if len(text) for block in self.cut(text, BLOCK_WORDS)]
