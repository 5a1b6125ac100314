"""One round of selection, with no state."""

from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, as_rows, count, form_of, is_frame
from nextlabel.data.ids import as_list
from nextlabel.data.pool import as_pool
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError, choices, quoted, whole_number
from nextlabel.models.validation import as_estimator, predicts_numbers
from nextlabel.notes import note
from nextlabel.query.choose import choose
from nextlabel.query.context import knowledge_of
from nextlabel.query.registry import CLASSES, FEATURES, NUMBER, TASKS
from nextlabel.query.round import Round
from nextlabel.query.scores.uncertainty import are_probabilities
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike

NO_MODEL_YET = (
    "No model is in use yet, as it needs two different answers: these rows cover the pool."
)


def select(
    X: Any,
    k: int,
    *,
    model: Any = None,
    strategy: StrategyLike = AUTO,
    X_labelled: Any = None,
    y_labelled: Any = None,
    proba: Any = None,
    exclude: Any = None,
    seed: int = 0,
    task: str | None = None,
) -> np.ndarray:
    """The positions in `X` of the `k` rows most worth labelling, best first.

    `model` is a fitted classifier or regressor, or a list of them as a committee.
    An unfitted one, or the default, is fitted on the labelled rows.
    `proba` gives a model's outputs in its place, and `X` may then be None. `exclude` takes
    positions or a mask. `task` is "number" for a regressor, and else "classes" unless it is given.

    >>> proba = [[0.9, 0.1], [0.5, 0.5], [0.7, 0.3]]
    >>> select(None, 2, proba=proba, strategy="margin")
    array([1, 2])
    """
    k, seed, strategy = whole_number("k", k), whole_number("seed", seed), Strategy.of(strategy)
    if model is not None and proba is not None:
        raise NextlabelError("Pass model= or proba=, not both.")
    task = task or (NUMBER if predicts_numbers(model) else CLASSES)
    if task not in TASKS:
        raise NextlabelError(f"task cannot be {quoted(task)}. {choices(task, TASKS)}")
    if task == NUMBER and proba is not None:
        raise NextlabelError("proba= is for classes. For numbers, pass model=.")
    strategy.check_task(task)
    model = as_estimator(model, to_refit=False, numbers=task == NUMBER)
    rows: Rows = None if X is None and proba is not None else as_pool(X)
    proba = None if proba is None else _checked_proba(proba, rows)
    if rows is None and FEATURES in strategy.needs:
        if strategy.score != AUTO:
            raise NextlabelError(f"{strategy.name} needs the rows' features: pass X.")
        strategy = Strategy("margin")
    size = count(proba if rows is None else rows)
    closed = _closed(size, exclude)
    if not k or len(closed) == size:
        return np.arange(0)
    labelled: Rows = None if X_labelled is None else as_rows(X_labelled)
    if is_frame(rows) and is_frame(labelled):
        columns = list(form_of(rows).columns)
        labelled = labelled[columns] if set(columns) == set(labelled.columns) else labelled
    y = None if y_labelled is None else as_list(y_labelled)
    if y is not None and (labelled is None or count(labelled) != len(y)):
        raise NextlabelError("y_labelled needs X_labelled, with one label for each of its rows.")
    if y is not None and task == NUMBER:
        y = _checked_numbers(y)
    try:
        known = knowledge_of(rows, labelled, y, model, proba, strategy, seed, task)
        round_ = Round.over(known, closed, k, seed)
        if strategy.needs_model and not round_.has_model:
            note(NO_MODEL_YET)
            strategy = strategy.before_any_model()
        return choose(strategy, round_, k).rows
    except ValueError:
        check_finite(rows)  # only now, since looking costs as much as scoring
        raise


def _checked_numbers(y: list[Any]) -> list[float]:
    for value in y:
        if not (isinstance(value, Real | Decimal) and isfinite(value)):
            raise NextlabelError(f"y_labelled must be finite numbers: got {quoted(value)}.")
    return list(map(float, y))


def _checked_proba(proba: Any, rows: Rows) -> np.ndarray:
    proba = np.asarray(proba)
    proba = proba if proba.dtype in (np.float32, np.float64) else proba.astype(float)
    if proba.ndim == 1:
        proba = np.column_stack([1 - proba, proba])
    elif proba.ndim == 3:
        proba = proba.transpose(1, 0, 2)  # given member by member
    if (
        proba.ndim not in (2, 3)
        or proba.shape[-1] < 2
        or (rows is not None and len(proba) != count(rows))
    ):
        raise NextlabelError(
            f"proba needs a row for each row of X, and a column for each class: got {proba.shape}."
        )
    if not are_probabilities(proba):
        raise NextlabelError("Each row of proba must be 0 or more and sum to 1. Are these logits?")
    return proba


def _closed(size: int, exclude: Any) -> np.ndarray:
    if exclude is None:
        return np.arange(0)
    exclude = np.asarray(list(exclude) if isinstance(exclude, set) else exclude)
    if not exclude.size:
        return np.arange(0)
    if exclude.dtype == bool and exclude.shape == (size,):
        return np.flatnonzero(exclude)
    if not (exclude.dtype.kind in "iu" and exclude.min() >= 0 and exclude.max() < size):
        raise NextlabelError(
            f"exclude takes positions from 0 to {size - 1}, or a mask of that length."
        )
    return np.unique(exclude).astype(np.int64)
