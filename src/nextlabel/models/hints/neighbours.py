"""What the other rows' hints say of a row: the default model, trained on the hints.

It serves rows that have no hint, and finds hints that are unlike those of similar rows.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.duplicates import fingerprints
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.features.cache import digest, drop_outdated, load_arrays, save_arrays
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.kernels import Blocks
from nextlabel.models.training import MOST_KEPT_ROWS, Trained, View

MOST_TAUGHT, MOST_CELLS = 10_000, 2**21
FLOOR, FORMAT = 0.01, 1


class Neighbours:
    """A row that it was trained on is known by its content, and scored as if it had been left out."""

    def __init__(
        self, fit: Callable[[], DefaultClassifier], rows: Blocks, columns: np.ndarray, classes: int
    ) -> None:
        """`fit` gives the model of `rows`, whose classes are at `columns` among all of them."""
        self._fit, self.columns, self.classes = fit, columns, classes
        self.taught, self.knows_answers = len(rows), False
        self.places = {key: at for at, key in enumerate(_keys(rows))}
        self.kept = np.zeros((0, classes), np.float32)

    @classmethod
    def of(
        cls, unfitted: DefaultClassifier, corpus: Corpus, said: np.ndarray, classes: int
    ) -> "Neighbours | None":
        """`said` is each row's hinted class, or -1. None unless two classes are hinted."""
        key = digest(FORMAT, blake2b(said.tobytes()).digest(), classes)
        if corpus.derived.get(cls, [None])[0] != key:
            pool, made = View(True, unfitted.preprocessor).of(corpus), None
            rows, y = _distinct_sample(pool, said, corpus, min(MOST_TAUGHT, MOST_CELLS // classes))
            if len(named := np.unique(y)) > 1:
                model = DefaultClassifier(unfitted.preprocessor, unfitted.sample, random_state=0)
                made = cls(partial(model.fit, rows, y), rows, named, classes)
                name = f"hinted-{digest(key, corpus.cache_key, corpus.recipe, corpus.stage)}"
                are_kept = corpus.part is None and len(pool) <= MOST_KEPT_ROWS
                others = pool.take() if are_kept else rows[:0]
                made.remember(others, corpus.cache and corpus.cache / name)
            corpus.derived[cls] = key, made
        return corpus.derived[cls][1]

    @classmethod
    def around(cls, trained: Trained) -> "Neighbours":
        """From a default model that has had a judge's answers and people's alike."""
        model, columns = trained.model.estimator, trained.model.columns(trained.names).argsort()
        made = cls(lambda: model, model.rows_, columns, len(columns))
        made.knows_answers = True
        made.remember(model.rows_[:0], None)
        return made

    @cached_property
    def model(self) -> DefaultClassifier:
        """Fitted when first needed, since a project's cache may have the scores of all its rows."""
        return self._fit()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "model": self.model, "_fit": None}

    def remember(self, rows: Blocks, folder: Path | None) -> None:
        """Score the rows that it was trained on, and some others, once and for all."""
        new = {key: at for at, key in enumerate(_keys(rows)) if key not in self.places}
        self.places |= {key: self.taught + at for at, key in enumerate(new)}
        stored = folder and load_arrays(folder, ["scores"])
        if stored and len(stored["scores"]) == self.taught + len(new):
            self.kept = np.array(stored["scores"])
            return
        others = self._fresh(rows[np.fromiter(new.values(), np.int64)])
        self.kept = np.vstack([self._scores(self.model.held_out_logits()), others])
        if folder:
            drop_outdated(folder)
            save_arrays(folder, {"scores": self.kept})

    def scores(self, rows: Blocks) -> np.ndarray:
        """Log probabilities, less that of an even guess. A class that no hint names has 0."""
        places = np.array([self.places.get(key, -1) for key in _keys(rows)], np.int64)
        scores, new = self.kept[places], np.flatnonzero(places < 0)
        scores[new] = self._fresh(rows[new])
        return scores

    def _fresh(self, rows: Blocks) -> np.ndarray:
        return self._scores(self.model.logits(rows)) if len(rows) else self.kept[:0]

    def _scores(self, logits: np.ndarray) -> np.ndarray:
        scores, named = np.zeros((len(logits), self.classes), np.float32), self.columns
        scores[:, named] = np.log(softmax(logits, axis=1) + FLOOR) + np.log(len(named))
        return scores


def _distinct_sample(
    pool: Pool, said: np.ndarray, corpus: Corpus, most: int
) -> tuple[Blocks, np.ndarray]:
    """Rows that have a hint, and their hints. A copy of a row would give its hint away."""
    rows = pool.take(hinted := corpus.sample(most, "neighbours", among=np.flatnonzero(said >= 0)))
    places = np.fromiter({key: at for at, key in enumerate(_keys(rows))}.values(), np.int64)
    return rows[places], said[hinted[places]]


def _keys(rows: Blocks) -> list[Hashable]:
    """Rounded, since the last digits of a matrix product vary with the size of the block."""
    parts = [rows.named[name] for name in ("table", "words") if name in rows.named]
    if "broad" in rows.named:
        parts.append(rows.named["broad"][:, -16:].round(2))
    return list(zip(*map(fingerprints, parts), strict=True))
