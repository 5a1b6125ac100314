"""One round of selection, with no state."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from nextlabel.data.containers import (
    Matrix,
    OutOfCore,
    Rows,
    as_matrix,
    as_rows,
    count,
    form_of,
    is_frame,
    is_numeric,
    is_sparse,
    take,
)
from nextlabel.data.ids import Ids, as_list
from nextlabel.data.labels import class_name, label_codes
from nextlabel.data.linalg import fill_missing
from nextlabel.data.pool import Pool, as_pool
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError, quoted, whole_number
from nextlabel.models.fitted import Fitted
from nextlabel.models.validation import is_fitted, predicts_lists, predicts_numbers
from nextlabel.notes import note
from nextlabel.project import Capability
from nextlabel.query.choose import choose
from nextlabel.query.registry import FEATURES, LABELLED
from nextlabel.query.round import MOST_CANDIDATES, Context, Round
from nextlabel.query.strategy import AUTO, NO_MODEL_YET, Strategy, StrategyLike
from nextlabel.tasks.base import Task, new_task
from nextlabel.tasks.registry import implied_task

TRUSTED = 2**31
"""The label count of a model that comes without its labels."""
MEAN_ROWS = 10_000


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
    """Return the positions in `X` of the `k` rows most worth labelling, best first.

    This is one round of active learning. Nothing is stored; to keep answers, use a `Learner`.

    Parameters
    ----------
    X
        The pool to choose from. It may be None if you give `proba`.
    k
        How many rows to choose.
    model
        A fitted classifier or regressor, or a list of them as a committee. If it is not fitted,
        a copy is fitted on the labelled rows. So is the default model, if you give none.
    strategy
        How rows are chosen, such as "margin" or "margin+facility".
    X_labelled, y_labelled
        The rows labelled so far, and their labels.
    proba
        A model's probabilities for each row, in place of `model`.
    exclude
        Rows not to choose, as positions or a mask.
    seed
        The same seed gives the same picks.
    task
        By default "number" for a regressor, "multilabel" for a model that was fitted on several
        classes a row, and otherwise "classes".

    Examples
    --------
    >>> proba = [[0.9, 0.1], [0.5, 0.5], [0.7, 0.3]]
    >>> select(None, 2, proba=proba, strategy="margin")
    array([1, 2])
    """
    k, seed, strategy = whole_number("k", k), whole_number("seed", seed), Strategy.of(strategy)
    if model is not None and proba is not None:
        raise NextlabelError("Pass model= or proba=, not both.")
    kind = new_task(
        task or implied_task(has_numbers=predicts_numbers(model), has_lists=predicts_lists(model))
    )
    kind.require(Capability.OWN_MODEL, f"task cannot be {quoted(task)} here. Use a Learner.")
    if proba is not None:
        kind.require(Capability.PROBABILITIES, "proba= is for classes. For numbers, pass model=.")
    strategy.check_target(kind.target_class())
    model = kind.checked_model(model, to_refit=False)
    rows: Rows = None if X is None and proba is not None else as_pool(X)
    proba = None if proba is None else _checked_proba(kind.target_class().as_proba(proba), rows)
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
    y = None if y_labelled is None else as_list(kind.answers_in(y_labelled))
    if y is not None and (labelled is None or count(labelled) != len(y)):
        raise NextlabelError("y_labelled needs X_labelled, with one label for each of its rows.")
    y = None if y is None else kind.checked_labels(y)
    try:
        context = _context(kind, rows, labelled, y, model, proba, strategy, seed)
        round_ = Round.over(context, closed, k, seed)
        if strategy.needs_model and not round_.has_model:
            note(NO_MODEL_YET)
            strategy = strategy.before_any_model()
        return choose(strategy, round_, k).rows
    except ValueError:
        check_finite(rows)  # only now, since looking costs as much as scoring
        raise


def _checked_proba(proba: np.ndarray, rows: Rows) -> np.ndarray:
    if rows is not None and len(proba) != count(rows):
        raise NextlabelError(
            f"proba needs a row for each row of X, and a column for each class: got {proba.shape}."
        )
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


def _context(
    task: Task,
    rows: Rows,
    labelled: Rows,
    y: list[Any] | None,
    model: Any,
    proba: np.ndarray | None,
    strategy: Strategy,
    seed: int,
) -> Context:
    is_ready = proba is not None or (model is not None and is_fitted(model))
    classes = list(dict.fromkeys(chain.from_iterable(map(task.names_in, y or ()))))
    context = Context(
        Pool(np.arange(count(proba)) if rows is None else rows),
        partial(_geometry, rows, labelled, model if is_ready else None),
        task.target_class(),
        proba=proba,
        labels=TRUSTED * is_ready if labelled is None else count(labelled),
        classes=len(classes),
    )
    if proba is not None:
        return context
    if is_ready:
        fitted = Fitted(model)
        if y and (strategy.calibrate or LABELLED in strategy.needs) and hasattr(model, "classes_"):
            fitted.columns(np.asarray(y))  # refuses labels that the model does not know
        seen = None if y is None else lambda: (labelled, np.asarray(y))
        return replace(context, model=fitted, inputs=Pool(rows), labelled=seen)
    task.checked_model(model)
    if y is None and strategy.needs_model and (model is not None or strategy.score != AUTO):
        raise NextlabelError(
            f"{strategy.name} needs a fitted model=, or proba=, or X_labelled= and y_labelled=."
        )
    if y is None or not any(label_codes(y)) or not strategy.needs_model:
        return context
    return _after_fitting(context, task, rows, labelled, y, classes, model, seed)


def _after_fitting(
    context: Context,
    task: Task,
    rows: Rows,
    labelled: Rows,
    y: list[Any],
    classes: list[Any],
    model: Any,
    seed: int,
) -> Context:
    """With the unfitted model, or the default, fitted on the labelled rows."""
    from nextlabel.features.corpus import Corpus
    from nextlabel.tasks.estimator import EstimatorTrainer, train_on, with_model
    from nextlabel.tasks.trainer import Snapshot

    check_finite(rows)
    trainer, pool = cast(type[EstimatorTrainer], task.trainer_class), Corpus(rows, Ids(count(rows)))
    seen, names = pool.like(labelled), list(map(class_name, classes))
    snapshot = Snapshot(seen, np.arange(len(y)), trainer.targets(y, classes), seed, names=names)
    default = partial(trainer.default_model, pool, snapshot) if model is None else None
    snapshot = replace(snapshot, model=train_on(snapshot, default() if default else model))
    if snapshot.model.view.of_features:
        context = replace(context, geometry=lambda: (pool.space, seen.space.take()))
    return with_model(context, snapshot, pool, np.arange(0), default)


def _geometry(rows: Rows, labelled: Rows, model: Any) -> tuple[Pool, Matrix]:
    """Numbers as they are; other rows as the pipeline's last step sees them, or as features."""
    if is_numeric(rows):
        return _numeric_geometry(rows, labelled)
    transform = model[:-1].transform if len(getattr(model, "steps", ())) > 1 else None
    if transform and is_numeric(transform(take(rows, slice(1)))):
        seen = None if labelled is None else transform(labelled)
        if isinstance(rows, OutOfCore):
            pool = Pool(rows).through(transform).through(as_matrix)
            return pool, pool.take(slice(1))[:0] if seen is None else as_matrix(seen)
        return _numeric_geometry(transform(rows), seen)
    from nextlabel.features.corpus import Corpus

    corpus = Corpus(rows, Ids(count(rows)))
    seen = corpus.space.take(slice(0)) if labelled is None else corpus.like(labelled).space.take()
    return corpus.space, seen


def _numeric_geometry(rows: Rows, labelled: Rows) -> tuple[Pool, Matrix]:
    pool = Pool(rows).through(as_matrix)
    is_large = len(pool) > MOST_CANDIDATES  # checked as it is read, which spares a pass
    has_gaps = (is_large or check_finite(rows)) | check_finite(labelled)
    seen = pool.take(slice(0)) if labelled is None else as_matrix(labelled)
    if seen.shape[1] != pool.take(slice(0)).shape[1]:
        raise NextlabelError("X_labelled must have the same columns as X.")
    if not has_gaps:
        return pool, seen
    head = pool.take(slice(MEAN_ROWS))
    means = 0.0 if is_sparse(head) else np.ma.masked_invalid(head).mean(axis=0).filled(0)
    return pool.through(partial(_without_gaps, means)), fill_missing(seen, means)


def _without_gaps(means: np.ndarray | float, block: Matrix) -> Matrix:
    return fill_missing(block, means) if check_finite(block) else block
