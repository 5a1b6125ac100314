"""What the other rows' hints say of a row: the default model, trained on the hints.

It serves rows that have no hint, and finds hints that are unlike those of similar rows.
"""

from collections.abc import Hashable
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import numpy as np

from nextlabel.data.duplicates import fingerprints
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_rows
from nextlabel.data.softmax import softmax
from nextlabel.features.cache import digest, drop_outdated, load_arrays, save_arrays
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.kernels import Blocks
from nextlabel.models.training import MOST_KEPT_ROWS, View

MOST_TAUGHT, MOST_CELLS = 10_000, 2**21
FLOOR, FORMAT = 0.01, 1


class Neighbours:
    """A row that it was trained on is known by its content, and scored as if it had been left out."""

    def __init__(self, unfitted: DefaultClassifier, pool: Pool, said: np.ndarray, classes: int):
        """`said` is each row's hinted class, or -1."""
        self.unfitted, self.classes, hinted = unfitted, classes, np.flatnonzero(said >= 0)
        most = min(MOST_TAUGHT, MOST_CELLS // classes)
        hinted = hinted[sample_rows(len(hinted), most, "neighbours")]
        rows = pool.take(hinted)
        # A copy of a row would give its hint away.
        distinct = {key: at for at, key in enumerate(_keys(rows))}
        places = np.fromiter(distinct.values(), np.int64)
        self.rows, self.y, self.taught = rows[places], said[hinted[places]], list(distinct)
        self.places: dict[Hashable, int] = {}
        self.kept = np.zeros((0, classes), np.float32)

    @classmethod
    def of(
        cls, unfitted: DefaultClassifier, corpus: Corpus, said: np.ndarray, classes: int
    ) -> "Neighbours | None":
        """None unless two classes are hinted. It is made once for a corpus and its hints."""
        key = digest(FORMAT, blake2b(said.tobytes()).digest(), classes)
        if corpus.derived.get(cls, [None])[0] != key:
            made, pool = None, View(True, unfitted.preprocessor).of(corpus)
            if (said >= 0).any() and np.ptp((found := cls(unfitted, pool, said, classes)).y):
                name = f"hinted-{digest(key, corpus.cache_key, corpus.recipe)}"
                (made := found).remember(pool, corpus.cache and corpus.cache / name)
            corpus.derived[cls] = key, made
        return corpus.derived[cls][1]

    @cached_property
    def model(self) -> DefaultClassifier:
        blocks = self.unfitted.preprocessor, self.unfitted.sample
        return DefaultClassifier(*blocks, random_state=0).fit(self.rows, self.y)

    def remember(self, pool: Pool, folder: Path | None) -> None:
        """Score the rows that it was trained on, and all those of a pool that is not large."""
        self.places = {key: at for at, key in enumerate(self.taught)}
        others = self.rows[:0]
        if len(pool) <= MOST_KEPT_ROWS:
            rows = pool.take()
            new = {key: at for at, key in enumerate(_keys(rows)) if key not in self.places}
            self.places |= {key: len(self.taught) + at for at, key in enumerate(new)}
            others = rows[np.fromiter(new.values(), np.int64)]
        stored = folder and load_arrays(folder, ["scores"])
        if stored and len(stored["scores"]) == len(self.places):
            self.kept = np.array(stored["scores"])
            return
        self.kept = np.vstack([self._scores(self.model.held_out_logits()), self._fresh(others)])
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
        scores, named = np.zeros((len(logits), self.classes), np.float32), self.model.classes_
        scores[:, named] = np.log(softmax(logits, axis=1) + FLOOR) + np.log(len(named))
        return scores


def _keys(rows: Blocks) -> list[Hashable]:
    """Rounded, since the last digits of a matrix product vary with the size of the block."""
    parts = [rows.named[name] for name in ("table", "words") if name in rows.named]
    if "broad" in rows.named:
        parts.append(rows.named["broad"][:, -16:].round(2))
    return list(zip(*map(fingerprints, parts), strict=True))
