"""What the other rows' hints say of a row: the default model, trained on the hints.

It serves rows that have no hint, and finds hints that are unlike those of similar rows.
"""

import marshal
from hashlib import blake2b

import numpy as np

from nextlabel.data.duplicates import fingerprints
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.features.corpus import Corpus
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.kernels import Blocks
from nextlabel.models.training import MOST_KEPT_ROWS, Trained, View

MOST_TAUGHT, MOST_CELLS = 10_000, 2**21
FLOOR = 0.01


class Neighbours:
    """A row that it was trained on is known by its content, and scored as if it had been left out."""

    def __init__(
        self, model: DefaultClassifier, columns: np.ndarray, classes: int, others: Blocks
    ) -> None:
        """The model's classes are at `columns` among all of them.

        Its own rows, and some `others`, are scored once and for all.
        """
        self.model, self.columns, self.classes = model, columns, classes
        self.taught, self.knows_answers = len(model.rows_), False
        self.places = {key: at for at, key in enumerate(_keys(model.rows_))}
        new = {key: at for at, key in enumerate(_keys(others)) if key not in self.places}
        self.places |= {key: self.taught + at for at, key in enumerate(new)}
        self.kept = self._scores(model.held_out_logits())
        self.kept = np.vstack([self.kept, self._fresh(others[np.fromiter(new.values(), np.int64)])])

    @classmethod
    def of(
        cls, unfitted: DefaultClassifier, corpus: Corpus, said: np.ndarray, classes: int
    ) -> "Neighbours | None":
        """`said` is each row's hinted class, or -1. None unless two classes are hinted."""

        def make() -> "Neighbours | None":
            pool = View(True, unfitted.preprocessor).of(corpus)
            rows, y = _distinct_sample(pool, said, corpus, min(MOST_TAUGHT, MOST_CELLS // classes))
            if len(named := np.unique(y)) < 2:
                return None
            model = DefaultClassifier(unfitted.preprocessor, unfitted.sample, random_state=0)
            are_kept = corpus.part is None and len(pool) <= MOST_KEPT_ROWS
            return cls(model.fit(rows, y), named, classes, pool.take() if are_kept else rows[:0])

        return corpus.shelf.kept("neighbours", (blake2b(said.tobytes()).digest(), classes), make)

    @classmethod
    def around(cls, trained: Trained) -> "Neighbours":
        """From a default model that has had a judge's answers and people's alike."""
        model, columns = trained.model.estimator, trained.model.columns(trained.names).argsort()
        made = cls(model, columns, len(columns), model.rows_[:0])
        made.knows_answers = True
        return made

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


def _keys(rows: Blocks) -> list[int]:
    """Rounded, since the last digits of a matrix product vary with the size of the block."""
    parts = [rows.named[name] for name in ("table", "words") if name in rows.named]
    if "broad" in rows.named:
        parts.append(rows.named["broad"][:, -16:].round(2))
    return [
        int.from_bytes(blake2b(marshal.dumps(key, 0), digest_size=12).digest())
        for key in zip(*map(fingerprints, parts), strict=True)
    ]
