"""Texts cut into words, with each word's place in its text and a sketch of how it is spelt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

_UNSPACED = "".join(
    rf"\p{{Script={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
_ATTACHED = r"[\p{M}\p{Emoji_Modifier}\u{e0020}-\u{e007f}\u{200c}]"
LETTERS = rf"(?:[[\p{{L}}\p{{N}}_]--[{_UNSPACED}]][{_ATTACHED}\u{{200d}}]*)+"
OTHER = rf"\p{{Regional_Indicator}}{{2}}|\S{_ATTACHED}*(?:\u{{200d}}\S{_ATTACHED}*)*"
WORD = f"{LETTERS}|{OTHER}"
"""A run of letters and digits, or any other character with what attaches to it. In scripts that
put no space after a word, or join particles to it, each character is a word. The page has the same.
"""
REACH = 2
"""How many words on each side a word's sketch takes in."""


@dataclass(frozen=True, eq=False)
class Words:
    """Those of some texts, end to end. Places count code points.

    >>> words = Words.of(["Café, 5€", "", "去北京"])
    >>> words.spelt.to_list(), words.starts.tolist(), words.sizes.tolist()
    (['Café', ',', '5', '€', '去', '北', '京'], [0, 4, 6, 7, 0, 1, 2], [4, 0, 3])
    """

    texts: Sequence[str]
    spelt: pl.Series
    starts: np.ndarray
    ends: np.ndarray
    sizes: np.ndarray
    """How many each text has."""

    @classmethod
    def of(cls, texts: Sequence[str], pattern: str = WORD) -> "Words":
        pieces = pl.Series("piece", texts, pl.String).str.extract_all(rf"\s+|{pattern}")
        owners = np.repeat(np.arange(len(texts)), pieces.list.len().to_numpy())
        spelt = pieces.explode().drop_nulls()
        lengths = spelt.str.len_chars().to_numpy().astype(np.int64)
        ends = lengths.cumsum() - np.cumsum([0, *map(len, texts)])[owners]
        is_word = ~spelt.str.contains(r"^\s")
        kept = is_word.to_numpy()
        sizes = np.bincount(owners[kept], minlength=len(texts))
        return cls(texts, spelt.filter(is_word), (ends - lengths)[kept], ends[kept], sizes)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each text's words start, and where the last text's end."""
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def owners(self) -> np.ndarray:
        """Each word's text."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def of_text(self, number: int) -> slice:
        return slice(int(self.firsts[number]), int(self.firsts[number + 1]))

    def beside(self, places: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The words so many steps from some, and which of them are in the same text."""
        others = (places + step).clip(0, len(self) - 1)
        return others, (others == places + step) & (self.owners[others] == self.owners[places])

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each word, whatever its case. It must not be stored."""
        return self.spelt.str.to_lowercase().hash().to_numpy()

    @cached_property
    def _traits(self) -> np.ndarray:
        """`(words, traits)` of hashes: a word's ends, and the words and shapes around it."""
        lower, shape = self.spelt.str.to_lowercase(), self.spelt
        for letters, mark in ((r"\p{Lu}+", "A"), (r"[\p{Ll}\p{Lo}\p{M}]+", "a"), (r"\p{N}+", "0")):
            shape = shape.str.replace_all(letters, mark)
        ends = lower.str.head(3), lower.str.tail(3), lower.str.tail(2)
        traits, shapes = [one.hash().to_numpy() for one in ends], shape.hash().to_numpy()
        for step in range(-REACH, REACH + 1):
            others, is_there = self.beside(np.arange(len(self)), step)
            traits += [self.keys[others] * is_there, shapes[others] * is_there]
        return np.column_stack([pl.Series(t).hash(at).to_numpy() for at, t in enumerate(traits)])

    def sketch(self, places: np.ndarray, width: int) -> np.ndarray:
        """Some words' traits as rows of about unit length, by a count sketch."""
        traits = self._traits[places]
        cells = (traits >> np.uint64(1)) % np.uint64(width)
        signs = (2 * (traits & np.uint64(1)).astype(np.float32) - 1) / traits.shape[1] ** 0.5
        found = np.zeros((len(places), width), np.float32)
        for column, sign in zip(cells.T, signs.T, strict=True):
            found[np.arange(len(places)), column] += sign
        return found


def in_lots(sizes: Sequence[int] | np.ndarray, most: int) -> Iterator[slice]:
    """Runs of items whose sizes come to at most `most`, or else one item.

    >>> list(in_lots([2, 3, 9, 1], 5))
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    totals, start = np.append(0, np.cumsum(sizes)), 0
    while start < len(sizes):
        stop = max(int(totals.searchsorted(totals[start] + most, "right")) - 1, start + 1)
        yield slice(start, stop)
        start = stop
