"""What a strategy can read in one round. Each thing is worked out only if some part asks for it."""

from collections.abc import Callable, Hashable, Sequence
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
from nextlabel.models.linear import is_logistic
from nextlabel.query.batches.top import sampling_order, top_distinct
from nextlabel.query.registry import Part
from nextlabel.query.scores.density import density
from nextlabel.query.scores.uncertainty import are_probabilities, margin

MOST_CANDIDATES = 2**20
"""A larger pool is prefiltered, or else stood for by a sample."""
MOST_SAMPLED, SAMPLED_CELLS = 200_000, 2**24
SHORTLIST, EARLY_SHORTLIST = 300, 1000
LEAST_RIDGE = 1e-6
DENSITY_PAIRS = 2e7
DENSITY_REFERENCES = 256, 2000
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A model's own account of how much one row's label says of another's."""

    rows: Pool
    known: Pool
    """The labelled and pending rows, in the same terms as `rows`."""
    kernel: Callable[[Any, Any], np.ndarray]
    noise: float
    by_names: Callable[[Any], np.ndarray] | None = None
    """Probabilities from the class names alone."""
    variance: Callable[[Any], np.ndarray] | None = None
    """How widely the numbers of rows like each one scatter about the model's predictions."""


@dataclass(frozen=True, eq=False)
class Context:
    """What is known of the whole pool and of the labelled rows."""

    identity: Pool
    """Rows that are equal here count once in a batch."""
    geometry: Callable[[], tuple[Pool, Matrix]]
    """The pool's features, and those of the rows that are labelled, then pending."""
    target: "Target"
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
    surrogate: Callable[[], Surrogate] | None = None
    hinted: Pool | None = None
    """The pool's probabilities with hints blended in, which have a column for each of `names`."""
    names: Sequence[Any] = ()
    auto: Callable[["Round", int, float], tuple[np.ndarray, np.ndarray]] | None = None
    """A model's own `auto`, if it judges parts of rows and not whole ones."""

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

    context: Context
    candidates: np.ndarray
    seed: int
    number: int = 0
    calibration: Callable[[np.ndarray], np.ndarray] = np.asarray
    whole: tuple[int, np.ndarray] | None = None
    """If the candidates are only a sample: the size of the pool, and its closed rows in order."""
    _kept: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def over(
        cls, context: Context, closed: np.ndarray, k: int, seed: int, number: int = 0
    ) -> "Round":
        """A round for `k` picks among all the rows but `closed`, which is in order."""
        total = len(context.identity)
        if (left := total - len(closed)) <= max(MOST_CANDIDATES, 2 * k):
            return cls(context, np.delete(np.arange(total), closed), seed, number)
        size = max(min(SAMPLED_CELLS // context.identity.cells, MOST_SAMPLED, left), 2 * k)
        sample = sample_besides(closed, total, size, seed, number, "candidates")
        return cls(context, sample, seed, number, whole=(total, closed))

    def on(self, positions: np.ndarray, context: Context | None = None) -> "Round":
        """The same round on other rows of the pool, with all that it has worked out once."""
        other = replace(self, context=context or self.context, candidates=positions, whole=None)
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
        context = self.context
        return any(one is not None for one in (context.model, context.proba, context.hinted))

    @property
    def model(self) -> Fitted:
        if self.context.model is None:
            raise NextlabelError("This strategy needs the model itself: pass model=, not proba=.")
        return self.context.model

    @property
    def inputs(self) -> Pool:
        assert self.context.inputs is not None
        return self.among(self.context.inputs)

    def labelled(self, why: str) -> tuple[Rows, np.ndarray]:
        """The labelled rows as the model reads them, and their classes or numbers."""
        _ = self.model  # if that is missing too, it is the fault to name
        if self.context.labelled is None:
            raise NextlabelError(f"{why}: pass X_labelled= and y_labelled=.")
        return self.context.labelled()

    @property
    def proba(self) -> Pool:
        """The model's own, if there is one."""
        if self.context.model is None and self.context.hinted is not None:
            return self.beliefs
        if (given := self.context.proba) is None:
            return self.model.over(self.inputs).through(self.calibration)
        pool = self.among(Pool(given))
        return pool if given.ndim == 2 else pool.through(lambda votes: votes.mean(axis=1))

    @property
    def beliefs(self) -> Pool:
        """The probabilities by all that is known, hints included."""
        return self.proba if self.context.hinted is None else self.among(self.context.hinted)

    @property
    def features(self) -> Pool:
        return self.among(self.context.space[0])

    @property
    def covered(self) -> Matrix:
        """The features of the labelled rows, and then of those that are pending."""
        return self.context.space[1]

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
        return fingerprints(self.context.identity.take(self.candidates[rows]))


class Target:
    """What a model predicts, as far as strategies need to know.

    Here that is probabilities. A task whose model gives something else hands over a subclass.
    """

    model, outputs, lacks = "the model", "probabilities", "the probabilities of classes"
    """For messages."""
    most_scored = 15_000
    """By `auto`, in one round."""
    exploring = 0.02
    """The share of `auto`'s picks that always explore."""

    def accepts(self, part: Part) -> bool:
        return True

    def as_proba(self, given: Any) -> np.ndarray:
        """A user's probabilities, checked, as `Context.proba` takes them."""
        proba = np.asarray(given)
        proba = proba if proba.dtype in (np.float32, np.float64) else proba.astype(float)
        if proba.ndim == 1:
            proba = np.column_stack([1 - proba, proba])
        elif proba.ndim == 3:
            proba = proba.transpose(1, 0, 2)  # given member by member
        if proba.ndim not in (2, 3) or proba.shape[-1] < 2:
            raise NextlabelError(
                f"proba needs a row for each row of X, and a column for each class: got {proba.shape}."
            )
        if not are_probabilities(proba):
            raise NextlabelError(
                "Each row of proba must be 0 or more and sum to 1. Are these logits? If a row can "
                'have several classes, give task="multilabel".'
            )
        return proba

    def row_score(self, score: Callable[[np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
        """A score of one choice among classes, as a function of this model's probabilities."""
        return score

    def uncertainty(self, round_: Round, surrogate: Surrogate) -> np.ndarray:
        return round_.beliefs.map(margin) if round_.has_model else np.ones(len(round_))

    def shortlist(self, round_: Round, uncertainty: np.ndarray, fewest: int) -> np.ndarray:
        """Until there are a few labels for each class, uncertainty says little, so more get a chance."""
        untrusted = 1 - round_.context.labels / (4 * round_.context.classes + 40)
        return round_.best(uncertainty, max(SHORTLIST, int(EARLY_SHORTLIST * untrusted), fewest))

    def head_proba(self, round_: Round) -> Pool:
        """The candidates' probabilities, for scores that take the model for a logistic head."""
        return round_.proba

    def labelled_proba(self, round_: Round, rows: Rows) -> np.ndarray:
        return round_.calibration(round_.model.proba(rows)).astype(float)

    def ridge(self, final: Any) -> float:
        """The last layer's own penalty, and else 1."""
        strength = getattr(final, "C_", getattr(final, "C", 1)) if is_logistic(final) else 1
        return max(1 / float(np.mean(strength)), LEAST_RIDGE)
