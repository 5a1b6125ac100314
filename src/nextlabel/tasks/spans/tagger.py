"""The model of spans: a small CRF, which learns from held-out rows how far to trust a `Scorer`."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from nextlabel.data.sampling import uniform_keys
from nextlabel.features.words import in_lots
from nextlabel.tasks.spans.crf import Lattice, Tags, fit_crf, tags_of
from nextlabel.tasks.spans.encoded import (
    NO_HINT,
    WORDS_AT_ONCE,
    Encoded,
    Encoding,
    Examples,
    values_of,
)
from nextlabel.tasks.spans.scorer import HINT_WEIGHTS, USUAL_WEIGHTS, Scorer
from nextlabel.tasks.spans.task import Value
from nextlabel.tasks.spans.texts import Texts

HELD_OUT_WORDS, CHAIN_WORDS = 4000, 60
"""The CRF is fitted on so many words, with long texts cut into chains."""
LEAST_CHANCE = 0.35
"""A span raises F1 if its chance is over half of that F1 (Lipton et al. 2014), which is often 0.7."""
CALIBRATION_PRIOR = np.array([1.0, 0.0]), np.array([20.0, 3.0])
"""For the slope and the shift in log odds: the usual values, and the penalties for leaving them."""


class Head:
    """A CRF on the first few kinds of evidence, and the calibration of its whole answers."""

    def __init__(
        self, known: Examples, blocks: list[np.ndarray], evidence: np.ndarray, usual: Sequence[int]
    ) -> None:
        """`evidence` is held out, for those blocks."""
        truth, sizes = known.truth[np.concatenate(blocks)], np.array(list(map(len, blocks)))
        chains = np.array([len(one) for block in blocks for one in known.cut(block, CHAIN_WORDS)])
        tags, weights = Tags(len(known.keys)), np.array(usual, float)
        self.crf = fit_crf(tags, evidence[: len(usual)], truth, chains, weights)
        lattice = self.lattice([evidence], sizes)
        guessed = tags_of(lattice.likely_spans(LEAST_CHANCE), len(truth))
        is_right = ~np.logical_or.reduceat(guessed != truth, sizes.cumsum() - sizes)
        is_right &= known.are_whole_words[known.rows.words.owners[[one[0] for one in blocks]]]
        self._slope, self._shift = _calibration(_log_odds(lattice.log_chances(guessed)), is_right)

    def lattice(self, evidence: Iterable[np.ndarray], sizes: np.ndarray) -> Lattice:
        scores = [self.crf.scores(lot[: len(self.crf.weights)]) for lot in evidence]
        return self.crf.lattice(np.concatenate(scores), sizes)

    def chances(self, lattice: Lattice, guessed: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """Of some taggings. The `guessed` one's is calibrated, and the others share what is left."""
        best, own = lattice.log_chances(guessed), lattice.log_chances(tags)
        sure = expit(self._slope * _log_odds(best) + self._shift)
        share = (np.exp(own) / (1e-9 - np.expm1(best))).clip(max=1)
        return np.where(own == best, sure, (1 - sure) * share)


class Tagger:
    """With hints it has two heads, since rows may also come without any."""

    def __init__(self, encode: Encoding, known: Examples, names: Sequence[str], seed: int) -> None:
        """`names` has some words for each class."""
        self.encode, tags = encode, Tags(len(known.keys))
        self.counts = np.bincount(known.spans.classes, minlength=tags.classes)
        self.scorer = Scorer(tags, known.rows, known.truth, encode(Texts.of(names)))
        # People's labels come first: it is against those that the confidence must hold.
        firsts = np.array([block[0] for block in known.blocks])
        keys = (
            uniform_keys(firsts, seed, "held") + known.are_judged[known.rows.words.owners[firsts]]
        )
        blocks = [known.blocks[at] for at in keys.argsort()]
        blocks = blocks[next(in_lots(list(map(len, blocks)), HELD_OUT_WORDS))]
        evidence = self.scorer.held_out(known.rows, known.truth, blocks)
        self._plain = self._head = Head(known, blocks, evidence, USUAL_WEIGHTS)
        if hints := len(known.rows.hints):
            self._head = Head(known, blocks, evidence, USUAL_WEIGHTS + HINT_WEIGHTS * hints)

    def lattice(self, rows: Encoded, head: Head | None = None) -> Lattice:
        evidence = (self.scorer.evidence(rows, places) for places in rows.lots())
        return (head or self._head).lattice(evidence, rows.words.sizes)

    def held_out_lattice(self, known: Examples) -> Lattice:
        """For the examples that it was fitted on, each as if it had not been among them."""
        lots = in_lots(list(map(len, known.blocks)), WORDS_AT_ONCE)
        evidence = (self.scorer.held_out(known.rows, known.truth, known.blocks[at]) for at in lots)
        return self._head.lattice(evidence, known.rows.words.sizes)

    def guesses(self, lattice: Lattice, rows: Encoded) -> list[Value]:
        return values_of(lattice.likely_spans(LEAST_CHANCE), rows.words, self.encode.keys)

    def predict(
        self, texts: Texts, given: list[Value] | None = None
    ) -> tuple[list[Value], np.ndarray]:
        """Each text's spans, and the chance that they, or those `given`, are the whole answer."""
        rows = self.encode(texts)

        def by(head: Head) -> tuple[list[Value], np.ndarray]:
            values = self.guesses(lattice := self.lattice(rows, head), rows)
            guessed = self.encode.tags(values, rows.words)
            tags = guessed if given is None else self.encode.tags(given, rows.words)
            return values, head.chances(lattice, guessed, tags)

        is_hinted = np.zeros(len(rows.words.sizes), bool)
        is_hinted[rows.words.owners[(rows.hints != NO_HINT).any(axis=0)]] = True
        if is_hinted.all() or not is_hinted.any():
            return by(self._head if is_hinted.any() else self._plain)
        (plain, unaided), (hinted, aided) = by(self._plain), by(self._head)
        values = [both[it] for *both, it in zip(plain, hinted, is_hinted.tolist(), strict=True)]
        return values, np.where(is_hinted, aided, unaided)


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
