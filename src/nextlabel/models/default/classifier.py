"""The default model, as a scikit-learn classifier of `Blocks`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from nextlabel.data.labels import places_in
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.models.default.calibration import Calibration, Replay
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.gaussian_process import guiding_noise, table_kernels
from nextlabel.models.default.kernels import (
    SMALL,
    Blocks,
    Kernel,
    SumKernel,
    inverse_root,
    sum_kernels,
)
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.ridge import KernelRidge, NamePrior, first_kernel, leading_kernel
from nextlabel.models.estimator import Classifier

SUM_NOISE, GUIDING_NOISE = 0.1, 0.3
DOMINANT_SHARES, RARE_ODDS = (0.8, 0.88), 3.0
REJECTED_NOISE, MOST_SCREENED = 10.0, 3000
SHARPNESS = 5.0
LEAST_WEIGHT = 0.02
TIE = 10.0
"""The precision of the prior that a table's members weigh the same. Their held-out scores are
flattered, each to its own degree, by the scales that were learnt on the same labels."""


class DefaultClassifier(Classifier):
    """`preprocessor` made the blocks, and `sample` holds some unlabelled ones. `classes` may include some
    with no label yet, and `names` has each one's name and description, as each encoder embeds them. Unless
    `is_closed`, rows may be of other classes still.

    `predict` favours rare classes, and `predict_proba` does not.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        sample: Blocks,
        classes: Sequence[Any] | None = None,
        names: np.ndarray | None = None,
        random_state: int | None = None,
        is_closed: bool = True,
    ) -> None:
        self.preprocessor, self.sample, self.random_state = preprocessor, sample, random_state
        self.classes, self.names, self.is_closed = classes, names, is_closed

    def _prior(self, block: str | None, names: np.ndarray | None) -> NamePrior | None:
        if block is None or names is None or self.preprocessor.vectors is None:
            return None
        if (small := self.preprocessor.small) is not None:
            of_small, names = np.hsplit(names, [len(small.centre)])
            if block.startswith(SMALL):
                return NamePrior(small, of_small, block)
        return NamePrior(self.preprocessor.vectors, names, block)

    def fit(self, rows: Blocks, y: Any, turns: np.ndarray | None = None) -> Self:
        """`turns` rise in the order in which the rows were chosen. Ties are broken at random."""
        random = np.random.default_rng(self.random_state)
        self.classes_, names = np.unique(y), None
        if self.classes is not None and set(self.classes_.tolist()) <= set(self.classes):
            order = np.argsort(self.classes)  # scikit-learn's tools take the classes to be sorted
            self.classes_ = np.asarray(self.classes)[order]
            names = None if self.names is None else self.names[order]
        codes = places_in(self.classes_.tolist(), np.asarray(y).tolist())
        classes = len(self.classes_)
        onehot = np.eye(classes, dtype=np.float32)[codes]
        even = np.full(classes, 1 / classes, np.float32)
        ridges = [
            KernelRidge(kernel, SUM_NOISE, rows, onehot, even, self._prior(block, names))
            for kernel, block in sum_kernels(rows)
        ]
        tabular: list[Any] = [
            KernelRidge(kernel, noise, rows, onehot, onehot.mean(axis=0))
            for kernel, noise in table_kernels(self.preprocessor, rows, onehot, random)
        ]
        if tabular:
            tabular.append(Forest(rows, codes, classes, random))
        self.members_ = [*ridges, *tabular]
        start = np.full(len(self.members_), SHARPNESS / len(self.members_))
        held_out = np.array([member.held_out for member in self.members_])
        self.weights_ = blend_weights(held_out, codes, start, tied=slice(len(ridges), None))
        self.offsets_ = np.zeros(classes)
        # Where one class dominates, the others would hardly ever be predicted.
        shares = self.decision_proba(self.sample).mean(axis=0)
        self.offsets_ -= np.interp(shares, DOMINANT_SHARES, [0, np.log(RARE_ODDS)])
        self.rows_, self.codes_ = rows, codes
        seed = int(random.integers(2**31))
        replay = Replay(self.preprocessor, self.members_, self.weights_, rows, codes, seed)
        order = np.lexsort([random.random(len(rows)), *([] if turns is None else [turns])])
        self.calibration_ = Calibration(replay, order, classes, self.is_closed)
        return self

    def _blended(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        return softmax(self.offsets_ + self.weighted(scores), axis=1)

    def weighted(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """The logits of the members' scores, before rare classes are favoured."""
        return np.asarray(sum(w * own for w, own in zip(self.weights_, scores, strict=True)))

    def member_scores(self, rows: Blocks) -> list[np.ndarray]:
        return [member.scores(rows) for member in self.members_]

    def logits(self, rows: Blocks) -> np.ndarray:
        return self.weighted(member.scores(rows) for member in self.members_)

    def held_out_logits(self) -> np.ndarray:
        return self.weighted(member.held_out for member in self.members_)

    def decision_proba(self, rows: Blocks) -> np.ndarray:
        """What picks and decisions go by: not calibrated, and with rare classes' odds raised."""
        return self._blended(member.scores(rows) for member in self.members_)

    def decided(self, rows: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """Each row's column in the decision, and its calibrated probabilities."""
        scores = self.member_scores(rows)
        return self._blended(scores).argmax(axis=1), self.calibration_.proba(rows, scores)

    def decided_held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for each training row, from members that did not see it."""
        columns = self._blended(member.held_out for member in self.members_).argmax(axis=1)
        return columns, self.calibration_.held_out_proba()

    def predict_proba(self, rows: Blocks) -> np.ndarray:
        return self.decided(rows)[1]

    def predict(self, rows: Blocks) -> np.ndarray:
        return self.classes_[self.decision_proba(rows).argmax(axis=1)]

    def guide(self) -> tuple[Kernel, float, NamePrior | None]:
        """A kernel for how much one row's label says of another's, a label's noise under it, and
        the probabilities that class names give. It works before any fit, too."""
        kernel, noise = first_kernel(self.sample), SUM_NOISE
        if hasattr(self, "members_"):
            kernel, noise = leading_kernel(self.members_, self.weights_)
            noise = guiding_noise(kernel, noise)
        if isinstance(kernel, SumKernel):
            return kernel, GUIDING_NOISE, self._prior("smooth", self.names)
        return kernel, noise, None

    def relevance(self, rows: Pool, column: int) -> np.ndarray | None:
        """How like one class some texts are, for screening; None if they are not texts.

        It is a ridge towards 0, so a row unlike any labelled one ranks low and not by chance.
        """
        if not {"broad", "words"} <= self.rows_.named.keys():
            return None
        is_sought = self.codes_ == column
        # The sought rows, then a fair spread of the others.
        order = np.lexsort((np.random.default_rng(0).random(len(is_sought)), ~is_sought))
        known, is_sought = self.rows_[order[:MOST_SCREENED]], is_sought[order[:MOST_SCREENED]]
        kernel = SumKernel({"broad": 0.3, "words": 1})
        noise = np.diag(np.where(is_sought, 1, REJECTED_NOISE))
        root = inverse_root(kernel(known, known) + noise, 0)
        dual = root.T @ (root @ is_sought.astype(np.float32))
        scores = rows.map(lambda some: kernel(some, known) @ dual, width=8 * len(known))
        return 1 / (1 + np.exp(-scores))


def blend_weights(
    held_out: np.ndarray, y: np.ndarray, start: np.ndarray, tied: slice = slice(0)
) -> np.ndarray:
    """The members' weights within one softmax, which blends and calibrates at once.

    `held_out` is `(members, rows, classes)`. With few labels the weights stay near `start`, and
    those of the `tied` members nearer still to each other.
    """
    truth = np.eye(held_out.shape[2])[y]
    precision = np.eye(len(start))
    if size := len(start[tied]):
        precision[tied, tied] += TIE * (np.eye(size) - 1 / size)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba, away = log_softmax(np.tensordot(weights, held_out, 1), axis=1), weights - start
        slope = np.tensordot(held_out, np.exp(log_proba) - truth, 2) + precision @ away
        return away @ precision @ away / 2 - (truth * log_proba).sum(), slope

    return minimize(loss, start, jac=True, bounds=[(LEAST_WEIGHT, None)] * len(start)).x
