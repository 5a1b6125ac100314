"""The default model of several classes for a row, as a scikit-learn classifier of `Blocks`."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_rows
from nextlabel.models.default.gaussian_process import table_kernels
from nextlabel.models.default.kernels import SMALL, Blocks, Kernel, SumKernel, even_kernel
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.estimator import Classifier
from nextlabel.tasks.multilabel.decision import ONE, best_threshold
from nextlabel.tasks.multilabel.logistic import fit_each, fit_shared, weighted
from nextlabel.tasks.multilabel.model.names import Names
from nextlabel.tasks.multilabel.model.partial import PartialForest, PartialRidge
from nextlabel.tasks.multilabel.model.words import Keywords

NOISE = 0.3
NAME_WEIGHT, MEMBER_WEIGHT = 1.2, 5.0
"""What the weights of the names' scores, and of the members', add up to before any label."""
RIVALS_PRIOR, CLASS_PRIORS = (0.0, 0.5), [(0.0, 0.5), (0.0, 0.2)]
USUAL_LOGIT, FEWEST_RIVALS = -2.0, 0.05
MOST_CELLS = 250_000
"""The blend is fitted on a sample of the labelled rows with about this many answers about a class."""


class DefaultMultiLabel(Classifier):
    """`preprocessor` made the blocks, and `sample` holds some unlabelled ones.

    Several members score each class, and one logistic regression blends their held-out scores. All
    classes share its weights, so a rare class gains from what the common ones show of each member.
    """

    gives_probabilities = True

    def __init__(
        self,
        preprocessor: Preprocessor,
        sample: Blocks,
        names: Names | None = None,
        classes: Sequence[Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.preprocessor, self.sample, self.names = preprocessor, sample, names
        self.classes, self.random_state = classes, random_state

    def fit(self, rows: Blocks, y: Any) -> Self:
        """`y` has a 0/1 column for each class, with NaN where a row's answer does not say."""
        y = np.asarray(y, np.float32)
        self.classes_ = np.arange(y.shape[1]) if self.classes is None else np.asarray(self.classes)
        self.rate_ = float((np.nansum(y) + 1) / (np.count_nonzero(~np.isnan(y)) + 2))
        some = sample_rows(len(y), MOST_CELLS // y.shape[1] + 1, "blend")
        terms = [ONE, *(self.names.scores(rows) if self.names else ())]
        priors = [(logit(self.rate_) - 1, 3.0), *_shared_by(len(terms) - 1, NAME_WEIGHT, 0.5)]
        self.name_weights_ = fit_shared(_of(terms, some), y[some], priors)
        by_names = self._by_names(terms, y.shape)
        self.name_means_ = by_names.mean(axis=0)
        self.members_ = self._members(rows, y, by_names - self.name_means_)
        terms = self._terms(terms, [member.held_out for member in self.members_], y.shape)
        priors += _shared_by(len(self.members_), MEMBER_WEIGHT, 3.0)
        self.first_weights_ = fit_shared(_of(terms, some), y[some], priors)
        terms.append(_rivals(weighted(self.first_weights_, terms)))
        self.weights_ = fit_shared(_of(terms, some), y[some], [*priors, RIVALS_PRIOR])
        logits = weighted(self.weights_, terms)
        own = [ONE, logits - USUAL_LOGIT]
        self.class_weights_ = fit_each(_of(own, some), y[some], CLASS_PRIORS, logits[some])
        self.held_out_ = expit(logits + weighted(self.class_weights_, own))
        """The probabilities of each training row, from members that did not see it."""
        self.threshold_ = best_threshold(self.predict_proba(self.sample))
        return self

    def _members(self, rows: Blocks, y: np.ndarray, by_names: np.ndarray) -> list[Any]:
        """The ridges fit what the names leave unexplained."""
        random, members = np.random.default_rng(self.random_state), list[Any]()
        known = np.count_nonzero(~np.isnan(y), axis=0)
        rates = ((np.nansum(y, axis=0) + self.rate_) / (known + 1)).astype(np.float32)
        filled = np.where(np.isnan(y), rates, y)
        kernels: list[tuple[Kernel, float]] = (
            [(kernel, NOISE)] if (kernel := _sum_kernel(rows)) else []
        )
        if SMALL + "broad" in rows.named:
            kernels.append((SumKernel({SMALL + "broad": 1}), NOISE))
        kernels += table_kernels(self.preprocessor, rows, filled, random)
        members += (PartialRidge(*one, rows, y - self.rate_ - by_names) for one in kernels)
        if "table" in rows.named:
            members.append(PartialForest(rows, y - self.rate_, random))
        if "words" in rows.named:
            nothing = np.arange(0), by_names[:0]
            named = (self.names.columns, self.names.likeness) if self.names else nothing
            members.append(Keywords(rows, y, self.rate_, *named))
        return members

    def _by_names(self, terms: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        return np.broadcast_to(expit(weighted(self.name_weights_, terms)), shape)

    def _terms(
        self, named: list[np.ndarray], scores: list[np.ndarray], shape: tuple[int, ...]
    ) -> list[np.ndarray]:
        by_names, pairs = self._by_names(named, shape), zip(self.members_, scores, strict=True)
        by_names = by_names - self.name_means_
        return named + [
            own + by_names if isinstance(member, PartialRidge) else own for member, own in pairs
        ]

    def _proba(self, rows: Blocks) -> np.ndarray:
        named = [ONE, *(self.names.scores(rows) if self.names else ())]
        scores = [member.scores(rows) for member in self.members_]
        terms = self._terms(named, scores, (len(rows), len(self.classes_)))
        logits = weighted(self.weights_, [*terms, _rivals(weighted(self.first_weights_, terms))])
        return expit(logits + weighted(self.class_weights_, [ONE, logits - USUAL_LOGIT]))

    def predict_proba(self, rows: Blocks) -> np.ndarray:
        """That each class applies. A row's need not sum to 1."""
        return Pool(rows).map(self._proba, width=16 * len(self.classes_))

    def predict(self, rows: Blocks) -> np.ndarray:
        """A 0/1 column for each class, at the threshold that promises the best F1."""
        return (self.predict_proba(rows) > self.threshold_).astype(int)

    def guide(self) -> tuple[Kernel, float, Callable[[Blocks], np.ndarray] | None]:
        """A kernel for how much one row's label says of another's, a label's noise under it, and
        how like each class's name a row is. It works before any fit, too."""
        by_names = None if self.names is None else self.names.likeness_of
        if not hasattr(self, "members_"):
            return _sum_kernel(self.sample) or even_kernel(self.sample), NOISE, by_names
        weights = self.first_weights_[-len(self.members_) :]
        ridges = [at for at, one in enumerate(self.members_) if isinstance(one, PartialRidge)]
        leading = self.members_[max(ridges, key=weights.__getitem__)]
        return leading.kernel, leading.noise, by_names


def _sum_kernel(rows: Blocks) -> SumKernel | None:
    shares = {"broad": 0.5, "words": 0.3, "opening": 0.2}
    shares = {name: share for name, share in shares.items() if name in rows.named}
    if "broad" in shares and "words" not in shares:
        shares["fine"] = shares["broad"]
    total = sum(shares.values())
    return SumKernel({name: share / total for name, share in shares.items()}) if shares else None


def _shared_by(terms: int, weight: float, deviation: float) -> list[tuple[float, float]]:
    return [(weight / terms, deviation) for _ in range(terms)]


def _of(terms: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    return [term if term is ONE else term[rows] for term in terms]


def _rivals(logits: np.ndarray) -> np.ndarray:
    """The log of how many other classes a row is expected to have. They may crowd this one out."""
    proba = expit(logits)
    return np.log((proba.sum(axis=1, keepdims=True) - proba).clip(0) + FEWEST_RIVALS)
