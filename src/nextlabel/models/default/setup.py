"""Make the default model for a pool."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from nextlabel.features.columns import TEXT
from nextlabel.features.corpus import Corpus
from nextlabel.features.embeddings import embed
from nextlabel.features.encoders.encoder import Encoder
from nextlabel.features.features import Features
from nextlabel.features.recipes import TableRecipe
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.kernels import Blocks
from nextlabel.models.default.preprocessor import Preprocessor

PREPROCESSOR_ROWS, SAMPLE_ROWS = 10_000, 1000


def preprocessor_of(corpus: Corpus) -> tuple[Preprocessor, Blocks]:
    """The corpus's preprocessor, and a sample of its rows that has been through it."""

    def sample(size: int) -> Features:
        return corpus.features.take(corpus.sample(size, "lens"))  # a key of the seed

    kept = corpus.shelf.kept
    preprocessor = kept("preprocessor", (), lambda: Preprocessor(sample(PREPROCESSOR_ROWS)))
    return preprocessor, kept("sample", (), lambda: preprocessor(sample(SAMPLE_ROWS)))


def default_regressor(corpus: Corpus) -> Any:
    """An unfitted model of numbers."""
    from nextlabel.models.default.regressor import DefaultRegressor  # it imports scikit-learn

    return DefaultRegressor(*preprocessor_of(corpus))


def default_model(
    corpus: Corpus,
    names: Sequence[Any] = (),
    descriptions: Sequence[str | None] = (),
    is_closed: bool = True,
) -> DefaultClassifier:
    """An unfitted model, which reads the corpus through its `preprocessor`."""
    preprocessor, sample = preprocessor_of(corpus)
    embedded = _embedded(corpus, names, descriptions)
    return DefaultClassifier(preprocessor, sample, names=embedded, is_closed=is_closed)


def _embedded(
    corpus: Corpus, names: Sequence[Any], descriptions: Sequence[str | None]
) -> np.ndarray | None:
    recipe = corpus.recipe
    if not isinstance(recipe, TableRecipe) or not recipe.of_kind(TEXT) or len(names) < 2:
        return None
    if recipe.encoder is None or not are_telling(texts := name_texts(names, descriptions)):
        return None
    encoders = filter(None, (recipe.encoder, recipe.strong_encoder))
    return np.hstack([name_vectors(corpus, texts, encoder) for encoder in encoders])


def name_vectors(corpus: Corpus, texts: Sequence[str], encoder: Encoder) -> np.ndarray:
    cache = corpus.cache and corpus.cache / "names"
    return np.hsplit(embed(texts, encoder, cache, noun="term"), 2)[0]


def name_texts(names: Sequence[Any], descriptions: Sequence[str | None] = ()) -> list[str]:
    """Each class's name as words, and then any description."""
    spaced = [re.sub(r"[_\s]+|(?<=[a-z])(?=[A-Z])", " ", str(name)) for name in names]
    return [": ".join(filter(None, parts)) for parts in zip_longest(spaced, descriptions)]


def are_telling(texts: Sequence[str]) -> bool:
    """Names such as 0 and 1, or "class 0" and "class 1", say nothing."""
    letters = {re.sub(r"[\W\d]", "", text) for text in texts}
    return len(letters) > 1 or (len(texts) == 1 and any(letters))
