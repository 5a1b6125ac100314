"""What each word of a file tells the teacher. A rare word can decide a label, and a student would
meet it too seldom to learn that."""

from collections import Counter
from io import BytesIO

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import take
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.features.ngrams import words_of
from nextlabel.shipping.blends import MadeUp
from nextlabel.shipping.inputs import LONG_NUMBER

MOST_WORDS, MOST_CELLS, HOSTS = 6000, 2**19, 2


def words_to_probe(texts: list[str], outputs: int) -> list[str]:
    """The commonest. One that only a single text has could be a secret."""
    counts = Counter(word for text in dict.fromkeys(texts) for word in sorted({*words_of(text)}))
    words = [word for word, size in counts.most_common() if size > 1]
    words = [word for word in words if not LONG_NUMBER.search(word)]
    return sorted(words[: min(MOST_WORDS, MOST_CELLS // outputs)])


def probes(
    corpus: Corpus, columns: list[str], words: list[str], random: np.random.Generator
) -> MadeUp:
    """A few rows again and again, each with its own embedding and one word in its text `columns`."""
    hosts = random.choice(len(corpus), HOSTS)
    rows = as_frame(take(corpus.rows, hosts))[np.arange(HOSTS).repeat(len(words))]
    blanks = (pl.lit("").alias(name) for name in columns[1:])
    at = np.arange(len(rows)), hosts.repeat(len(words))
    mixing = sparse.csr_array((np.ones(len(rows), np.float32), at), (len(rows), len(corpus)))
    return MadeUp(rows.with_columns(pl.Series(columns[0], words * HOSTS), *blanks), mixing)


def effects_file(outputs: np.ndarray) -> bytes:
    """From the teacher's outputs for the probes: how far each word moves each from the usual."""
    effects = outputs.reshape(HOSTS, -1, outputs.shape[1]).mean(axis=0)
    np.save(file := BytesIO(), (effects - np.median(effects, axis=0)).astype(np.float16))
    return file.getvalue()
