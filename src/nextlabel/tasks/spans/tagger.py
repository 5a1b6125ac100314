"""The model of spans: a small CRF, which learns from held-out rows how far to trust a `Scorer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from nextlabel.data.sampling import shuffled
from nextlabel.features.word_states import WordStates
from nextlabel.features.words import Words, in_lots
from nextlabel.tasks.spans.crf import Lattice, Tags, WordSpans, fit_crf, tags_of
from nextlabel.tasks.spans.scorer import USUAL_WEIGHTS, WORDS_AT_ONCE, Encoded, Scorer
from nextlabel.tasks.spans.task import Value

HELD_OUT_WORDS, BLOCK_WORDS, CHAIN_WORDS = 4000, 500, 60
"""A long text is left out a block at a time, and the CRF is fitted on shorter chains of it."""
LEAST_CHANCE = 0.35
"""A span raises F1 if its chance is over half of that F1 (Lipton et al. 2014), which is often 0.7."""
CALIBRATION_PRIOR = np.array([1.0, 0.0]), np.array([20.0, 3.0])
"""For the slope and the shift in log odds: the usual values, and the penalties for leaving them."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Texts with their spans. A span that has part of a word is taken to have all of it."""

    rows: Encoded
    values: Sequence[Value]
    keys: Sequence[int]

    @cached_property
    def spans(self) -> WordSpans:
        words, places = self.rows.words, {key: at for at, key in enumerate(self.keys)}
        listed = [
            (row, start, end, places[key])
            for row, value in enumerate(self.values)
            for start, end, key in value
        ]
        rows, starts, ends, classes = np.array(listed, np.int64).reshape(-1, 4).T
        shifts = np.cumsum([0, *map(len, words.texts)])
        first = (words.ends + shifts[words.owners]).searchsorted(starts + shifts[rows], "right")
        last = (words.starts + shifts[words.owners]).searchsorted(ends + shifts[rows]) - 1
        last = np.minimum(last, words.firsts[rows + 1] - 1)
        first[1:] = np.maximum(first[1:], last[:-1] + 1)  # two spans may share a word
        return WordSpans(*(one[first <= last] for one in (first, last, classes)))

    @cached_property
    def truth(self) -> np.ndarray:
        return tags_of(self.spans, len(self.rows.words))

    @cached_property
    def are_whole_words(self) -> np.ndarray:
        """For each text, whether the model could give its very answer."""
        nearest = values_of(self.spans, self.rows.words, self.keys)
        return np.array([a == b for a, b in zip(nearest, self.values, strict=True)])

    def cut(self, places: np.ndarray, most: int) -> list[np.ndarray]:
        """Consecutive words in even runs of about `most` or fewer, with no span cut."""
        if len(places) <= most:
            return [places]
        free = np.flatnonzero(Tags(len(self.keys)).can_start[self.truth[places]])
        wanted = np.linspace(0, len(places), len(places) // most + 1, endpoint=False)
        cuts = np.unique(free[free.searchsorted(wanted, "right") - 1])
        return np.split(places, cuts[1:])

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        texts = (np.arange(*ends) for ends in pairwise(self.rows.words.firsts.tolist()))
        return [block for text in texts if len(text) for block in self.cut(text, BLOCK_WORDS)]


def values_of(spans: WordSpans, words: Words, keys: Sequence[int]) -> list[Value]:
    found: list[Value] = [[] for _ in words.texts]
    columns = words.owners[spans.first], words.starts[spans.first], words.ends[spans.last]
    for row, start, end, place in np.column_stack([*columns, spans.classes]).tolist():
        found[row].append([start, end, keys[place]])
    return found


class Tagger:
    def __init__(self, states: WordStates, known: Examples, names: Sequence[str], seed: int):
        """`names` has some words for each class."""
        self.states, self.keys, tags = states, known.keys, Tags(len(known.keys))
        self.counts = np.bincount(known.spans.classes, minlength=tags.classes)
        self.scorer = Scorer(tags, known.rows, known.truth, encode(states, names))
        blocks = [known.blocks[at] for at in shuffled(np.arange(len(known.blocks)), seed, "held")]
        blocks = blocks[next(in_lots(list(map(len, blocks)), HELD_OUT_WORDS))]
        evidence = self.scorer.held_out(known.rows, known.truth, blocks)
        truth, sizes = known.truth[np.concatenate(blocks)], np.array(list(map(len, blocks)))
        chains = [len(chain) for block in blocks for chain in known.cut(block, CHAIN_WORDS)]
        self.crf = fit_crf(tags, evidence, truth, np.array(chains), USUAL_WEIGHTS)
        lattice = self.crf.lattice(self.crf.scores(evidence), sizes)
        guessed = tags_of(lattice.likely_spans(LEAST_CHANCE), len(truth))
        is_right = ~np.logical_or.reduceat(guessed != truth, sizes.cumsum() - sizes)
        is_right &= known.are_whole_words[known.rows.words.owners[[one[0] for one in blocks]]]
        self._calibration = _calibration(_log_odds(lattice.log_chances(guessed)), is_right)

    def lattice(self, rows: Encoded) -> Lattice:
        scores = [self.crf.scores(self.scorer.evidence(rows, places)) for places in rows.lots()]
        return self.crf.lattice(np.concatenate(scores), rows.words.sizes)

    def held_out_lattice(self, known: Examples) -> Lattice:
        """For the examples that it was fitted on, each as if it had not been among them."""
        scores = [
            self.crf.scores(self.scorer.held_out(known.rows, known.truth, known.blocks[lot]))
            for lot in in_lots(list(map(len, known.blocks)), WORDS_AT_ONCE)
        ]
        return self.crf.lattice(np.concatenate(scores), known.rows.words.sizes)

    def guesses(self, lattice: Lattice, words: Words) -> tuple[list[Value], np.ndarray]:
        """Each text's spans, and the chance that they are all right and that none is missing."""
        spans, (slope, shift) = lattice.likely_spans(LEAST_CHANCE), self._calibration
        odds = _log_odds(lattice.log_chances(tags_of(spans, len(words))))
        return values_of(spans, words, self.keys), expit(slope * odds + shift)

    def predict(self, texts: Sequence[str]) -> tuple[list[Value], np.ndarray]:
        rows = encode(self.states, texts)
        return self.guesses(self.lattice(rows), rows.words)


def encode(states: WordStates, texts: Sequence[str]) -> Encoded:
    return Encoded(words := Words.of(texts), states.of(words))


def _log_odds(log_chances: np.ndarray) -> np.ndarray:
    return log_chances - np.log(1e-6 - np.expm1(log_chances))


def _calibration(odds: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Platt's scaling."""
    (usual, penalty), inputs = CALIBRATION_PRIOR, np.column_stack([odds, np.ones(len(odds))])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = inputs @ point, point - usual
        value = penalty @ moved**2 / 2 - log_expit(np.where(is_right, logits, -logits)).sum()
        return value, penalty * moved + (expit(logits) - is_right) @ inputs

    return minimize(loss, usual, jac=True, bounds=[(0.1, None), (None, None)]).x
