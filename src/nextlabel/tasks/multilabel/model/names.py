"""What the classes' names and descriptions say of a text, before any label."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from nextlabel.data.containers import take
from nextlabel.data.linalg import unit_length
from nextlabel.data.sampling import sample_rows
from nextlabel.features.columns import TEXT
from nextlabel.features.corpus import Corpus
from nextlabel.features.ngrams import columns_of, words_of
from nextlabel.features.recipes import TableRecipe
from nextlabel.models.default.kernels import Blocks
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.setup import are_telling, name_texts, name_vectors
from nextlabel.tasks.multilabel.model.words import soft_maximum

COUNTED_ROWS, COUNTED_CHARACTERS, MOST_WORDS, FEW_WORDS = 10_000, 2000, 4000, 200
SHARPNESS, USUAL_LEAD = 8, 3
USUAL_WORDS = 5
"""What all names have in common is taken off them. The mean word counts for this many names in it."""


class Names:
    """Scores a text twice for each class: by its nearest word, and as a whole.

    A text's embedding is mostly of its main topic, so its other classes show only in single words.
    Without an encoder, a word is like a name only if it is in it.
    """

    def __init__(
        self,
        corpus: Corpus,
        recipe: TableRecipe,
        preprocessor: Preprocessor,
        sample: Blocks,
        names: list[str],
        texts: list[str],
    ) -> None:
        parts = [[word for word in words_of(name) if word.isalnum()] for name in names]
        common = _commonest_words(corpus, recipe) if recipe.encoder else []
        words = list(dict.fromkeys([*(word for some in parts for word in some), *common]))
        places, self.columns = {word: at for at, word in enumerate(words)}, columns_of(words)
        self.likeness = np.zeros((len(words), len(names)), np.float32)
        """Of each of the words in `columns` to each class, from 0 to 1."""
        self.directions = None
        if recipe.encoder is None or (space := preprocessor.vectors) is None:
            for at, some in enumerate(parts):
                self.likeness[[places[word] for word in some], at] = 1
        else:
            vectors, wholes = (name_vectors(corpus, x, recipe.encoder) for x in (words, texts))
            usual = vectors.mean(axis=0)
            vectors, own = unit_length(vectors - usual), unit_length(wholes - usual)
            for at, some in enumerate(parts):
                forms = np.vstack([own[at], vectors[[places[word] for word in some]]])
                self.likeness[:, at] = (vectors @ forms.T).max(axis=1).clip(0, 1)
            if strong := recipe.strong_encoder:  # whose embeddings the block `fine` then holds
                few = words[:: len(words) // FEW_WORDS + 1]
                usual = name_vectors(corpus, few, strong).mean(axis=0)
                wholes = name_vectors(corpus, texts, strong)
            shared = (wholes.sum(axis=0) + USUAL_WORDS * usual) / (len(names) + USUAL_WORDS)
            # The text's own embedding comes first among the vectors.
            if len(usual) <= len(space.centre):
                self.directions = unit_length((wholes - shared) @ space.to_fine[: len(usual)]).T
        self.scales = [
            (raw.mean(axis=0), raw.std(axis=0).mean() + 0.01) for raw in self._raw(sample)
        ]

    def __deepcopy__(self, memo: Any) -> "Names":
        return self  # never changed, and copied with every clone of a model

    def _raw(self, rows: Blocks) -> list[np.ndarray]:
        found = [soft_maximum(rows.named["words"][:, self.columns], self.likeness, SHARPNESS)]
        return found if self.directions is None else [*found, rows.named["fine"] @ self.directions]

    def scores(self, rows: Blocks) -> list[np.ndarray]:
        """Each is `(rows, classes)`, in deviations from the class's mean over the pool."""
        pairs = zip(self._raw(rows), self.scales, strict=True)
        return [(raw - mean) / spread for raw, (mean, spread) in pairs]

    def likeness_of(self, rows: Blocks) -> np.ndarray:
        """From 0 to 1, for finding the first row of a class."""
        return expit(np.mean(self.scores(rows), axis=0) - USUAL_LEAD)


def names_of(
    corpus: Corpus,
    preprocessor: Preprocessor,
    sample: Blocks,
    names: Sequence[Any],
    descriptions: Sequence[str | None],
) -> Names | None:
    """None unless the rows have text, and the names say something."""
    recipe, texts = corpus.recipe, name_texts(names, descriptions)
    if not (isinstance(recipe, TableRecipe) and recipe.of_kind(TEXT) and are_telling(texts)):
        return None
    make = partial(Names, corpus, recipe, preprocessor, sample, name_texts(names), texts)
    return corpus.shelf.kept("names", (name_texts(names), texts), make)


def _commonest_words(corpus: Corpus, recipe: TableRecipe) -> list[str]:
    rows = take(corpus.rows, sample_rows(len(corpus), COUNTED_ROWS, "words"))
    texts = (text[:COUNTED_CHARACTERS] for text in recipe.texts(recipe.used(rows)))
    counts = Counter(word for text in texts for word in dict.fromkeys(words_of(text)))
    return [word for word, _ in counts.most_common(MOST_WORDS)]
