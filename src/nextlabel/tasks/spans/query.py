"""Which texts to ask for: those with most doubt for their length, and rare classes first.

Words are costly to encode, so each round reads a few thousand words of the pool. It moves on a
little from round to round, and takes in the rows of the whole pool that are most like rare classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log2

import numpy as np

from nextlabel.data.containers import Matrix, as_dense
from nextlabel.data.linalg import products
from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.features.words import in_lots
from nextlabel.query.auto import exploring_share
from nextlabel.query.registry import FEATURES, Part
from nextlabel.query.round import Round, Target
from nextlabel.tasks.spans.encoded import Encoded
from nextlabel.tasks.spans.tagger import Tagger
from nextlabel.tasks.spans.texts import Texts

SCORED_CHARACTERS, MOST_SCORED, HEAD = 80_000, 2000, 1000
"""Of a long text, only the `HEAD` is read to choose it."""
FRESH_SHARE = 0.02
RAREST, LEADS = 4, 5
"""For each of the rarest classes, so many rows are fetched from the whole pool."""
OVERHEAD = 2
"""What it costs to take up a row, in words."""
MOST_WEIGHED_WORDS, MOST_RARITY = 2000, 4
SETTLED = 0.5
"""How much of the doubt in a word goes when the same word is marked in another text."""


class SpanTarget(Target):
    model = "the model of spans"

    def accepts(self, part: Part) -> bool:
        return part.any_target and part.needs <= {FEATURES}


@dataclass(frozen=True)
class SpanPicker:
    tagger: Tagger
    texts: Callable[[np.ndarray], Texts]
    """Of some rows of the pool."""
    probes: Callable[[np.ndarray], Matrix]
    """For some classes, the features of a row that might have each."""

    def __call__(self, round_: Round, k: int, density: float) -> tuple[np.ndarray, np.ndarray]:
        """As `auto`."""
        scored = self._working_set(round_, k)
        some = round_.narrowed(scored)
        rows = self.tagger.encode(self.texts(some.candidates).heads(HEAD))
        chances, counts = self.tagger.lattice(rows).marginals, self.tagger.counts
        rarity = ((counts.mean() + 1) / (counts + 1)).clip(max=MOST_RARITY**2) ** 0.5
        doubt = (chances * (1 - chances)).clip(0) @ np.append(1, rarity.repeat(4))
        worth = some.weights(density) / (rows.words.sizes + OVERHEAD)
        meanings = self.tagger.scorer.project(rows.states)
        sought = self._sought(some, rows, meanings, k)
        scores = np.zeros(len(round_))
        scores[scored] = worth * np.bincount(rows.words.owners, doubt, len(scored))
        picks = _settle(rows, meanings, doubt, worth, k - len(sought))
        return scored[np.append(sought, picks)], scores

    def _working_set(self, round_: Round, k: int) -> np.ndarray:
        keys = uniform_keys(round_.candidates, round_.seed, "working set")

        def run_from(start: float) -> np.ndarray:
            order = smallest((keys - start) % 1, max(MOST_SCORED, 3 * k))
            sizes = self.texts(round_.candidates[order]).sizes.clip(max=HEAD)
            return order[: max(next(in_lots(sizes, SCORED_CHARACTERS)).stop, 3 * k)]

        if len(first := run_from(0)) == len(round_):
            return np.sort(first)
        # Rounded, so that it stays the same as rows are labelled.
        step = 2.0 ** round(log2(FRESH_SHARE * len(first) / len(round_.context.identity)))
        probes = self.probes(np.argsort(self.tagger.counts, kind="stable")[:RAREST])
        likeness = round_.features.map(lambda rows: as_dense(products(rows, probes)))
        leads = [round_.best(column - column.min(), LEADS) for column in likeness.T]
        return np.unique(np.concatenate([run_from(round_.number * step), *leads]))

    def _sought(self, round_: Round, rows: Encoded, meanings: np.ndarray, k: int) -> np.ndarray:
        """Rows with the words that are most like the names of classes that have no span yet."""
        wanted = round_.share_of(k, exploring_share(round_), "exploring")
        unseen = round_.generator("unseen").permutation(round_.context.unseen)[:wanted]
        if not len(unseen) or not meanings.size:
            return round_.sample(wanted, "exploring") if wanted else np.arange(0)
        likeness = np.zeros((len(round_), len(unseen)))
        np.maximum.at(likeness, rows.words.owners, meanings @ self.tagger.scorer.names[unseen].T)
        return np.column_stack([round_.best(one, wanted) for one in likeness.T]).ravel()[:wanted]


def _settle(
    rows: Encoded, meanings: np.ndarray, doubt: np.ndarray, worth: np.ndarray, k: int
) -> np.ndarray:
    """Greedily. A word is worth more if other doubtful words are like it, until one is picked."""
    words = np.argsort(-doubt * worth[rows.words.owners])[:MOST_WEIGHED_WORDS]
    owners, keys, left = rows.words.owners[words], rows.words.keys[words], doubt[words]
    shared = np.maximum(keys[:, None] == keys, meanings[words] @ meanings[words].T).clip(max=1) ** 2
    picks, worth, left = [], worth.copy(), left * np.sqrt(shared @ left)
    for _ in range(min(k, len(worth))):
        gains = worth * (np.bincount(owners, left, len(worth)) + 1e-12)
        picks.append(best := int(gains.argmax()))
        left *= 1 - SETTLED * shared[owners == best].max(axis=0, initial=0)
        worth[best] = -1
    return np.array(picks, np.int64)
