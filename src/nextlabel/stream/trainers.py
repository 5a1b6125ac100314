"""One way to teach weighted rows to each make of model, and a choice among the ways."""

import inspect
import re
import warnings
from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from nextlabel.data.containers import (
    Rows,
    as_dense,
    as_matrix,
    concatenate,
    is_frame,
    is_matrix,
    is_numeric,
    take,
)
from nextlabel.data.sampling import derive_seed
from nextlabel.errors import NextlabelError
from nextlabel.models.fitted import Fitted, fit_quietly, fresh_copy
from nextlabel.models.training import ENOUGH_OF_A_CLASS
from nextlabel.models.validation import as_estimator, is_fitted
from nextlabel.notes import counted, note

REFIT_SHARE = 0.02
"""A model is refitted once its new labels are this share of those it has."""
SHORT_MEMORY = 200
FADE = 0.99
"""What is left of past errors after each answer."""


class Trainer:
    """Classes are given as places in `names`. Weights average about 1."""

    def __init__(self, model: Any, names: np.ndarray, seed: int) -> None:
        self.model, self.names, self.seed = model, names, seed
        self.random = np.random.default_rng(derive_seed(seed, "copies"))

    def learn(self, row: Rows, key: int, weight: float) -> None:
        raise NotImplementedError

    def proba(self, rows: Rows) -> np.ndarray | None:
        """`(rows, classes)`, or None while the model cannot say."""
        raise NotImplementedError

    def copies(self, weight: float) -> int:
        """For a model that takes no weights: a count whose mean is the weight."""
        return int(weight + self.random.random())


class River(Trainer):
    def __init__(self, model: Any, names: np.ndarray, seed: int) -> None:
        super().__init__(deepcopy(model), names, seed)
        last = model
        while hasattr(last, "steps"):
            last = list(last.steps.values())[-1]
        # Some take any keyword and ignore it, so `w` must be named.
        self._takes_weights = "w" in inspect.signature(last.learn_one).parameters
        # River's two-class models know only False and True.
        is_binary = not getattr(model, "_multiclass", True)
        if is_binary and len(names) > 2:
            raise NextlabelError(f"{type(last).__name__} tells only two classes apart.")
        self._targets = names.tolist()
        if is_binary:
            are_flags = set(self._targets) == {0, 1}
            self._targets = list(map(bool, self._targets if are_flags else (0, 1)))

    def learn(self, row: Rows, key: int, weight: float) -> None:
        (features,), target = _records(row), self._targets[key]
        if self._takes_weights:
            self.model.learn_one(features, target, w=weight)
        else:
            for _ in range(self.copies(weight)):
                self.model.learn_one(features, target)

    def proba(self, rows: Rows) -> np.ndarray:
        said = map(self.model.predict_proba_one, _records(rows))
        proba = np.array([[one.get(name, 0.0) for name in self._targets] for one in said], float)
        proba = proba.reshape(-1, len(self.names))
        proba[~(proba.sum(axis=1) > 0)] = 1  # it says nothing before its first label
        return proba / proba.sum(axis=1, keepdims=True)


def _records(rows: Rows) -> list[Any]:
    if is_frame(rows):
        return nw.from_native(rows, eager_only=True).rows(named=True)
    if is_matrix(rows):
        return [dict(enumerate(row)) for row in as_dense(rows).tolist()]
    return list(rows)


class Incremental(Trainer):
    """A model with `partial_fit`. One that is fitted already goes on from there."""

    def __init__(self, model: Any, names: np.ndarray, seed: int) -> None:
        self._is_ready = is_trained(model)
        copy = deepcopy(model) if self._is_ready else fresh_copy(model, seed)
        super().__init__(copy, names, seed)
        self._takes_weights = "sample_weight" in inspect.signature(model.partial_fit).parameters
        self._unseen = set() if self._is_ready else set(range(len(names)))
        self._fitted = Fitted(self.model) if self._is_ready else None

    def learn(self, row: Rows, key: int, weight: float) -> None:
        weights = {"sample_weight": np.array([weight])} if self._takes_weights else {}
        for _ in range(1 if weights else self.copies(weight)):
            self.model.partial_fit(row, self.names[[key]], classes=self.names, **weights)
            self._unseen.discard(key)
            self._fitted = None

    def proba(self, rows: Rows) -> np.ndarray | None:
        if len(self._unseen) > len(self.names) - 2:
            return None
        self._fitted = self._fitted or Fitted(self.model)
        with np.errstate(all="ignore"):  # naive Bayes divides by zero until it has a few rows
            proba = self._fitted.proba_of(self.names, rows)
        proba[~(proba.sum(axis=1) > 0)] = 1 / len(self.names)
        return proba


class Unchanged(Trainer):
    """A fitted model that cannot go on learning. It serves until a refitted one does better."""

    def learn(self, row: Rows, key: int, weight: float) -> None:
        pass

    def proba(self, rows: Rows) -> np.ndarray:
        return Fitted(self.model).proba_of(self.names, rows)


class Refitted(Trainer):
    """Any other model, fitted afresh on the last `memory` labels."""

    def __init__(self, model: Any, names: np.ndarray, seed: int, memory: int) -> None:
        super().__init__(model, names, seed)
        self._given = model
        self._fitted: Fitted | None = None
        self._kept: deque[tuple[Rows, int, float]] = deque(maxlen=memory)
        self._fresh = 0

    def learn(self, row: Rows, key: int, weight: float) -> None:
        self._kept.append((row, key, weight))
        self._fresh += 1

    def proba(self, rows: Rows) -> np.ndarray | None:
        self.catch_up(REFIT_SHARE * len(self._kept))
        return self._fitted.proba_of(self.names, rows) if self._fitted else None

    def catch_up(self, allowed: float = 0) -> None:
        if self._fresh <= allowed or not self._kept:
            return
        each, keys, weights = zip(*self._kept, strict=True)
        counts = np.unique(keys, return_counts=True)[1]
        if len(counts) > 1:
            rows, y = concatenate(each), self.names[list(keys)]
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", ConvergenceWarning)  # few labels often separate
                    fitted = self._fit(rows, y, np.array(weights) / np.mean(weights))
                fitted.proba(take(rows, slice(1)))  # a nearest-neighbour model fails only here
                self._fitted, self.model = fitted, fitted.estimator
            except ValueError as error:
                if self._dropped_gaps(error):
                    self.catch_up()
                    return
                if counts.min() >= ENOUGH_OF_A_CLASS or len(keys) >= ENOUGH_OF_A_CLASS**2:
                    raise
        self._fresh = 0

    def _dropped_gaps(self, error: ValueError) -> bool:
        """Rows kept before there was a model to refuse them would otherwise spoil every fit."""
        whole = [kept for kept in self._kept if not _has_gaps(kept[0])]
        if not re.search("NaN|infinity", str(error)) or len(whole) == len(self._kept):
            return False
        dropped = counted(len(self._kept) - len(whole), "labelled row")
        note(f"Leaving out {dropped} with NaN or infinity, which the model refuses.")
        self._kept = deque(whole, self._kept.maxlen)
        return True

    def _fit(self, rows: Rows, y: np.ndarray, weights: np.ndarray) -> Fitted:
        model = last = fresh_copy(self._given, self.seed)
        prefix = ""
        while hasattr(last, "steps"):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if has_fit_parameter(last, "sample_weight"):
            return fit_quietly(model, rows, y, **{f"{prefix}sample_weight": weights})
        copies = np.repeat(np.arange(len(y)), [self.copies(weight) for weight in weights])
        return fit_quietly(model, take(rows, copies), y[copies])


def _has_gaps(row: Rows) -> bool:
    return is_numeric(row) and not np.isfinite(as_matrix(row).sum())


def is_trained(model: Any) -> bool:
    return hasattr(model, "classes_") and is_fitted(model)


def is_river(model: Any) -> bool:
    return hasattr(model, "learn_one") and hasattr(model, "predict_proba_one")


def trainer_for(model: Any, names: np.ndarray, seed: int, memory: int) -> Trainer:
    if is_river(model):
        return River(model, names, seed)
    if (model := as_estimator(model, to_refit=not hasattr(model, "partial_fit"))) is None:
        raise NextlabelError("A stream learner needs a scikit-learn or river classifier.")
    if hasattr(model, "partial_fit"):
        return Incremental(model, names, seed)
    return Refitted(model, names, seed, memory)


@dataclass
class Candidate:
    trainer: Trainer
    is_weighted: bool
    errors: float = 0.0


class ModelSelector:
    """Copies of a model, trained in different ways, of which the one that errs least is in use.

    Weights undo the bias of choosing, so the weighted copy cannot get stuck. But they add noise, so
    an unweighted one is often better, and after a drift so is one that knows only the latest answers.
    Each guesses at an answer before learning it. Its errors are counted with the row's weight, which
    makes the count a fair one for all the traffic.
    """

    def __init__(
        self, model: Any, names: np.ndarray, seed: int, memory: int, weighted: bool | None
    ) -> None:
        kinds = (True, False) if weighted is None else (weighted,)
        found = [Candidate(trainer_for(model, names, seed, memory), kind) for kind in kinds]
        first = found[0].trainer
        if weighted is None and hasattr(first.model, "fit") and memory > SHORT_MEMORY:
            found.append(Candidate(Refitted(first.model, names, seed, SHORT_MEMORY), False))
        if isinstance(first, Refitted) and is_trained(first.model):
            found.insert(0, Candidate(Unchanged(first.model, names, seed), False))
        self._candidates = found

    @property
    def best(self) -> Trainer:
        return min(self._candidates, key=lambda candidate: candidate.errors).trainer

    def evaluate(self, row: Rows, key: int, weight: float) -> None:
        for candidate in self._candidates if len(self._candidates) > 1 else ():
            proba = candidate.trainer.proba(row)
            is_wrong = proba is None or int(proba[0].argmax()) != key
            candidate.errors = FADE * candidate.errors + weight * is_wrong

    def learn(self, row: Rows, key: int, weight: float) -> None:
        for candidate in self._candidates:
            candidate.trainer.learn(row, key, weight if candidate.is_weighted else 1.0)
