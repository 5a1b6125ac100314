"""Evidence for each word's tag, from models that have a closed form with any row left out."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from nextlabel.data.linalg import unit_length
from nextlabel.data.sampling import sample_rows
from nextlabel.tasks.spans.crf import Tags
from nextlabel.tasks.spans.encoded import NO_HINT, WORDS_AT_ONCE, Encoded

OWN_WIDTH, NEIGHBOUR_WIDTH, WIDTH = 384, 192, 1152
"""A word's features: its state, those of its two neighbours, and a sketch in what is left."""
OWN_SCALE, NEIGHBOUR_SCALE, SKETCH_SCALE = 0.85, 0.37, 0.7
NOISE = 0.8
USUAL_WEIGHTS, HINT_WEIGHTS = (1, 3, 3, 3, 3, 0, 0, 0, 0), (1, 1, 1, 1, 0)
"""For the kinds of evidence in their order: those that there always are, and each hint's."""
HINT_TRUST = 2
"""A hint is taken to have been right so many times before, on each tag."""


class Projection:
    """Standardises states, and turns them to their principal axes."""

    def __init__(self, states: np.ndarray) -> None:
        sample = states[sample_rows(len(states), WORDS_AT_ONCE, "axes")].astype(np.float32)
        self._centre, deviation = sample.mean(axis=0), sample.std(axis=0)
        self._scale = deviation + 0.1 * deviation.sum() / max(len(deviation), 1) + 1e-6
        standard = self._standard(sample)
        self._axes = np.linalg.eigh(standard.T @ standard)[1][:, ::-1][:, :OWN_WIDTH].copy()

    def _standard(self, states: np.ndarray) -> np.ndarray:
        return unit_length((states.astype(np.float32) - self._centre) / self._scale)

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self._standard(states) @ self._axes


class Tally:
    """How often each tag went with each key, such as a word or the tag that a hint gave."""

    def __init__(self, keys: np.ndarray, truth: np.ndarray, tags: int) -> None:
        self._keys, entries = np.unique(keys, return_inverse=True)
        self._counts = np.zeros((len(self._keys), tags), np.float32)
        np.add.at(self._counts, (entries, truth), 1)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        entries = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return self._counts[entries] * (self._keys[entries] == keys)[:, None]


class Scorer:
    """Ridge regression of tags on words' features, and tallies by the word and by each hint."""

    def __init__(self, tags: Tags, known: Encoded, truth: np.ndarray, names: Encoded) -> None:
        """`names` has a text for each class."""
        self.tags, self.project = tags, Projection(known.states)
        self._rates = (np.bincount(truth, minlength=len(tags)) / len(truth)).astype(np.float32)
        gram, moments = NOISE * np.eye(WIDTH), np.zeros((WIDTH, len(tags)))
        for places in known.lots():
            features = self._features(known, places)
            gram += features.T @ features
            moments += features.T @ (self._one_hot(truth[places]) - self._rates)
        root = linalg.cholesky(gram, lower=True, check_finite=False)
        self._weights = linalg.cho_solve((root, True), moments).astype(np.float32)
        self._root = root.astype(np.float32)
        self._tallies = [Tally(keys, truth, len(tags)) for keys in _keys(known, slice(None))]
        named = self.project(names.states)
        meanings = [named[names.words.of_text(at)].sum(axis=0) for at in range(tags.classes)]
        self.names = unit_length(np.array(meanings))

    def _one_hot(self, tags: np.ndarray) -> np.ndarray:
        return (tags[:, None] == np.arange(len(self.tags))).astype(np.float32)

    def _features(self, rows: Encoded, places: np.ndarray) -> np.ndarray:
        around = [rows.words.beside(places, step) for step in (-1, 1)]
        needed = np.unique([places, *(others for others, _ in around)])
        states = self.project(rows.states[needed])
        blocks = [OWN_SCALE * states[needed.searchsorted(places)]]
        for others, is_there in around:
            scale = np.float32(NEIGHBOUR_SCALE) * is_there[:, None]
            blocks.append(scale * states[needed.searchsorted(others), :NEIGHBOUR_WIDTH])
        sketch = rows.words.sketch(places, WIDTH - sum(block.shape[1] for block in blocks))
        return np.hstack([*blocks, sketch * (SKETCH_SCALE if states.shape[1] else 1)])

    def evidence(self, rows: Encoded, places: np.ndarray) -> np.ndarray:
        """`(kinds, words, tags)`."""
        features, counts = self._features(rows, places), self._counts(rows, places)
        return np.array([*self._kinds(rows, places, features, features @ self._weights, counts)])

    def held_out(self, known: Encoded, truth: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
        """`evidence` for blocks of the known words, each as if it had not been learnt from."""
        places, end = np.concatenate(blocks), 0
        features, marked = self._features(known, places), self._one_hot(truth[places])
        errors = marked - self._rates - features @ self._weights
        counts, keys = self._counts(known, places), _keys(known, places)
        whitened = linalg.solve_triangular(self._root, features.T, lower=True, check_finite=False).T
        for block in blocks:
            own = slice(end, end := end + len(block))
            leverage = whitened[own] @ whitened[own].T
            errors[own] = np.linalg.solve(np.eye(len(block)) - leverage, errors[own])
            for count, key in zip(counts, keys, strict=True):
                count[own] -= (key[own, None] == key[own]) @ marked[own]
        ridge = marked - self._rates - errors
        return np.array([*self._kinds(known, places, features, ridge, counts)])

    def _counts(self, rows: Encoded, places: np.ndarray) -> list[np.ndarray]:
        return [tally(keys) for tally, keys in zip(self._tallies, _keys(rows, places), strict=True)]

    def _kinds(
        self,
        rows: Encoded,
        places: np.ndarray,
        features: np.ndarray,
        ridge: np.ndarray,
        counts: list[np.ndarray],
    ) -> Iterator[np.ndarray]:
        likeness = features[:, : self.names.shape[1]] @ self.names.T
        yield _beside_outside(likeness.repeat(4, axis=1))
        yield from self._in_four_ways(ridge + self._rates)
        yield from self._in_four_ways(self._lift(counts[0]))
        for count, tags, sure in zip(counts[1:], rows.hints, rows.confidences, strict=True):
            said = self._one_hot(tags[places])
            lift = self._lift(count + HINT_TRUST * said) * (tags[places] != NO_HINT)[:, None]
            yield from self._in_four_ways(lift)
            yield said * np.nan_to_num(sure[places] - 0.75)[:, None]

    def _lift(self, counts: np.ndarray) -> np.ndarray:
        """How much commoner than usual each tag is, shrunk where there are few."""
        seen = counts.sum(axis=1, keepdims=True)
        return (counts - seen * self._rates) / (seen + 1)

    def _in_four_ways(self, said: np.ndarray) -> Iterator[np.ndarray]:
        """A model speaks for a tag, for its class, for its position, and for no span at all."""
        by_class = said[:, 1:].reshape(len(said), self.tags.classes, 4)
        yield _beside_outside(said[:, 1:])
        yield _beside_outside(by_class.sum(axis=2).repeat(4, axis=1))
        yield _beside_outside(np.tile(by_class.sum(axis=1), self.tags.classes))
        yield said * (np.arange(len(self.tags)) == 0)


def _keys(rows: Encoded, places: np.ndarray | slice) -> list[np.ndarray]:
    return [rows.words.keys[places], *rows.hints[:, places]]


def _beside_outside(of_spans: np.ndarray) -> np.ndarray:
    return np.pad(of_spans, ((0, 0), (1, 0)))
