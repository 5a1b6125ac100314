"""Scores by how much a label would change a logistic head, or shrink its variance."""

from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix, is_sparse
from nextlabel.data.linalg import squared_norms
from nextlabel.data.pool import Pool
from nextlabel.query.heads import Head, head_rows
from nextlabel.query.registry import FEATURES, LABELLED, PROBABILITIES, SCORES, register
from nextlabel.query.round import Round
from nextlabel.query.scores import gradients
from nextlabel.query.scores.design import Design, weighted

MOMENT_ROWS = 50_000
EXACT_FISHER_WEIGHTS = 2048
EXACT_FISHER_WORK = 5e10
DESIGN_SHORTLIST = 10_000
QUADRATIC = "a pass, with features squared for each row"


@register(SCORES, "gradient-length", PROBABILITIES, FEATURES, cost="two passes")
def gradient_length(round_: Round, options: Any) -> np.ndarray:
    """The expected length of the gradient that a row's label would cause."""
    rows = head_rows(round_)
    lengths = squared_norms
    if options.standardise:
        lengths = _standardised_lengths(rows.subset(round_.sample(MOMENT_ROWS, "moments")))
    return round_.proba.map(gradients.expected_residual) * np.sqrt(1 + rows.map(lengths))


def _standardised_lengths(sample: Pool) -> Any:
    """A function for the squared lengths of standardised rows, which keeps sparse rows sparse."""

    def sums(rows: Matrix, where: slice) -> np.ndarray:
        rows = rows.astype(float)
        squares = rows.multiply(rows) if is_sparse(rows) else rows * rows
        return np.array([np.asarray(part.sum(axis=0)).ravel() for part in (rows, squares)])

    mean, mean_square = np.sum(sample.each_block(sums), axis=0) / len(sample)
    variance = mean_square - mean**2
    varies = variance > 1e-12 * mean_square + 1e-30
    weight = varies / np.where(varies, variance, 1)

    def lengths(rows: Matrix) -> np.ndarray:
        if is_sparse(rows):
            expanded = rows.multiply(rows) @ weight - 2 * (rows @ (mean * weight))
            return np.maximum(expanded + mean**2 @ weight, 0)
        centred = rows - mean.astype(rows.dtype)
        return np.square(centred, out=centred) @ weight.astype(rows.dtype)

    return lengths


@register(SCORES, "fisher-gradient", PROBABILITIES, FEATURES, LABELLED, cost=QUADRATIC)
def fisher_gradient(round_: Round, options: Any) -> np.ndarray:
    """The expected squared gradient, weighed by the inverse of the labelled rows' information."""
    head = Head.of(round_)
    classes, width = head.labelled_proba.shape[1], head.labelled.shape[1]
    weights = classes * width
    is_small = weights <= EXACT_FISHER_WEIGHTS and len(round_) * weights**2 <= EXACT_FISHER_WORK
    if classes > 2 and is_small:
        exact = gradients.exact_fisher_gradient(head.labelled_proba, head.labelled, head.ridge)
        return head.scores(exact, classes * weights)
    factored = gradients.factored_fisher_gradient(head.labelled_proba, head.labelled, head.ridge)
    return head.scores(factored)


def _design(round_: Round, criterion: str) -> tuple[Head, Design]:
    head, target = Head.of(round_), None
    if criterion == "a-optimal":
        target = np.eye(head.labelled.shape[1])
    if criterion == "v-optimal":
        sample = head.rows.subset(round_.sample(MOMENT_ROWS, "moments"))
        moments = sample.through(np.float64).each_block(lambda rows, _: rows.T @ rows)
        target = np.sum(moments, axis=0) / len(sample)
    return head, Design(weighted(head.labelled_proba, head.labelled), head.ridge, target)


def _design_scores(round_: Round, options: Any) -> np.ndarray:
    head, design = round_.once("design", lambda: _design(round_, options.score))
    return head.scores(lambda proba, rows: design.gains(weighted(proba, rows)))


def _design_batch(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
    head, design = round_.once("design", lambda: _design(round_, options.score))
    shortlist = round_.best(scores, max(DESIGN_SHORTLIST, 2 * k))
    rows = weighted(head.proba.take(shortlist), head.rows.take(shortlist))
    return shortlist[design.greedy(rows, round_.weights(options.density)[shortlist], k)]


for _name, _summary in {
    "d-optimal": "The fall in the log determinant of the weights' covariance.",
    "a-optimal": "The fall in the total variance of the weights.",
    "v-optimal": "The fall in the mean variance of the pool's logits.",
}.items():
    register(
        SCORES,
        _name,
        PROBABILITIES,
        FEATURES,
        LABELLED,
        cost=QUADRATIC,
        summary=_summary,
        greedy=_design_batch,
        any_target=True,
    )(_design_scores)
