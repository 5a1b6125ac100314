"""Words and pairs of words, hashed, so that new rows need no vocabulary."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import folded, unit_length
from nextlabel.features.murmur import murmur

WIDTH = 2**18
SKETCH_WIDTH = 512
MOST_CHARACTERS = 20_000
TEXTS_AT_ONCE = 512
START = "\x02"  # how a text opens says much, as with "who" and "when"
# Chinese, Japanese and Thai have no spaces, so each of their characters stands as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0900-\u0dff"  # Indic vowel signs, which \w leaves out
WORD = rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{_MARKS}])+"
TOKEN = rf"{WORD}|[^\w\s]"


def ngrams(texts: Sequence[str]) -> Matrix:
    """Unit-length rows of which words and pairs occur. Punctuation counts as words."""
    lots = (texts[at : at + TEXTS_AT_ONCE] for at in range(0, len(texts) or 1, TEXTS_AT_ONCE))
    return sparse.vstack(list(map(_ngrams, lots)), format="csr")


def _ngrams(texts: Sequence[str]) -> Matrix:
    terms, ends = list[str](), [0]
    for text in texts:
        terms += (words := words_of(START + text[:MOST_CHARACTERS]))
        terms += map(" ".join, pairwise(words))
        ends.append(len(terms))
    cells = (
        np.ones(len(terms), np.float32),
        columns_of(terms).astype(np.int32),
        np.array(ends, np.int32),
    )
    found = sparse.csr_array(cells, shape=(len(texts), WIDTH))
    found.sum_duplicates()
    sizes = np.diff(found.indptr)
    found.data[:] = (1 / np.sqrt(sizes)).repeat(sizes)
    return found


def words_of(text: str) -> list[str]:
    """The single words, as `ngrams` reads them."""
    return re.findall(TOKEN, text.lower())


def columns_of(words: Sequence[str]) -> np.ndarray:
    """Where `ngrams` has each of some words."""
    return abs(murmur(words).astype(np.int64)) % WIDTH


def sketch(words: Matrix) -> np.ndarray:
    """A short dense stand-in for an embedding."""
    return unit_length(folded(words, SKETCH_WIDTH))
