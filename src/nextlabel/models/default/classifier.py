"""The default model, as a scikit-learn classifier of `Blocks`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from nextlabel.data.labels import places_in
from nextlabel.data.pool import Pool
from nextlabel.models.default.blend import SHARPNESS, blend_weights
from nextlabel.models.default.blocks import Blocks
from nextlabel.models.default.calibration import Calibration
from nextlabel.models.default.forest import Forest
from nextlabel.models.default.kernels import (
    Kernel,
    Mix,
    blended,
    even_kernel,
    inverse_root,
    mixes_for,
)
from nextlabel.models.default.names import NamePrior
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.default.replay import Replay
from nextlabel.models.default.ridge import Ridge
from nextlabel.models.default.scales import processes
from nextlabel.models.softmax import softmax

MIX_NOISE, GUIDING_NOISE = 0.1, 0.3
DOMINANT_SHARES, RARE_ODDS = (0.8, 0.88), 3.0
REJECTED_NOISE, MOST_SCREENED = 10.0, 3000


class DefaultClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`lens` made the blocks, and `sample` holds some unlabelled ones. `classes` may include some
    with no label yet, and `names` has an embedding of each one's name and description. Unless
    `is_closed`, rows may be of other classes still.

    `predict` favours rare classes, and `predict_proba` does not.
    """

    def __init__(
        self,
        lens: Preprocessor,
        sample: Blocks,
        classes: Sequence[Any] | None = None,
        names: np.ndarray | None = None,
        random_state: int | None = None,
        is_closed: bool = True,
    ) -> None:
        self.lens, self.sample, self.classes, self.names = lens, sample, classes, names
        self.random_state, self.is_closed = random_state, is_closed

    def _prior(self, block: str | None, names: np.ndarray | None) -> NamePrior | None:
        if block is None or names is None or self.lens.vectors is None:
            return None
        return NamePrior(self.lens.vectors, names, block)

    def fit(self, rows: Blocks, y: Any, turns: np.ndarray | None = None) -> Self:
        """`turns` rise in the order in which the rows were chosen. Ties are broken at random."""
        random = np.random.default_rng(self.random_state)
        self.classes_, names = np.unique(y), None
        if self.classes is not None and set(self.classes_.tolist()) <= set(self.classes):
            order = np.argsort(self.classes)  # scikit-learn's tools take the classes to be sorted
            self.classes_ = np.asarray(self.classes)[order]
            names = None if self.names is None else self.names[order]
        codes, classes = (
            places_in(self.classes_.tolist(), np.asarray(y).tolist()),
            len(self.classes_),
        )
        onehot = np.eye(classes, dtype=np.float32)[codes]
        even = np.full(classes, 1 / classes, np.float32)
        mixed = [
            Ridge(mix, MIX_NOISE, rows, onehot, even, self._prior(block, names))
            for mix, block in mixes_for(rows)
        ]
        tabular = processes(self.lens, rows, onehot, random)
        if tabular:
            tabular.append(Forest(rows, codes, classes, random))
        self.members_ = [*mixed, *tabular]
        start = np.full(len(self.members_), SHARPNESS / len(self.members_))
        self.weights_ = blend_weights(np.array([m.held_out for m in self.members_]), codes, start)
        self.offsets_ = np.zeros(classes)
        # Where one class dominates, the others would hardly ever be predicted.
        shares = self.decision_proba(self.sample).mean(axis=0)
        self.offsets_ -= np.interp(shares, DOMINANT_SHARES, [0, np.log(RARE_ODDS)])
        self.rows_, self.codes_ = rows, codes
        replay = Replay(
            self.lens, self.members_, self.weights_, rows, codes, int(random.integers(2**31))
        )
        order = np.lexsort([random.random(len(rows)), *([] if turns is None else [turns])])
        self.calibration_ = Calibration(replay, order, classes, self.is_closed)
        return self

    def _blended(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        weighted = (weight * own for weight, own in zip(self.weights_, scores, strict=True))
        return softmax(self.offsets_ + sum(weighted), axis=1)

    def decision_proba(self, rows: Blocks) -> np.ndarray:
        """What picks and decisions go by: not calibrated, and with rare classes' odds raised."""
        return self._blended(member.scores(rows) for member in self.members_)

    def decided(self, rows: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """Each row's column in the decision, and its calibrated probabilities."""
        scores = [member.scores(rows) for member in self.members_]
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
        mixes, fitted = [mix for mix, _ in mixes_for(self.sample)], hasattr(self, "members_")
        weights = self.weights_ if fitted else np.ones(len(mixes))
        if mixes and 2 * weights[: len(mixes)].sum() >= weights.sum():
            return (
                blended(mixes, weights[: len(mixes)]),
                GUIDING_NOISE,
                self._prior("smooth", self.names),
            )
        if fitted:
            return self.members_[len(mixes)].kernel, self.members_[len(mixes)].noise, None
        return even_kernel(self.sample), MIX_NOISE, None

    def relevance(self, rows: Pool, column: int) -> np.ndarray | None:
        """How like one class some texts are, for screening; None if they are not texts.

        It is a ridge towards 0, so a row unlike any labelled one ranks low and not by chance.
        """
        if not {"broad", "words"} <= self.rows_.named.keys():
            return None
        is_sought = self.codes_ == column
        # The sought rows, then a fair spread of the others.
        kept = np.lexsort((np.random.default_rng(0).random(len(is_sought)), ~is_sought))[
            :MOST_SCREENED
        ]
        known, is_sought, kernel = (
            self.rows_[kept],
            is_sought[kept],
            Mix({"broad": 0.3, "words": 1}),
        )
        root = inverse_root(
            kernel(known, known) + np.diag(np.where(is_sought, 1, REJECTED_NOISE)), 0
        )
        dual = root.T @ (root @ is_sought.astype(np.float32))
        return 1 / (
            1 + np.exp(-rows.map(lambda some: kernel(some, known) @ dual, width=8 * len(known)))
        )
