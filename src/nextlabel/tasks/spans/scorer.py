"""Evidence for each word's tag, from models that have a closed form with any row left out."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nextlabel.data.linalg import unit_length
from nextlabel.data.sampling import sample_rows
from nextlabel.features.words import Words
from nextlabel.tasks.spans.crf import Tags

OWN_WIDTH, NEIGHBOUR_WIDTH, WIDTH = 384, 192, 1152
"""A word's features: its state, those of its two neighbours, and a sketch in what is left."""
OWN_SCALE, NEIGHBOUR_SCALE, SKETCH_SCALE = 0.85, 0.37, 0.7
NOISE = 0.8
WORDS_AT_ONCE = 4096
USUAL_WEIGHTS = np.array([3, 3, 3, 3, 0, 0, 0, 0, 1.0])
"""For the kinds of evidence, in their order."""


@dataclass(frozen=True, eq=False)
class Encoded:
    words: Words
    states: np.ndarray

    def lots(self) -> list[np.ndarray]:
        return np.split(np.arange(len(self.words)), range(WORDS_AT_ONCE, len(self.words), WORDS_AT_ONCE))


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


class Scorer:
    """Ridge regression of tags on words' features, and a count of each known word's tags."""

    def __init__(self, tags: Tags, known: Encoded, truth: np.ndarray, names: Encoded) -> None:
        """`names` has a text for each class."""
        self.tags, self.project = tags, Projection(known.states)
        self._rates = (np.bincount(truth, minlength=len(tags)) / len(truth)).astype(np.float32)
        gram, moments = NOISE * np.eye(WIDTH), np.zeros((WIDTH, len(tags)))
        for places in known.lots():
            features = self._features(known, places)
            gram += features.T @ features
            moments += features.T @ self._centred(truth[places])
        root = linalg.cholesky(gram, lower=True, check_finite=False)
        self._weights = linalg.cho_solve((root, True), moments).astype(np.float32)
        self._root = root.astype(np.float32)
        self._vocabulary, entries = np.unique(known.words.keys, return_inverse=True)
        self._counts = np.zeros((len(self._vocabulary), len(tags)), np.float32)
        np.add.at(self._counts, (entries, truth), 1)
        named = self.project(names.states)
        meanings = [named[names.words.of_text(at)].sum(axis=0) for at in range(tags.classes)]
        self.names = unit_length(np.array(meanings))

    def _centred(self, truth: np.ndarray) -> np.ndarray:
        return np.eye(len(self.tags), dtype=np.float32)[truth] - self._rates

    def _features(self, rows: Encoded, places: np.ndarray) -> np.ndarray:
        around = [rows.words.beside(places, step) for step in (-1, 1)]
        needed = np.unique([places, *(others for others, _ in around)])
        states = self.project(rows.states[needed])
        blocks = [OWN_SCALE * states[needed.searchsorted(places)]]
        for others, is_there in around:
            scale = np.float32(NEIGHBOUR_SCALE) * is_there[:, None]
            blocks.append(scale * states[needed.searchsorted(others), :NEIGHBOUR_WIDTH])
        sketch = rows.words.sketch(places, WIDTH - sum(block.shape[1] for block in blocks))
        return np.hstack([*blocks, sketch * (SKETCH_SCALE if states.size else 1)])

    def evidence(self, rows: Encoded, places: np.ndarray) -> np.ndarray:
        """`(kinds, words, tags)`."""
        features, counts = self._features(rows, places), self._counts_of(rows.words.keys[places])
        return self._kinds(features, features @ self._weights, counts)

    def held_out(self, known: Encoded, truth: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
        """`evidence` for blocks of the known words, each as if it had not been learnt from."""
        places, end = np.concatenate(blocks), 0
        features, keys = self._features(known, places), known.words.keys[places]
        targets, counts = self._centred(truth[places]), self._counts_of(keys)
        errors, marked = targets - features @ self._weights, targets + self._rates
        whitened = linalg.solve_triangular(self._root, features.T, lower=True, check_finite=False).T
        for block in blocks:
            own = slice(end, end := end + len(block))
            leverage = whitened[own] @ whitened[own].T
            errors[own] = np.linalg.solve(np.eye(len(block)) - leverage, errors[own])
            counts[own] -= (keys[own, None] == keys[own]) @ marked[own]
        return self._kinds(features, targets - errors, counts)

    def _counts_of(self, keys: np.ndarray) -> np.ndarray:
        entries = self._vocabulary.searchsorted(keys).clip(max=len(self._vocabulary) - 1)
        return self._counts[entries] * (self._vocabulary[entries] == keys)[:, None]

    def _kinds(self, features: np.ndarray, ridge: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Each model speaks for a tag, for its class, for its position, and for no span at all."""
        seen = counts.sum(axis=1, keepdims=True)
        found = np.zeros((len(USUAL_WEIGHTS), *ridge.shape), np.float32)
        models = ridge + self._rates, (counts - seen * self._rates) / (seen + 1)
        for kinds, said in zip((found[:4], found[4:8]), models, strict=True):
            by_class = said[:, 1:].reshape(len(said), self.tags.classes, 4)
            kinds[0, :, 1:] = said[:, 1:]
            kinds[1, :, 1:] = by_class.sum(axis=2).repeat(4, axis=1)
            kinds[2, :, 1:] = np.tile(by_class.sum(axis=1), self.tags.classes)
            kinds[3, :, 0] = said[:, 0]
        found[8, :, 1:] = (features[:, : self.names.shape[1]] @ self.names.T).repeat(4, axis=1)
        return found
