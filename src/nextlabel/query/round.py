"""What a strategy can read in one round. Each thing is worked out only if some part asks for it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nextlabel.data.containers import Matrix, Rows
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import derive_seed, sample_besides, smallest, uniform_keys
from nextlabel.errors import NextlabelError
from nextlabel.models.fitted import Fitted
from nextlabel.query.batches.top import sampling_order, top_distinct
from nextlabel.query.registry import CLASSES
from nextlabel.query.scores.density import density

MOST_CANDIDATES = 2**20
"""A larger pool is sifted, or else stood for by a sample."""
MOST_SAMPLED, SAMPLED_CELLS = 200_000, 2**24
DENSITY_PAIRS = 2e7
DENSITY_REFERENCES = 256, 2000
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Guide:
    """A model's own account of how much one row's label says of another's."""

    rows: Pool
    known: Pool
    """The labelled and pending rows, in the same terms as `rows`."""
    kernel: Callable[[Any, Any], np.ndarray]
    noise: float
    by_names: Callable[[Any], np.ndarray] | None = None
    """Probabilities from the class names alone."""
    variance: Callable[[Any], np.ndarray] | None = None
    """The predictive variance of each row's number."""


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What is known of the whole pool and of the labelled rows."""

    identity: Pool
    """Rows that are equal here count once in a batch."""
    geometry: Callable[[], tuple[Pool, Matrix]]
    """The pool's features, and those of the rows that are labelled, then pending."""
    model: Fitted | None = None
    inputs: Pool | None = None
    """The pool as the model reads it."""
    labelled: Callable[[], tuple[Rows, np.ndarray]] | None = None
    """The labelled rows as the model reads them, and their classes or numbers."""
    proba: np.ndarray | None = None
    """Given in place of a model: `(rows, classes)`, or `(rows, members, classes)`."""
    labels: int = 0
    classes: int = 0
    unseen: tuple[int, ...] = ()
    """The places of the declared classes that have no label yet."""
    guide: Callable[[], Guide] | None = None
    task: str = CLASSES

    @cached_property
    def space(self) -> tuple[Pool, Matrix]:
        """A network's own last layer, or else `geometry`."""
        if self.model is None or self.inputs is None or not self.model.is_network:
            return self.geometry()
        last_layer = self.model.estimator.last_layer
        features = self.inputs.through(last_layer, threaded=False)
        seen = last_layer(self.labelled()[0]) if self.labelled else features.take(slice(1))[:0]
        is_kept = len(features) <= MOST_CANDIDATES
        return Pool(features.map(np.asarray)) if is_kept else features, seen


@dataclass(eq=False)
class Round:
    """Strategies number the candidates from 0; `candidates` holds their places in the pool, in order."""

    known: Knowledge
    candidates: np.ndarray
    seed: int
    number: int = 0
    calibration: Callable[[np.ndarray], np.ndarray] = np.asarray
    whole: tuple[int, np.ndarray] | None = None
    """If the candidates are only a sample: the size of the pool, and its closed rows in order."""
    _kept: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def over(
        cls, known: Knowledge, closed: np.ndarray, k: int, seed: int, number: int = 0
    ) -> "Round":
        """A round for `k` picks among all the rows but `closed`, which is in order."""
        total = len(known.identity)
        if (left := total - len(closed)) <= max(MOST_CANDIDATES, 2 * k):
            return cls(known, np.delete(np.arange(total), closed), seed, number)
        size = max(min(SAMPLED_CELLS // known.identity.cells, MOST_SAMPLED, left), 2 * k)
        sample = sample_besides(closed, total, size, seed, number, "candidates")
        return cls(known, sample, seed, number, whole=(total, closed))

    def on(self, positions: np.ndarray, known: Knowledge | None = None) -> "Round":
        """The same round on other rows of the pool, with all that it has worked out once."""
        other = replace(self, known=known or self.known, candidates=positions, whole=None)
        other._kept = self._kept
        return other

    def __len__(self) -> int:
        return len(self.candidates)

    def narrowed(self, rows: np.ndarray) -> "Round":
        narrow = replace(self, candidates=self.candidates[rows])
        if "density" in vars(self):
            narrow.density = self.density[rows]
        return narrow

    def among(self, pool: Pool) -> Pool:
        """The candidates' part of a view of the whole pool."""
        return pool if len(self) == len(pool) else pool.subset(self.candidates)

    @property
    def has_model(self) -> bool:
        return self.known.model is not None or self.known.proba is not None

    @property
    def model(self) -> Fitted:
        if self.known.model is None:
            raise NextlabelError("This strategy needs the model itself: pass model=, not proba=.")
        return self.known.model

    @property
    def inputs(self) -> Pool:
        assert self.known.inputs is not None
        return self.among(self.known.inputs)

    def labelled(self, why: str) -> tuple[Rows, np.ndarray]:
        """The labelled rows as the model reads them, and their classes or numbers."""
        _ = self.model  # if that is missing too, it is the fault to name
        if self.known.labelled is None:
            raise NextlabelError(f"{why}: pass X_labelled= and y_labelled=.")
        return self.known.labelled()

    def calibrated(self, proba: Pool) -> Pool:
        return proba.through(self.calibration)

    @property
    def proba(self) -> Pool:
        if (given := self.known.proba) is None:
            return self.calibrated(self.model.over(self.inputs))
        pool = self.among(Pool(given))
        return pool if given.ndim == 2 else pool.through(lambda votes: votes.mean(axis=1))

    @property
    def features(self) -> Pool:
        return self.among(self.known.space[0])

    @property
    def covered(self) -> Matrix:
        """The features of the labelled rows, and then of those that are pending."""
        return self.known.space[1]

    @cached_property
    def density(self) -> np.ndarray:
        size = int(np.clip(DENSITY_PAIRS / len(self), *DENSITY_REFERENCES))
        return density(self.features, self.sample(size, "density"))

    def weights(self, power: float) -> np.ndarray:
        """Each candidate's density to a power."""
        return self.density**power if power else np.ones(len(self), np.float32)

    def once(self, name: str, work: Callable[[], Result]) -> Result:
        """Keep what a score worked out, for its batch rule."""
        if name not in self._kept:
            self._kept[name] = work()
        return self._kept[name]

    def uniform(self, purpose: str, rows: np.ndarray | None = None) -> np.ndarray:
        places = self.candidates if rows is None else self.candidates[rows]
        return uniform_keys(places, self.seed, self.number, purpose)

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, self.number, purpose))

    def share_of(self, k: int, share: float, purpose: str) -> int:
        """A share of a batch, rounded at random, so that batches of one get their share too."""
        return min(int(share * k + self.generator(purpose).random()), k) if share else 0

    def sample(self, size: int, purpose: str, weights: np.ndarray | None = None) -> np.ndarray:
        """Up to `size` candidates in order, drawn without replacement."""
        if size >= len(self):
            return np.arange(len(self))
        keys = self.uniform(purpose)
        return np.sort(smallest(keys if weights is None else -sampling_order(weights, keys), size))

    def best(self, scores: np.ndarray, k: int, first: np.ndarray | None = None) -> np.ndarray:
        """Up to `k` distinct candidates: those in `first`, then those that score highest."""
        return top_distinct(scores, k, self.tie_keys, self._identify, first)

    def tie_keys(self, rows: np.ndarray) -> np.ndarray:
        return self.uniform("ties", rows)

    def _identify(self, rows: np.ndarray) -> list[Hashable]:
        return fingerprints(self.known.identity.take(self.candidates[rows]))
