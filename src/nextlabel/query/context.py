"""What `select` knows, from the arguments that it was given."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.containers import (
    Matrix,
    OutOfCore,
    Rows,
    as_matrix,
    count,
    is_numeric,
    is_sparse,
    take,
)
from nextlabel.data.ids import Ids
from nextlabel.data.linalg import fill_missing
from nextlabel.data.pool import Pool
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError
from nextlabel.models.fitted import Fitted
from nextlabel.models.validation import as_estimator, is_fitted
from nextlabel.query.registry import LABELLED, NUMBER
from nextlabel.query.round import MOST_CANDIDATES, Guide, Knowledge
from nextlabel.query.strategy import AUTO, Strategy
from nextlabel.tasks.classification.classes import class_name, places_in

TRUSTED = 2**31
"""The label count of a model that comes without its labels."""
MEAN_ROWS = 10_000


def knowledge_of(
    rows: Rows,
    labelled: Rows,
    y: list[Any] | None,
    model: Any,
    proba: np.ndarray | None,
    strategy: Strategy,
    seed: int,
    task: str,
) -> Knowledge:
    is_ready = proba is not None or (model is not None and is_fitted(model))
    known = Knowledge(
        Pool(np.arange(count(proba)) if rows is None else rows),
        partial(_geometry, rows, labelled, model if is_ready else None),
        proba=proba,
        labels=TRUSTED * is_ready if labelled is None else count(labelled),
        classes=0 if task == NUMBER else len(set(y or ())),
        task=task,
    )
    if proba is not None:
        return known
    if is_ready:
        fitted = Fitted(model)
        if y and (strategy.calibrate or LABELLED in strategy.needs) and hasattr(model, "classes_"):
            fitted.columns(np.asarray(y))  # refuses labels that the model does not know
        seen = None if y is None else lambda: (labelled, np.asarray(y))
        return replace(known, model=fitted, inputs=Pool(rows), labelled=seen)
    as_estimator(model, to_refit=True, numbers=task == NUMBER)
    if y is None and strategy.needs_model and (model is not None or strategy.score != AUTO):
        raise NextlabelError(
            f"{strategy.name} needs a fitted model=, or proba=, or X_labelled= and y_labelled=."
        )
    if y is None or len(set(y)) < 2 or not strategy.needs_model:
        return known
    return _after_fitting(known, rows, labelled, y, model, seed)


def _after_fitting(
    known: Knowledge, rows: Rows, labelled: Rows, y: list[Any], model: Any, seed: int
) -> Knowledge:
    """With the unfitted model, or the default, fitted on the labelled rows."""
    from nextlabel.features.corpus import Corpus
    from nextlabel.models.default.setup import default_model, default_regressor
    from nextlabel.models.training import as_targets, train

    check_finite(rows)
    corpus = Corpus(rows, Ids(count(rows)))
    seen = corpus.like(labelled)
    if known.task == NUMBER:
        names, codes = None, np.asarray(y)
        estimator = default_regressor(corpus) if model is None else model
    else:
        classes = list(dict.fromkeys(y))
        names, codes = as_targets(list(map(class_name, classes))), places_in(classes, y)
        estimator = default_model(corpus, classes) if model is None else model
    trained = train(estimator, seen, np.arange(len(y)), codes, names, seed)
    inputs, seen_inputs = trained.view.of(corpus), trained.view.of(seen)
    if trained.view.of_features:
        known = replace(known, geometry=lambda: (corpus.space, seen.space.take()))
    if model is None:
        known = replace(
            known, guide=lambda: Guide(inputs, seen_inputs, *trained.model.estimator.guide())
        )
    return replace(
        known,
        model=trained.model,
        inputs=inputs,
        labelled=lambda: (seen_inputs.take(), codes if names is None else names[codes]),
    )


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
