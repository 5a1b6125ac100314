"""What a strategy can read in one round. Each thing is worked out only if some part asks for it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nextlabel.batches.top import sampling_order, top_distinct
from nextlabel.errors import NextlabelError
from nextlabel.models.fitted import Fitted
from nextlabel.pools.containers import Matrix, Rows
from nextlabel.pools.fingerprints import fingerprints
from nextlabel.pools.pool import Pool
from nextlabel.statistics.keys import smallest, stream, uniform_keys


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What is known of the whole pool and of the labelled rows."""

    identity: Pool
    """Rows that are equal here count once in a batch."""
    geometry: Callable[[], tuple[Pool, Matrix]]
    """The pool's features, and those of the rows that are labelled or pending."""
    model: Fitted | None = None
    inputs: Pool | None = None
    """The pool as the model reads it."""
    labelled: Callable[[], tuple[Rows, np.ndarray]] | None = None
    """The labelled rows as the model reads them, and their classes."""
    proba: np.ndarray | None = None
    labels: int = 0
    classes: int = 0
    memo: dict[Hashable, object] = field(default_factory=dict)
    """What one part has worked out and another may need."""


@dataclass(eq=False)
class Round:
    """Strategies number the candidates from 0; `candidates` holds their places in the pool."""

    known: Knowledge
    candidates: np.ndarray
    seed: int
    number: int = 0

    def __len__(self) -> int:
        return len(self.candidates)

    def narrowed(self, rows: np.ndarray) -> "Round":
        return replace(self, candidates=self.candidates[rows])

    def among(self, pool: Pool) -> Pool:
        """The candidates' part of a view of the whole pool."""
        whole = len(self) == len(pool) and self._in_order
        return pool if whole else pool.subset(self.candidates)

    @cached_property
    def _in_order(self) -> bool:
        return bool((self.candidates[1:] > self.candidates[:-1]).all())

    @property
    def has_model(self) -> bool:
        return self.known.model is not None or self.known.proba is not None

    @property
    def proba(self) -> Pool:
        known = self.known
        if known.proba is not None:
            return self.among(Pool(known.proba))
        if known.model is None or known.inputs is None:
            raise NextlabelError(
                "This strategy needs a model: pass model=, proba= or labelled rows."
            )
        return known.model.over(self.among(known.inputs))

    def _geometry(self) -> tuple[Pool, Matrix]:
        if "geometry" not in self.known.memo:
            self.known.memo["geometry"] = self.known.geometry()
        return self.known.memo["geometry"]  # type: ignore[return-value]

    @property
    def features(self) -> Pool:
        return self.among(self._geometry()[0])

    @property
    def covered(self) -> Matrix:
        """The features of the rows that are labelled or pending."""
        return self._geometry()[1]

    def uniform(self, purpose: str, rows: np.ndarray | None = None) -> np.ndarray:
        places = self.candidates if rows is None else self.candidates[rows]
        return uniform_keys(places, self.seed, self.number, purpose)

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(stream(self.seed, self.number, purpose))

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
