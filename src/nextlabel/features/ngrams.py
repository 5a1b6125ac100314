"""Words and pairs of words, hashed, so that new rows need no vocabulary."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import folded, unit_length

WIDTH = 2**18
SKETCH_WIDTH = 512
MOST_CHARACTERS = 20_000
START = "\x02"  # how a text opens says much, as with "who" and "when"
# Chinese, Japanese and Thai have no spaces, so each of their characters stands as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0900-\u0dff"  # Indic vowel signs, which \w leaves out
WORD = rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{_MARKS}])+"
TOKEN = rf"{WORD}|[^\w\s]"


def ngrams(texts: Sequence[str]) -> Matrix:
    """Unit-length rows of which words and pairs occur. Punctuation counts as words."""
    from sklearn.feature_extraction.text import HashingVectorizer

    if not texts:
        return sparse.csr_array((0, WIDTH), dtype=np.float32)
    hashing = HashingVectorizer(
        token_pattern=TOKEN,
        ngram_range=(1, 2),
        n_features=WIDTH,
        alternate_sign=False,
        binary=True,
        dtype=np.float32,
    )
    return sparse.csr_array(hashing.transform(START + text[:MOST_CHARACTERS] for text in texts))


def words_of(text: str) -> list[str]:
    """The single words, as `ngrams` reads them."""
    return re.findall(TOKEN, text.lower())


def columns_of(words: Sequence[str]) -> np.ndarray:
    """Where `ngrams` has each of some words."""
    from sklearn.utils import murmurhash3_32

    return np.array([abs(murmurhash3_32(word)) % WIDTH for word in words], np.int64)


def sketch(words: Matrix) -> np.ndarray:
    """A short dense stand-in for an embedding."""
    return unit_length(folded(words, SKETCH_WIDTH))
