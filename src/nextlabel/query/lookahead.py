"""Expected error reduction: by a one-step update where the model allows, else by refitting."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix, as_dense, concatenate, count, is_sparse, take
from nextlabel.data.linalg import gaussian, products, squared_distances, typical
from nextlabel.models.fitted import KernelClassifier, fit_quietly, fresh_copy
from nextlabel.models.linear import is_logistic
from nextlabel.query.heads import (
    MOST_FEATURES,
    head_rows,
    labelled_head_rows,
    ridge,
    with_intercept,
)
from nextlabel.query.registry import FEATURES, LABELLED, PROBABILITIES, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores.error_reduction import LOSSES, Kernel, kernel_risks, logistic_risks
from nextlabel.query.scores.uncertainty import margin

TARGETS = 1000
UPDATED_CANDIDATES = 1000
REFITTED_CANDIDATES = 200
UPDATE_WORK = 1e11
MOST_LOGISTIC_WEIGHTS = 4096
MOST_KERNEL_LABELS = 4000
DEFAULT_AMPLITUDE = 10.0


@register(
    SCORES,
    "error-reduction",
    PROBABILITIES,
    FEATURES,
    LABELLED,
    cost="an update or a refit for each candidate and class",
)
def error_reduction(round_: Round, options: Any) -> np.ndarray:
    """How low the pool's expected risk would be after the row's label."""
    loss, targets = LOSSES[options.loss], round_.sample(TARGETS, "targets")
    kernel = None if options.refit else _kernel(round_)
    if kernel is None:
        candidates = _candidates(round_, options.candidates or REFITTED_CANDIDATES)
        risks = _refitted_risks(round_, candidates, targets, loss)
    else:
        candidates, risks = _updated_risks(round_, targets, kernel, loss, options.candidates)
    expected = np.vecdot(risks, round_.proba.take(candidates))
    # Measured from the worst candidate, as a label can raise the risk and scores cannot be negative.
    scores = np.zeros(len(round_))
    scores[candidates] = expected.max() - expected + 1e-12
    return scores


def _candidates(round_: Round, most: int) -> np.ndarray:
    """Every row, or if there are too many, a sample that leans to the doubtful ones."""
    if len(round_) <= most:
        return np.arange(len(round_))
    return round_.sample(most, "candidates", round_.proba.map(margin) ** 4)


def _is_named(model: Any, name: str) -> bool:
    """For scikit-learn's models: importing their classes would slow every other strategy."""
    return type(model).__name__ == name


def _kernel(round_: Round) -> Kernel | None:
    """The prior covariance of the logits, for a model that has one."""
    model = round_.model
    final = model.final
    if _is_named(final, "GaussianProcessClassifier"):
        fitted = getattr(final.kernel_, "kernels", [final.kernel_])
        return lambda rows, others: np.mean(
            [k(as_dense(rows), as_dense(others)) for k in fitted], axis=0
        )
    if _is_named(final, "SVC") and final.kernel in ("rbf", "poly", "linear"):
        from sklearn.metrics.pairwise import pairwise_kernels

        shape = {"gamma": _gamma(round_), "degree": final.degree, "coef0": final.coef0}
        return lambda rows, others: (
            final.C * pairwise_kernels(rows, others, final.kernel, filter_params=True, **shape)
        )
    if hasattr(final, "coef_") or model.is_network:
        return lambda rows, others: (products(rows, others).astype(float) + 1) / ridge(round_)
    if isinstance(final, KernelClassifier):
        sample = round_.features.take(round_.sample(TARGETS, "targets"))
        width = typical(squared_distances(sample, sample))
        return lambda rows, others: DEFAULT_AMPLITUDE * gaussian(rows, others, width).astype(float)
    return None


def _gamma(round_: Round) -> float:
    """A support vector machine's, worked out as scikit-learn documents it."""
    final = round_.model.final
    if final.gamma != "scale":
        return 1 / final.n_features_in_ if final.gamma == "auto" else final.gamma
    _, rows = labelled_head_rows(round_)
    rows = rows.astype(float)
    variance = rows.power(2).mean() - rows.mean() ** 2 if is_sparse(rows) else rows.var()
    return 1 / (rows.shape[1] * variance) if variance else 1.0


def _updated_risks(
    round_: Round, targets: np.ndarray, kernel: Kernel, loss: Any, most: int | None
) -> tuple[np.ndarray, np.ndarray]:
    known_proba, known = labelled_head_rows(round_)
    (labels, classes), width, rows = known_proba.shape, known.shape[1], head_rows(round_)
    weights = width * (classes if classes > 2 else 1)
    final = round_.model.final
    is_exact = is_logistic(final) or round_.model.is_network
    is_exact = is_exact and weights <= MOST_LOGISTIC_WEIGHTS and width <= MOST_FEATURES
    exact_work = weights * (weights + 2 * labels + len(targets))
    work = classes * (exact_work if is_exact else 200 * classes * len(targets))
    affordable = int(np.clip(UPDATE_WORK / work, REFITTED_CANDIDATES, UPDATED_CANDIDATES))
    candidates = _candidates(round_, most or affordable)
    prepare: Callable[[Matrix], Matrix] = with_intercept if is_exact else lambda some: some
    seen = [(round_.proba.take(some), prepare(rows.take(some))) for some in (targets, candidates)]
    if not is_exact:
        kept = round_.generator("labels").permutation(labels)[:MOST_KERNEL_LABELS]
        is_process = _is_named(final, "GaussianProcessClassifier")
        averaged = is_process or isinstance(final, KernelClassifier)
        some = known_proba[kept], known[kept]
        return candidates, kernel_risks(some, seen[0], seen[1], kernel, loss, averaged=averaged)
    penalty = np.full(width + 1, ridge(round_))
    # An intercept has no penalty, and a head without one cannot move it.
    penalty[-1] = min(penalty[-1], 1e-3) if getattr(final, "fit_intercept", True) else 1e9
    labelled = known_proba, with_intercept(known).astype(float)
    return candidates, logistic_risks(labelled, seen[0], seen[1], penalty, loss)


def _refitted_risks(
    round_: Round, candidates: np.ndarray, targets: np.ndarray, loss: Any
) -> np.ndarray:
    model = round_.model
    rows, y = round_.labelled("Error reduction refits on the labelled rows")
    target_rows, labels = round_.inputs.take(targets), count(rows)
    together = concatenate([rows, round_.inputs.take(candidates)])
    chances = round_.proba.take(candidates)
    classes = getattr(model.estimator, "classes_", np.arange(chances.shape[1]))
    risks = np.zeros(chances.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("once")
        for at, column in zip(*np.nonzero(chances), strict=True):
            more = take(together, np.append(np.arange(labels), labels + at))
            labelled = np.append(y, classes[column])
            refit = fit_quietly(fresh_copy(model.estimator, round_.seed), more, labelled)
            risks[at, column] = loss(refit.proba(target_rows)).mean()
    return risks
