"""One round of selection, with no state."""

from functools import partial
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, whole_number
from nextlabel.models.accept import as_estimator, is_fitted
from nextlabel.models.fitted import Fitted
from nextlabel.notes import note
from nextlabel.pools.containers import (
    Matrix,
    Rows,
    as_matrix,
    as_rows,
    count,
    is_frame,
    is_numeric,
    is_sparse,
)
from nextlabel.pools.finite import check_finite, fill_missing
from nextlabel.pools.ids import Ids, as_list
from nextlabel.pools.pool import Pool
from nextlabel.strategies.choose import choose
from nextlabel.strategies.registry import FEATURES, LABELLED
from nextlabel.strategies.round import Guide, Knowledge, Round
from nextlabel.strategies.strategy import AUTO, Strategy, StrategyLike

NO_MODEL_YET = (
    "No model is in use yet, as it needs labels of two classes: these rows cover the pool."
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
) -> np.ndarray:
    """The positions in `X` of the `k` rows most worth labelling, best first.

    `model` is a fitted classifier, or a list of them as a committee.
    An unfitted one, or the default, is fitted on the labelled rows.
    `proba` gives a model's outputs in its place, and `X` may then be None. `exclude` takes
    positions or a mask.

    >>> proba = [[0.9, 0.1], [0.5, 0.5], [0.7, 0.3]]
    >>> select(None, 2, proba=proba, strategy="margin")
    array([1, 2])
    """
    k, seed, strategy = whole_number("k", k), whole_number("seed", seed), Strategy.of(strategy)
    if model is not None and proba is not None:
        raise NextlabelError("Pass model= or proba=, not both.")
    model = as_estimator(model, to_refit=False)
    rows: Rows = None if X is None and proba is not None else as_rows(X)
    proba = None if proba is None else _checked_proba(proba, rows)
    if rows is None and FEATURES in strategy.needs:
        if strategy.score != AUTO:
            raise NextlabelError(f"{strategy.name} needs the rows' features: pass X.")
        strategy = Strategy("margin")
    size = count(proba if rows is None else rows)
    candidates = _candidates(size, exclude)
    if not k or not len(candidates):
        return np.arange(0)
    labelled: Rows = None if X_labelled is None else as_rows(X_labelled)
    if is_frame(rows) and is_frame(labelled) and set(rows.columns) == set(labelled.columns):
        labelled = labelled[list(rows.columns)]
    y = None if y_labelled is None else as_list(y_labelled)
    if y is not None and (labelled is None or count(labelled) != len(y)):
        raise NextlabelError("y_labelled needs X_labelled, with one label for each of its rows.")
    try:
        known = _knowledge(rows, labelled, y, model, proba, strategy, seed)
        round_ = Round(known, candidates, seed)
        if strategy.needs_model and not round_.has_model:
            note(NO_MODEL_YET)
            strategy = strategy.before_any_model()
        return choose(strategy, round_, k).rows
    except ValueError:
        check_finite(rows)  # only now, since looking costs as much as scoring
        raise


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
    if proba.size and not (
        proba.min() >= 0 and abs(proba @ np.ones(proba.shape[-1], proba.dtype) - 1).max() < 0.02
    ):
        raise NextlabelError("Each row of proba must be 0 or more and sum to 1. Are these logits?")
    return proba


def _candidates(size: int, exclude: Any) -> np.ndarray:
    if (
        exclude is None
        or not (exclude := np.asarray(list(exclude) if isinstance(exclude, set) else exclude)).size
    ):
        return np.arange(size)
    is_mask = exclude.dtype == bool and exclude.shape == (size,)
    if not (
        is_mask or (exclude.dtype.kind in "iu" and exclude.min() >= 0 and exclude.max() < size)
    ):
        raise NextlabelError(
            f"exclude takes positions from 0 to {size - 1}, or a mask of that length."
        )
    is_open = np.ones(size, bool)
    is_open[exclude] = False
    return np.flatnonzero(is_open)


def _knowledge(
    rows: Rows,
    labelled: Rows,
    y: list[Any] | None,
    model: Any,
    proba: np.ndarray | None,
    strategy: Strategy,
    seed: int,
) -> Knowledge:
    identity = Pool(np.arange(count(proba)) if rows is None else rows)
    sizes = {"labels": 0 if labelled is None else count(labelled), "classes": len(set(y or ()))}
    if proba is None and not (model is not None and is_fitted(model)):
        return _learn(rows, labelled, y, model, strategy, seed, sizes)
    fitted = None if model is None else Fitted(model)
    if (
        fitted
        and y
        and (strategy.calibrate or LABELLED in strategy.needs)
        and hasattr(model, "classes_")
    ):
        fitted.columns(np.asarray(y))  # refuses labels that the model does not know
    if labelled is None:
        sizes["labels"] = 2**31  # a model that comes with no labels is taken on trust
    return Knowledge(
        identity,
        partial(_geometry, rows, labelled, model),
        fitted,
        None if rows is None else Pool(rows),
        None if y is None else lambda: (labelled, np.asarray(y)),
        proba,
        sizes["labels"],
        sizes["classes"],
    )


def _learn(
    rows: Rows,
    labelled: Rows,
    y: list[Any] | None,
    model: Any,
    strategy: Strategy,
    seed: int,
    sizes: dict[str, int],
) -> Knowledge:
    """Fit the unfitted or the default model, if the strategy needs one and there are labels."""
    geometry = partial(_geometry, rows, labelled, None)
    if model is not None:
        as_estimator(model, to_refit=True)
    if y is None and strategy.needs_model and (model is not None or strategy.score != AUTO):
        raise NextlabelError(
            f"{strategy.name} needs a fitted model=, or proba=, or X_labelled= and y_labelled=."
        )
    if y is None or sizes["classes"] < 2 or not strategy.needs_model:
        return Knowledge(Pool(rows), geometry)
    from nextlabel.features.corpus import Corpus
    from nextlabel.models.default.setup import default_model
    from nextlabel.models.training import as_targets, train
    from nextlabel.tasks.classes import class_name

    corpus = Corpus(rows, Ids(count(rows)))
    check_finite(rows)
    seen = corpus.like(labelled)
    places = {name: at for at, name in enumerate(dict.fromkeys(y))}
    names = as_targets([class_name(name) for name in places])
    codes = np.array([places[name] for name in y])
    is_default = model is None
    model = default_model(corpus, list(places)) if is_default else model
    trained = train(model, seen, np.arange(len(y)), codes, names, seed)

    def guide() -> Guide:
        view = trained.view
        return Guide(view.of(corpus), view.of(seen), *trained.model.estimator.guide())

    return Knowledge(
        Pool(rows),
        (lambda: (corpus.space, seen.space.take())) if trained.view.of_features else geometry,
        trained.model,
        trained.view.of(corpus),
        lambda: (trained.view.of(seen).take(), names[codes]),
        None,
        sizes["labels"],
        sizes["classes"],
        guide=guide if is_default else None,
    )


def _geometry(rows: Rows, labelled: Rows, model: Any) -> tuple[Pool, Matrix]:
    """Numbers as they are; other rows as the pipeline's last step sees them, or as features."""
    if is_numeric(rows):
        pool = Pool(rows).through(as_matrix)
        has_gaps = check_finite(rows) | check_finite(labelled)
        seen = pool.take(slice(0)) if labelled is None else as_matrix(labelled)
        if seen.shape[1] != pool.take(slice(0)).shape[1]:
            raise NextlabelError("X_labelled must have the same columns as X.")
        if not has_gaps:
            return pool, seen
        head = pool.take(slice(10_000))
        means = 0.0 if is_sparse(head) else np.ma.masked_invalid(head).mean(axis=0).filled(0)
        return pool.through(partial(fill_missing, values=means)), fill_missing(seen, means)
    if len(getattr(model, "steps", ())) > 1 and is_numeric(
        model[:-1].transform(Pool(rows).take(slice(1)))
    ):
        transform = model[:-1].transform
        return _geometry(transform(rows), None if labelled is None else transform(labelled), None)
    from nextlabel.features.corpus import Corpus

    corpus = Corpus(rows, Ids(count(rows)))
    seen = corpus.space.take(slice(0)) if labelled is None else corpus.like(labelled).space.take()
    return corpus.space, seen
