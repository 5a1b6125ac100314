"""Generated jobs that each stretch one dimension. `times` is 1 for the usual size, or 10."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse


@dataclass
class Job:
    rows: Any
    truth: np.ndarray
    """Each row's class or number; of preferences, each item's worth."""
    answers: int = 500
    task: str = "classes"

    def answer(self, ids):
        if self.task != "preference":
            return self.truth[np.asarray(ids, int)]
        return np.where(np.greater(*self.truth[np.asarray(ids, int)].T), "first", "second")


def _blobs(random, rows, columns, classes):
    y = random.integers(classes, size=rows)
    centres = random.standard_normal((classes, columns)) * 3 / np.sqrt(columns)
    return centres[y] + random.standard_normal((rows, columns)), y


def _named(y):
    return np.char.add("class ", y.astype(str))


def _table(random, rows):
    X, y = _blobs(random, rows, 10, 5)
    frame = pl.DataFrame(X[:, :8].round(3)).with_columns(
        town=np.char.add("town ", (X[:, 8] * 4).astype(int).astype(str)),
        day=np.datetime64("2020-01-01") + (X[:, 9] * 200).astype("timedelta64[D]"),
    )
    return frame, y


def texts(random, rows, words, classes):
    """Words of Zipf's frequencies, a fifth of them a class's own."""
    y = random.integers(classes, size=rows)
    letters = random.integers(97, 123, (60_000, 6), np.uint8).view("S6").ravel().astype(str)
    common = random.zipf(1.2, (rows, words)) % 50_000
    own = 50_000 + 10 * y[:, None] + random.integers(10, size=(rows, words))
    chosen = letters[np.where(random.random((rows, words)) < 0.2, own, common)]
    return pl.DataFrame({"text": [" ".join(row) for row in chosen.tolist()]}), y


def rows(random, times):
    frame, y = _table(random, 20_000 * times)
    return Job(frame, _named(y))


def columns(random, times):
    X, y = _blobs(random, 5000, 200 * times, 5)
    return Job(pl.DataFrame(X.round(3)), _named(y))


def text_length(random, times):
    frame, y = texts(random, 2000, 300 * times, 5)
    return Job(frame, _named(y))


def classes(random, times):
    frame, y = texts(random, 20_000, 15, 100 * times)
    return Job(frame, _named(y), answers=3000)


def answers(random, times):
    frame, y = _table(random, 15_000 * times)
    return Job(frame, _named(y), answers=10_000 * times)


def sparse_rows(random, times):
    size = 10_000 * times
    y = random.integers(5, size=size)
    places = np.c_[
        random.integers(100_000, size=(size, 40)), 20 * y + random.integers(20, size=size)
    ]
    at = np.arange(size).repeat(41), places.ravel()
    return Job(sparse.csr_array((np.ones(places.size), at), (size, 100_000)), _named(y))


def float64(random, times):
    X, y = _blobs(random, 100_000 * times, 64, 5)
    return Job(X, _named(y))


def numbers(random, times):
    frame, y = _table(random, 20_000 * times)
    return Job(frame, (y + frame["column_0"].to_numpy()).round(2), task="number")


def preferences(random, times):
    frame, y = texts(random, 2000 * times, 30, 20)
    return Job(frame, y + random.random(len(y)), task="preference")


WORKLOADS = {
    make.__name__: make
    for make in (
        *(rows, columns, text_length, classes, answers),
        *(sparse_rows, float64, numbers, preferences),
    )
}
